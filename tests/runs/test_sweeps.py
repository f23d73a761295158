import os
import signal
import threading
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import torch
import yaml
from runs_on_disk import is_alive, records, started, wait_for, weights

import hoplab
from hoplab.compare.collect import collect
from hoplab.compare.leaderboard import compare
from hoplab.config.composing import Composer
from hoplab.config.library import Library
from hoplab.launch.budget import MemoryBudget
from hoplab.launch.deciding import job_for
from hoplab.launch.pool import open_pool
from hoplab.launch.slots import plan_slots
from hoplab.runs.record import read_record

QUICK = ["trainer.max_epochs=5", "wandb.mode=disabled"]
GB = 2**30


def test_failures_are_listed_while_the_rest_go_on(cli, moody, tmp_path, train):
    moods = "model.mood=dies,raises,exits,diverges,fine"
    done = cli("train", "-m", moody, moods, "data.labels_per_class=10,999", *QUICK, code=1)
    found = list(records(tmp_path / "outputs").items())
    errors = {
        record["config"]["model"]["mood"]: record["error"]
        for _, record in found
        if record["config"]["data"]["labels_per_class"] == 10
    }
    assert sorted(record["status"] for _, record in found) == ["failed"] * 9 + ["finished"]
    assert "SIGKILL" in errors["dies"] and errors["raises"] == "ValueError: a bug in the layer"
    assert "exit" in errors["exits"].lower() and "loss became nan" in errors["diverges"]
    assert done.stdout.count("Failed: hoplab train") == 9 and "Traceback" not in done.stdout + done.stderr

    (folder,) = (folder for folder, record in found if record["status"] == "finished")
    torch.testing.assert_close(weights(folder), weights(train().folder), rtol=0, atol=0)


def test_finished_jobs_are_skipped_until_the_users_code_changes(cli, moody, tmp_path):
    layers = tmp_path / "my_layers.py"
    layers.write_text("import my_helpers\n" + layers.read_text())
    (tmp_path / "my_helpers.py").write_text("SCALE = 1\n")
    sweep = ["train", "-m", moody, *QUICK, "sweep.workers=1"]
    cli(*sweep, "seed=0,1")
    before = records(tmp_path / "outputs")
    assert "Jobs: 2 skipped (they had ended before), 1 finished" in cli(*sweep, "seed=range(3)").stdout
    (tmp_path / "my_helpers.py").write_text("SCALE = 2.0\n")
    assert "Jobs: 2 finished" in cli(*sweep, "seed=0,1").stdout
    after = records(tmp_path / "outputs")
    assert len(after) == 5 and before.items() <= after.items()


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGHUP, 129), (signal.SIGKILL, -9)]
)
def test_a_stopped_sweep_leaves_no_worker_and_goes_on(cli, moody, tmp_path, train, number, code):
    sweep, out = (
        ["-m", moody, "seed=range(3)", "trainer.max_epochs=40", "checkpoint.every_seconds=0"],
        tmp_path / "swept",
    )
    (tmp_path / "slow").touch()
    with started(tmp_path, *sweep, f"out={out}") as process:
        wait_for(lambda: any(record["epochs"] for record in records(out).values()))
        children = psutil.Process(process.pid).children(recursive=True)
        (os.kill if number == signal.SIGKILL else os.killpg)(process.pid, number)
        assert process.wait() == code
        wait_for(lambda: not any(map(is_alive, children)), seconds=30)
    assert {read_record(folder).status for folder in records(out)} == {"interrupted"}
    (tmp_path / "slow").unlink()
    assert "(resumed)" in cli("train", *sweep, f"out={out}").stdout
    assert len(records(out)) == 3
    for folder, record in records(out).items():
        alone = train("trainer.max_epochs=40", f"seed={record['config']['seed']}")
        torch.testing.assert_close(weights(folder), weights(alone.folder), rtol=0, atol=0)


def test_a_search_survives_nan_and_a_kill_and_tests_only_its_best(cli, moody, tmp_path):
    space = [
        "optimizer.lr=tag(log,interval(0.0001,0.1))",
        "model.mood=fine,diverges",
        "model.num_layers=range(1,3)",
    ]
    sizes = ["search.trials=24", "search.seeds=2", "search.final_seeds=3", "search.warmup_epochs=0"]
    command, out = (
        ["-m", "search=custom", moody, *space, *sizes, "trainer.max_epochs=20", "wandb.mode=disabled"],
        tmp_path / "outputs",
    )
    with started(tmp_path, *command) as process:
        wait_for(lambda: len(records(out)) >= 6)
        os.killpg(process.pid, signal.SIGKILL)
    cli("train", *command)

    trials = [record for record in records(out).values() if record["search"]]
    finals = [record for record in records(out).values() if not record["search"]]
    assert {record["search"]["trial"] for record in trials} == set(range(24))
    assert {record["status"] for record in trials} == {"finished", "failed", "pruned"}
    assert not any(name.startswith("test/") for record in trials for name in record["metrics"])
    assert sorted(record["config"]["seed"] for record in finals) == [2, 3, 4]

    scores = {}
    for record in trials:
        scores.setdefault(record["config"]["optimizer"]["lr"], {})[record["config"]["seed"]] = record[
            "metrics"
        ].get("val/acc", 0)
    assert sum(scores[finals[0]["config"]["optimizer"]["lr"]].values()) == max(
        sum(runs.values()) for runs in scores.values()
    )

    (recipe,) = out.glob("searches/*/best.yaml")
    cli("train", f"experiment={recipe}", "seed=2", "out=again", "wandb.mode=disabled")
    (again,) = records(tmp_path / "again").values()
    assert again["metrics"] == next(record["metrics"] for record in finals if record["config"]["seed"] == 2)


def test_a_search_over_folds_chooses_within_each_and_makes_one_row(cli, tmp_path):
    search = ["search=gcn", "search.trials=2", "search.seeds=1", "search.final_seeds=1"]
    done = cli("train", "-m", *search, "data=generated-graphs", "data.fold=0,1", *QUICK)
    folds = {}
    for record in records(tmp_path / "outputs").values():
        folds.setdefault(record["search"] and record["search"]["study"], set()).add(record["split"]["fold"])
    assert sorted(map(sorted, folds.values())) == [[0], [0, 1], [1]]
    assert "Nested selection" in done.stdout
    ((row,),) = (board.rows for board in compare(collect([tmp_path / "outputs"])).boards if not board.study)
    assert row.setting["optimizer.lr"] == "per fold" and row.test.splits == 2
    assert row.test.mean == pytest.approx(sum(run.score("test/acc") for run in row.runs) / 2)


def test_two_commands_share_one_study(tmp_path):
    space = ["optimizer.lr=0.1,0.01,0.001", "model.hidden_channels=4,8,16,32"]
    search = ["-m", "search=custom", *space, "search.seeds=1", "search.final_seeds=2", "sweep.workers=1"]
    search += ["trainer.max_epochs=40", "search.prune=false", "wandb.mode=disabled"]
    with started(tmp_path, *search) as first, started(tmp_path, *search) as second:
        shown = [process.communicate()[0] for process in (first, second)]
        assert first.returncode == second.returncode == 0, shown
    found = list(records(tmp_path / "outputs").values())
    trials = [record["search"] for record in found if record["search"]]
    assert sorted(trial["trial"] for trial in trials) == list(range(12)) and len(found) == 14
    assert len({str(trial["params"]) for trial in trials}) == 12
    assert all("All 12 settings of the space have been tried" in text for text in shown)


def test_a_job_that_outgrows_its_share_of_memory_runs_again_alone(moody, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs = [
        replace(
            job_for([moody, "model.mood=greedy", "trainer=cpu", *QUICK], Composer(Library())), in_sweep=True
        )
    ]
    with open_pool([{}]) as pool:
        pool.slots = [*pool.slots] * 2
        pool._budget = MemoryBudget(3 * GB, slots=4)
        assert pool._budget.amount_for(jobs[0]) < GB
        run = pool.attempt(pool.slots[0], jobs[0])
    assert run.record.status == "finished" and len(records(tmp_path / "outputs")) == 1
    assert 1 * GB < pool._budget.amount_for(jobs[0]) < 3 * GB


def test_submitits_local_executor_runs_a_sweep_of_two_rank_jobs(cli, tmp_path):
    pytest.importorskip("submitit", reason="needs the slurm extra")
    launcher = ["hydra/launcher=submitit_local", "hydra.launcher.tasks_per_node=2"]
    cli("train", "-m", *launcher, "seed=0,1", "trainer=cpu", *QUICK)
    found = records(tmp_path / "outputs").values()
    assert [(record["status"], record["device"]) for record in found] == [("finished", "2 x cpu")] * 2


def test_the_command_line_of_a_wandb_sweep_agent(cli, tmp_path):
    sweep = yaml.safe_load((Path(__file__).parents[2] / "docs/wandb-sweep.yaml").read_text())
    values = {
        key: spec["values"][0] if "values" in spec else spec.get("value", spec.get("min"))
        for key, spec in sweep["parameters"].items()
    }
    assert (
        sweep["command"][0] == "hoplab"
        and sweep["command"][-1] == "${args_no_hyphens}"
        and None in values.values()
    )
    # The agent passes the swept values twice: as arguments, and in a file whose keys it locks.
    (tmp_path / "swept.yaml").write_text(
        yaml.safe_dump({"wandb_version": 1} | {key: {"value": value} for key, value in values.items()})
    )
    agent = {"WANDB_SWEEP_ID": "sweep1", "WANDB_RUN_ID": "agent123", "WANDB_SWEEP_PARAM_PATH": "swept.yaml"}
    cli(
        *sweep["command"][1:-1],
        *(f"{key}={value}" for key, value in values.items()),
        "trainer.max_epochs=3",
        env=agent,
    )
    (record,) = records(tmp_path / "outputs").values()
    assert record["wandb"]["id"] == "agent123" and sweep["metric"]["name"] in record["metrics"]
    assert record["config"]["model"]["norm"] is None
    assert record["config"]["optimizer"]["lr"] == values["optimizer.lr"]


@pytest.mark.parametrize(
    ("overrides", "gpus", "memory", "visible", "threads"),
    [
        ([], [], 64, [None] * 8, "1"),
        ([], [], 3, [None] * 2, "4"),
        (["trainer.devices=4"], [], 64, [None] * 2, "4"),
        ([], ["4", "5"], 64, ["4", "5"], "4"),
        (["sweep.jobs_per_gpu=2"], ["0", "1"], 64, ["0", "1", "0", "1"], "2"),
        (["trainer.devices=2"], list("01234"), 64, ["0,1", "2,3"], "4"),
        (["trainer=ddp"], list("012"), 64, ["0,1,2"], "8"),
        (["trainer=cpu", "sweep.workers=3"], ["0"], 64, [None] * 3, "2"),
    ],
)
def test_workers_follow_gpus_cores_and_memory(overrides, gpus, memory, visible, threads, monkeypatch):
    monkeypatch.setattr("hoplab.launch.workers.allowed_threads", lambda: 8)
    slots = plan_slots([hoplab.compose(*overrides)], 100, gpus, cores=8, memory=memory * GB)
    assert [slot.get("CUDA_VISIBLE_DEVICES") for slot in slots] == visible
    assert {slot["OMP_NUM_THREADS"] for slot in slots} == {threads}


def test_a_job_waits_until_it_fits_in_memory():
    budget, order = MemoryBudget(10, slots=2), []

    def oversized():
        with budget.reserve(10):
            order.append("oversized")

    with budget.reserve(6), budget.reserve(4):
        waiting = threading.Thread(target=oversized)
        waiting.start()
        waiting.join(0.1)
        order.append("small")
    waiting.join()
    assert order == ["small", "oversized"]
