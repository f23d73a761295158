"""The node features that a model is given."""

from dataclasses import replace

import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.graph import Graph
from hoplab.ops import Features, SparseMatrix, compact

# A fixed width, so that a trained model can read any other graph.
DEGREE_BINS = 64
DEGREE_NAMES = [*(f"degree={n}" for n in range(DEGREE_BINS - 2)), f"degree>={DEGREE_BINS - 2}", "log degree"]
# Each costs a row of weights in the first layer.
MAX_IDENTITIES = 100_000
STRUCTURES = ("identity", "degree")


def with_features(graph: Graph, normalize: bool, structure: str = "identity") -> Graph:
    """With no features, use the structure. With `normalize`, each row's absolute values sum to 1."""
    if graph.x is not None:
        return replace(graph, x=_normalize_rows(graph.x)) if normalize else graph
    if graph.is_collection or structure == "degree":
        return replace(graph, x=degree_features(graph), feature_names=DEGREE_NAMES)
    return with_identities(graph, identified_nodes(graph))


def degree_features(graph: Graph) -> Tensor:
    """The in-degree, one-hot up to a cap, beside its logarithm."""
    degree = graph.edge_index[1].bincount(minlength=graph.num_nodes).unsqueeze(1)
    x = torch.zeros(graph.num_nodes, DEGREE_BINS).scatter_(1, degree.clamp(max=DEGREE_BINS - 2), 1.0)
    x[:, -1:] = degree.log1p()
    return x


def identified_nodes(graph: Graph) -> Tensor:
    """The nodes that get a feature of their own: all of them, or the best connected of a large graph."""
    degree = graph.edge_index.reshape(-1).bincount(minlength=graph.num_nodes)
    return degree.argsort(descending=True, stable=True)[:MAX_IDENTITIES].sort().values


def with_identities(graph: Graph, nodes: Tensor) -> Graph:
    """Degrees, then a feature that marks each of `nodes`. Where that is -1, the node is not in this graph."""
    present = (nodes >= 0).nonzero()[:, 0]
    entries = (torch.ones(len(present)).numpy(), (nodes[present].numpy(), present.numpy()))
    marks = scipy.sparse.csr_array(entries, shape=(graph.num_nodes, len(nodes)))
    degrees = scipy.sparse.csr_array(degree_features(graph).numpy())
    x = compact(SparseMatrix.from_scipy(scipy.sparse.hstack([degrees, marks], format="csr")))
    names = [f"is {graph.ids[node]}" if node >= 0 else "absent node" for node in nodes.tolist()]
    return replace(graph, x=x, feature_names=DEGREE_NAMES + names, has_identities=True)


def _normalize_rows(x: Features) -> Features:
    if isinstance(x, Tensor):
        return F.normalize(x, p=1, dim=1)
    return x.scale_rows(1 / SparseMatrix(x.pattern, x.values.abs()).row_sums().clamp_(min=1e-12))
