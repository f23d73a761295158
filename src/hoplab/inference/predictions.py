"""The predictions of a task with labels, as a table, and their scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hoplab.data.datamodule import DataModule
from hoplab.data.splits import STAGES, Split
from hoplab.errors import HoplabError
from hoplab.inference.own_labels import outputs_of
from hoplab.tasks import SupervisedTask


def label_predictions(task: SupervisedTask, split: Split | None) -> pd.DataFrame:
    """With the run's own `split`, the table also has each item's label and stage."""
    dataset, outputs = task.datamodule.dataset, outputs_of(task)
    if split is None:
        return pd.DataFrame(dataset.item_names() | task.target.decode(outputs, None))
    # Rounding depends on what is computed together, so these are batched as they were when scored.
    outputs[split.test] = task.predict(split.test)
    stages = np.full(dataset.num_items, None)
    for stage in STAGES:
        stages[split[stage].numpy()] = stage
    return pd.DataFrame(
        dataset.item_names() | task.target.decode(outputs, dataset.data.y) | {"split": stages}
    )


def pair_predictions(task: SupervisedTask, pairs: Tensor) -> pd.DataFrame:
    """What an edge run predicts for pairs of nodes, whether they are edges or not."""
    dataset = task.datamodule.dataset
    if dataset.is_collection or "edge_label_attr" in dataset.data:
        raise HoplabError("This run needs more of an edge than its two ends. Give new data with those edges.")
    known = dataset.known_labels and replace(dataset.known_labels, items=None)  # the pairs have no labels
    asked = replace(dataset.updated(edge_label_index=pairs, y=None), known_labels=known)
    return label_predictions(task.on(replace(task.datamodule, dataset=asked)), None)


def label_scores(task: SupervisedTask, items: Tensor) -> dict[str, float]:
    assert task.datamodule.labels is not None
    return {"count": len(items), **task.evaluate(outputs_of(task, items), task.datamodule.labels[items])}


def seen_items(task: SupervisedTask, training: DataModule) -> Tensor | None:
    """Which of the task's items were trained or validated on, as far as their ids tell."""
    dataset, own = task.datamodule.dataset, training.dataset
    if dataset.packed_ids is None or own.packed_ids is None:
        return None
    known = pd.MultiIndex.from_frame(pd.DataFrame(own.item_names()))
    used = known[torch.cat([training.split.train, training.split.val]).numpy()]
    return torch.tensor(pd.MultiIndex.from_frame(pd.DataFrame(dataset.item_names())).isin(used))
