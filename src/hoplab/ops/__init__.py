"""The operators that are tuned for speed. Each is defined in torch, and may have a kernel for the CPU."""

from hoplab.ops.activation import activate, dropout
from hoplab.ops.adjacency import Adjacency
from hoplab.ops.common import common_sums
from hoplab.ops.csr import CSR, Segments
from hoplab.ops.dense import linear
from hoplab.ops.dynamic import dynamic_scores
from hoplab.ops.indexed import IndexedAdjacency
from hoplab.ops.k_hop import k_hop_blocks
from hoplab.ops.layerwise import LayerwiseBlock, layerwise_blocks
from hoplab.ops.matrix import Features, SparseMatrix, as_features, compact, to_dense
from hoplab.ops.neighbour_sampling import NeighbourSampler
from hoplab.ops.pairs import pair_dot
from hoplab.ops.product import entry_dots, weighted_sum
from hoplab.ops.ranges import Ranges
from hoplab.ops.reductions import REDUCTIONS, Reduction, row_max
from hoplab.ops.sending import send
from hoplab.ops.softmax import additive_scores, attend, attend_additively, edge_softmax

__all__ = [
    "CSR",
    "REDUCTIONS",
    "Adjacency",
    "Features",
    "IndexedAdjacency",
    "LayerwiseBlock",
    "NeighbourSampler",
    "Ranges",
    "Reduction",
    "Segments",
    "SparseMatrix",
    "activate",
    "additive_scores",
    "as_features",
    "attend",
    "attend_additively",
    "common_sums",
    "compact",
    "dropout",
    "dynamic_scores",
    "edge_softmax",
    "entry_dots",
    "k_hop_blocks",
    "layerwise_blocks",
    "linear",
    "pair_dot",
    "row_max",
    "send",
    "to_dense",
    "weighted_sum",
]
