"""A PyG layer gives the same outputs and gradients when its calls run on hoplab's operators."""

import copy

import pytest
import torch
import torch_geometric.nn as pyg
from torch_geometric.utils import scatter

from hoplab.ops import SparseMatrix, as_features, rerouting
from hoplab.ops.deferred import Deferred
from hoplab.ops.rerouting import Rerouting, as_tensor

NODES, EDGES, WIDTH = 300, 3000, 32


class Doubled(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, grad: grad * 2)


def changes_its_input(x, j, w):
    rows = x.index_select(0, j)
    x += 1
    return rows


def changes_its_weights(x, j, w):
    w = w.clone()
    rows = x.index_select(0, j).detach() * w.detach() + x.detach().index_select(0, j) * w.detach()
    w += 1
    return rows * w + x.index_select(0, j)


def changes_the_rows(x, j, w):
    rows = x.index_select(0, j)
    rows[::2] = 0
    return rows * w


def hooks_the_rows(x, j, w):
    rows = x.index_select(0, j)
    rows.register_hook(lambda grad: grad * 3)
    return rows * w


def gathers_without_gradients(x, j, w):
    with torch.no_grad():
        rows = x.index_select(0, j)
    return rows * w


MESSAGES = [
    lambda x, j, w: x.index_select(0, j),
    lambda x, j, w: w * x.index_select(-2, j),
    lambda x, j, w: x.view(NODES, 4, 8).index_select(0, j) * w.expand(-1, 4)[..., None].cumsum(1),
    lambda x, j, w: x.index_select(0, j) * w * w,
    lambda x, j, w: Doubled.apply(x.index_select(0, j) * w),
    lambda x, j, w: torch.cat([x.index_select(0, j), x.index_select(0, j.flip(0))], 1).relu(),
    lambda x, j, w: x.index_select(0, j) + x.index_select(0, j).detach().numpy().mean(),
    lambda x, j, w: x.index_select(0, j) * copy.deepcopy(x.detach().index_select(0, j)),
    changes_its_input,
    changes_its_weights,
    changes_the_rows,
    hooks_the_rows,
    gathers_without_gradients,
]


def assert_same(function, leaves, order=1):
    results = []
    for context in (Rerouting, torch.enable_grad):
        with context():
            found = [function(context is Rerouting)]
        for _ in range(order):
            loss = sum(part.sin().sum() for part in found)
            found += torch.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
        results.append(found)
    for got, expected in zip(*results, strict=True):
        torch.testing.assert_close(
            got, expected, rtol=0, atol=1e-4 * max(1, float(expected.detach().abs().max()))
        )


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize("message", MESSAGES)
def test_any_message(message, reduce):
    torch.manual_seed(0)
    x, w = torch.randn(NODES, WIDTH, requires_grad=True), torch.rand(EDGES, 1, requires_grad=True)
    j, i = torch.randint(NODES, (2, EDGES))
    assert_same(
        lambda _: scatter(message(x * 1, j, w), i, 0, NODES + 3, reduce), [x, w], 1 + (reduce == "sum")
    )


@pytest.mark.parametrize(
    "layer",
    [
        pyg.GCNConv,
        pyg.SAGEConv,
        pyg.GATConv,
        pyg.GATv2Conv,
        pyg.TransformerConv,
        pyg.ResGatedGraphConv,
        pyg.SGConv,
    ],
)
def test_pygs_layers_on_sparse_features(layer):
    torch.manual_seed(0)
    conv, edge_index = layer(120, WIDTH), torch.randint(NODES, (2, EDGES))
    x = torch.randn(NODES, 120) * (torch.rand(NODES, 120) < 0.1)
    sparse = as_features(x.to_sparse_csr())
    for _ in range(2):
        assert_same(
            lambda is_ours: conv(as_tensor(sparse) if is_ours else x, edge_index), [*conv.parameters()]
        )
        edge_index[1] = edge_index[1].flip(0)  # what was kept for these edges no longer holds


def test_gcn_builds_neither_dense_features_nor_a_row_for_each_edge(train, monkeypatch):
    conv, x = pyg.GCNConv(120, WIDTH), as_features(torch.eye(NODES, 120).to_sparse_csr())
    monkeypatch.setattr(SparseMatrix, "dense", None)
    monkeypatch.setattr(rerouting._Gather, "compute", None)
    with Rerouting():
        out = conv(as_tensor(x), torch.randint(NODES, (2, EDGES)))
    assert type(out) is not Deferred and torch.autograd.grad(out.sum(), conv.lin.weight)[0].any()
