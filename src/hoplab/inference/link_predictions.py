"""What a link run predicts: scores of given pairs, and each node's most likely new neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hoplab.data.datamodule import DataModule, require_task
from hoplab.data.dataset import Dataset
from hoplab.data.links import LinkSplit, split_links
from hoplab.data.tables.given_frames import Frame, is_frame
from hoplab.data.tables.reader import read_pairs
from hoplab.data.transforms import apply_transforms
from hoplab.errors import HoplabError
from hoplab.inference.new_data import with_trained_features
from hoplab.inference.top_links import top_links
from hoplab.models.baseline import labelled_pairs
from hoplab.tasks import LinkTask


def find_pairs(datamodule: DataModule, given: str | Path | Sequence[tuple[Any, Any]]) -> Tensor:
    if isinstance(given, str | Path) or is_frame(given):
        table = Path(given) if isinstance(given, str | Path) else Frame("pairs", given)
        ends = read_pairs(table, datamodule.source.encoding)
    elif len(given) and all(len(pair) == 2 for pair in given):
        ends = [[str(pair[end]) for pair in given] for end in (0, 1)]
    else:
        raise HoplabError("pairs must be a file, or a list of one or more (source, target).")
    return torch.stack([datamodule.dataset.find(names) for names in ends])


def score_pairs(task: LinkTask, pairs: Tensor) -> pd.DataFrame:
    return _table(task.datamodule.dataset, pairs, task.predict(pairs))


def top_neighbours(task: LinkTask, top: int, nodes: Tensor | None) -> pd.DataFrame:
    dataset = task.datamodule.dataset
    pairs, ranks, logits = top_links(task, top, torch.arange(dataset.num_nodes) if nodes is None else nodes)
    table = _table(dataset, pairs, logits)
    table.insert(2, "rank", ranks.numpy())
    return table


def link_scores_of(task: LinkTask, training: DataModule, knows_training: bool) -> dict[str, dict[str, float]]:
    """The run's held-out links. In other data, links are held out anew, and those it knew do not count."""
    if task.datamodule is training:
        split = training.split
        return {stage: _scores(task, split[stage], split[f"{stage}_negatives"]) for stage in ("val", "test")}
    setup = training.setup
    whole = apply_transforms(task.datamodule.source, setup.pre_transform)
    require_task(whole, "link")
    dataset, held_out = split_links(whole, setup.plan)
    dataset = with_trained_features(apply_transforms(dataset, setup.transform), training)
    positives = held_out.test
    if knows_training:
        positives = positives[:, ~_was_seen(positives, dataset, training)]
    if not positives.numel():
        raise HoplabError(
            "The run was trained on all the links that were held out. Give a graph with new links."
        )
    task = task.on(replace(training, dataset=dataset))
    # As in training, each link has one negative.
    scores = _scores(task, positives, held_out.test_negatives[:, : positives.shape[1]])
    return {"unseen" if knows_training else "all": scores}


def _was_seen(pairs: Tensor, dataset: Dataset, training: DataModule) -> Tensor:
    assert isinstance(training.split, LinkSplit)
    size = training.dataset.num_nodes
    low, high = training.dataset.places(dataset.ids)[pairs].sort(dim=0).values
    seen = torch.cat([training.split.train, training.split.val], dim=1)
    return (low >= 0) & torch.isin(low * size + high, seen[0] * size + seen[1])


def _scores(task: LinkTask, positives: Tensor, negatives: Tensor) -> dict[str, float]:
    pairs, y = labelled_pairs(positives, negatives)
    return {"count": positives.shape[1], **task.evaluate(task.predict(pairs), y)}


def _table(dataset: Dataset, pairs: Tensor, logits: Tensor) -> pd.DataFrame:
    source, target = np.array(dataset.ids, dtype=object)[pairs.numpy()]
    scores = logits.double()
    return pd.DataFrame(
        {"source": source, "target": target, "score": scores.numpy(), "probability": scores.sigmoid().numpy()}
    )
