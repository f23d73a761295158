from dataclasses import replace

import pytest
import scipy.sparse
import torch
import torch_geometric.nn as pyg
from graphs import FEATURES, graphs, make_graph
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.profiler import ProfilerActivity, profile

from hoplab.data.datasets.generated import communities
from hoplab.models import APPNP, GCNII, GIN, SAGE, APPNPEncoder, GATv2, GCNIIEncoder
from hoplab.models.factory import LayerFactory
from hoplab.ops import SparseMatrix


def gin_conv(in_channels, out_channels, **options):
    mlp = nn.Sequential(
        nn.Linear(in_channels, out_channels), nn.ReLU(), nn.Linear(out_channels, out_channels)
    )
    return pyg.GINConv(mlp, **options)


def sage_conv(in_channels, out_channels, aggr):
    return pyg.SAGEConv(in_channels, out_channels, aggr="max", project=aggr == "pool")


PAIRS = {
    "gin narrowing": (GIN, gin_conv, 3, {}),
    "gin widening": (GIN, gin_conv, 8, {"train_eps": True}),
    "gatv2 concatenated": (GATv2, pyg.GATv2Conv, 2, {"heads": 3}),
    "gatv2 averaged": (GATv2, pyg.GATv2Conv, 4, {"heads": 2, "concat": False, "share_weights": True}),
    "sage max": (SAGE, sage_conv, 3, {"aggr": "max"}),
    "sage pool": (SAGE, sage_conv, 3, {"aggr": "pool"}),
}
few = settings(max_examples=20)
weighted_graphs = graphs(weights=st.sampled_from([0.0, 0.25, 1.0, 3.5]))


def twins(name):
    ours_type, theirs_type, width, options = PAIRS[name]
    torch.manual_seed(0)
    ours, theirs = ours_type(FEATURES, width, **options), theirs_type(FEATURES, width, **options)
    for parameter in theirs.parameters():
        nn.init.normal_(parameter, std=0.7)
    ours.load_state_dict(theirs.state_dict())
    return ours.double(), theirs.double()


def assert_same(out, expected, inputs, expected_inputs=None):
    direction = torch.randn_like(expected)
    gradients = torch.autograd.grad(out, inputs, direction)
    expected_gradients = torch.autograd.grad(
        expected, expected_inputs or inputs, direction, materialize_grads=True
    )
    torch.testing.assert_close([out, *gradients], [expected, *expected_gradients], atol=1e-5, rtol=1e-5)


def assert_twins_agree(name, graph, edge_index):
    ours, theirs = twins(name)
    x = graph.x.double().requires_grad_()
    by_name = dict(theirs.named_parameters())
    assert_same(
        ours(x, ours.connect(graph)),
        theirs(x, edge_index),
        [x, *ours.parameters()],
        [x, *(by_name[key] for key, _ in ours.named_parameters())],
    )


@pytest.mark.parametrize("name", PAIRS)
@few
@given(graph=graphs())
def test_outputs_and_gradients_equal_pygs(name, graph):
    assert_twins_agree(name, graph, graph.edge_index)


@pytest.mark.parametrize("name", ["gin narrowing", "gatv2 concatenated", "sage max"])
@few
@given(graph=graphs(weights=st.integers(0, 3)))
def test_a_weight_counts_as_repeats(name, graph):
    assert_twins_agree(name, graph, graph.edge_index.repeat_interleave(graph.edge_weight.long(), dim=1))


def test_gatv2_equals_pygs_over_several_chunks():
    graph = communities(2000, 100_000, FEATURES, 2).data
    assert_twins_agree("gatv2 concatenated", graph, graph.edge_index)


@pytest.mark.parametrize("name", PAIRS)
def test_sparse_features_give_the_same_output(name):
    layer, graph = twins(name)[0].float(), communities(30, 100, FEATURES, 2).data
    sparse = SparseMatrix.from_scipy(scipy.sparse.csr_array(graph.x.numpy()))
    adjacency = layer.connect(graph)
    torch.testing.assert_close(layer(sparse, adjacency), layer(graph.x, adjacency), atol=1e-4, rtol=1e-4)


@few
@given(graph=weighted_graphs)
def test_appnp_equals_an_mlp_and_pygs_propagation(graph):
    ours = APPNPEncoder(LayerFactory(APPNP, {"K": 4, "alpha": 0.2}), FEATURES, 3, hidden_channels=6).double()
    x = graph.x.double().requires_grad_()
    first, second = (layer.lin for layer in ours.mlp.layers)
    expected = pyg.APPNP(4, 0.2)(second(first(x).relu()), graph.edge_index, graph.edge_weight.double())
    assert_same(ours(x, [ours.connect(graph)] * 4), expected, [x, *ours.parameters()])


@few
@given(graph=weighted_graphs)
def test_gcnii_equals_pygs_layers(graph):
    factory = LayerFactory(GCNII, {"alpha": 0.2, "theta": 1.5})
    ours = GCNIIEncoder(factory, FEATURES, 3, hidden_channels=6, num_layers=3).double()
    x = graph.x.double().requires_grad_()
    state = initial = ours.stem(x).relu()
    for depth, layer in enumerate(ours.layers, start=1):
        conv = pyg.GCN2Conv(6, 0.2, 1.5, depth)
        conv.load_state_dict(layer.state_dict())
        conv.weight1 = layer.weight1
        state = conv(state, initial, graph.edge_index, graph.edge_weight.double()).relu()
    assert_same(ours(x, [ours.connect(graph)] * 3), ours.head(state), [x, *ours.parameters()])


def torch_lstm(ours):
    lstm = nn.LSTM(FEATURES, ours.recurrent.in_features).double()
    lstm.weight_ih_l0, lstm.bias_ih_l0, lstm.weight_hh_l0 = (
        ours.input.weight,
        ours.input.bias,
        ours.recurrent.weight,
    )
    nn.init.zeros_(lstm.bias_hh_l0)
    return lstm


@few
@given(graph=graphs().filter(lambda graph: graph.num_edges))
def test_the_lstm_equals_torchs_on_each_nodes_neighbours(graph):
    layer = SAGE(FEATURES, 3, "lstm", 4).double().eval()
    x, (source, target), lstm = graph.x.double().requires_grad_(), graph.edge_index, torch_lstm(layer.lstm)
    neighbours = [source[target == node].unique() for node in range(graph.num_nodes)]
    states = torch.stack([lstm(x[ids])[0][-1] if len(ids) else x.new_zeros(4) for ids in neighbours])
    expected = layer.lin_l(states) + layer.lin_r(x)
    assert_same(layer(x, layer.connect(graph)), expected, [x, *layer.parameters()])


def test_the_lstm_trains_on_every_order_of_a_nodes_own_neighbours():
    torch.manual_seed(0)
    layer, x = SAGE(FEATURES, 3, "lstm", 4).double(), torch.randn(6, FEATURES).double()
    adjacency = layer.connect(make_graph(6, torch.tensor([[4, 5, 1, 2, 3], [0, 0, 5, 5, 5]])))
    orders = [[1, 2, 3], [1, 3, 2], [2, 1, 3], [2, 3, 1], [3, 1, 2], [3, 2, 1]]
    possible = torch.stack([torch_lstm(layer.lstm)(x[order])[0][-1] for order in orders])
    seen = torch.stack([layer.lstm(x, adjacency)[5] for _ in range(60)])
    distance, order = torch.cdist(seen, possible).min(1)
    assert distance.max() < 1e-6 and set(order.tolist()) == set(range(6))


def largest_allocation(layer, graph):
    adjacency = layer.connect(graph)
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiled:
        layer(graph.x.requires_grad_(), adjacency).sum().backward()
    return max(event.self_cpu_memory_usage for event in profiled.events()) // 4


@pytest.mark.parametrize(
    "layer", [GIN(32, 32), GATv2(32, 16, heads=2), SAGE(32, 32, "max"), SAGE(32, 32, "pool")]
)
def test_no_tensor_has_a_feature_vector_per_edge(layer):
    graph = communities(1000, 100_000, 32, 2).data
    assert 0 < largest_allocation(layer, graph) < 8 * graph.num_edges


def test_a_hub_does_not_pad_the_other_nodes():
    star = torch.stack([torch.arange(1, 50), torch.zeros(49, dtype=torch.long)])
    graph = make_graph(1000, torch.cat([star, star.flip(0)], 1), torch.randn(1000, 8))
    assert 0 < largest_allocation(SAGE(8, 8, "lstm"), graph) <= 1000 * 4 * 8


@pytest.mark.parametrize("aggr", ["max", "lstm"])
def test_edge_masks_get_gradients(aggr):
    graph, layer = communities(8, 20, FEATURES, 2).data, SAGE(FEATURES, 3, aggr).double().eval()
    adjacency, mask = layer.connect(graph), torch.rand(20, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda mask: layer(graph.x.double(), replace(adjacency, mask=mask)), mask)
    assert (
        layer(graph.x.double(), replace(adjacency, mask=mask * 0))
        .ne(layer(graph.x.double(), adjacency))
        .any()
    )
