import gzip
from collections import Counter

import numpy as np
import pytest
import torch
from graphs import DEVICES, build_encoder, graphs, loader_for
from hypothesis import given
from hypothesis import strategies as st
from runs_on_disk import history, weights
from scipy.stats import chisquare

import hoplab
from hoplab.data.loaders.loader import Sampling
from hoplab.errors import HoplabError
from hoplab.ops import Adjacency, NeighbourSampler, layerwise
from hoplab.runs.job import Job
from hoplab.training.assemble import build_task

MODELS = ["gcn", "gat", "sage", "mlp", "gin", "gatv2", "gcnii", "appnp", "skipgcn"]
SMALL = ["data=generated-nodes", "data.num_nodes=300", "data.num_edges=3000"]


def global_edges(sources, block):
    return list(zip(sources[block.pattern.col].tolist(), sources[block.pattern.row].tolist(), strict=True))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("options", [[], ["model.jk=cat", "model.residual=true"]])
@pytest.mark.parametrize("device", DEVICES)
def test_a_full_fanout_and_pieces_both_equal_the_whole_graph(model, options, device, monkeypatch):
    monkeypatch.setattr(layerwise, "ENTRIES_PER_CHUNK", 7)
    config = hoplab.compose(f"model={model}", "model.hidden_channels=8", "model.num_layers=2", *options)[
        "model"
    ]

    @given(graph=graphs(weights=st.sampled_from([1.0, 2.5]), max_nodes=12), data=st.data())
    def check(graph, data):
        encoder = build_encoder(config, graph, 3).to(device).eval()
        fanout = [data.draw(st.sampled_from([-1, 12]))] * encoder.num_layers
        loader = loader_for(graph, encoder, Sampling(4, fanout))
        nodes = torch.tensor(data.draw(st.lists(st.integers(0, graph.num_nodes - 1), unique=True))).long()
        whole, sampled, pieced = (
            loader.whole(),
            loader.sampled(nodes, np.random.default_rng(0)),
            loader.around(nodes, False),
        )
        with torch.no_grad():
            expected = encoder(whole.x, whole.blocks)[nodes]
            torch.testing.assert_close(encoder(sampled.x, sampled.blocks), expected, atol=1e-4, rtol=1e-4)
            torch.testing.assert_close(
                encoder(pieced.x, pieced.blocks)[pieced.rows], expected, atol=1e-4, rtol=1e-4
            )

    check()


@given(graph=graphs(max_nodes=7), count=st.integers(1, 4), seed=st.integers(0, 9))
def test_samples_are_real_distinct_edges_and_keep_loops_and_totals(graph, count, seed):
    adjacency, nodes = (
        Adjacency.merged(graph.edge_index.unique(dim=1), None, graph.num_nodes),
        torch.arange(graph.num_nodes),
    )
    sources, (block,) = NeighbourSampler(adjacency).sample(nodes, [count], np.random.default_rng(seed))
    found, real = global_edges(sources, block), set(map(tuple, graph.edge_index.T.tolist()))
    assert len(found) == len(set(found)) and {(a, b) for a, b in real if a == b} <= set(found) <= real
    degrees = Counter(b for a, b in real if a != b)
    assert Counter(b for a, b in found if a != b) == {
        node: min(degree, count) for node, degree in degrees.items()
    }
    torch.testing.assert_close(block.corrected.row_sums(), adjacency.row_sums())


def test_every_subset_of_neighbours_is_equally_likely():
    star = torch.tensor([[0, 1, 2, 3, 4, 5, 6], [3] * 7])
    sampler, rng = NeighbourSampler(Adjacency.merged(star, None, 7)), np.random.default_rng(0)
    draws = Counter(frozenset(sampler.sample(torch.tensor([3]), [3], rng)[0].tolist()) for _ in range(2000))
    assert len(draws) == 20
    assert chisquare(list(draws.values())).pvalue > 0.01


@pytest.mark.parametrize("input_dropout", [0, 0.5])  # without it, the features are read in place
def test_a_link_batch_sends_no_message_along_its_own_links(monkeypatch, input_dropout):
    setting = [
        "model=sage",
        f"model.input_dropout={input_dropout}",
        "data.fanout=[-1,4]",
        "data.batch_size=200",
    ]
    task = build_task(Job(hoplab.compose(*SMALL, "task=link", *setting)))
    real_sample, drawn, seen = NeighbourSampler.sample, [], []
    monkeypatch.setattr(
        NeighbourSampler, "sample", lambda *given: drawn.append(real_sample(*given)) or drawn[-1]
    )
    for batch in task.batches("train"):
        sources, blocks = drawn[-1]
        assert (sources is None) == (not input_dropout)
        if sources is None:
            sources = blocks[0].own_rows
            outermost = zip(
                blocks[0].pattern.col.tolist(), sources[blocks[0].pattern.row].tolist(), strict=True
            )
        else:
            outermost = global_edges(sources, blocks[0])
        targets = {frozenset(pair) for pair in sources[batch.pairs[:, batch.y == 1]].T.tolist()}
        messages = {frozenset(edge) for edge in [*outermost, *global_edges(sources, blocks[1])]}
        assert messages and not targets & messages
        totals = blocks[-1].corrected.row_sums()
        torch.testing.assert_close(totals, totals.round())  # a mean still, with nothing missing from it
        seen += targets
    assert len(seen) == len(set(seen)) == task.datamodule.split.sizes["train"]


@pytest.mark.parametrize("task", ["node", "link", "embed"])
@pytest.mark.parametrize("model", ["gcn", "gat", "sage"])
def test_sampled_runs_learn_and_repeat(train, model, task):
    setting = [
        *SMALL,
        f"model={model}",
        f"task={task}",
        "data.fanout=[4,3]",
        "data.batch_size=128",
        "trainer.max_epochs=4",
    ]
    first, again = train(*setting), train(*setting)
    torch.testing.assert_close(weights(first.folder), weights(again.folder), rtol=0, atol=0)
    assert history(first.folder)[-1]["train/loss"] < history(first.folder)[0]["train/loss"]


def test_a_sampled_run_predicts_what_the_whole_graph_gives(train):
    run = hoplab.load(train(*SMALL, "data.fanout=[2,2]").folder)
    whole = run.task.loader.whole()
    with torch.no_grad():
        torch.testing.assert_close(run.node_outputs(), run.task.encode(whole))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.fanout=[5,5,5]"], r"3 entries, and the model makes 2 hops.*\[15,10\]"),
        (["data.fanout=[5,5]", "model=cheb"], "reads the whole graph"),
        (["data.fanout=[5,0]"], "a count, or -1"),
        (["data=generated-graphs", "data.fanout=[5,5,5]"], "is a collection"),
    ],
)
def test_bad_sampling_options(train, overrides, message):
    with pytest.raises(HoplabError, match=message):
        train(*overrides)


def test_a_run_that_cannot_fit_is_refused_with_the_override_that_does(train, monkeypatch):
    monkeypatch.setattr("hoplab.training.memory.available_memory", lambda: 100 * 2**20)
    wide = [
        "trainer=cpu",
        "data=generated-nodes",
        "data.num_nodes=20000",
        "model.hidden_channels=16384",
        "trainer.max_epochs=1",
    ]
    with pytest.raises(
        HoplabError, match=r"needs more than the 0.1 GB.*data.fanout=\[15,10\] data.batch_size=1024"
    ):
        train(*wide, "model.num_layers=2")
    assert torch.empty(2**28).numel()  # the limit has been lifted
    with pytest.raises(HoplabError, match="Use fewer nodes"):
        train("data=generated-nodes", f"data.num_nodes={10**11}")


@pytest.mark.parametrize(("name", "split"), [("arxiv", "time"), ("products", "sales_ranking")])
def test_ogb_sets_are_read_with_their_official_splits(train, tmp_path, monkeypatch, name, split):
    monkeypatch.setenv("HOPLAB_DATA", str(tmp_path))
    tables = {
        "raw/edge": [f"{node},{(node + 1) % 30}" for node in range(30)] + ["1,0"],
        "raw/node-feat": [f"{node % 3}.5,-1e-1" for node in range(30)],
        "raw/node-label": [node % 3 for node in range(30)],
        f"split/{split}/train": range(10, 30),
        f"split/{split}/valid": range(4),
        f"split/{split}/test": range(4, 10),
    }
    for table, lines in tables.items():
        path = tmp_path / f"ogbn_{name}/{table}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress("".join(f"{line}\n" for line in lines).encode()))
    problem = build_task(Job(hoplab.compose(f"data=ogbn-{name}"))).datamodule
    assert (problem.dataset.num_edges, problem.dataset.data.x[4].tolist()) == (60, pytest.approx([1.5, -0.1]))
    assert (problem.split.val.tolist(), problem.split.test.tolist()) == ([0, 1, 2, 3], [4, 5, 6, 7, 8, 9])
    assert train(f"data=ogbn-{name}").record.split["train"] == 20
