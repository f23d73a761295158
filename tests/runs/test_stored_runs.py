"""Runs that a release stored open in every later one. `expected.json` has what that release gave."""

import json
import shutil
from pathlib import Path

import pytest
from draws import earlier_draws
from runs_on_disk import history

import hoplab
from hoplab.compare.collect import collect
from hoplab.compare.leaderboard import compare
from hoplab.runs.record import read_record

STORED = Path(__file__).parent.parent / "stored"
NAMES = sorted(path.name for path in STORED.glob("format-*"))
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(STORED, tmp_path / "outputs")


@pytest.mark.parametrize("name", [name for name in NAMES if "embed" not in name])
def test_a_stored_run_scores_as_it_did(out, name):
    scores, recorded = hoplab.load(out / name).evaluate()["test"], read_record(out / name).metrics
    del scores["count"]
    recorded = {key[5:]: value for key, value in recorded.items() if key[:5] == "test/"}
    # Hits@K among fewer than K negatives stays in the record, and is no longer computed.
    vacuous = {name: 1.0 for name in recorded.keys() - scores.keys() if name.startswith("hits@")}
    assert scores | vacuous == pytest.approx(recorded, abs=1e-5)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_run_predicts_and_embeds_as_it_did(out, name):
    run, expected = hoplab.load(out / name), EXPECTED[name]
    assert run.embed().iloc[0].tolist() == pytest.approx(expected["first embedding"], abs=1e-4)
    if "second prediction" in expected:
        assert run.predict().iloc[1].to_dict() == pytest.approx(expected["second prediction"], abs=1e-5)


@pytest.mark.parametrize("name", NAMES)
@earlier_draws()
def test_a_stored_run_trains_further_as_it_would_have(out, name):
    further = hoplab.train(f"resume={out / name}", "trainer.max_epochs=6")
    further = hoplab.train(f"resume={further.folder}", "trainer.max_epochs=7")
    rows = history(further.folder)
    assert len(rows) == 7 and rows[:4] == history(out / name)
    assert hoplab.load(further).record.format == 2
    if name in EXPECTED:
        assert rows[-1]["val/loss"] == pytest.approx(EXPECTED[name]["val/loss after 7 epochs"], abs=1e-5)


def test_stored_runs_are_listed_and_share_a_board_with_new_ones(out, train):
    assert len(hoplab.load_runs(out)) == len(NAMES) + 1  # with the export
    train("model=sage")
    (board,) = (board for board in compare(collect([out])).boards if board.title.startswith("digits"))
    assert len(board.rows) == 2


def test_a_stored_export_predicts_as_its_run(out):
    files = {key: out / f"{key}.csv" for key in ("edges", "nodes")}
    exported, run = (hoplab.load(out / name) for name in ("export-2", "format-2-checksums"))
    assert exported.predict(**files).equals(run.predict(**files))
