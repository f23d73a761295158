"""The operators that are tuned for speed. None of them copies a feature vector per edge that it can avoid."""

from hoplab.ops.adjacency import Adjacency
from hoplab.ops.csr import CSR, Segments
from hoplab.ops.dense import linear, recurring_shapes
from hoplab.ops.dropout import dropout, elu_dropout_, relu_dropout_
from hoplab.ops.dynamic_softmax import dynamic_softmax
from hoplab.ops.edge_softmax import edge_softmax
from hoplab.ops.indexed import IndexedAdjacency
from hoplab.ops.k_hop import k_hop_blocks
from hoplab.ops.layerwise import LayerwiseBlock, layerwise_blocks
from hoplab.ops.matrix import Features, SparseMatrix, as_features, compact, to_dense
from hoplab.ops.neighbour_sampling import NeighbourSampler
from hoplab.ops.pairs import pair_dot
from hoplab.ops.product import weighted_sum
from hoplab.ops.reductions import REDUCTIONS, Reduction, row_max

__all__ = [
    "CSR",
    "REDUCTIONS",
    "Adjacency",
    "Features",
    "IndexedAdjacency",
    "LayerwiseBlock",
    "NeighbourSampler",
    "Reduction",
    "Segments",
    "SparseMatrix",
    "as_features",
    "compact",
    "dropout",
    "dynamic_softmax",
    "edge_softmax",
    "elu_dropout_",
    "k_hop_blocks",
    "layerwise_blocks",
    "linear",
    "pair_dot",
    "recurring_shapes",
    "relu_dropout_",
    "row_max",
    "to_dense",
    "weighted_sum",
]
