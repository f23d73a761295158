"""The operators that are tuned for speed. None of them copies a feature vector per edge that it can avoid."""

from hoplab.sparse.adjacency import Adjacency
from hoplab.sparse.attention import edge_softmax
from hoplab.sparse.dense import linear, recurring_shapes
from hoplab.sparse.dropout import dropout, elu_dropout_, relu_dropout_
from hoplab.sparse.dynamic_attention import dynamic_softmax
from hoplab.sparse.field import receptive_field
from hoplab.sparse.indexed import IndexedAdjacency
from hoplab.sparse.kinds import Kinds
from hoplab.sparse.matrix import Features, SparseMatrix, compact, to_dense
from hoplab.sparse.pairs import pair_dot
from hoplab.sparse.pattern import Pattern, Ranges
from hoplab.sparse.pieces import Pieces, in_pieces
from hoplab.sparse.product import weighted_sum
from hoplab.sparse.reductions import REDUCTIONS, Reduction, row_max
from hoplab.sparse.sampling import NeighbourSampler

__all__ = [
    "REDUCTIONS",
    "Adjacency",
    "Features",
    "IndexedAdjacency",
    "Kinds",
    "NeighbourSampler",
    "Pattern",
    "Pieces",
    "Ranges",
    "Reduction",
    "SparseMatrix",
    "compact",
    "dropout",
    "dynamic_softmax",
    "edge_softmax",
    "elu_dropout_",
    "in_pieces",
    "linear",
    "pair_dot",
    "receptive_field",
    "recurring_shapes",
    "relu_dropout_",
    "row_max",
    "to_dense",
    "weighted_sum",
]
