"""A row of numbers for each node, edge, graph or pair, for a model that cannot read a graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.dataset import Dataset
from hoplab.data.features import feature_matrix
from hoplab.data.fingerprints import commonest, fingerprints_of_graphs
from hoplab.data.label_inputs import FOLDS, Spreading, folds_of
from hoplab.data.structure import Overlap, neighbour_matrix, structural_features
from hoplab.ops import Segments, SparseMatrix, as_features, to_dense
from hoplab.ops.matrix import as_columns

# Wider features are reduced to their principal components.
_MOST_COLUMNS, _COMPONENTS = 128, 48
_SUBSTRUCTURES = 512


def fit_columns(dataset: Dataset, train: Tensor, seed: int) -> dict[str, Any]:
    """What `Tabulation` needs, to make the same columns from any data. It reads no label."""
    from sklearn.utils.extmath import randomized_svd

    fitted, matrix = {}, feature_matrix(dataset.data.x)
    if matrix.shape[1] > _MOST_COLUMNS:
        fitted["axes"] = torch.from_numpy(
            randomized_svd(matrix, _COMPONENTS, random_state=seed % 2**32)[2].T.copy()
        )
    if dataset.level == "graph":
        fitted["vocabulary"] = commonest(dataset, train, _SUBSTRUCTURES)
    return fitted


@dataclass(frozen=True, eq=False)
class Tabulation:
    dataset: Dataset
    fitted: dict[str, Any]

    def rows(self, items: Tensor) -> Tensor:
        if self.dataset.level == "graph":
            return self._graphs[items]
        return self._rows(items, self._labels(None))

    def training_rows(self, train: Tensor) -> Tensor:
        """As `rows`, but no item's label is among those that its own row is made from."""
        if self.dataset.known_labels is None:
            return self.rows(train)
        folds = folds_of(len(train))
        parts = [self._rows(train[folds == n], self._labels(folds != n)) for n in range(FOLDS)]
        return torch.cat(parts)[folds.argsort(stable=True).argsort()]

    def pair_rows(self, pairs: Tensor) -> Tensor:
        """A link has no direction, so neither has its row."""
        ends, smooth = self._structure[pairs], self._mean @ self._features
        alike = [F.cosine_similarity(*rows[pairs]).unsqueeze(1) for rows in (self._features, smooth)]
        return torch.cat([self._overlap(pairs), ends.amin(0), ends.amax(0), *alike], dim=1)

    def _rows(self, items: Tensor, labels: Tensor) -> Tensor:
        data, is_edge = self.dataset.data, self.dataset.level == "edge"
        ends = data.edge_label_index[:, items] if is_edge else [items]
        own = [as_columns(data.edge_label_attr[items])] if is_edge and "edge_label_attr" in data else []
        return torch.cat([*(part[end] for end in ends for part in (self._nodes, labels)), *own], dim=1)

    @cached_property
    def _labels(self) -> Callable[[Tensor | None], Tensor]:
        if self.dataset.known_labels is None:
            return lambda is_visible: self._nodes[:, :0]
        return Spreading.of(self.dataset).features

    @cached_property
    def _features(self) -> Tensor:
        x = as_features(self.dataset.data.x)
        return x @ self.fitted["axes"] if "axes" in self.fitted else to_dense(x)

    @cached_property
    def _structure(self) -> Tensor:
        return structural_features(self.dataset)

    @cached_property
    def _mean(self) -> SparseMatrix:
        return neighbour_matrix(self.dataset).averaging

    @cached_property
    def _overlap(self) -> Overlap:
        return Overlap.of(self.dataset)

    @cached_property
    def _nodes(self) -> Tensor:
        own = torch.cat([self._features, self._structure], dim=1)
        return torch.cat([own, self._mean @ own], dim=1)

    @cached_property
    def _graphs(self) -> Tensor:
        members = SparseMatrix.of_ones(Segments.between(self.dataset.ptr, self.dataset.num_nodes))
        own = torch.cat([self._features, self._structure], dim=1)
        prints = fingerprints_of_graphs(self.dataset, self.fitted["vocabulary"])
        return torch.cat([prints, members.averaging @ own, members @ own, members.row_sums().unsqueeze(1)], 1)
