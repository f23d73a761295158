import numpy as np
import pytest
import torch
from graphs import dataset_of, make_graph
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from hoplab.data.datamodule import Setup, set_up_links
from hoplab.data.datasets.generated import communities, shapes
from hoplab.data.links import NegativeSampler, split_links
from hoplab.data.splits import SplitPlan, split_items
from hoplab.errors import HoplabError
from hoplab.ops.pairs import free_pairs


def unordered(pairs):
    return [frozenset(pair) for pair in pairs.T.tolist()]


@given(seed=st.integers(0, 999), nodes=st.integers(15, 40), fold=st.integers(0, 9))
def test_links_and_negatives_are_disjoint_and_held_out_edges_are_gone(seed, nodes, fold):
    # Directed, with repeats, reversed copies and self-loops.
    edge_index = torch.randint(nodes, (2, 80), generator=torch.Generator().manual_seed(seed))
    edge_index = torch.cat([edge_index, edge_index[:, :30].flip(0), edge_index[:, :5]], dim=1)
    messages, split = split_links(dataset_of(make_graph(nodes, edge_index)), SplitPlan(fold=fold, seed=seed))
    parts = [
        unordered(part)
        for part in (split.train, split.val, split.test, split.val_negatives, split.test_negatives)
    ]
    everything = [pair for part in parts for pair in part]
    links = {pair for pair in unordered(edge_index) if len(pair) == 2}
    fresh = unordered(free_pairs(torch.arange(split.sampler.num_free), split.sampler.free_before()))

    assert len(everything) == len(set(everything))
    assert set(parts[0] + parts[1] + parts[2]) == links
    assert {pair for pair in unordered(messages.data.edge_index) if len(pair) == 2} == set(parts[0])
    assert (len(parts[3]), len(parts[4])) == (len(parts[1]), len(parts[2]))
    assert len(set(fresh)) + len(everything) == nodes * (nodes - 1) // 2  # all that training may draw
    assert not set(fresh) & set(everything)
    assert all(len(pair) == 2 for pair in fresh + everything)


def test_negatives_are_uniform():
    sampler, rng = NegativeSampler(8, np.array([1, 2, 11])), np.random.default_rng(0)
    counts = np.unique(np.concatenate([sampler.draw(7, rng) for _ in range(1000)]), return_counts=True)[1]
    assert len(counts) == 28 - 3
    assert chisquare(counts).pvalue > 0.01


def test_a_complete_graph_has_no_negatives_to_draw():
    with pytest.raises(HoplabError, match="too few to serve as negatives"):
        split_links(dataset_of(make_graph(12, torch.combinations(torch.arange(12)).T)), SplitPlan())


def test_degree_features_and_transforms_do_not_see_held_out_edges():
    seen = []

    def spy(data):
        seen.append(data.num_edges)
        return data

    problem = set_up_links(
        communities(50, 400).updated(x=None, num_nodes=50),
        Setup(SplitPlan(), transform=[spy], structure="degree"),
    )
    assert seen == [2 * problem.split.sizes["train"]]
    assert problem.dataset.data.x[:, -1].expm1().sum().item() == pytest.approx(seen[0], abs=0.01)


@given(seed=st.integers(0, 99), count=st.integers(40, 90))
def test_ten_folds_test_each_graph_once_and_keep_class_shares(seed, count):
    collection = shapes(count, 6)
    splits = [split_items(collection, SplitPlan(fold=fold, seed=seed)) for fold in range(10)]
    assert sorted(torch.cat([split.test for split in splits]).tolist()) == list(range(count))
    for split in splits:
        assert sorted(torch.cat([split.train, split.val, split.test]).tolist()) == list(range(count))
        for part in (split.val, split.test):
            per_class = collection.data.y[part].bincount(minlength=3)
            assert per_class.max() - per_class.min() <= 2


@given(seed=st.integers(0, 99))
def test_fractions_leave_out_unlabelled_nodes_and_bear_a_class_of_one(seed):
    y = torch.tensor([0] * 60 + [1] * 39 + [2] + [-1] * 20)
    graph = dataset_of(make_graph(120, torch.empty(2, 0, dtype=torch.long), y=y))
    split = split_items(graph, SplitPlan(seed=seed, fractions=[0.5, 0.2, 0.3]))
    assert split.sizes == {"train": 50, "val": 20, "test": 30}
    assert sorted(torch.cat([split.train, split.val, split.test]).tolist()) == list(range(100))
    assert abs((y[split.train] == 0).sum() - 30) <= 1


def test_labels_per_class():
    graph = communities(500, 0, num_classes=4)
    split = split_items(graph, SplitPlan(labels_per_class=7))
    assert graph.data.y[split.train].bincount().tolist() == [7] * 4
    assert split.sizes == {"train": 28, "val": 120, "test": 352}
    assert split.fingerprint != split_items(graph, SplitPlan(labels_per_class=7, fold=1)).fingerprint
