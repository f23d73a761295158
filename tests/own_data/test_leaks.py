"""Columns that give the label away go, honest ones stay, and no held-out label has a say."""

import numpy as np
import pandas as pd
import pytest
import torch_geometric.transforms as T
from hypothesis import given, settings
from hypothesis import strategies as st

import hoplab
from hoplab.data.datamodule import Setup, set_up_items
from hoplab.data.datasets.sources import as_dataset
from hoplab.data.leaks import without_leaks
from hoplab.data.splits import SplitPlan
from hoplab.data.tables.user_files import files

COUNT = 300
ROWS = np.arange(COUNT)
FRAUD, STEP = ROWS % 4 == 0, np.random.default_rng(0).integers(1, 150, COUNT)
NOISE = np.random.default_rng(1).normal(size=COUNT)
LEAKS = {
    "sentinel": np.where(FRAUD, STEP, -1),
    "sentinel_for_half": np.where(ROWS % 8 == 0, STEP, -1),
    "nines": np.where(ROWS % 8 == 0, STEP, 9999),
    "zero": np.where(FRAUD, STEP, 0),
    "filled": np.where(FRAUD, STEP, np.nan),
    "missing": np.where(FRAUD, np.nan, STEP),
    "reason": np.where(FRAUD, np.array(["card", "wire", "cheque"])[ROWS % 3], "none"),
    "closed": np.where(FRAUD, [f"2020-01-{step % 28 + 1:02}" for step in STEP], ""),
    "renamed": np.where(FRAUD, "bad", "good"),
    "code": FRAUD + 5,
}
HONEST = {
    "strong": 5 * FRAUD + NOISE,
    "separating": 100 * FRAUD + NOISE,
    "flag": FRAUD ^ (ROWS % 15 == 0),
    "word_count": np.where(ROWS % 8 == 0, STEP % 4 + 1, 0),
    "optional": np.where(ROWS % 3 == 0, np.nan, NOISE),
    "town": [f"t{n % 8}" for n in ROWS],
}


def tables(columns, label=FRAUD):
    edges = pd.DataFrame({"source": ROWS[40:], "target": np.roll(ROWS[40:], 1)})
    return {"edges": edges, "nodes": pd.DataFrame({"id": ROWS, "outcome": label, **columns})}


def used(dataset):
    return {entry["name"] for entry in dataset.encoding["nodes"]}


@pytest.fixture(scope="module")
def accounts():
    return as_dataset(tables(LEAKS | HONEST), {"label": "outcome"})


def test_leaks_go_as_if_they_were_ignored(accounts):
    kept = without_leaks(accounts, SplitPlan())
    assert used(kept) == set(HONEST)
    ignored = as_dataset(tables(LEAKS | HONEST), {"label": "outcome", "ignore": [*LEAKS]})
    assert (kept.fingerprint, kept.feature_names) == (ignored.fingerprint, ignored.feature_names)
    said = "\n".join(kept.notes)
    assert "for 45 of the 45 where it is not -1. If it is known beforehand, add data.keep=sentinel." in said
    assert "'town' may give the label away" in said


def test_a_leak_can_be_kept():
    source = as_dataset(tables(LEAKS), {"label": "outcome", "keep": "code"})
    assert used(without_leaks(source, SplitPlan())) == {"code"}


def test_a_copy_of_an_amount_goes():
    price = np.exp(NOISE)
    columns = {"cents": (100 * price).round(), "estimate": price + 0.05 * np.roll(NOISE, 1)}
    assert used(without_leaks(as_dataset(tables(columns, price), {"label": "outcome"}), SplitPlan())) == {
        "estimate"
    }


@pytest.mark.parametrize(("transform", "change"), [(T.RemoveIsolatedNodes(), -40), (T.VirtualNode(), 1)])
def test_a_transform_that_changes_the_nodes_hides_no_leak(accounts, transform, change):
    made = set_up_items(accounts, "node", Setup(SplitPlan(), transform=[transform]))
    assert made.dataset.num_nodes == COUNT + change and used(made.source) == set(HONEST)


@pytest.fixture(scope="module")
def with_given_split():
    split = np.array(["train", "val", "train", "test", "train"])[ROWS % 5]
    return as_dataset(tables(LEAKS | HONEST | {"split": split}), {"label": "outcome"})


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1))
def test_held_out_labels_have_no_say(with_given_split, seed):
    source, y = with_given_split, with_given_split.data.y.clone()
    held_out = ~source.public_splits[0, 0]
    y[held_out] = y[held_out][np.random.default_rng(seed).permutation(int(held_out.sum()))]
    before, after = (without_leaks(each, SplitPlan()) for each in (source, source.updated(y=y)))
    assert used(after) == set(HONEST) and after.notes == before.notes and after.data.x.equal(before.data.x)


def test_the_choice_is_replayed_without_the_column(train, tmp_path):
    given = tables({"sentinel": LEAKS["sentinel"], "strong": HONEST["strong"]})
    run = hoplab.load(train("data.label=outcome", "model=gcn", "trainer.max_epochs=1", data=given))
    assert any("data.keep=sentinel" in note for note in run.record.notes)
    run.export(tmp_path / "export")
    later = given | {"nodes": given["nodes"][["id", "strong"]]}
    for each in (run, hoplab.load(tmp_path / "export")):
        np.testing.assert_allclose(each.predict(later)["p_true"], run.predict()["p_true"], atol=1e-6)


def test_published_files(user_files):
    paths = {"edges": user_files / "amlsim/transactions.csv", "nodes": user_files / "amlsim/nodes.csv"}
    assert used(without_leaks(files(**paths, label="isFraud"), SplitPlan())) == {"init_balance"}
