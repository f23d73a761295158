"""Small, awkward graphs for property tests, and running a backbone on them."""

import pytest
import torch
from hypothesis import strategies as st
from torch_geometric.data import Data

from hoplab.data.dataset import Dataset
from hoplab.data.loaders import make_loader
from hoplab.training.assemble import build_model_spec

FEATURES = 5
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
]


def make_graph(num_nodes, edge_index, x=None, edge_weight=None, **others):
    attributes = {"x": x, "edge_weight": edge_weight, **others}
    given = {key: value for key, value in attributes.items() if value is not None}
    return Data(edge_index=edge_index, num_nodes=num_nodes, **given)


def changed(graph, **attributes):
    return graph.clone().update(attributes)


def dataset_of(graph):
    return graph if isinstance(graph, Dataset) else Dataset(graph)


def build_encoder(section, graph, out_channels):
    return build_model_spec(section).build(dataset_of(graph), out_channels)


def loader_for(graph, encoder, sampling=None):
    """On the encoder's device, and with its dtype."""
    return make_loader(dataset_of(graph), encoder, next(encoder.parameters()), sampling)


def encode(encoder, inputs):
    out = encoder(inputs.x, inputs.blocks)
    return out if inputs.rows is None else out[inputs.rows]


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
    return make_graph(nodes, torch.tensor(edges, dtype=torch.long).reshape(-1, 2).T, x, edge_weight)


def side_by_side(members):
    node_ptr = torch.tensor([0, *(member.num_nodes for member in members)]).cumsum(0)
    edge_index = torch.cat([member.edge_index + node_ptr[index] for index, member in enumerate(members)], 1)
    keys = ["x", "edge_weight", *(["edge_attr"] if members[0].num_edge_features else [])]
    parts = {key: torch.cat([getattr(one, key) for one in members]) for key in keys}
    return make_graph(int(node_ptr[-1]), edge_index, **parts, ptr=node_ptr if len(members) > 1 else None)


def ring(size=120, seed=0, **attributes):
    """Three classes that the features show. Edges join nodes of one class, in both directions."""
    nodes, generator = torch.arange(size), torch.Generator().manual_seed(seed)
    edges = torch.stack([nodes, (nodes + 3) % size])
    x = torch.randn(size, 6, generator=generator) + (nodes % 3)[:, None]
    data = Data(x=x, edge_index=torch.cat([edges, edges.flip(0)], 1), y=nodes % 3)
    return data.update(attributes)


def paths(count=60, **attributes):
    """Small graphs of two classes that the features show. Each attribute is a function of the graph."""
    generator, members = torch.Generator().manual_seed(0), []
    for index in range(count):
        size = 3 + index % 4
        steps = torch.stack([torch.arange(size - 1), torch.arange(1, size)])
        x = torch.randn(size, 4, generator=generator) + index % 2
        member = Data(x=x, edge_index=torch.cat([steps, steps.flip(0)], 1), y=torch.tensor([index % 2]))
        members.append(member.update({key: make(member) for key, make in attributes.items()}))
    return members


def amounts():
    return ring(y=torch.arange(120).float() * 3.7 + 1000)
