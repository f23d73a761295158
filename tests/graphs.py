"""Small, awkward graphs for property tests."""

import pytest
import torch
from hypothesis import strategies as st

from hoplab.data.graph import Graph

FEATURES = 5
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
]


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


def side_by_side(members):
    node_ptr = torch.tensor([0, *(member.num_nodes for member in members)]).cumsum(0)
    edge_index = torch.cat([member.edge_index + node_ptr[index] for index, member in enumerate(members)], 1)
    keys = ["x", "edge_weight", *(["edge_attr"] if members[0].num_edge_features else [])]
    parts = {key: torch.cat([getattr(one, key) for one in members]) for key in keys}
    return Graph(int(node_ptr[-1]), edge_index, **parts, node_ptr=node_ptr if len(members) > 1 else None)
