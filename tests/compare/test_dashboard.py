import json

import pytest
from compare.records import write_run
from wandb_server import WandbServer

pytest.importorskip("wandb_workspaces", reason="needs the dashboard extra")

LOGGED = {"mode": "online", "project": "graphs", "entity": "team"}


class WorkspaceServer(WandbServer):
    def answer(self, operation, variables):
        if operation == "ArtifactType":
            return {"project": None}
        if operation == "CreateArtifact":
            artifact = {"id": "1", "state": "COMMITTED", "artifactSequence": {"latestArtifact": None}}
            return {"createArtifact": {"artifact": artifact}}
        if operation == "UpsertView2":
            return {"upsertView": {"view": {"id": "1", "name": variables["name"]}, "inserted": True}}
        return super().answer(operation, variables)


@pytest.fixture
def server():
    with WorkspaceServer() as running:
        yield running


def test_the_leaderboard_and_a_grouped_workspace_are_sent(cli, server, tmp_path):
    out = tmp_path / "outputs"
    for seed, (name, score) in enumerate({"a": 0.80, "b": 0.81, "it's damaged": 0.82}.items()):
        write_run(out, "gcn", seed, score, score, wandb=LOGGED | {"id": name})
    write_run(out, "gcn", wandb=LOGGED | {"id": "repeated"}, started="2020-01-01")
    write_run(
        out,
        "gat",
        0,
        0.7,
        0.7,
        wandb=LOGGED | {"id": "c", "mode": "offline"},
        config={"optimizer.lr": "auto"},
    )
    write_run(out, "mlp", wandb=LOGGED | {"id": "filtered"})
    done = cli("dashboard", "-w", "model!=mlp", "--name", "Cora", env=server.environment)
    assert done.stdout.startswith(f"{server.url}/team/graphs?nw=")
    assert "Logged offline: 1 of the runs" in done.stderr

    ((run_id, run),) = server.runs.items()
    assert (run["jobType"], server.exit_code(run_id)) == ("leaderboard", 0)
    (table,) = [json.loads(body) for name, body in server.uploads.items() if name.endswith(".table.json")]
    rows = [dict(zip(table["columns"], line, strict=True)) for line in table["data"]]
    assert [(row["label"], row["optimizer.lr"], row["test_mean"], row["test_n"]) for row in rows] == [
        ("gcn", "0.01", pytest.approx(0.81), 3),
        ("gat", "auto", 0.7, 1),
    ]

    (view,) = [variables for operation, variables in server.operations if operation == "UpsertView2"]
    assert (view["entityName"], view["projectName"], view["displayName"]) == ("team", "graphs", "Cora")
    spec = json.loads(view["spec"])["section"]
    (runset,) = spec["runSets"]
    assert [key["name"] for key in runset["grouping"]] == ["group", "jobType"]
    (only,) = runset["filters"]["filters"]
    assert (only["key"]["name"], only["op"], set(only["value"])) == ("name", "IN", {run_id, "a", "b", "c"})
    panels = {
        part["name"]: [p["config"] for p in part["panels"]] for part in spec["panelBankConfig"]["sections"]
    }
    assert [(curve["xAxis"], curve["metrics"], curve["groupAgg"]) for curve in panels["Learning curves"]] == [
        ("epoch", [name], "mean") for name in ("val/acc", "val/loss", "train/loss")
    ]
    assert [axis["accessor"] for axis in panels["Settings"][0]["columns"]] == [
        "config:model.value.name",
        "config:optimizer.value.lr",
        "summary:val/acc",
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["outputs"]


def test_without_a_key_it_says_so_and_sends_nothing(cli, server, out):
    done = cli("dashboard", out, "--project", "graphs", env={"WANDB_BASE_URL": server.url}, code=1)
    assert "wandb login" in done.stderr
    assert server.operations == []


def test_a_refused_key_is_a_short_error(cli, server, out):
    server.status = 401
    done = cli("dashboard", out, "--project", "graphs", env=server.environment, code=1)
    assert "Check the key" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([{}], "Give --project"),
        ([{"wandb": LOGGED}, {"wandb": LOGGED | {"project": "other"}}], "graphs and other"),
        ([{"status": "failed"}], "No run has finished"),
    ],
)
def test_runs_that_name_no_single_project_are_refused(command, tmp_path, runs, message):
    for seed, fields in enumerate(runs):
        write_run(tmp_path, seed=seed, **fields)
    result = command("dashboard", tmp_path)
    assert result.code == 1
    assert message in result.err
