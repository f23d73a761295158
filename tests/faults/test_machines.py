"""Kills, signals, closed pipes, schedulers and other machines."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time

import pytest
import torch
from graphs import ring
from runs_on_disk import history, records, started, wait_for, weights

import hoplab
from hoplab import locks, machine
from hoplab.errors import HoplabError
from hoplab.launch.requeue import requeue_if_warned
from hoplab.training import devices
from hoplab.training.devices import Devices, choose_devices, is_rank, join_slurm_tasks

SIGNALLER = """
import os, signal
from pytorch_lightning import Callback

class Signaller(Callback):
    def on_train_epoch_start(self, trainer, pl_module):
        print("epoch", trainer.current_epoch, flush=True)
        if trainer.current_epoch == 3 and "SEND" in os.environ:
            signal.raise_signal(signal.Signals[os.environ["SEND"]])
"""
SIGNALLED = ["+trainer.callbacks=[{_target_:signaller.Signaller}]", "trainer.max_epochs=9"]
KILLED = {
    "own model": ["model._target_=user_models.Net", "model.input_dropout=0.3"],
    "EMA": [
        "model.dropout=0.3",
        "+trainer.callbacks=[{_target_:pytorch_lightning.callbacks.EMAWeightAveraging,decay:0.9}]",
    ],
    "regression": ["data=pyg", "data._target_=graphs.amounts", "model.dropout=0.3", "scheduler=cosine"],
}


@pytest.mark.parametrize("name", KILLED)
def test_twenty_kills_at_random_moments_end_in_the_same_weights(train, tmp_path, name):
    setting = [*KILLED[name], "trainer=cpu", "trainer.max_epochs=150", "early_stopping.patience=null"]
    context, rng, out = multiprocessing.get_context("forkserver"), random.Random(0), tmp_path / "killed"
    context.set_forkserver_preload(["hoplab.launch.single", "hoplab.launch.ranks", "torch._dynamo"])
    overrides = [*setting, f"out={out}", "wandb.mode=disabled", "checkpoint.every_seconds=0"]

    def progress(kill):
        """One kill in four comes as the run starts, and the others once it has saved."""
        return [path.stat().st_mtime_ns for path in out.glob("*/last.ckpt")] if kill % 4 else records(out)

    for kill in range(20):
        before = progress(kill)
        process = context.Process(target=hoplab.train, args=overrides, kwargs={"trust": True})
        process.start()
        wait_for(lambda k=kill, before=before, p=process: progress(k) != before or not p.is_alive())
        time.sleep(rng.uniform(0, 0.03))
        process.kill()
        process.join()
        ((folder, record),) = records(out).items()
        assert process.exitcode == -9 and record["status"] == "running"
        overrides = [f"resume={folder}"]
    resumed, reference = hoplab.train(*overrides, "checkpoint.every_seconds=9", trust=True), train(*setting)
    assert resumed.resumed and resumed.metrics == reference.metrics
    assert history(folder) == history(reference.folder)
    for checkpoint in ("last.ckpt", "best.ckpt"):
        torch.testing.assert_close(
            weights(folder, checkpoint), weights(reference.folder, checkpoint), rtol=0, atol=0
        )


@pytest.mark.parametrize("name", ["SIGHUP", "SIGUSR1", "SIGUSR2"])
def test_other_signals_save_as_sigterm_does(train, project, tmp_path, monkeypatch, name):
    project("signaller", SIGNALLER)
    monkeypatch.setenv("SEND", name)
    previous = signal.signal(signal.Signals[name], signal.SIG_DFL)  # the tests may run under nohup
    try:
        with pytest.raises(SystemExit) as caught:
            train(*SIGNALLED)
    finally:
        signal.signal(signal.Signals[name], previous)
    ((folder, record),) = records(tmp_path / "outputs").items()
    assert (caught.value.code, record["status"], record["epochs"]) == (
        128 + signal.Signals[name],
        "interrupted",
        4,
    )
    assert torch.load(folder / "last.ckpt")["epoch"] == 3


def test_a_warned_slurm_job_is_queued_again_and_goes_on(train, project, tmp_path, monkeypatch):
    project("signaller", SIGNALLER)
    reference = train(*SIGNALLED)  # an equal run from before is not taken for this job's
    (tmp_path / "scontrol").write_text('#!/bin/sh\necho "$@" > asked\n')
    (tmp_path / "scontrol").chmod(0o755)
    for name, value in {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "SLURM_JOB_ID": "77",
        "SEND": "SIGUSR1",
    }.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit):
        train(*SIGNALLED)
    assert (tmp_path / "asked").read_text() == "requeue 77\n"
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    run = train(*SIGNALLED)
    assert run.resumed and run.metrics == pytest.approx(reference.metrics, rel=1e-4)
    assert [record["status"] for record in records(tmp_path / "outputs").values()] == ["finished"] * 2
    assert train(*SIGNALLED).skipped  # as when the script is started again for a later command


def test_a_warning_goes_on_to_a_handler_that_was_there():
    seen = []
    previous = signal.signal(signal.SIGUSR2, lambda number, _: seen.append(number))
    try:
        requeue_if_warned(signal.SIGTERM)
        requeue_if_warned(signal.SIGUSR2)
    finally:
        signal.signal(signal.SIGUSR2, previous)
    assert seen == [signal.SIGUSR2]


def test_a_closed_pipe_stops_no_training(tmp_path):
    (tmp_path / "signaller.py").write_text(SIGNALLER)
    with started(tmp_path, *SIGNALLED, "wandb.mode=disabled") as process:
        process.stdout.close()
        assert process.wait() == 0
    assert [record["status"] for record in records(tmp_path / "outputs").values()] == ["finished"]


def test_a_wait_for_a_lock_says_what_it_waits_for(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(locks, "_SILENT_SECONDS", 0.01)

    def wait():
        with locks.holding(locks.folder_lock(tmp_path), "is preparing Cora"):
            pass

    with locks.folder_lock(tmp_path):
        (waiting := threading.Thread(target=wait)).start()
        assert wait_for(lambda: capsys.readouterr().err).startswith(
            "Waiting for another process that is preparing Cora"
        )
    waiting.join()


SRUN = {
    "SLURM_STEP_ID": "0",
    "SLURM_NTASKS": "2",
    "SLURM_STEP_NUM_TASKS": "2",
    "SLURM_PROCID": "1",
    "SLURM_JOB_ID": "5",
}


@pytest.mark.parametrize(
    ("changes", "is_launched"),
    [
        ({}, True),
        ({"SLURM_STEP_ID": ""}, False),  # a batch script
        ({"SLURM_STEP_ID": "4294967290"}, False),  # salloc
        ({"SLURM_JOB_NAME": "bash"}, False),  # srun --pty bash
        ({"SLURM_STEP_NUM_TASKS": "1"}, False),
    ],
)
def test_only_sruns_tasks_are_ranks(monkeypatch, changes, is_launched):
    monkeypatch.setattr(os, "environ", SRUN | changes)
    join_slurm_tasks(Devices("cpu", 2, 1))
    assert is_rank() == is_launched and os.environ.get("RANK") == ("1" if is_launched else None)


def test_tasks_must_match_devices(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(SRUN))
    with pytest.raises(HoplabError, match="2 tasks for 4 devices"):
        join_slurm_tasks(Devices("cpu", 4, 1))


@pytest.mark.parametrize(
    ("line", "root", "limit", "used"),
    [
        ("0::/job/step", ".", "memory.max", "anon"),
        ("4:cpu,memory:/job/step", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_free_memory_follows_either_version_of_cgroups(tmp_path, monkeypatch, line, root, limit, used):
    (tmp_path / "cgroup").write_text(f"5:pids:/other\n{line}\n")
    for level, size in [("job", "5000"), ("job/step", "max" if root == "." else str(2**63))]:
        (folder := tmp_path / root / level).mkdir(parents=True)
        (folder / limit).write_text(f"{size}\n")
        (folder / "memory.stat").write_text(f"cache 7\n{used} 1000\n")
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(machine, "_PROCESS", tmp_path)
    assert machine.available_memory() == 4000


@pytest.mark.parametrize(("card", "fits"), [((7, 0), False), ((7, 5), True), ((8, 9), True), ((12, 0), True)])
def test_a_card_that_torch_has_no_code_for_is_named(monkeypatch, card, fits):
    answers = {
        "is_available": True,
        "device_count": 1,
        "get_device_capability": card,
        "get_device_name": "Card",
    }
    for name, answer in (answers | {"get_arch_list": ["sm_75", "sm_80", "sm_90a", "compute_90"]}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    trainer = hoplab.compose()["trainer"]
    if fits:
        assert choose_devices(trainer).accelerator == "cuda"
    else:
        with pytest.raises(HoplabError, match=r"cannot drive the Card \(sm_70\).*trainer=cpu"):
            choose_devices(trainer)


def test_a_gpu_that_torch_cannot_start_is_not_passed_over_in_silence(monkeypatch):
    monkeypatch.setattr(devices, "has_nvidia_card", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert "cannot start CUDA 13.0" in choose_devices(hoplab.compose()["trainer"]).note


def test_checkpoints_hold_only_tensors_of_the_cpu(train):
    places = set()
    for path in train(data=ring()).folder.glob("*.ckpt"):
        torch.load(path, map_location=lambda storage, place: places.add(place) or storage)
    assert places == {"cpu"}


def test_hoplab_loads_without_what_only_unix_has():
    code = """
import signal, sys, filelock, loky, psutil
sys.modules["resource"] = None
del signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGKILL
import hoplab.cli.train, hoplab.launch.multirun, hoplab.launch.single, hoplab.machine
print(hoplab.machine.peak_memory())
"""
    assert int(subprocess.check_output([sys.executable, "-c", code])) > 2**20
