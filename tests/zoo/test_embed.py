from dataclasses import replace

import numpy as np
import pytest
import torch
from graphs import graphs, make_graph
from hypothesis import assume, given
from hypothesis import strategies as st
from runs_on_disk import history, weights

import hoplab
from hoplab.data.datasets.generated import communities
from hoplab.data.splits import STAGES, Split
from hoplab.data.walks import PairSampler, Walker, hold_out_nodes
from hoplab.errors import HoplabError
from hoplab.tasks.probe import score_embeddings

EMBED = ["task=embed", "model.hidden_channels=16", "task.embedding_channels=16"]
SMALL = [*EMBED, "data=generated-nodes", "data.num_nodes=300", "data.num_edges=3000", "data.homophily=0.9"]


def dense_links(graph):
    weight = torch.ones(graph.num_edges) if graph.edge_weight is None else graph.edge_weight
    links = torch.zeros(graph.num_nodes, graph.num_nodes).index_put_(tuple(graph.edge_index), weight, True)
    return (links + links.T).fill_diagonal_(0)


@given(graph=st.one_of(graphs(), graphs(weights=st.sampled_from([0.0, 0.5, 3.0]))))
def test_walks_follow_the_transition_matrix(graph):
    links = dense_links(graph)
    assume(links.any())
    start, count = links.sum(1).argmax(), 20_000
    visited = Walker(graph).walk(start.repeat(count), 3, torch.Generator().manual_seed(0))
    transition = links / links.sum(1, keepdim=True).clamp(min=1e-9)
    assert (links[visited[:-1], visited[1:]] > 0).all()
    for steps, nodes in enumerate(visited, start=1):
        shares = nodes.bincount(minlength=graph.num_nodes) / count
        torch.testing.assert_close(shares, transition.matrix_power(steps)[start], atol=0.02, rtol=0)


@given(graph=graphs(), walk_length=st.sampled_from([None, 3]))
def test_training_pairs_are_close_and_hold_no_held_out_node(graph, walk_length):
    links = dense_links(graph)
    assume(links.any(1).sum() >= 3)
    split = hold_out_nodes(walker := Walker(graph), seed=0)
    close, random = PairSampler(walker, split, walk_length, 2, 2).draw(
        split.train, np.random.default_rng(0), "train"
    )
    assert (
        sorted(torch.cat([split[stage] for stage in STAGES]).tolist())
        == links.any(1).nonzero()[:, 0].tolist()
    )
    assert torch.isin(torch.cat([close, random], 1), split.train).all()
    if walk_length is None:
        assert close.shape[1] == links[split.train][:, split.train].count_nonzero()
    reach = (links + torch.eye(len(links))).matrix_power(walk_length or 1).fill_diagonal_(0)
    assert (reach[tuple(close)] > 0).all()


def test_the_probe_is_fitted_and_chosen_without_test_labels():
    y = torch.arange(90) % 3
    points = torch.eye(3)[y] + 0.05 * torch.randn(90, 3, generator=torch.manual_seed(0))
    split = Split(*torch.arange(90).split(30), "fractions", 0, 1, "")
    y[split.test] = (y[split.test] + 1) % 3
    scores, confusion = score_embeddings(points, y, split, [3], seed=0)
    assert [scores[name] for name in ("val/acc", "test/acc", "val/nmi", "test/ari")] == pytest.approx(
        [1, 0, 1, 1]
    )
    assert confusion.tolist() == [[0, 0, 10], [10, 0, 0], [0, 10, 0]]


def test_label_columns_are_averaged_over_the_items_that_have_them():
    y = torch.arange(90).unsqueeze(1) % torch.tensor([3, 2])
    y[::7, 0] = y[::5, 1] = -1
    split = Split(*torch.arange(90).split(30), "fractions", 0, 1, "")
    y[split.test, 1] = torch.where(y[split.test, 1] < 0, -1, 1 - y[split.test, 1])
    scores, confusion = score_embeddings(torch.eye(6)[torch.arange(90) % 6], y, split, [3, 2], seed=0)
    assert (scores["val/acc"], scores["test/acc"], confusion) == (1, 0.5, None)


@pytest.mark.parametrize(
    "setting", [[], ["task.objective=neighbour", "model=sage"], ["data.batch_size=100", "task.decoder=dot"]]
)
def test_embeddings_find_the_communities(train, setting):
    metrics = train(*SMALL, *setting, "trainer.max_epochs=40").metrics
    assert metrics["val/acc"] > 0.8 and metrics["test/nmi"] > 0.5


def test_labels_do_not_affect_the_weights(train):
    graph, setting = communities(200, 1000), [*EMBED, "model.dropout=0.3", "trainer.max_epochs=15"]
    labelled = train(*setting, data=graph)
    shuffled = train(*setting, "data.fold=3", data=graph.updated(y=graph.data.y.flip(0)))
    unlabelled = train(*setting, data=replace(graph.updated(y=None), target=None))
    for other in (shuffled, unlabelled):
        torch.testing.assert_close(
            *(weights(run.folder, "best.ckpt") for run in (labelled, other)), rtol=0, atol=0
        )
        assert history(other.folder) == history(labelled.folder)
    assert set(unlabelled.metrics) == {"val/loss", "test/loss"} and unlabelled.record.metric == "loss"


def test_resuming_is_exact(train):
    setting = [*SMALL, "data.batch_size=100", "model=sage", "model.aggr=lstm", "model.num_layers=1"]
    short = train(*setting, "trainer.max_epochs=1")
    resumed = hoplab.train(f"resume={short.folder}", "trainer.max_epochs=3")
    straight = train(*setting, "trainer.max_epochs=3")
    torch.testing.assert_close(weights(resumed.folder), weights(straight.folder), rtol=0, atol=0)
    assert resumed.metrics == straight.metrics


def test_two_ranks_equal_one_process(train):
    setting = [*SMALL, "optimizer=sgd", "model=gn", "model.global_layers=0"]
    shared, alone = train(*setting, "trainer.devices=2"), train(*setting)
    torch.testing.assert_close(weights(shared.folder), weights(alone.folder), atol=1e-4, rtol=1e-3)
    assert shared.metrics == pytest.approx(alone.metrics, abs=0.02)


def test_a_collection_is_probed_by_graph(train):
    run = train(*EMBED, "data=generated-graphs", "data.num_graphs=100")
    assert np.sum(run.record.confusion["matrix"]) == 10 and run.metrics["test/acc"] > 0.7


@pytest.mark.parametrize(
    ("setting", "message"),
    [("task.objective=walks", "Did you mean 'walk'"), ("task.negatives=0", "task.negatives=0 is not valid")],
)
def test_bad_options_are_refused(train, setting, message):
    with pytest.raises(HoplabError, match=message):
        train(*SMALL, setting)


def test_a_graph_without_edges_is_refused(train):
    with pytest.raises(HoplabError, match="only 0 nodes have a neighbour"):
        train(*EMBED, data=make_graph(5, torch.empty(2, 0, dtype=torch.long)))


def test_cora_reaches_its_scores(train, real_data):
    metrics = train("task=embed", "data=cora", "trainer.max_epochs=200").metrics
    assert metrics["test/acc"] >= 0.78 and metrics["test/nmi"] >= 0.45
