"""The labels of the training items, spread over the graph as features of its nodes."""

from dataclasses import dataclass, replace
from typing import Self, cast

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.dataset import Dataset, KnownLabels
from hoplab.data.features import with_columns
from hoplab.data.structure import neighbour_matrix
from hoplab.data.targets import Target
from hoplab.errors import HoplabError
from hoplab.ops import SparseMatrix, as_features
from hoplab.ops.matrix import Rows

MAX_LABEL_VALUES = 2**28  # items times classes
FOLDS = 8
_HOPS, _DECAY = 8, 0.8


def can_spread_labels(dataset: Dataset) -> bool:
    """In a collection, whole graphs are held out, so no training label lies near a held-out item."""
    width = dataset.target.width if dataset.target else 0
    return (
        not dataset.is_collection
        and 0 < max(dataset.num_nodes, dataset.num_items) * width <= MAX_LABEL_VALUES
    )


def labels_of(dataset: Dataset, target: Target, items: Tensor, prior: Tensor | None = None) -> KnownLabels:
    ends = dataset.data.edge_label_index[:, items] if dataset.level == "edge" else items.unsqueeze(0)
    y = dataset.data.y[items]
    prior = target.mean_amounts(y) if prior is None else prior
    return KnownLabels(ends, (target.as_amounts(y) - prior).nan_to_num_(), prior)


def require_known_labels(dataset: Dataset, subject: str) -> KnownLabels:
    if dataset.known_labels is None:
        raise HoplabError(
            f"{subject} needs labels on the nodes or the edges of one graph, with items times classes up to "
            f"{MAX_LABEL_VALUES:,}. Leave it out."
        )
    return dataset.known_labels


@dataclass(frozen=True, eq=False)
class Spreading:
    """Means of the known labels near each node, less the prior. With no label nearby, a mean is 0."""

    known: KnownLabels
    neighbours: SparseMatrix
    smoothing: SparseMatrix  # with the symmetric normalisation

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        known, neighbours = require_known_labels(dataset, "data.derived=[labels]"), neighbour_matrix(dataset)
        pattern, scale = neighbours.pattern, neighbours.row_sums().rsqrt()
        return cls(known, neighbours, SparseMatrix(pattern, scale[pattern.row] * scale[pattern.col]))

    def features(self, is_visible: Tensor | None = None) -> Tensor:
        """[nodes, label_names], from the known labels that are visible, or from all."""
        totals = self._totals(is_visible)
        if len(totals) == 2:
            return torch.cat([_shrunk(total) for total in totals], dim=1)
        return torch.cat([_shrunk(self.neighbours @ totals[0]), self._diffused(totals[0], _HOPS, _DECAY)], 1)

    def propagated(self, hops: int, decay: float) -> list[Tensor]:
        """[nodes, width] for each end of an item: what the labels around a node, or on its edges, suggest."""
        totals = self._totals(None)
        if len(totals) == 2:
            return [_shrunk(total)[:, :-1] for total in totals]
        return [self._diffused(totals[0], hops, decay)]

    def _totals(self, is_visible: Tensor | None) -> list[Tensor]:
        """For each end, every node's sum of labels beside their number."""
        rows = F.pad(self.known.deviations, (0, 1), value=1)
        rows = rows if is_visible is None else rows * is_visible.unsqueeze(1)
        zeros = rows.new_zeros(self.neighbours.shape[0], rows.shape[1])
        return [zeros.index_add(0, end, rows) for end in self.known.ends]

    def _diffused(self, totals: Tensor, hops: int, decay: float) -> Tensor:
        state = self.smoothing @ totals
        for _ in range(hops - 1):
            state = self.smoothing @ totals.add(state, alpha=decay)
        return state[:, :-1] / (state[:, -1:] + 1e-6)


def with_label_inputs(dataset: Dataset, target: Target | None) -> Dataset:
    """They are the last columns of `x`, where a training step replaces them."""
    columns = Spreading.of(dataset).features()
    assert target is not None
    return with_columns(dataset, columns, label_names(dataset, target))


def label_names(dataset: Dataset, target: Target) -> list[str]:
    def means(where: str) -> list[str]:
        return [f"{name} {where}" for name in target.output_names]

    if dataset.level == "edge":
        return [*means("on edges out"), "log labels out", *means("on edges in"), "log labels in"]
    return [*means("among neighbours"), "log labelled neighbours", *means("nearby")]


def without_known_labels(dataset: Dataset, prior: Tensor | None = None) -> Dataset:
    if (known := dataset.known_labels) is None:
        return dataset
    prior = known.prior if prior is None else prior
    return replace(dataset, known_labels=KnownLabels(known.ends[:, :0], known.deviations[:0], prior))


def with_last_columns(x: Rows, columns: Tensor) -> Rows:
    """Sparse features have an entry for each of those columns, even where it is 0."""
    count = columns.shape[1]
    if isinstance(x, Tensor) and x.layout == torch.strided:
        return cast(Rows, torch.cat([x[:, :-count], columns.to(x)], dim=1))
    rows = cast(SparseMatrix, as_features(x) if isinstance(x, Tensor) else x)
    places = rows.pattern.ptr[1:, None] + torch.arange(-count, 0, device=columns.device)
    rows = SparseMatrix(rows.pattern, rows.values.index_put((places,), columns.to(rows.values)))
    return cast(Rows, rows.to_torch() if isinstance(x, Tensor) else rows)


def folds_of(count: int) -> Tensor:
    """Items whose labels are inputs are predicted a fold at a time, with that fold's labels hidden."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(0)) % FOLDS


def _shrunk(totals: Tensor) -> Tensor:
    """The mean, as if one more label had the prior's value, beside the logarithm of the count."""
    counts = totals[:, -1:]
    return torch.cat([totals[:, :-1] / (counts + 1), counts.log1p()], dim=1)
