import pytest
import scipy.sparse
import torch
from graphs import DEVICES, FEATURES, graphs
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils import prune
from torch.utils._python_dispatch import TorchDispatchMode
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

from hoplab.data.datasets.generated import communities
from hoplab.models import GAT, GCN, SAGE
from hoplab.ops import SparseMatrix
from hoplab.ops.kernels import definitions_only

PAIRS = {
    "gcn narrowing": (GCN, GCNConv, 3, {}),
    "gcn widening": (GCN, GCNConv, 8, {}),
    "sage narrowing": (SAGE, SAGEConv, 3, {}),
    "sage widening": (SAGE, SAGEConv, 8, {}),
    "gat one head": (GAT, GATConv, 3, {}),
    "gat concatenated": (GAT, GATConv, 2, {"heads": 3}),
    "gat averaged": (GAT, GATConv, 4, {"heads": 3, "concat": False}),
}


def twins(name):
    ours_type, theirs_type, width, options = PAIRS[name]
    torch.manual_seed(0)
    ours, theirs = ours_type(FEATURES, width, **options), theirs_type(FEATURES, width, **options)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.7)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_same(ours, theirs, graph, *pyg_edges, device="cpu", sparse=False):
    ours.to(device)
    x_ours, x_theirs = graph.x.clone().to(device).requires_grad_(), graph.x.clone().requires_grad_()
    given_x = (
        SparseMatrix.from_scipy(scipy.sparse.csr_array(graph.x.numpy())).to(device) if sparse else x_ours
    )
    out_ours, out_theirs = ours(given_x, ours.connect(graph).to(device)).cpu(), theirs(x_theirs, *pyg_edges)
    direction = torch.randn_like(out_theirs)
    out_ours.backward(direction)
    out_theirs.backward(direction)
    close = {"atol": 1e-4, "rtol": 1e-4, "check_device": False}
    torch.testing.assert_close(out_ours, out_theirs, **close)
    gradients = [{name: value.grad for name, value in layer.named_parameters()} for layer in (ours, theirs)]
    torch.testing.assert_close(*gradients, **close)
    if not sparse:
        torch.testing.assert_close(x_ours.grad, x_theirs.grad, **close)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", PAIRS)
@given(graph=graphs(), sparse=st.booleans())
def test_outputs_and_gradients_equal_pygs(name, device, graph, sparse):
    assert_same(*twins(name), graph, graph.edge_index, device=device, sparse=sparse)


@pytest.mark.parametrize("device", DEVICES)
@given(graph=graphs())
def test_the_definition_of_attention_equals_pygs(device, graph):
    with definitions_only():
        assert_same(*twins("gat concatenated"), graph, graph.edge_index, device=device)


@given(graph=graphs(weights=st.sampled_from([0.0, 0.25, 1.0, 3.5])))
def test_weighted_gcn_equals_pygs(graph):
    assert_same(*twins("gcn narrowing"), graph, graph.edge_index, graph.edge_weight)


@pytest.mark.parametrize("name", ["sage narrowing", "gat concatenated"])
@given(graph=graphs(weights=st.integers(0, 3)))
def test_a_weight_counts_as_repeats_where_pyg_takes_none(name, graph):
    assert_same(*twins(name), graph, graph.edge_index.repeat_interleave(graph.edge_weight.long(), dim=1))


@given(graph=graphs(), scale=st.sampled_from([10, 30, 100, 1000]))
def test_attention_survives_huge_scores(graph, scale):
    ours, theirs = twins("gat concatenated")
    x = graph.x * scale
    outs = ours(x, ours.connect(graph)), theirs(x, graph.edge_index)
    torch.testing.assert_close(*outs, atol=scale / 1000, rtol=1e-2)


@pytest.mark.parametrize("name", PAIRS)
def test_our_weights_load_into_pyg(name):
    ours_type, theirs_type, width, options = PAIRS[name]
    graph = communities(30, 100, FEATURES, 2).data
    ours, theirs = ours_type(FEATURES, width, **options), theirs_type(FEATURES, width, **options)
    theirs.load_state_dict(ours.state_dict())
    torch.testing.assert_close(ours(graph.x, ours.connect(graph)), theirs(graph.x, graph.edge_index))


@pytest.mark.parametrize("layer", [GCN(32, 32), SAGE(32, 32), GAT(32, 16, heads=2, dropout=0.5)])
def test_no_tensor_has_a_feature_vector_per_edge(layer):
    sizes = []

    class Spy(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            parts = result if isinstance(result, tuple) else [result]
            sizes.extend(
                part.numel() for part in parts if torch.is_tensor(part) and part.layout == torch.strided
            )
            return result

    graph = communities(200, 10_000, 32, 2).data
    adjacency = layer.connect(graph)
    with Spy():
        layer(graph.x.requires_grad_(), adjacency).sum().backward()
    assert max(sizes) < 3 * graph.num_edges  # one number per edge and head, not 32


@pytest.mark.parametrize("name", ["gcn narrowing", "gcn widening", "sage narrowing", "sage widening"])
def test_hooks_on_a_layers_maps_run_as_they_do_in_pyg(name):
    ours, theirs = twins(name)
    for layer in (ours, theirs):
        for key, child in layer.named_children():
            if key.startswith("lin"):
                prune.l1_unstructured(child, "weight", 0.5)
                child.weight_orig.data.mul_(2)  # it shows only if the hook runs
    graph = communities(30, 120, num_features=FEATURES).data
    torch.testing.assert_close(ours(graph.x, ours.connect(graph)), theirs(graph.x, graph.edge_index))
