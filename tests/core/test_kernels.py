"""Each kernel gives what its operator's definition gives, in values and in gradients."""

import copy
import os
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from damage import DAMAGES
from hypothesis import assume, given
from hypothesis import strategies as st
from torch import nn

from hoplab import ops
from hoplab.ops import CSR, Adjacency, IndexedAdjacency, NeighbourSampler, Ranges, dense
from hoplab.ops.kernels import Kernel, definitions_only, launching, new_floats
from hoplab.ops.pairs import count_free_before, free_pairs
from hoplab.ops.top import top_products

seeds = st.integers(0, 10_000)
widths = st.sampled_from([1, 3, 16, 17, 40, 64, 65, 130, 200])
# Each pair of heads and channels is compiled apart.
heads_and_channels = st.sampled_from([(1, 7), (3, 21), (8, 8)])
rates = st.sampled_from([0, 0, 0.3])


@st.composite
def blocks(draw):
    """Rectangular, with empty rows, repeats, perhaps a hub, and weights of which some are 0."""
    generator = torch.Generator().manual_seed(draw(seeds))
    targets = draw(st.integers(1, 40))
    sources = targets + draw(st.sampled_from([0, 9]))
    degrees = torch.randint(draw(st.sampled_from([1, 2, 6])), (targets,), generator=generator)
    degrees[draw(st.integers(0, targets - 1))] += draw(st.sampled_from([0, 1, 300]))
    col = torch.randint(sources, (int(degrees.sum()),), generator=generator)
    weights = (
        torch.randint(4, col.shape, generator=generator) / 2 if draw(st.booleans()) else torch.ones(len(col))
    )
    return Adjacency(CSR(nn.functional.pad(degrees.cumsum(0), (1, 0)).int(), col.int(), sources), weights)


@pytest.fixture(autouse=True)
def many_parts(monkeypatch):
    """Even small inputs are shared out, among more threads than one."""
    monkeypatch.setattr(launching, "_WORK_PER_PART", 512)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def assert_agree(operator, inputs, order=1, tolerance=2e-5):
    """The definition runs in double precision. Errors are measured against each result's largest value."""
    results = []
    for dtype in (torch.float32, torch.float64):
        leaves = [part.to(dtype, copy=True).requires_grad_() for part in inputs]
        torch.manual_seed(0)
        found = [operator(*leaves)]
        direction = torch.randn(found[0].shape).to(dtype)
        found += torch.autograd.grad(
            found[0], leaves, direction, create_graph=order > 1, materialize_grads=True
        )
        if order > 1:
            penalty = sum(part.square().sum() for part in found)
            found += torch.autograd.grad(penalty, leaves, materialize_grads=True)
        results.append(found)
    for got, expected in zip(*results, strict=True):
        scale = max([1.0, *expected.detach().abs().flatten().tolist()])
        torch.testing.assert_close(got.double(), expected, rtol=0, atol=tolerance * scale)


def noise(seed, *shapes):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator) for shape in shapes]


@given(blocks(), widths, st.sampled_from([1, 3]), seeds, st.integers(1, 2))
def test_weighted_sum(block, channels, heads, seed, order):
    width = heads * channels
    inputs = noise(seed, (len(block.values), heads), (block.shape[1], width), (width,))
    assert_agree(lambda *parts: ops.weighted_sum(block.pattern, *parts), inputs, order)
    assert_agree(block.times, inputs[1:])


@given(blocks(), widths, st.sampled_from([1, 3]), seeds)
def test_dot_products(block, channels, heads, seed):
    left, right = noise(seed, *((size, heads * channels) for size in block.shape))
    assert_agree(lambda *parts: ops.entry_dots(block.pattern, *parts, heads), [left, right])
    assert_agree(lambda z: ops.pair_dot(z, block.edge_index), [right], order=2)


@given(blocks(), widths, seeds, st.integers(1, 2))
def test_maximum_with_ties(block, width, seed, order):
    (x,) = noise(seed, (block.shape[1], width))
    assert_agree(lambda x: ops.row_max(block, x), [x.round()], order)


@given(blocks(), heads_and_channels, st.sampled_from([1, 100, 1e30]), rates, seeds)
def test_attention_by_given_scores(block, shape, spread, rate, seed):
    heads, width = shape[0], shape[0] * shape[1]
    x, scores, bias = noise(seed, (block.shape[1], width), (len(block.values), heads), (width,))
    if spread > 100:  # in float32, a logit that large swallows the logarithm of its weight
        block = replace(block, values=block.values.sign())
    assert_agree(lambda x, s, b: ops.attend(block, x, s, rate, b), [x, scores * spread, bias], tolerance=1e-4)


@given(blocks(), heads_and_channels, st.sampled_from([0.3, 20]), rates, st.booleans(), seeds)
def test_additive_attention(block, shape, spread, rate, is_indexed, seed):
    x, vectors, bias = noise(seed, (block.shape[1], shape[0] * shape[1]), (2, *shape), (shape[0] * shape[1],))
    if is_indexed:
        block = IndexedAdjacency.of(block, torch.arange(block.num_targets).flip(0) // 2 * 2)

    def operator(x, vectors, bias):
        return ops.attend_additively(block, x, vectors, 0.1, rate, bias)

    assert_agree(operator, [x, vectors * spread, bias], 1 + (spread < 1), 1e-4 * max(1, spread))


@given(blocks(), heads_and_channels, seeds, st.integers(1, 2))
def test_dynamic_scores(block, shape, seed, order):
    inputs = noise(seed, *((size, shape[0] * shape[1]) for size in block.shape[::-1]), shape)
    assert_agree(lambda *parts: ops.dynamic_scores(block, *parts, 0.1), inputs, order)


@given(
    st.integers(8, 150),
    widths,
    st.sampled_from([None, nn.ReLU(), nn.ELU(), nn.Tanh()]),
    st.sampled_from([None, nn.BatchNorm1d, nn.LayerNorm]),
    st.booleans(),
    rates,
    seeds,
    st.integers(1, 2),
)
def test_activation(rows, width, act, norm_type, has_skip, rate, seed, order):
    assume(width > 1 or norm_type is not nn.LayerNorm)  # which is all rounding
    x, skip, weight, bias = noise(seed, (rows, width), (rows, width), (width,), (width,))
    norms = []

    def operator(x, skip, weight, bias):
        norm = norm_type and norm_type(width).to(x.dtype)
        if norm:
            norm._parameters |= {"weight": weight, "bias": bias}
            norms.append(norm)
        return ops.activate(x * 1, act, rate, norm, skip if has_skip else None, inplace=seed % 2 == 0)

    assert_agree(operator, [x + 3 * (norm_type is not None), skip, weight, bias], order, 2e-4)
    if norms:
        ours, plain = norms
        torch.testing.assert_close(ours.state_dict(), plain.state_dict(), check_dtype=False)
        with torch.no_grad():
            torch.testing.assert_close(ops.activate(x, None, 0, ours.eval()), ours(x), atol=1e-4, rtol=1e-4)


def test_batch_norm_of_values_far_from_zero():
    x, norm = torch.randn(5000, 20) + 1e4, nn.BatchNorm1d(20)
    expected = copy.deepcopy(norm).double()(x.double())
    torch.testing.assert_close(ops.activate(x, None, 0, norm).double(), expected, atol=5e-3, rtol=0)


@given(st.sampled_from([1, 5, 97, 2100]), widths, widths, seeds)
def test_dense_products(rows, inputs, outputs, seed):
    a, b, bias, grad = noise(seed, (rows, inputs), (inputs, outputs), (outputs,), (rows, outputs))
    close = {"atol": 2e-5 * max(rows, inputs) ** 0.5, "rtol": 1e-5, "check_dtype": False}
    torch.testing.assert_close(dense.product(a, b, bias), a.double() @ b.double() + bias, **close)
    torch.testing.assert_close(dense.transposed_product(a, grad), a.double().T @ grad.double(), **close)
    assert torch.equal(dense.transposed(a), a.T)
    assert_agree(ops.linear, [a, b.T, bias], order=2)
    assert_agree(lambda out, x, weight: dense.add_linear_(out * 1, x, weight), [grad, a, b.T], order=2)


def test_nan_is_passed_on():
    block = Adjacency.merged(torch.tensor([[0, 1, 2], [0, 0, 1]]), None, 3)
    x, vectors = torch.ones(3, 7), torch.ones(2, 1, 7)
    x[1] = torch.nan
    for out in (block @ x, ops.row_max(block, x), ops.attend_additively(block, x, vectors)):
        assert out[0].isnan().all() and out[2].eq(0).all()
    assert all(ops.activate(x, act, 0.5)[1].isnan().all() for act in (nn.ReLU(), nn.ELU(), None))


def both_ways(function):
    with definitions_only():
        expected = function()
    torch.testing.assert_close(function(), expected, rtol=0, atol=0)
    return expected


@given(blocks(), seeds)
def test_transposing_and_cutting(block, seed):
    def transposed():
        pattern, order = replace(block.pattern).transposed
        return pattern.ptr, pattern.col, order

    both_ways(transposed)
    rng = np.random.default_rng(seed)
    starts, ends = np.sort(rng.integers(block.num_targets + 1, size=(2, rng.integers(5))), axis=0)
    rows = torch.tensor(
        [row for pair in zip(starts, ends, strict=True) for row in range(*pair)], dtype=torch.long
    )
    dense_rows = ops.to_dense(block)
    assert both_ways(lambda: ops.to_dense(block[Ranges.between(starts, ends)])).equal(dense_rows[rows])
    for values in (dense_rows, torch.arange(block.num_targets) << 40):
        assert both_ways(lambda values=values: Ranges.between(starts, ends).take(values)).equal(values[rows])


@given(blocks(), st.sampled_from([-1, 1, 3, 50]), seeds)
def test_sampling(block, count, seed):
    graph = Adjacency.merged(block.edge_index, None, block.shape[1])

    def sample():
        targets, rng = torch.arange(block.num_targets), np.random.default_rng(seed)
        sources, sampled = NeighbourSampler(graph).sample(targets, [count, 2], rng)
        return sources, [(part.edge_index, part.correction) for part in sampled]

    both_ways(sample)


@given(st.integers(2, 12), st.floats(0, 1), seeds)
def test_free_pairs_are_exactly_those_not_taken(nodes, share, seed):
    pairs = torch.tril_indices(nodes, nodes, -1).flip(0)
    is_taken = torch.rand(pairs.shape[1], generator=torch.Generator().manual_seed(seed)) < share
    ranks, free_before = torch.arange(int((~is_taken).sum())), count_free_before(pairs[:, is_taken].flip(1))
    assert both_ways(lambda: free_pairs(ranks, free_before)).equal(pairs[:, ~is_taken])


def test_free_pairs_among_a_billion_nodes():
    high = torch.tensor([10**9 - 1, 10**9, 2**27 + 1]).repeat(2)
    pairs = torch.stack([torch.cat([high[:3] - 1, high[:3] * 0]), high])
    ranks, nothing = high * (high - 1) // 2 + pairs[0], torch.empty(0, dtype=torch.long)
    assert both_ways(lambda: free_pairs(ranks, nothing)).equal(pairs)


def test_what_a_kernel_would_read_past_the_end_of_is_refused():
    block = Adjacency.merged(torch.tensor([[0, 4], [1, 2]]), None, 5)
    x = torch.ones(4, 6)
    for call in (
        lambda: block @ x,
        lambda: ops.row_max(block, x),
        lambda: ops.attend(block, x, torch.ones(2, 1)),
        lambda: ops.attend(block, torch.ones(5, 6), torch.ones(1, 2)),
        lambda: ops.attend(block, torch.ones(5, 6), torch.ones(2, 4)),
        lambda: ops.weighted_sum(block.pattern, torch.ones(1), torch.ones(5, 6)),
        lambda: ops.entry_dots(block.pattern, x, x),
        lambda: ops.pair_dot(x, torch.tensor([[0], [4]])),
        lambda: ops.pair_dot(x, torch.tensor([[-1], [0]])),
    ):
        with pytest.raises((ValueError, IndexError), match=r"needs|there are 4 rows"):
            call()


def test_one_seed_gives_one_result_on_two_threads(train):
    setting = ["model=gat", "model.norm=batch", "model.attention_dropout=0.3", "threads=2", "trainer=cpu"]
    assert train(*setting).metrics == train(*setting).metrics


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_kernel_is_compiled_again(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("HOPLAB_CACHE", str(tmp_path))

    def positions():
        out, bounds = torch.zeros(3, dtype=torch.int32), torch.tensor([5, 0, 3], dtype=torch.int32)
        Kernel("indexing.take_ranges")(1, bounds, bounds[1:], 1, bounds[:0], 1, bounds[:0], out)
        return out.tolist()

    assert positions() == [5, 6, 7]
    (path,) = tmp_path.glob("kernels/*/*/kernel.o")
    sound, written = path.read_bytes(), path.stat().st_mtime_ns
    assert positions() == [5, 6, 7] and path.stat().st_mtime_ns == written
    damage(path, random.Random(0))
    assert positions() == [5, 6, 7] and len(path.read_bytes()) == len(sound)


@given(blocks(), widths, st.integers(1, 60), seeds)
def test_top_products(block, width, top, seed):
    excluded = Adjacency.from_scipy(block.to_scipy()).pattern
    queries, points = (part.round() for part in noise(seed, *((size, width) for size in block.shape)))
    scores = nn.functional.pad(queries @ points.T, (0, 1), value=-torch.inf)
    scores[excluded.row, excluded.col] = -torch.inf

    def best():
        found = top_products(queries, points, excluded, min(top, len(points)))
        assert all(len(set(row) - {-1}) == len(row) - row.count(-1) for row in found.tolist())
        return scores[torch.arange(len(queries))[:, None], found]

    assert both_ways(best).equal(scores.topk(min(top, len(points))).values)


@pytest.mark.skipif(
    os.uname().machine != "x86_64" or "NUMBA_CPU_NAME" in os.environ, reason="names an x86 CPU"
)
def test_kernels_are_right_without_avx512():
    chosen = "weighted_sum or maximum or activation or dense_products or nan_is"
    command = [sys.executable, "-m", "pytest", __file__, "-q", "-x", "-k", chosen]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_CPU_NAME": "haswell"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("mode", [torch.no_grad, torch.enable_grad])
def test_a_kept_aggregate_survives_an_activation_in_place(mode):
    block = Adjacency.merged(torch.tensor([[0, 1], [1, 0]]), None, 2)
    block.constant_input = x = -torch.ones(2, 3)
    with mode():
        assert block @ x is block @ x and not ops.activate(block @ x, nn.ReLU(), inplace=True).any()
    assert (block @ x).equal(x)


def test_memory_is_used_again_only_once_nothing_reads_it():
    first = new_floats(2**13, 2**10).fill_(1)
    place, view = first.data_ptr(), first[5].detach()
    del first
    others = [new_floats(2**13, 2**10).fill_(2) for _ in range(3)]
    assert view.eq(1).all() and place not in [other.data_ptr() for other in others]
    del view
    assert new_floats(2**13 + 9, 2**10).data_ptr() == place


def test_a_rate_of_one_drops_everything():
    assert not ops.dropout(torch.ones(2**25), 1).any()
