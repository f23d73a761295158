"""Classes and probabilities for nodes or graphs, and their scores."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hoplab.data.graph import UNLABELLED, Graph
from hoplab.data.splits import STAGES, Split
from hoplab.tasks import Task


def class_predictions(task: Task, trained_on: Graph, split: Split | None) -> pd.DataFrame:
    """With the run's own `split`, the table also has each item's label and stage."""
    graph = task.problem.graph
    logits = task.item_logits(torch.arange(graph.num_items))
    if split is not None:
        # Rounding depends on what is computed together, so these are batched as they were when scored.
        logits[split.test] = task.item_logits(split.test)
    columns: dict[str, Any] = {"id": graph.ids}
    labels = trained_on.label_columns or {"": trained_on.class_names}
    parts = logits.double().split(trained_on.class_counts, dim=1)
    for n, ((title, classes), part) in enumerate(zip(labels.items(), parts, strict=True)):
        suffix, names = title and f"_{title}", np.array([*classes, None], dtype=object)
        columns[f"prediction{suffix}"] = names[part.argmax(1).numpy()]
        columns.update(zip((f"p{suffix}_{name}" for name in classes), part.softmax(1).T.numpy(), strict=True))
        if split is not None and graph.y is not None:
            y = graph.y.reshape(graph.num_items, -1)[:, n].numpy()
            columns[f"label{suffix}"] = names[np.where(y == UNLABELLED, len(classes), y)]
    if split is not None:
        columns["split"] = stages = np.full(graph.num_items, None)
        for stage in STAGES:
            stages[split[stage].numpy()] = stage
    return pd.DataFrame(columns)


def class_scores_of(task: Task, items: Tensor) -> dict[str, float]:
    assert task.problem.graph.y is not None
    return {"count": len(items), **score(task, task.item_logits(items), task.problem.graph.y[items])}


def score(task: Task, logits: Tensor, y: Tensor) -> dict[str, float]:
    scores: Any = task.scores.clone()
    scores.update(logits, y, task.summed_loss(logits, y))
    return scores.compute()
