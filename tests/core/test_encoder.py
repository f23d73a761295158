from dataclasses import replace

import pytest
import torch
import torch_geometric.nn as pyg
from graphs import FEATURES, dataset_of, encode, graphs, loader_for
from hypothesis import given
from hypothesis import strategies as st

from hoplab.data.datasets.generated import communities, shapes
from hoplab.data.features import with_features
from hoplab.data.loaders.blocks import BlockLoader
from hoplab.data.transforms import to_pyg
from hoplab.models import GAT, GCN, MLP, SAGE, Encoder
from hoplab.models.construction import DataFacts
from hoplab.models.factory import LayerFactory
from hoplab.models.readout import POOLINGS

FACTORIES = [
    LayerFactory(GCN),
    LayerFactory(SAGE),
    LayerFactory(MLP),
    LayerFactory(GAT, {"heads": 2}),
    LayerFactory(pyg.ChebConv, {"K": 3}),
]
stacks = st.fixed_dictionaries(
    {
        "num_layers": st.integers(1, 4),
        "act": st.sampled_from(["relu", "elu", "tanh"]),
        "norm": st.sampled_from([None, "batch", "layer"]),
        "residual": st.booleans(),
        "jk": st.sampled_from([None, "cat", "max", "sum"]),
        "head": st.booleans(),
    }
)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("factory", FACTORIES)
@given(graph=graphs(max_nodes=14).filter(lambda graph: graph.num_nodes > 2), stack=stacks, data=st.data())
def test_the_receptive_field_gives_the_whole_graphs_outputs_and_gradients(
    factory, is_large, monkeypatch, graph, stack, data
):
    if is_large:  # only the last layer is then cut to the wanted nodes
        monkeypatch.setattr(BlockLoader, "_is_costly_copy", lambda *_: True)
    torch.manual_seed(0)
    factory = replace(factory, facts=DataFacts(dataset_of(graph)))
    encoder = Encoder(factory, FEATURES, 3, hidden_channels=6, **stack).double()
    loader = loader_for(graph, encoder)
    nodes = torch.tensor(
        data.draw(st.lists(st.integers(0, graph.num_nodes - 1), unique=True)), dtype=torch.long
    )
    outs = encode(encoder, loader.around(nodes, training=True)), encode(encoder, loader.whole())[nodes]
    torch.testing.assert_close(*outs)
    torch.testing.assert_close(
        *(torch.autograd.grad(out.square().sum(), encoder.parameters()) for out in outs)
    )


@pytest.mark.parametrize("jk", [None, "cat", "max"])
@pytest.mark.parametrize("norm", [None, "batch"])
@pytest.mark.parametrize(
    ("factory", "model_type", "options"),
    [(FACTORIES[0], pyg.GCN, {}), (FACTORIES[1], pyg.GraphSAGE, {}), (FACTORIES[3], pyg.GAT, {"heads": 2})],
)
def test_the_stack_equals_pygs_basic_gnn(factory, model_type, options, norm, jk):
    graph = communities(40, 200, FEATURES, 2).data
    ours = Encoder(factory, FEATURES, 3, hidden_channels=8, num_layers=3, norm=norm, jk=jk)
    theirs = model_type(FEATURES, 8, 3, 3, norm=norm and "batch_norm", jk=jk, **options)
    theirs.convs.load_state_dict(ours.layers.state_dict())
    if jk:
        theirs.lin.load_state_dict(ours.head.state_dict())
    out = encode(ours, loader_for(graph, ours).whole())
    torch.testing.assert_close(out, theirs(graph.x, graph.edge_index), atol=1e-4, rtol=1e-4)


def test_a_residual_layer_adds_its_input():
    graph = communities(20, 60, 8, 2).data
    encoder = Encoder(LayerFactory(GCN), 8, None, hidden_channels=8, num_layers=1, residual=True)
    conv = pyg.GCNConv(8, 8)
    conv.load_state_dict(encoder.layers[0].state_dict())
    out = encode(encoder, loader_for(graph, encoder).whole())
    torch.testing.assert_close(out, (conv(graph.x, graph.edge_index) + graph.x).relu())


@pytest.mark.parametrize("pooling", POOLINGS)
@given(ids=st.lists(st.integers(0, 11), min_size=1, max_size=8))
def test_a_sliced_batch_equals_graphs_one_at_a_time(pooling, ids):
    collection = with_features(shapes(12, 8), normalize=False)
    encoder = Encoder(LayerFactory(GCN), collection.num_features, None, hidden_channels=4, num_layers=1)
    conv = pyg.GCNConv(collection.num_features, 4)
    conv.load_state_dict(encoder.layers[0].state_dict())
    inputs, members = loader_for(collection, encoder).graphs(torch.tensor(ids))
    reduce = {"mean": torch.mean, "sum": torch.sum, "max": torch.amax}[pooling]
    singles = to_pyg(collection)
    expected = [reduce(conv(singles[index].x, singles[index].edge_index).relu(), 0) for index in ids]
    torch.testing.assert_close(POOLINGS[pooling](encode(encoder, inputs), members), torch.stack(expected))
