"""Exact outputs for a graph that is too large to compute at once: layer by layer, some rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hoplab.ops.adjacency import Adjacency
from hoplab.ops.indexed import IndexedAdjacency
from hoplab.ops.k_hop import Relabelling
from hoplab.ops.matrix import Features, select_rows
from hoplab.ops.ranges import host

ENTRIES_PER_CHUNK = 2**21


@dataclass(eq=False, kw_only=True)
class LayerwiseBlock(Adjacency):
    """A whole graph's adjacency, kept on the host, of which one layer needs the rows `wanted`."""

    wanted: Tensor
    device: torch.device
    in_place: bool  # the layer can read from the states of all nodes, with no copy

    def apply(self, layer: Callable[..., Tensor], x: Features, *carried: Tensor) -> Tensor:
        """Return a row for every node. Those that are not wanted are zero."""
        out = None
        for rows in self._split():
            sources, block = self._chunk(rows, x)
            part = layer(sources, block.to(self.device), *(select_rows(state, rows) for state in carried))
            out = part.new_zeros(self.num_targets, part.shape[1]) if out is None else out
            out.index_copy_(0, rows.to(self.device), part)
        assert out is not None
        return out

    def sources(self) -> Tensor:
        """The wanted rows of the layer before."""
        reached = np.zeros(self.num_targets, dtype=bool)
        reached[host(self.wanted)] = True
        for rows in self._split() if len(self.wanted) < self.num_targets else ():
            reached[host(self.pattern.select_rows(rows)[0].col)] = True
        return torch.from_numpy(np.flatnonzero(reached))

    def _chunk(self, rows: Tensor, x: Features) -> tuple[Features, Adjacency]:
        block = self.select_targets(rows)
        if self.in_place and isinstance(x, Tensor) and x.device == self.device:
            return x, IndexedAdjacency.of(block, rows)
        relabelling = Relabelling(rows, self.num_targets)
        block = relabelling.absorb(block)
        return select_rows(x, relabelling.nodes).to(self.device), block

    def _split(self) -> Iterator[Tensor]:
        load = (self.pattern.ptr.diff()[self.wanted] + 1).cumsum(0)
        limits = (
            torch.arange(1, int(load[-1]) // ENTRIES_PER_CHUNK + 1 if len(load) else 1) * ENTRIES_PER_CHUNK
        )
        return iter(self.wanted.tensor_split(torch.searchsorted(load, limits).unique()))


def layerwise_blocks(
    adjacency: Adjacency, targets: Tensor, hops: int, device: torch.device, in_place: bool
) -> list[Adjacency]:
    """One block for each layer, first layer first. Together they cover the k-hop subgraph of `targets`."""
    layers: list[LayerwiseBlock] = []
    for _ in range(hops):
        wanted = layers[-1].sources() if layers else targets.unique()
        edges = adjacency.pattern, adjacency.values, adjacency.edge_attr
        layers.append(LayerwiseBlock(*edges, wanted=wanted, device=device, in_place=in_place))
    return [*reversed(layers)]
