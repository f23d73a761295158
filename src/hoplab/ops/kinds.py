"""Nodes that a layer cannot tell apart are computed once. Colour refinement finds these kinds of node.

Two nodes are of one kind after a layer if they were before it, and each kind of neighbour weighs the same
for both. In molecules, with their few elements and bonds, most nodes of a batch have many such twins.
"""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from hoplab.ops.adjacency import Adjacency
from hoplab.ops.csr import CSR, host
from hoplab.ops.indexed import IndexedAdjacency
from hoplab.ops.matrix import Features, SparseMatrix, select_rows

_TYPICAL_BATCH_NODES = 4096
_WORTHWHILE_SHARE = 0.6  # of a batch's rows that remain, averaged over the layers
_FEW_KINDS = 1024  # computing them all is cheaper than finding those of a batch


@dataclass(frozen=True, eq=False)
class Kinds:
    x: Features  # a row for each kind before the first layer
    layers: list[IndexedAdjacency]  # from the kinds before a layer to those after it
    of_node: np.ndarray  # after the last layer

    @staticmethod
    def find(x: Features, adjacency: Adjacency, num_layers: int) -> "Kinds | None":
        """None if too few nodes are alike, as judged by the first ones."""
        weights, size = adjacency.to_scipy(), min(_TYPICAL_BATCH_NODES, x.shape[0])
        sample = _colour(x[:size], weights[:size, :size], num_layers)
        if fmean(layer.pattern.num_cols for layer in sample.layers) > _WORTHWHILE_SHARE * size:
            return None
        return sample if size == x.shape[0] else _colour(x, weights, num_layers)

    def select(self, nodes: np.ndarray) -> tuple[Features, list[Adjacency], Tensor]:
        """The input and the blocks for the nodes of some whole graphs, and each node's row of the output."""
        blocks: list[Adjacency] = list(self.layers)
        kinds = self.of_node[nodes]
        wanted, place = _needed(kinds, self.layers[-1].num_targets)
        rows = place[kinds]
        for depth, layer in reversed(list(enumerate(self.layers))):
            if layer.num_targets <= _FEW_KINDS:
                return self.x, blocks, torch.from_numpy(rows)
            pattern, entries = layer.pattern.select_rows(torch.from_numpy(wanted))
            # The graphs are whole, so the kinds of all neighbours are among those of their nodes.
            kinds = host(layer.own_rows)[wanted]
            wanted, place = _needed(kinds, layer.pattern.num_cols)
            blocks[depth] = IndexedAdjacency(
                CSR(pattern.ptr, torch.from_numpy(place).index_select(0, pattern.col), len(wanted)),
                layer.values.index_select(0, entries),
                own_rows=torch.from_numpy(place[kinds]),
            )
        return select_rows(self.x, torch.from_numpy(wanted)), blocks, torch.from_numpy(rows)


def _colour(x: Features, weights: scipy.sparse.csr_array, num_layers: int) -> Kinds:
    if isinstance(x, SparseMatrix):
        hashes = _row_hashes(x.to_scipy())
    else:
        parts = x.split(_TYPICAL_BATCH_NODES)  # a sparse copy of all could be ten times as large
        hashes = np.concatenate([_row_hashes(scipy.sparse.csr_array(host(part.float()))) for part in parts])
    examples, kind = _group(hashes)
    layers = []
    for _ in range(num_layers):
        layer, kind = _refine(weights, kind)
        layers.append(layer)
    return Kinds(select_rows(x, torch.from_numpy(examples)), layers, kind)


def _refine(weights: scipy.sparse.csr_array, kind: np.ndarray) -> tuple[IndexedAdjacency, np.ndarray]:
    by_kind = weights @ SparseMatrix.picking(torch.from_numpy(kind), int(kind.max()) + 1).to_scipy()
    examples, new_kind = _group(_row_hashes(by_kind) + _scrambled(~kind.astype(np.uint64)))
    block = SparseMatrix.from_scipy(by_kind[examples])
    return IndexedAdjacency.of(block, torch.from_numpy(kind[examples])), new_kind


def _group(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first example of each value, and each element's group. In that order, a graph's lie together."""
    _, examples, groups = np.unique(hashes, return_index=True, return_inverse=True)
    first_of_group = examples[groups]
    is_first = first_of_group == np.arange(len(hashes))
    return np.flatnonzero(is_first), is_first.cumsum()[first_of_group] - 1


def _row_hashes(matrix: scipy.sparse.csr_array) -> np.ndarray:
    """In 64 bits. Among ten million different rows, two collide with a chance of 3 in a million."""
    bits = matrix.data.astype(np.float32).view(np.uint32)
    entries = matrix.indices.astype(np.uint64) << np.uint64(32) | bits
    totals = np.concatenate([np.zeros(1, dtype=np.uint64), _scrambled(entries).cumsum()])
    return np.diff(totals[matrix.indptr])


def _scrambled(numbers: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        numbers = (numbers ^ numbers >> np.uint64(shift)) * np.uint64(factor)
    return numbers


def _needed(kinds: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of `count` kinds to compute, and a table of their places. Its cost does not grow with `count`."""
    if count <= _FEW_KINDS:
        return (everything := np.arange(count, dtype=np.int32)), everything
    place, positions = np.empty(count, dtype=np.int32), np.arange(len(kinds), dtype=np.int32)
    place[kinds] = positions
    distinct = kinds[place[kinds] == positions]
    place[distinct] = positions[: len(distinct)]
    return distinct, place
