import errno
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from runs_on_disk import history, records, started, wait_for, weights

import hoplab
from hoplab.data.datasets.generated import communities
from hoplab.errors import HoplabError
from hoplab.locks import folder_lock
from hoplab.runs.record import read_record
from hoplab.tasks import Task
from hoplab.training import stopping


def assert_same_run(folder, reference):
    for name in ("last.ckpt", "best.ckpt"):
        torch.testing.assert_close(weights(folder, name), weights(reference, name), rtol=0, atol=0)
    assert history(folder) == history(reference)
    assert read_record(folder).metrics == read_record(reference).metrics


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, 130), (signal.SIGKILL, -9)]
)
def test_a_stopped_run_resumes_to_the_same_weights(train, tmp_path, number, code):
    setting = ["data=generated-graphs", "model.dropout=0.2", "scheduler=cosine", "trainer.max_epochs=40"]
    with started(tmp_path, *setting, "checkpoint.every_seconds=0", "out=stopped") as process:
        wait_for(lambda: any(record["epochs"] >= 3 for record in records(tmp_path / "stopped").values()))
        process.send_signal(number)
        assert process.wait() == code
    (folder,) = records(tmp_path / "stopped")
    stopped = read_record(folder)
    assert stopped.status == "interrupted" and stopped.epochs < 40 and "test/acc" not in stopped.metrics
    resumed = hoplab.train(f"resume={folder}", "wandb.mode=disabled")
    assert resumed.folder == folder and not list(folder.glob(".*.partial"))
    assert_same_run(folder, train(*setting).folder)


@pytest.mark.parametrize(
    "setting",
    [
        ["model=gat", "model.attention_dropout=0.5", "scheduler=plateau", "scheduler.patience=0"],
        ["task=link", "model.norm=batch", "trainer.check_val_every_n_epoch=2"],
    ],
)
def test_training_a_finished_run_further_leaves_it_untouched(train, setting):
    short = train(*setting, "trainer.max_epochs=5")
    before = {path: path.read_bytes() for path in short.folder.iterdir()}
    assert hoplab.train(f"resume={short.folder}").skipped
    longer = hoplab.train(f"resume={short.folder}", "trainer.max_epochs=12")
    assert {path: path.read_bytes() for path in short.folder.iterdir()} == before
    assert_same_run(longer.folder, train(*setting, "trainer.max_epochs=12").folder)


def test_an_early_stop_holds_on_resume_until_patience_is_raised(train):
    stopped = train("optimizer.lr=0", "early_stopping.patience=2", "trainer.max_epochs=50")
    same = hoplab.train(f"resume={stopped.folder}", "trainer.max_epochs=60")
    patient = hoplab.train(f"resume={stopped.folder}", "early_stopping.patience=6")
    assert (stopped.record.epochs, same.record.epochs, patient.record.epochs) == (3, 3, 7)
    assert_same_run(same.folder, stopped.folder)


def test_a_full_disk_leaves_whole_files_and_a_run_that_resumes(train, tmp_path, monkeypatch):
    real_write, writes = Path.write_bytes, []

    def write_until_full(path, content):
        writes.append(path)
        if len(writes) < 14:
            return real_write(path, content)
        real_write(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    reference = train("trainer.max_epochs=8")
    with monkeypatch.context() as patch, pytest.raises(HoplabError, match=r"No space left.*resume="):
        patch.setattr(Path, "write_bytes", write_until_full)
        train("trainer.max_epochs=8", "checkpoint.every_seconds=0", f"out={tmp_path / 'full'}")
    (folder,) = records(tmp_path / "full")
    assert read_record(folder).status == "interrupted" and not list(folder.glob(".*.partial"))
    assert_same_run(hoplab.train(f"resume={folder}").folder, reference.folder)


def test_a_long_epoch_is_cut_short_after_the_grace_period(train, tmp_path, monkeypatch):
    def endless_step(*_):
        signal.raise_signal(signal.SIGTERM)
        wait_for(lambda: False, seconds=20)

    monkeypatch.setattr(stopping, "GRACE_SECONDS", 0.1)
    monkeypatch.setattr(Task, "transfer_batch_to_device", endless_step)
    with pytest.raises(SystemExit) as caught:
        train()
    assert caught.value.code == 143
    assert [record["status"] for record in records(tmp_path / "outputs").values()] == ["interrupted"]


def test_what_cannot_be_resumed_says_why(train, tmp_path):
    run = train("scheduler=cosine", data=communities(100, 400))
    with pytest.raises(HoplabError, match="keeps its config"):
        hoplab.train(f"resume={run.folder}", "model.hidden_channels=8")
    with pytest.raises(HoplabError, match="planned for 5 epochs"):
        hoplab.train(f"resume={run.folder}", "trainer.max_epochs=9")
    with pytest.raises(HoplabError, match="is not a run"):
        hoplab.train(f"resume={tmp_path}")
    with pytest.raises(HoplabError, match="data has changed"):
        hoplab.train(f"resume={run.folder}", "early_stopping.patience=7", data=communities(100, 402))
    assert [path for path in run.folder.parent.iterdir() if path.name[0] != "."] == [run.folder]

    live = shutil.copytree(run.folder, tmp_path / "live")
    run.record.status = "running"
    run.record.write(live)
    with folder_lock(live):
        assert read_record(live).status == "running"
        with pytest.raises(HoplabError, match="still running"):
            hoplab.train(f"resume={live}", data=communities(100, 400))
