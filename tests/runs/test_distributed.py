import os
import signal
import subprocess
import sys

import psutil
import pytest
import torch
from graphs import loader_for
from lightning_fabric.plugins.environments.lightning import find_free_network_port
from runs_on_disk import history, is_alive, records, started, wait_for, weights

import hoplab
from hoplab.data.loaders.epochs import Shard
from hoplab.data.loaders.items import ItemBatcher
from hoplab.runs.job import Job
from hoplab.training.assemble import build_task

# SGD, since Adam would hide a gradient of the wrong scale.
EXACT = [
    "optimizer=sgd",
    "optimizer.lr=0.02",
    "model.dropout=0",
    "trainer.max_epochs=4",
    "wandb.mode=disabled",
]
NODES = ["data=generated-nodes", "data.num_nodes=205", "data.num_edges=1010"]
TASKS = {
    "node": [*NODES, "model=gat", "data.num_classes=2"],
    "node with batch norm": [*NODES, "model.norm=batch"],
    "node with labels as inputs": [*NODES, "data.derived=[structure,labels]"],
    "node in batches": [*NODES, "data.batch_size=61", "data.fanout=[99,99]"],
    "link in batches": [*NODES, "task=link", "data.batch_size=214"],
    "link": [*NODES, "task=link", "model=sage", "task.common_neighbours=true"],
    # 49 training graphs and 7 test graphs: each last batch has one graph, and one rank none.
    "graph": [
        "data=generated-graphs",
        "data.num_graphs=62",
        "data.batch_size=3",
        "model=gat",
        "task.pooling=mean",
    ],
}
needs_two_gpus = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
ACCELERATORS = ["cpu", pytest.param("gpu", marks=needs_two_gpus)]


def assert_matches(folder, alone):
    record = records(folder.parent)[folder]
    torch.testing.assert_close(
        weights(folder), weights(alone.folder), atol=2e-5, rtol=1e-4, check_device=False
    )
    assert record["metrics"] == pytest.approx(alone.metrics, abs=1e-4)
    assert record["confusion"] == alone.record.confusion
    for row, expected in zip(history(folder), history(alone.folder), strict=True):
        assert row == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("accelerator", ACCELERATORS)
@pytest.mark.parametrize("task", TASKS)
def test_two_ranks_equal_one_process(train, task, accelerator):
    setting = [*EXACT, *TASKS[task], f"trainer.accelerator={accelerator}"]
    shared = train(*setting, "trainer.devices=2")
    assert shared.record.device.startswith("2 x")
    assert_matches(shared.folder, train(*setting))


def test_a_rank_computes_only_its_shares_receptive_field():
    task = build_task(
        Job(hoplab.compose("data=generated-nodes", "data.num_edges=2000", "data.labels_per_class=9"))
    )
    loader = loader_for(task.datamodule.dataset, task.encoder)
    whole, *halves = (
        next(
            iter(
                ItemBatcher(loader, task.datamodule.labels, None, share).batches(
                    task.datamodule.split.train, 0
                )
            )
        )
        for share in (Shard(), Shard(0, 2), Shard(1, 2))
    )
    assert [len(half.y) for half in halves] == [23, 22]
    assert all(len(half.inputs.x) < 0.8 * len(whole.inputs.x) for half in halves)


@pytest.mark.parametrize("accelerator", ACCELERATORS)
def test_two_torchrun_nodes_train_one_run(train, tmp_path, accelerator):
    setting = [*EXACT, *TASKS["node"], f"trainer.accelerator={accelerator}"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    launcher.append(f"--master-port={find_free_network_port()}")
    nodes = [
        subprocess.Popen(
            [*launcher, f"--node-rank={rank}", "-m", "hoplab", "train", *setting, f"out=node{rank}"],
            cwd=tmp_path,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": str(rank)},
        )
        for rank in range(2)
    ]
    assert [node.wait(200) for node in nodes] == [0, 0]
    (folder,) = records(tmp_path / "node0")
    assert not (tmp_path / "node1").exists()
    assert_matches(folder, train(*setting))


@pytest.mark.parametrize("accelerator", ACCELERATORS)
def test_two_jobs_of_two_ranks_are_two_runs(cli, tmp_path, accelerator):
    setting = ["trainer.max_epochs=3", "trainer.precision=bf16-mixed", f"trainer.accelerator={accelerator}"]
    cli("train", "-m", "seed=0,1", "trainer.devices=2", *setting)
    assert [record["status"] for record in records(tmp_path / "outputs").values()] == ["finished"] * 2
    assert len(list(tmp_path.glob("outputs/wandb/offline-run-*"))) == 2


def test_ctrl_c_stops_all_ranks_and_the_run_resumes(moody, tmp_path, cli, train):
    (tmp_path / "slow").touch()
    setting = ["optimizer=sgd", "model.dropout=0", "trainer.max_epochs=30", "wandb.mode=disabled"]
    with started(
        tmp_path, moody, *setting, "trainer.devices=2", "checkpoint.every_seconds=0", "out=ddp"
    ) as process:
        wait_for(lambda: any(record["epochs"] for record in records(tmp_path / "ddp").values()))
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
        assert "Traceback" not in (shown := process.stdout.read()) and " --trust" in shown
    wait_for(lambda: not any(map(is_alive, children)), seconds=10)
    ((folder, record),) = records(tmp_path / "ddp").items()
    assert record["status"] == "interrupted"
    (tmp_path / "slow").unlink()
    cli("train", f"resume={folder}", "--trust")
    assert_matches(folder, train(*setting))


def test_a_killed_rank_fails_the_run(moody, cli, tmp_path):
    done = cli("train", moody, "model.mood=rank_1_dies", "trainer.devices=2", "wandb.mode=disabled", code=1)
    (record,) = records(tmp_path / "outputs").values()
    assert record["status"] == "failed" and "SIGKILL" in record["error"] and "SIGKILL" in done.stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("task", TASKS)
def test_a_gpu_equals_the_cpu(train, task):
    on_gpu, on_cpu = (train(*EXACT, *TASKS[task], f"trainer={device}") for device in ("gpu", "cpu"))
    assert_matches(on_gpu.folder, on_cpu)


def test_a_rank_that_raises_ends_its_group_under_torchrun(moody, tmp_path):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    launcher.append(f"--master-port={find_free_network_port()}")
    setting = [moody, "model.mood=rank_1_raises", "trainer=cpu", "wandb.mode=disabled"]
    command = [*launcher, "-m", "hoplab", "train", *setting]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=90)
    assert done.returncode == 1 and "a bug in the layer" in done.stderr
