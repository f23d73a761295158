"""Neighbour sampling, uniform and without replacement, for all nodes of a hop at once."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hoplab.ops.adjacency import Adjacency
from hoplab.ops.csr import CSR
from hoplab.ops.indexed import IndexedAdjacency
from hoplab.ops.k_hop import Relabelling
from hoplab.ops.kernels import Kernel, has_kernel, parts_for
from hoplab.ops.ranges import Ranges, host

ALL = -1
_ROWS_PER_SCAN = 2**16
_SAMPLE = Kernel("indexing.sample_entries")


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
        count = int(degree.max(initial=0)) if count == ALL else count
        places = Ranges.between(starts, starts + np.minimum(degree, count) + has_loop)
        draws = torch.from_numpy(rng.random((count, np.count_nonzero(degree > count))))
        picked = sample_entries(places, torch.from_numpy(degree), torch.from_numpy(loop), count, draws)
        ptr, entries = places.host_ptr, host(picked)
        if hidden is not None:
            ptr, entries = self._without(host(hidden), rows, ptr, entries)

        sizes, kept = np.diff(ptr), torch.from_numpy(entries)
        col = self.adjacency.pattern.col.index_select(0, kept)
        pattern = CSR(torch.from_numpy(ptr), col, len(self._loop))
        block = self.adjacency.select_entries(pattern, lambda values: values.index_select(0, kept))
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


def sample_entries(places: Ranges, degrees: Tensor, loops: Tensor, count: int, draws: Tensor) -> Tensor:
    """Fill each range with its row's entries or, of more than `count`, with a sample and then the loop.

    `degrees` leave out the row's entry in `loops`, which is -1 if it has none. `draws` has a
    column for each row that is sampled.
    """
    crowded = degrees > count
    if has_kernel(degrees):
        entries, parts = degrees.new_empty(places.size), parts_for(16 * places.size)
        rows = places.starts, degrees, loops, places.ptr, crowded.cumsum(0), len(degrees)
        _SAMPLE(parts, *rows, draws, *draws.shape, entries)
        return entries
    entries = places.index.clone()
    first, degrees, loops = places.ptr[:-1][crowded], degrees[crowded], loops[crowded]
    picks = degrees.new_empty(count, len(degrees))
    for step in range(count):  # Floyd's algorithm
        highest = degrees - (count - step)
        drawn = (draws[step] * (highest + 1)).int()
        picks[step] = torch.where((picks[:step] == drawn).any(0), highest, drawn)
    picks += places.starts[crowded]
    entries[first + torch.arange(count).unsqueeze(1)] = picks + ((loops >= 0) & (picks >= loops))
    entries[first[loops >= 0] + count] = loops[loops >= 0]
    return entries
