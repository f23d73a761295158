"""Cheap facts about the training part of a data set. No held-out label or link is read."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from hoplab.data.datamodule import DataModule
from hoplab.data.dataset import KnownLabels
from hoplab.data.links import LinkSplit
from hoplab.data.metrics import ranking_scores
from hoplab.data.structure import neighbour_matrix
from hoplab.data.summary import directed_links
from hoplab.ops import Features, as_features
from hoplab.ops.matrix import select_rows

_MOST_ITEMS, _FEWEST_ITEMS = 2_000, 10


@dataclass(frozen=True)
class Facts:
    """What a choice of model rests on. A fact that cannot be told is None.

    Attributes:
        homophily: The correlation of the labels at the two ends of an edge between training nodes.
        telling: How much the features alone tell, from 0 to 1. For nodes, it is the squared correlation of a
            ridge regression with the labels that it was not fitted on. For links, it is how far the cosine of
            two nodes' features lifts the AUROC from one half to 1.
    """

    nodes: int
    edges: int
    features: int
    is_directed: bool = False
    homophily: float | None = None
    telling: float | None = None

    @classmethod
    def of(cls, datamodule: DataModule) -> Self:
        dataset, split, known = datamodule.dataset, datamodule.split, datamodule.dataset.known_labels
        features = 0 if datamodule.source.data.x is None else dataset.num_features
        sizes, x = (dataset.num_nodes, dataset.num_edges, features), as_features(dataset.data.x)
        if isinstance(split, LinkSplit):
            return cls(*sizes, telling=_telling_of_links(x, split.train) if features else None)
        if known is None or dataset.level != "node":
            return cls(*sizes)
        links, train = directed_links(dataset), split.train.numpy()
        between = neighbour_matrix(dataset).to_scipy()[train][:, train]
        telling = _telling_of_labels(x, known) if features else None
        return cls(
            *sizes, bool((links != links.T).nnz), _homophily(between, known.deviations.numpy()), telling
        )

    def describe(self) -> str:
        parts = [f"{self.nodes:,} nodes", f"mean degree {self.edges / self.nodes:.1f}"]
        if self.is_directed:
            parts.append("directed")
        if self.homophily is not None:
            parts.append(f"neighbours' labels correlate by {self.homophily:.2f}")
        if self.telling is not None:
            parts.append(f"the features tell {self.telling:.2f} of 1")
        return ", ".join(parts if self.features else [*parts, "no features"])


def _homophily(between: scipy.sparse.csr_array, labels: np.ndarray) -> float | None:
    if between.nnz < 2 * _FEWEST_ITEMS:
        return None
    degree = between.sum(1)[:, None]
    labels = labels - (degree * labels).sum(0) / between.nnz
    spread = float((degree * labels**2).sum())
    return float((labels * (between @ labels)).sum()) / spread if spread else None


def _telling_of_labels(x: Features, known: KnownLabels) -> float | None:
    order = torch.randperm(len(known.deviations), generator=torch.Generator().manual_seed(0))[:_MOST_ITEMS]
    if len(order) < _FEWEST_ITEMS:
        return None
    rows, labels, cut = _rows(x, known.ends[0, order]), known.deviations[order].double(), len(order) * 2 // 3
    gram = torch.from_numpy(
        (rows @ rows.T).toarray() if scipy.sparse.issparse(rows) else rows @ rows.T
    ).double()
    gram = gram - gram.mean(0) - gram.mean(1, keepdim=True) + gram.mean()
    ridge = (gram.diagonal().mean() + 1e-9) * torch.eye(cut)
    predicted = gram[cut:, :cut] @ torch.linalg.solve(gram[:cut, :cut] + ridge, labels[:cut])
    return max(0.0, float(torch.cosine_similarity(predicted.view(-1), labels[cut:].reshape(-1), dim=0))) ** 2


def _telling_of_links(x: Features, train: Tensor) -> float:
    """The same ends, paired at random, are the negatives."""
    generator = torch.Generator().manual_seed(0)
    source, target = train[:, torch.randperm(train.shape[1], generator=generator)[:_MOST_ITEMS]]
    left, right = _rows(x, source.repeat(2)), _rows(x, torch.cat([target, target.roll(1)]))
    cosines = (left * right).sum(1) / np.sqrt((left * left).sum(1) * (right * right).sum(1) + 1e-30)
    y = (torch.arange(2 * len(source)) < len(source)).long()
    return max(0.0, 2 * ranking_scores(torch.from_numpy(cosines), y)["auroc"] - 1)


def _rows(x: Features, nodes: Tensor) -> np.ndarray | scipy.sparse.csr_array:
    rows = select_rows(x, nodes)
    return rows.numpy() if isinstance(rows, Tensor) else rows.to_scipy()
