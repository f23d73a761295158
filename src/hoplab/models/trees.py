"""scikit-learn's boosted trees as plain tensors, so that a checkpoint holds no pickle."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

Forest = dict[str, Tensor]
_LEAVES_PER_CHUNK = 2**20


def as_forest(model: Any) -> Forest:
    """A fitted `HistGradientBoosting` model, up to the round that did best on its validation data."""
    rounds = int(np.argmax(model.validation_score_)) if len(model.validation_score_) else model.n_iter_
    trees = [tree.nodes for trees in model._predictors[: max(1, rounds)] for tree in trees]
    nodes, sizes = np.concatenate(trees), [len(tree) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    arrays = {
        "initial": model._baseline_prediction.ravel(),
        "roots": roots,
        "feature": np.where(nodes["is_leaf"], -1, nodes["feature_idx"]),
        "children": np.stack([nodes["left"], nodes["right"]], axis=1) + np.repeat(roots, sizes)[:, None],
        "threshold": nodes["num_threshold"],
        "value": nodes["value"],
    }
    return {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}


def forest_outputs(forest: Forest, table: Tensor) -> Tensor:
    """[rows, outputs] as scikit-learn has them before its link function."""
    chunks = table.split(max(1, _LEAVES_PER_CHUNK // len(forest["roots"])))
    values = (forest["value"][_leaves(forest, chunk)] for chunk in chunks)
    return forest["initial"] + torch.cat(
        [part.unflatten(1, (-1, len(forest["initial"]))).sum(1) for part in values]
    )


def _leaves(forest: Forest, table: Tensor) -> Tensor:
    """[rows, trees]. All trees descend together, a level at a time."""
    trees = len(forest["roots"])
    nodes = forest["roots"].repeat(len(table))
    moving = torch.arange(len(nodes))
    while len(moving := moving[forest["feature"][nodes[moving]] >= 0]):
        at = nodes[moving]
        goes_right = table[moving // trees, forest["feature"][at]] > forest["threshold"][at]
        nodes[moving] = forest["children"][at, goes_right.long()]
    return nodes.view(len(table), trees)
