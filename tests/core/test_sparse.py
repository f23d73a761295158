import pytest
import scipy.sparse
import torch
from graphs import graphs
from hypothesis import given
from hypothesis import strategies as st

from hoplab.ops import (
    SparseMatrix,
    activate,
    as_features,
    compact,
    dropout,
    linear,
    pair_dot,
    to_dense,
)


@pytest.mark.parametrize("rate", [0.003, 0.01, 0.1, 0.3, 0.5, 0.6, 0.75, 0.95])
def test_dropout_keeps_the_rate_and_the_mean(rate):
    rows = 1000
    torch.manual_seed(0)
    deviation = (rate * (1 - rate) / (rows * 1000)) ** 0.5
    for out in (
        dropout(torch.ones(rows, 1000), rate),
        activate(torch.ones(rows, 1000), torch.nn.ReLU(), rate),
    ):
        dropped = (out == 0).double()
        assert dropped.mean().item() == pytest.approx(rate, abs=4 * deviation)
        assert out.max().item() == pytest.approx(1 / (1 - rate), rel=1e-3)
        # A mask is a hash of the position, and must still be independent of its neighbours and of the next.
        others = [dropped.view(-1).roll(step) for step in (1, 2, 16, 64, 1000, 2**16)]
        others.append((dropout(torch.ones(rows * 1000), rate) == 0).double())
        assert torch.corrcoef(torch.stack([dropped.view(-1), *others]))[0, 1:].abs().max() < 0.005


def test_dropout_of_sparse_features_touches_only_stored_values():
    x = as_features(compact(torch.eye(200)))
    dropped = to_dense(dropout(x, 0.5))
    assert isinstance(x, SparseMatrix)
    assert set(dropped.diagonal().tolist()) == {0.0, 2.0}
    assert dropped.sum() == dropped.trace()


def test_dense_features_stay_dense():
    assert isinstance(compact(torch.rand(200, 200)), torch.Tensor)


@given(graph=graphs())
def test_pair_dot_equals_gathering(graph):
    ours, plain = graph.x.clone().requires_grad_(), graph.x.clone().requires_grad_()
    direction = torch.randn(graph.num_edges)
    scores = (
        pair_dot(ours, graph.edge_index),
        (plain[graph.edge_index[0]] * plain[graph.edge_index[1]]).sum(1),
    )
    for score in scores:
        score.backward(direction)
    torch.testing.assert_close(*scores)
    torch.testing.assert_close(ours.grad, plain.grad)


@given(rows=st.lists(st.integers(0, 11), max_size=20), seed=st.integers(0, 99))
def test_row_selection_equals_scipys(rows, seed):
    matrix = scipy.sparse.random_array((12, 7), density=0.3, rng=seed, dtype="float32").tocsr()
    chosen = SparseMatrix.from_scipy(matrix)[torch.tensor(rows, dtype=torch.long)]
    assert (to_dense(chosen).numpy() == matrix.toarray()[rows]).all()


@pytest.mark.parametrize(
    ("rows", "sizes", "bias"), [(32_768, (64, 64), True), (15_001, (131, 70), False), (9_001, (64, 64), True)]
)
def test_linear_equals_torchs_in_double_precision(rows, sizes, bias):
    inputs = [torch.randn(rows, sizes[0]), torch.randn(sizes).T, *[torch.randn(sizes[1])] * bias]
    direction, results = torch.randn(rows, sizes[1]), []
    for function, dtype in [(linear, torch.float32), (torch.nn.functional.linear, torch.float64)]:
        leaves = [part.to(dtype, copy=True).requires_grad_() for part in inputs]
        out = function(*leaves).mul_(2)
        results.append([out, *torch.autograd.grad(out, leaves, direction.to(dtype))])
    torch.testing.assert_close(*results, check_dtype=False, atol=1e-4 * rows**0.5, rtol=1e-4)
