"""The real wandb client, against a server on loopback."""

import json
import os
import shlex
import subprocess
import sys

import pytest
from runs_on_disk import records, started
from wandb_server import WandbServer

SHORT = ["trainer.max_epochs=12", "optimizer.lr=0.3", "wandb.timeout=2"]
STOP_IN_EPOCH_9 = """
import signal
from pytorch_lightning import Callback

class Stop(Callback):
    def on_train_epoch_start(self, trainer, pl_module):
        if trainer.current_epoch == 9:
            signal.raise_signal(signal.SIGTERM)
"""


@pytest.fixture
def server():
    with WandbServer() as server:
        yield server


def sync_as_told(output, server, folder):
    command = shlex.split(output.partition(" with: ")[2].splitlines()[0])
    assert command[:2] == ["wandb", "sync"]
    environment = os.environ | server.environment
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
    done = subprocess.run([sys.executable, "-m", *command], cwd=folder, env=environment, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def assert_received(server, record):
    run = record["wandb"]["id"]
    sent = server.runs[run]
    config = {key: entry["value"] for key, entry in json.loads(sent["config"]).items()}
    rows = [row for row in server.lines(run, "wandb-history.jsonl") if "epoch" in row]
    summary = server.lines(run, "wandb-summary.json")[-1]
    assert (sent["displayName"], sent["groupName"], sent["jobType"]) == (
        record["name"],
        record["group"],
        "train",
    )
    assert config["model"] == record["config"]["model"]
    assert sorted({row["epoch"] for row in rows}) == list(range(record["epochs"]))
    assert {name: summary[name] for name in record["metrics"]} == record["metrics"]
    return config, rows, summary


def test_online_runs_of_a_sweep_are_apart_and_end_in_their_true_state(cli, server, tmp_path):
    sweep = [
        "-m",
        "seed=0,1",
        "optimizer=sgd",
        "optimizer.lr=3,1e30",
        "trainer.max_epochs=12",
        "sweep.workers=1",
    ]
    cli("train", *sweep, env=server.environment, code=1)
    finished, failed = (
        [record for record in records(tmp_path / "outputs").values() if record["status"] == status]
        for status in ("finished", "failed")
    )
    assert (len(server.runs), len(finished), len(failed)) == (4, 2, 2)
    assert finished[0]["group"] == finished[1]["group"] != failed[0]["group"]
    assert [server.exit_code(record["wandb"]["id"]) for record in finished + failed] == [0, 0, 1, 1]
    for record in finished:
        config, rows, summary = assert_received(server, record)
        assert record["wandb"]["mode"] == "online"
        assert summary["val/acc"] == rows[record["best_epoch"]]["val/acc"]
        assert summary["baselines/labelprop/val/acc"] == record["baselines"]["labelprop"]["val/acc"]
        figure = json.loads(server.uploads[summary["confusion_matrix"]["path"]])
        assert figure["data"][0]["z"] == record["confusion"]["matrix"]
        metrics = config["_wandb"]["m"]  # field 1 is a name, and field 5 the position of its x axis
        assert metrics[next(entry["5"] for entry in metrics if "5" in entry) - 1]["1"] == "epoch"


@pytest.mark.parametrize("status", [503, 401, None])
def test_an_outage_costs_nothing_and_syncs_later(cli, server, tmp_path, status):
    server.status = status
    done = cli("train", *SHORT, env=server.environment)
    (record,) = records(tmp_path / "outputs").values()
    assert (record["status"], record["wandb"]["mode"], done.stderr) == ("finished", "offline", "")
    assert "could not be reached or refused" in done.stdout
    server.status = 200
    sync_as_told(done.stdout, server, tmp_path)
    assert_received(server, record)


def test_a_server_that_dies_during_the_run_does_not_hang_it(cli, server, tmp_path):
    server.fails_after_init = True
    done = cli("train", *SHORT, "wandb.log_checkpoint=true", env=server.environment)
    (record,) = records(tmp_path / "outputs").values()
    assert (record["status"], record["wandb"]["mode"]) == ("finished", "online")
    assert "stopped answering" in done.stdout
    server.fails_after_init = False
    sync_as_told(done.stdout, server, tmp_path)
    assert_received(server, record)


def test_wandb_mode_offline_is_obeyed_when_logged_in_and_the_checkpoint_is_an_artifact(cli, server, tmp_path):
    cli("train", *SHORT, "wandb.log_checkpoint=true", env=server.environment | {"WANDB_MODE": "offline"})
    (record,) = records(tmp_path / "outputs").values()
    (log,) = tmp_path.glob("outputs/wandb/offline-run-*/*.wandb")
    assert not server.operations
    assert f"model-{record['wandb']['id']}".encode() in log.read_bytes() and b"best.ckpt" in log.read_bytes()


def test_an_offline_run_that_is_resumed_keeps_every_epoch(cli, server, tmp_path):
    setting = ["out=my runs/runs/first", "wandb.mode=offline", "trainer.max_epochs=30"]
    (tmp_path / "stop.py").write_text(STOP_IN_EPOCH_9)
    with started(tmp_path, *setting, "+trainer.callbacks=[{_target_:stop.Stop}]") as first:
        assert first.wait() == 143
    done = cli("train", "-m", *setting, "+trainer.callbacks=[{_target_:stop.Stop}]")
    assert "(resumed)" in done.stdout
    sync_as_told(done.stdout, server, tmp_path)
    (record,) = records(tmp_path / "my runs/runs/first").values()
    _, rows, _ = assert_received(server, record)
    assert [(row["_step"], row["epoch"]) for row in rows if "lr" in row] == [
        (epoch, epoch) for epoch in range(30)
    ]
