"""The edges that one layer reads."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, cast

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from hoplab.ops.csr import CSR, Segments, check_size
from hoplab.ops.matrix import Features, Rows, SparseMatrix, first_rows, to_dense
from hoplab.ops.ranges import Ranges, host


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
    own_rows: Tensor | None = None  # see `IndexedAdjacency`
    # Features that this adjacency meets in every epoch. Their aggregate is computed once.
    constant_input: Features | None = field(default=None, init=False, repr=False)
    _constant_aggregates: dict[object, Features] = field(default_factory=dict, init=False, repr=False)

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
        return SparseMatrix(Segments.between(self.pattern.ptr, self.pattern.num_entries), self.values)

    @cached_property
    def edges_by_graph(self) -> SparseMatrix:
        ptr = self.pattern.ptr.index_select(0, self.nodes_by_graph.pattern.ptr)
        return SparseMatrix(Segments.between(ptr, self.pattern.num_entries), self.values)

    @cached_property
    def nodes_by_graph(self) -> SparseMatrix:
        ptr = self.node_ptr
        if ptr is None:
            ptr = torch.arange(2, dtype=torch.int32, device=self.values.device) * self.num_targets
        return SparseMatrix.of_ones(Segments.between(ptr, self.num_targets))

    @cached_property
    def corrected(self) -> SparseMatrix:
        """The weights, scaled so that a sum over a sample estimates the sum over all edges."""
        values = self.values if self.correction is None else self.values * self.correction
        return SparseMatrix(self.pattern, values)

    @cached_property
    def log_weights(self) -> Tensor | None:
        """What attention adds to each entry's logit, so that the entry counts as often as it weighs."""
        return self.corrected.values.log() if self.correction is not None or self.is_weighted else None

    @property
    def masked(self) -> SparseMatrix:
        return self if self.mask is None else SparseMatrix(self.pattern, self.values * self.mask)

    def with_mask(self, per_edge: Tensor) -> Tensor:
        """[entries, width] messages, or attention weights, as an explanation lets them pass."""
        return per_edge if self.mask is None else per_edge * self.mask.unsqueeze(1)

    def of_targets(self, x: Features, function: Callable[[Features], Tensor] = to_dense) -> Tensor:
        """The targets' own rows of the sources' `x`, through a `function` that maps each row alone."""
        return function(first_rows(x, self.num_targets))

    def own_features(self, x: Features) -> Tensor | None:
        """The targets' own rows, if they are dense and it is cheapest to take them before any map."""
        return first_rows(x, self.num_targets) if isinstance(x, Tensor) else None

    def per_node(self, per_graph: Tensor) -> Tensor:
        """Give each target the row of its graph."""
        if len(per_graph) == 1:
            return per_graph.expand(self.num_targets, -1)
        return self._graph_of_node @ per_graph

    @cached_property
    def _graph_of_node(self) -> SparseMatrix:
        by_graph = self.nodes_by_graph.pattern
        pattern, order = by_graph.transposed
        pattern = replace(pattern)
        pattern.transposed = by_graph, order
        return SparseMatrix.of_ones(pattern)

    def unweighted(self) -> "Adjacency":
        """The entries that weigh anything, each with a weight of 1."""
        return Adjacency.from_scipy(self.to_scipy() != 0)

    def times(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        if bias is None and x is self.constant_input:
            return self.once(Adjacency.times, lambda: self._messages.times(x))
        return self._messages.times(x, bias)

    def once(self, key: object, aggregate: Callable[[], Rows]) -> Rows:
        """An `aggregate` of the `constant_input`, which is kept unless its reader changes it in place."""
        if key not in self._constant_aggregates or getattr(self._constant_aggregates[key], "_version", 0) > 0:
            self._constant_aggregates[key] = aggregate()
        return cast(Rows, self._constant_aggregates[key])

    @property
    def _messages(self) -> SparseMatrix:
        weights = self.corrected
        return weights if self.mask is None else SparseMatrix(self.pattern, weights.values * self.mask)

    def select_targets(self, nodes: Tensor) -> "Adjacency":
        pattern, entries = self.pattern.select_rows(nodes)
        return self.select_entries(pattern, entries.take)

    def select_graphs(self, nodes: Ranges) -> "Adjacency":
        """Whole graphs of a collection, side by side. Each is one range of `nodes`."""
        pattern, entries = self.pattern.select_ranges(nodes, is_block_diagonal=True)
        block = self.select_entries(pattern, entries.take)
        block.node_ptr = nodes.ptr
        return block

    def select_entries(self, pattern: CSR, take: Callable[[Tensor], Tensor]) -> "Adjacency":
        edge_attr = None if self.edge_attr is None else take(self.edge_attr)
        return Adjacency(pattern, take(self.values), edge_attr).weighted_like(self)

    def renumber_sources(self, new_ids: Tensor, num_sources: int) -> "Adjacency":
        pattern = CSR(self.pattern.ptr, new_ids.index_select(0, self.pattern.col), num_sources)
        return replace(self, pattern=pattern).weighted_like(self)

    def weighted_like(self, whole: "Adjacency") -> Self:
        """A part takes `is_weighted` from its whole, so that its values need no reading."""
        self.is_weighted = whole.is_weighted
        return self
