"""Small, awkward graphs for property tests."""

import torch
from hypothesis import strategies as st

from hoplab.data.graph import Graph

FEATURES = 5


@st.composite
def graphs(draw, weights=None, max_nodes=9):
    """Directed, with self-loops, repeated edges, isolated nodes or no edges at all."""
    nodes = draw(st.integers(1, max_nodes))
    node = st.integers(0, nodes - 1)
    edges = draw(st.lists(st.tuples(node, node), max_size=30))
    edge_weight = None
    if weights is not None:
        edge_weight = torch.tensor(draw(st.lists(weights, min_size=len(edges), max_size=len(edges)))).float()
    generator = torch.Generator().manual_seed(draw(st.integers(0, 1000)))
    x = torch.randn(nodes, FEATURES, generator=generator)
    return Graph(nodes, torch.tensor(edges, dtype=torch.long).reshape(-1, 2).T, x, edge_weight)
