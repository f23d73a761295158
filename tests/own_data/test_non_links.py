"""Pairs that are known not to be linked are never links or messages, and serve as negatives."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hoplab
from hoplab.data.datasets.sources import as_dataset
from hoplab.data.links import split_links
from hoplab.data.splits import STAGES, SplitPlan


def pairs_table(links, non_links, column="label", seed=0):
    pairs = np.random.default_rng(seed).permutation([*combinations(range(20), 2)])[: links + non_links]
    table = pd.DataFrame(pairs, columns=["source", "target"])
    return table.assign(**{column: [1] * links + [0] * non_links})


def named(graph, pairs):
    return {frozenset((int(graph.ids[a]), int(graph.ids[b]))) for a, b in pairs.T.tolist()}


def rows(table, value):
    return {frozenset(pair) for *pair, flag in table.to_numpy().tolist() if flag == value}


@settings(max_examples=8)
@given(
    st.integers(1, 130),
    st.sampled_from([("label", {}), ("weight", {}), ("label", {"label": "label"}), ("ok", {"link": "ok"})]),
)
def test_each_pair_keeps_its_side_and_has_one_stage(count, form):
    table = pairs_table(60, count, form[0], seed=count)
    graph, split = split_links(as_dataset(table, form[1]), SplitPlan())
    assert set().union(*(named(graph, split[stage]) for stage in STAGES)) == rows(table, 1)
    assert named(graph, graph.data.edge_index) == named(graph, split.train)
    val, test, train = (named(graph, split[f"{part}_negatives"]) for part in ("val", "test", "known"))
    assert (len(val), len(test)) == (3, 6) and len(val | test | train) == 9 + len(train)
    assert train <= rows(table, 0) <= val | test | train and not (val | test) & rows(table, 1)
    assert count < 60 or val | test <= rows(table, 0)


def test_labelled_edges_and_the_way_back_keep_every_row():
    table = pairs_table(30, 30)
    labelled = as_dataset(table, {"label": "label"})
    assert (labelled.level, labelled.num_items, labelled.num_edges) == ("edge", 60, 120)
    assert as_dataset(table, {"link": False}).num_edges == 120
    assert as_dataset(table.assign(label=2 * table["label"] - 1)).num_edges == 120  # signs, and not absence
    assert as_dataset(table.rename(columns={"source": "drug", "target": "gene"})).num_edges == 60


@pytest.mark.parametrize("count", [30, 130])
def test_training_meets_them_and_predictions_leave_them_out(train, count):
    table = pairs_table(60, count)  # with 130, no pair is left to draw
    run = hoplab.load(train("trainer.max_epochs=1", data=table))
    graph, split = run.training.dataset, run.training.split
    batch = next(iter(run.task.batches("train")))
    negatives = named(graph, batch.pairs[:, batch.y == 0])
    assert len(negatives & rows(table, 0)) > 10 and (count == 130) == (negatives <= rows(table, 0))
    assert not negatives & (rows(table, 1) | named(graph, split.test_negatives))
    for_baselines = named(graph, split.draw_negatives(50, np.random.default_rng(0)))
    assert len(for_baselines & rows(table, 0)) > 10 and not for_baselines & named(graph, split.test_negatives)
    again = run.on(table)
    assert named(again, again.graph.edge_index) == rows(table, 1)
    proposed = {frozenset(map(int, pair)) for pair in run.predict(top=19)[["source", "target"]].to_numpy()}
    assert len(proposed) == 130 - count and not proposed & rows(table, 0)
