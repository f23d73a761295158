"""The node features that a model is given."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.graph import Graph
from hoplab.sparse import Features, SparseMatrix

# A fixed width, so that a trained model can read any other graph.
DEGREE_BINS = 64


def with_features(graph: Graph, normalize: bool) -> Graph:
    """Use degrees where there are no features. With `normalize`, each row's absolute values sum to 1."""
    if graph.x is None:
        return replace(graph, x=degree_features(graph))
    return replace(graph, x=_normalize_rows(graph.x)) if normalize else graph


def degree_features(graph: Graph) -> Tensor:
    """The in-degree, one-hot up to a cap, beside its logarithm."""
    degree = graph.edge_index[1].bincount(minlength=graph.num_nodes).unsqueeze(1)
    x = torch.zeros(graph.num_nodes, DEGREE_BINS).scatter_(1, degree.clamp(max=DEGREE_BINS - 2), 1.0)
    x[:, -1:] = degree.log1p()
    return x


def _normalize_rows(x: Features) -> Features:
    if isinstance(x, Tensor):
        return F.normalize(x, p=1, dim=1)
    return x.scale_rows(1 / SparseMatrix(x.pattern, x.values.abs()).row_sums().clamp_(min=1e-12))
