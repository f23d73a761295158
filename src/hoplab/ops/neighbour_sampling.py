"""Neighbour sampling, uniform and without replacement, for all nodes of a hop at once."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hoplab.ops.adjacency import Adjacency
from hoplab.ops.csr import CSR, host, join_ranges
from hoplab.ops.indexed import IndexedAdjacency
from hoplab.ops.k_hop import Relabelling

ALL = -1
_ROWS_PER_SCAN = 2**16


class NeighbourSampler:
    """A node keeps its self-loop beside the sample. Each block has its sampling `correction`."""

    def __init__(self, adjacency: Adjacency) -> None:
        self.adjacency = adjacency
        self._ptr, self._col = host(adjacency.pattern.ptr), host(adjacency.pattern.col)
        self._loop = self._find_loops()

    def sample(
        self,
        targets: Tensor,
        fanout: Sequence[int],
        rng: np.random.Generator,
        hidden: Tensor | None = None,
        in_place: bool = False,
    ) -> tuple[Tensor | None, list[Adjacency]]:
        """As `k_hop_blocks`. No block has a link of `hidden`, a [2, links] tensor, in either direction.

        With `in_place`, the first layer reads from the features of all nodes, and no sources are returned.
        """
        relabelling = Relabelling(targets, self.adjacency.num_targets)
        blocks: list[Adjacency] = []
        for hop, count in enumerate(fanout, start=1):
            block = self._sample_rows(host(relabelling.nodes), count, rng, hidden)
            if in_place and hop == len(fanout):
                return None, [IndexedAdjacency.of(block, relabelling.nodes), *blocks]
            blocks.insert(0, relabelling.absorb(block))
        return relabelling.nodes, blocks

    def _sample_rows(
        self, rows: np.ndarray, count: int, rng: np.random.Generator, hidden: Tensor | None
    ) -> Adjacency:
        starts, loop = self._ptr[rows], self._loop[rows]
        has_loop = loop >= 0
        degree = self._ptr[rows + 1] - starts - has_loop
        taken = degree if count == ALL else np.minimum(degree, count)
        ptr, entries = join_ranges(starts, starts + taken + has_loop)

        if len(crowded := np.flatnonzero(taken < degree)):
            picks = _distinct_below(degree[crowded], count, rng) + starts[crowded]
            picks += has_loop[crowded] & (picks >= loop[crowded])  # step over the loop
            entries[ptr[crowded] + np.arange(count, dtype=np.int32)[:, None]] = picks
            looped = crowded[has_loop[crowded]]
            entries[ptr[looped] + count] = loop[looped]
        if hidden is not None:
            ptr, entries = self._without(host(hidden), rows, ptr, entries)

        sizes, kept = np.diff(ptr), torch.from_numpy(entries)
        col = self.adjacency.pattern.col.index_select(0, kept)
        block = self.adjacency.select_entries(CSR(torch.from_numpy(ptr), col, len(self._loop)), kept)
        # This also makes up for hidden links, so that a row's total does not give them away.
        scale = (degree / np.maximum(sizes - has_loop, 1)).astype(np.float32).repeat(sizes)
        if has_loop.any():
            scale[entries == loop.repeat(sizes)] = 1
        block.correction = torch.from_numpy(scale)
        return block

    def _without(
        self, hidden: np.ndarray, rows: np.ndarray, ptr: np.ndarray, entries: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        num_nodes = len(self._loop)
        is_end = np.zeros(num_nodes, dtype=bool)
        is_end[hidden] = True
        source, target = self._col[entries], rows.repeat(np.diff(ptr))
        suspects = np.flatnonzero(is_end[source] & is_end[target])
        keys = np.concatenate([hidden[0] * num_nodes + hidden[1], hidden[1] * num_nodes + hidden[0]])
        dropped = suspects[np.isin(target[suspects] * num_nodes + source[suspects], keys)]
        return ptr - np.searchsorted(dropped, ptr).astype(np.int32), np.delete(entries, dropped)

    def _find_loops(self) -> np.ndarray:
        """The entry that is each node's self-loop, or -1."""
        loop = np.full(len(self._ptr) - 1, -1, dtype=np.int32)
        for first in range(0, len(loop), _ROWS_PER_SCAN):
            ptr = self._ptr[first : first + _ROWS_PER_SCAN + 1]
            row = np.arange(first, first + len(ptr) - 1, dtype=np.int32).repeat(np.diff(ptr))
            found = np.flatnonzero(row == self._col[ptr[0] : ptr[-1]])
            loop[row[found]] = found + ptr[0]
        return loop


def _distinct_below(limits: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Floyd's algorithm, down each column: `count` different numbers below that column's limit."""
    picks = np.empty((count, len(limits)), dtype=np.int32)
    for step in range(count):
        highest = limits - (count - step)
        drawn = (rng.random(len(limits)) * (highest + 1)).astype(np.int32)
        picks[step] = np.where((picks[:step] == drawn).any(axis=0), highest, drawn)
    return picks
