"""The edges that one layer reads, and the part of a graph that a set of nodes depends on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from hoplab.ops.csr import CSR, Segments, check_size, host
from hoplab.ops.matrix import Features, SparseMatrix, first_rows, to_dense
from hoplab.ops.reductions import Reduction


@dataclass(eq=False)
class Adjacency(SparseMatrix):
    """Rows are target nodes and columns are source nodes.

    It may be rectangular. The targets are the first sources, so `x[:num_targets]` are their features.
    """

    edge_attr: Tensor | None = None
    # Where graphs lie side by side, graph g has the targets node_ptr[g]:node_ptr[g + 1]. It is int32.
    node_ptr: Tensor | None = None
    # Features that this adjacency meets in every epoch. Their aggregate is computed once.
    constant_input: Tensor | None = field(default=None, init=False, repr=False)
    _constant_aggregates: dict[Reduction, Tensor] = field(default_factory=dict, init=False, repr=False)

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
        """Times the sources' rows followed by the targets', it adds the two ends of each edge."""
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
        return self.reduce(SparseMatrix.__matmul__, x)

    def reduce(self, reduction: Reduction, x: Tensor) -> Tensor:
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
        edge_attr, node_ptr = (
            None if part is None else part.to(device) for part in (self.edge_attr, self.node_ptr)
        )
        return replace(super().to(device), edge_attr=edge_attr, node_ptr=node_ptr)
