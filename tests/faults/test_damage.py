"""A damaged file is mended, or refused by name. It never gives another number."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from damage import DAMAGES, flip_a_bit, truncate
from optuna.trial import TrialState
from runs_on_disk import history, weights
from user_models import Net

import hoplab
from hoplab.checksums import sealed
from hoplab.compare.collect import collect
from hoplab.compare.leaderboard import compare
from hoplab.errors import HoplabError
from hoplab.launch.launcher import _run_job_file
from hoplab.launch.ranks import run_job
from hoplab.launch.space import Dimension
from hoplab.launch.study import SharedStudy
from hoplab.runs.job import Job
from hoplab.viz.report_page import render_report

STORED = Path(__file__).parent.parent / "stored"
FILES = ["result.json", "history.csv", "best.ckpt", "last.ckpt", "data-*.npz", "code/user_models.py"]


def _report(folder):
    found = collect([folder.parent])
    report = render_report(compare(found), "runs") if found.runs else None
    if skipped := report.skipped if report else found.skipped or [f"{folder} has no result.json"]:
        raise HoplabError(" ".join(skipped))
    return report.html.partition('"boards"')[2].partition("</script>")[0]


def _resume(folder):
    run = hoplab.train(
        f"resume={folder}", "trainer.max_epochs=5", f"out={folder.parent.parent / 'on'}", trust=True
    )
    return run.metrics, history(run.folder)


USES = {
    "predict": lambda folder: hoplab.load(folder, trust=True).predict().to_csv(),
    "report": _report,
    "resume": _resume,
}


@pytest.mark.parametrize("pattern", FILES)
def test_no_damage_to_a_run_gives_another_number(train, tables, tmp_path, pattern):
    whole = train(*tables(), "model._target_=user_models.Net", "trainer.max_epochs=3", "trainer=cpu").folder
    (tmp_path / "nodes.csv").unlink()  # so that resuming reads the stored data too
    expected = {name: use(whole) for name, use in USES.items()}
    assert "val/acc" in expected["report"]
    rng, refusals = random.Random(0), 0
    for number, damage in enumerate([*DAMAGES, flip_a_bit, flip_a_bit]):
        folder = shutil.copytree(whole, tmp_path / str(number) / "outputs" / whole.name)
        damage(path := next(folder.glob(pattern)), rng)
        for name, use in USES.items():
            try:
                assert use(folder) == expected[name], (damage, name)
            except HoplabError as error:
                assert path.name in str(error)
                refusals += 1
    assert refusals or pattern.startswith("code")  # which is never read


@pytest.mark.parametrize("pattern", ["best.ckpt", "data-*.npz"])
def test_runs_without_checksums_are_held_to_those_of_their_archives(tmp_path, pattern):
    folder, rng = shutil.copytree(STORED / "format-1-files", tmp_path / "run"), random.Random(0)
    expected, path = hoplab.load(folder).predict(), next(folder.glob(pattern))
    content, refusals = path.read_bytes(), 0
    for _ in range(40):
        path.write_bytes(content)
        flip_a_bit(path, rng)
        try:
            assert hoplab.load(folder).predict().equals(expected)
        except HoplabError as error:
            assert path.name in str(error)
            refusals += 1
    assert refusals > 10


def test_weights_of_another_run_or_epoch_are_refused(train):
    run, other = train(), train("seed=1")
    shutil.copy(other.folder / "best.ckpt", run.folder)
    with pytest.raises(HoplabError, match="is not this run's"):
        hoplab.load(run.folder)
    replace(run.record, files={}).write(run.folder)
    with pytest.raises(HoplabError, match="is of another run"):
        hoplab.load(run.folder)
    replace(other.record, files={}, status="running", best_epoch=0).write(other.folder)
    with pytest.raises(HoplabError, match="finish it with resume="):
        hoplab.load(other.folder)


def test_a_run_that_has_checkpoints_keeps_them_current(train):
    run = train("trainer.max_epochs=3")
    replace(run.record, status="interrupted").write(run.folder)
    longer = hoplab.train(
        f"resume={run.folder}", "trainer.enable_checkpointing=false", "trainer.max_epochs=20"
    )
    assert longer.folder == run.folder and longer.record.best_epoch > 2
    assert hoplab.load(longer).evaluate()["test"]["acc"] == longer.metrics["test/acc"]


def test_a_run_that_fails_keeps_the_weights_that_its_record_describes(train, tmp_path):
    class Breaks(Net):
        calls = 0

        def forward(self, x, edge_index):
            self.calls += 1
            assert self.calls < 12, "a bug"
            return super().forward(x, edge_index)

    with pytest.raises(AssertionError, match="a bug"):
        train("trainer.max_epochs=20", model=Breaks)
    (folder,) = (tmp_path / "outputs").iterdir()
    run = hoplab.load(folder, model=Breaks)
    assert run.evaluate()["val"]["loss"] == pytest.approx(run.record.metrics["val/loss"], rel=1e-4)


def test_damaged_data_does_not_spread_and_a_sweep_trains_such_a_run_again(tables, tmp_path):
    def job(seed):
        config = hoplab.compose(
            *tables(),
            f"out={tmp_path / 'out'}",
            f"seed={seed}",
            "wandb.mode=disabled",
            "trainer.max_epochs=2",
        )
        return run_job(Job(config, in_sweep=True))

    first = job(0)
    with next(first.folder.glob("data-*.npz")).open("r+b") as file:
        file.seek(500)
        file.write(b"!")
    assert len(hoplab.load(job(1).folder).predict()) == 90
    again = job(0)
    assert not again.skipped and again.folder != first.folder and job(0).folder == again.folder
    torch.testing.assert_close(weights(again.folder), weights(first.folder))


def _study(folder):
    study = SharedStudy(folder, [Dimension("optimizer.lr=interval(0.001,0.1)")], maximize=True, seed=0)
    while trial := study.claim(6):
        study.end(trial, trial.params["optimizer.lr"])
    return [(trial.params, trial.value) for trial in study.trials(TrialState.COMPLETE)]


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_journal_gives_the_same_study_or_is_refused(tmp_path, damage):
    expected, path, rng = _study(tmp_path), tmp_path / "journal.log", random.Random(0)
    content = path.read_bytes()
    for _ in range(15):
        path.write_bytes(content)
        damage(path, rng)
        try:
            assert _study(tmp_path) == _study(tmp_path) == expected
        except HoplabError as error:
            # A full disk cuts the journal short, and that must always be mended.
            assert "journal.log is damaged in line" in str(error) and damage is not truncate


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_job_of_a_launcher_is_refused(tmp_path, damage):
    path = tmp_path / "job-0.json"
    path.write_text(json.dumps(sealed({"config": hoplab.compose(), "command": ""})))
    damage(path, random.Random(0))
    with pytest.raises(HoplabError, match=r"job-0\.json is damaged or gone"):
        _run_job_file(type("Config", (), {"job_file": path}))
