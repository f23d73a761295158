"""The operators that are tuned for speed. None of them copies a feature vector per edge that it can avoid."""

from hoplab.sparse.adjacency import Adjacency, receptive_field
from hoplab.sparse.attention import edge_softmax
from hoplab.sparse.dropout import dropout, relu_dropout_
from hoplab.sparse.dynamic_attention import dynamic_softmax
from hoplab.sparse.matrix import Features, SparseMatrix, compact, to_dense
from hoplab.sparse.pairs import pair_dot
from hoplab.sparse.pattern import Pattern, Ranges
from hoplab.sparse.product import weighted_sum
from hoplab.sparse.reductions import REDUCTIONS, Reduction, row_max

__all__ = [
    "REDUCTIONS",
    "Adjacency",
    "Features",
    "Pattern",
    "Ranges",
    "Reduction",
    "SparseMatrix",
    "compact",
    "dropout",
    "dynamic_softmax",
    "edge_softmax",
    "pair_dot",
    "receptive_field",
    "relu_dropout_",
    "row_max",
    "to_dense",
    "weighted_sum",
]
