"""The edges that one layer reads."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from hoplab.ops.csr import CSR, Segments, check_size, host
from hoplab.ops.matrix import Features, SparseMatrix, first_rows, to_dense


@dataclass(eq=False)
class Adjacency(SparseMatrix):
    """A sparse matrix with a row for each target node, a column for each source, and edge weights as values.

    It may be rectangular. The targets are the first sources, so `x[:num_targets]` are their features.
    `adjacency @ x` sums `x` over each target's neighbours, with the weights, `correction` and `mask`.
    """

    edge_attr: Tensor | None = None  # [entries, edge features]
    # Where graphs lie side by side, graph g has the targets node_ptr[g]:node_ptr[g + 1]. It is int32.
    node_ptr: Tensor | None = None
    # In a sample, how many edges each entry stands for. Sums and attention use it, and a maximum does not.
    correction: Tensor | None = None
    # In an explanation, a factor on each entry's message, after any normalisation or softmax.
    mask: Tensor | None = None
    # The sources' rows of the node attributes that the layer names in its `forward`.
    attributes: dict[str, Tensor] = field(default_factory=dict)
    # Features that this adjacency meets in every epoch. Their aggregate is computed once.
    constant_input: Tensor | None = field(default=None, init=False, repr=False)
    _constant_aggregates: dict[object, Tensor] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def merged(cls, edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int) -> Self:
        """One entry per linked pair: repeated edges add their weights."""
        source, target = host(edge_index.int())
        weight = np.ones(len(source), dtype=np.float32) if edge_weight is None else host(edge_weight)
        return cls.from_scipy(scipy.sparse.coo_array((weight, (target, source)), (num_nodes, num_nodes)))

    @classmethod
    def listed(
        cls, edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int, edge_attr: Tensor | None = None
    ) -> Self:
        """One entry per edge, with its attributes."""
        pattern, order = CSR.from_entries(edge_index[1], edge_index[0], (num_nodes, num_nodes))
        weight = torch.ones(len(order)) if edge_weight is None else edge_weight[order]
        return cls(pattern, weight, None if edge_attr is None else edge_attr[order])

    @property
    def num_targets(self) -> int:
        return self.pattern.num_rows

    @cached_property
    def edge_index(self) -> Tensor:
        return torch.stack([self.pattern.col, self.pattern.row]).long()

    @cached_property
    def ends(self) -> SparseMatrix:
        """[entries, sources + targets]. `ends @ cat([a, b])` is `a[source] + b[target]` for each edge."""
        pattern = self.pattern
        check_size(2 * len(pattern.col))
        col = torch.stack([pattern.col, pattern.row + pattern.num_cols], dim=1).view(-1)
        ptr = torch.arange(0, len(col) + 1, 2, dtype=torch.int32, device=col.device)
        return SparseMatrix.of_ones(CSR(ptr, col, sum(self.shape)))

    @cached_property
    def edges_by_target(self) -> SparseMatrix:
        return SparseMatrix(Segments.between(self.pattern.ptr), self.values)

    @cached_property
    def edges_by_graph(self) -> SparseMatrix:
        return SparseMatrix(Segments.between(self.pattern.ptr[self.nodes_by_graph.pattern.ptr]), self.values)

    @cached_property
    def nodes_by_graph(self) -> SparseMatrix:
        ptr = self.pattern.ptr.new_tensor([0, self.num_targets]) if self.node_ptr is None else self.node_ptr
        return SparseMatrix.of_ones(Segments.between(ptr))

    @cached_property
    def corrected(self) -> SparseMatrix:
        """The weights, scaled so that a sum over a sample estimates the sum over all edges."""
        values = self.values if self.correction is None else self.values * self.correction
        return SparseMatrix(self.pattern, values)

    @property
    def masked(self) -> SparseMatrix:
        return self if self.mask is None else SparseMatrix(self.pattern, self.values * self.mask)

    def with_mask(self, per_edge: Tensor) -> Tensor:
        """[entries, width] messages, or attention weights, as an explanation lets them pass."""
        return per_edge if self.mask is None else per_edge * self.mask.unsqueeze(1)

    def of_targets(self, x: Features, function: Callable[[Features], Tensor] = to_dense) -> Tensor:
        """The targets' own rows of the sources' `x`, through a `function` that maps each row alone."""
        return function(first_rows(x, self.num_targets))

    def per_node(self, per_graph: Tensor) -> Tensor:
        """Give each target the row of its graph."""
        if len(per_graph) == 1:
            return per_graph.expand(self.num_targets, -1)
        return per_graph.index_select(0, self.nodes_by_graph.pattern.row.long())

    def unweighted(self) -> "Adjacency":
        """The entries that weigh anything, each with a weight of 1."""
        return Adjacency.from_scipy(self.to_scipy() != 0)

    def __matmul__(self, x: Tensor) -> Tensor:
        return self.reduce(_sum_neighbours, x)

    def reduce(self, reduction: Callable[["Adjacency", Tensor], Tensor], x: Tensor) -> Tensor:
        if x is not self.constant_input:
            return reduction(self, x)
        if reduction not in self._constant_aggregates:
            self._constant_aggregates[reduction] = reduction(self, x)
        return self._constant_aggregates[reduction]

    def select_targets(self, nodes: Tensor) -> "Adjacency":
        return self.select_entries(*self.pattern.select_rows(nodes))

    def select_entries(self, pattern: CSR, entries: Tensor) -> "Adjacency":
        edge_attr = None if self.edge_attr is None else self.edge_attr.index_select(0, entries)
        return Adjacency(pattern, self.values.index_select(0, entries), edge_attr)

    def renumber_sources(self, new_ids: Tensor, num_sources: int) -> "Adjacency":
        pattern = CSR(self.pattern.ptr, new_ids.index_select(0, self.pattern.col), num_sources)
        return replace(self, pattern=pattern)

    def to(self, device: torch.device) -> Self:
        if self.values.device == device:
            return self
        parts = {name: getattr(self, name) for name in ("edge_attr", "node_ptr", "correction", "mask")}
        moved: dict[str, Any] = {name: part.to(device) for name, part in parts.items() if part is not None}
        return replace(super().to(device), **moved)


def _sum_neighbours(adjacency: Adjacency, x: Tensor) -> Tensor:
    weights = adjacency.corrected
    if adjacency.mask is not None:
        weights = SparseMatrix(weights.pattern, weights.values * adjacency.mask)
    return weights @ x
