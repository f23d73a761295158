"""The operators that are tuned for speed. None of them holds an edges x features tensor."""

from hoplab.sparse.adjacency import Adjacency, receptive_field
from hoplab.sparse.attention import edge_softmax
from hoplab.sparse.dropout import dropout, relu_dropout_
from hoplab.sparse.matrix import Features, SparseMatrix, compact, to_dense
from hoplab.sparse.pairs import pair_dot
from hoplab.sparse.pattern import Pattern
from hoplab.sparse.product import weighted_sum

__all__ = [
    "Adjacency",
    "Features",
    "Pattern",
    "SparseMatrix",
    "compact",
    "dropout",
    "edge_softmax",
    "pair_dot",
    "receptive_field",
    "relu_dropout_",
    "to_dense",
    "weighted_sum",
]
