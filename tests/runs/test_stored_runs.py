"""Runs that a release stored open in every later one."""

import shutil
from pathlib import Path

import pytest
from runs_on_disk import history

import hoplab
from hoplab.runs.record import read_record

STORED = Path(__file__).parent.parent / "stored"


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(STORED, tmp_path / "outputs")


@pytest.mark.parametrize("name", ["format-1-digits", "format-1-files"])
def test_a_stored_run_scores_as_it_did(out, name):
    scores, recorded = hoplab.load(out / name).evaluate()["test"], read_record(out / name).metrics
    assert (scores["acc"], scores["loss"]) == pytest.approx(
        (recorded["test/acc"], recorded["test/loss"]), abs=1e-5
    )


def test_stored_runs_are_listed_and_train_further(out):
    assert len(hoplab.load_runs(out)) == len(list(STORED.glob("format-*")))
    further = hoplab.train(f"resume={out / 'format-1-digits'}", "trainer.max_epochs=6")
    assert history(further.folder)[:4] == history(out / "format-1-digits")
    assert further.record.epochs == 6
