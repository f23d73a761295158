from dataclasses import replace
from unittest.mock import patch

import networkx as nx
import pytest
import scipy.sparse
import torch
from graphs import FEATURES, graphs, side_by_side
from hypothesis import given
from hypothesis import strategies as st
from user_layers import Moody

from hoplab.data.datasets.generated import shapes
from hoplab.data.loaders.blocks import Slicer
from hoplab.models import GAT, GCN, GIN, MLP, SAGE, Encoder, GATv2
from hoplab.models.conv.skip_gcn import SkipGCN
from hoplab.models.factory import LayerFactory
from hoplab.models.readout import POOLINGS
from hoplab.ops import Kinds, SparseMatrix

CPU = torch.device("cpu")
FACTORIES = [
    *map(LayerFactory, [GCN, SkipGCN, SAGE, GIN, MLP]),
    *(LayerFactory(layer, {"heads": 2}) for layer in (GAT, GATv2)),
    LayerFactory(GATv2, {"heads": 1, "share_weights": True}),
]
stacks = st.fixed_dictionaries(
    {
        "num_layers": st.integers(1, 4),
        "norm": st.sampled_from([None, "layer"]),
        "residual": st.booleans(),
        "jk": st.sampled_from([None, "cat", "sum"]),
    }
)


def with_two_elements(graph):
    return replace(graph, x=torch.eye(FEATURES)[(graph.x[:, 0] > 0.5).long()])


def computes_fewer_rows(encoder, collection):
    slicer = Slicer(collection, encoder, CPU, torch.float32)
    return slicer.graphs(torch.arange(collection.num_items))[0].x.shape[0] < collection.num_nodes


@pytest.mark.parametrize("factory", FACTORIES)
@given(
    members=st.lists(graphs(weights=st.sampled_from([1.0, 0.5, 0.0]), max_nodes=6), min_size=2, max_size=4),
    ids=st.lists(st.integers(0, 5), max_size=5),
    stack=stacks,
    pooling=st.sampled_from(list(POOLINGS)),
    few=st.sampled_from([0, 4, 1024]),
    sparse=st.booleans(),
)
def test_kinds_give_the_outputs_and_gradients_of_all_nodes(
    factory, members, ids, stack, pooling, few, sparse
):
    collection = with_two_elements(side_by_side(members * 3))
    if sparse:
        collection = replace(
            collection, x=SparseMatrix.from_scipy(scipy.sparse.csr_array(collection.x.numpy()))
        )
    torch.manual_seed(0)
    encoder = Encoder(factory, FEATURES, None, hidden_channels=6, act="tanh", **stack).double()
    slicer, results = Slicer(collection, encoder, CPU, torch.float64), []
    assert computes_fewer_rows(encoder, collection)
    with patch("hoplab.ops.kinds._FEW_KINDS", few):
        for cut in (slicer.graphs, slicer.side_by_side):
            inputs, rows = cut(torch.tensor(ids, dtype=torch.long))
            out = POOLINGS[pooling](encoder(inputs.x, inputs.blocks), rows)
            results.append([out, *torch.autograd.grad(out.square().sum(), encoder.parameters())])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@given(seed=st.integers(0, 99), depth=st.integers(1, 3))
def test_kinds_are_the_colours_of_weisfeiler_and_lehman(seed, depth):
    tree = nx.random_labeled_tree(300, seed=seed)
    nx.set_node_attributes(tree, "carbon", "element")
    hashes = nx.weisfeiler_lehman_subgraph_hashes(tree, node_attr="element", iterations=depth)
    adjacency = SparseMatrix.from_scipy(nx.to_scipy_sparse_array(tree, range(300)))
    kinds = Kinds.find(torch.ones(300, 1), adjacency, depth).of_node
    colours = [hashes[node][-1] for node in range(300)]
    assert len(set(kinds)) == len(set(colours)) == len(set(zip(kinds, colours, strict=True)))


@pytest.mark.parametrize(
    ("factory", "stack", "expected"),
    [
        (LayerFactory(GCN), {}, True),
        (LayerFactory(GCN), {"dropout": 0.1}, False),
        (LayerFactory(GCN), {"input_dropout": 0.1}, False),
        (LayerFactory(GCN), {"norm": "batch"}, False),
        (LayerFactory(GAT, {"attention_dropout": 0.1}), {}, False),
        (LayerFactory(SAGE, {"aggr": "max"}), {}, False),
        (LayerFactory(Moody), {}, False),
    ],
)
def test_nodes_are_merged_only_where_nothing_can_tell_them_apart(factory, stack, expected):
    collection = shapes(12, 8)
    collection = replace(collection, x=torch.ones(collection.num_nodes, FEATURES))
    assert computes_fewer_rows(Encoder(factory, FEATURES, None, **stack), collection) == expected


def test_nodes_with_features_of_their_own_are_left_alone():
    collection = shapes(12, 8)
    x = torch.randn(collection.num_nodes, FEATURES)
    assert Kinds.find(x, GCN(FEATURES, 2).connect(collection), 3) is None
