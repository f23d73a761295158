"""Receiving a run runs no code, sending one gives no rows away, and no output replaces an input."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from graphs import amounts, paths, ring
from hypothesis import given
from hypothesis import strategies as st
from runs_on_disk import forged
from user_models import Net

import hoplab
from hoplab.cli import main
from hoplab.errors import HoplabError
from hoplab.runs.sharing import hide_paths

MARKER = {"_target_": "logging.FileHandler", "filename": "ran"}


def command(*arguments):
    with pytest.raises(SystemExit) as caught:
        main(list(map(str, arguments)))
    return caught.value.code


@pytest.mark.parametrize(
    "change",
    [
        {"trainer": {"callbacks": [MARKER]}},
        {
            "trainer": {
                "callbacks": [{"_target_": "pytorch_lightning.callbacks.ModelCheckpoint", "dirpath": "ran"}]
            }
        },
        {"trainer": {"logger": {"_target_": "pytorch_lightning.loggers.CSVLogger", "save_dir": "ran"}}},
        {"trainer": {"default_root_dir": "ran"}},
        {"optimizer": {"extra": [MARKER]}},
        {"scheduler": MARKER},
        {"data": {"neighbours": MARKER}},
    ],
)
def test_resuming_builds_nothing_that_may_do_harm(train, project, change):
    folder = forged(train("trainer.max_epochs=1"), change)
    with pytest.raises(HoplabError, match="--trust"):
        hoplab.train(f"resume={folder}", "trainer.max_epochs=2")
    assert not Path("ran").exists()


def test_resuming_calls_a_source_only_on_trust(train, project):
    project(
        "source", "from graphs import ring\n\ndef load():\n    open('ran', 'w').close()\n    return ring()"
    )
    run = train("data=pyg", "data._target_=source.load")
    Path("ran").unlink()
    stored = hoplab.train(f"resume={run.folder}", "trainer.max_epochs=7")
    assert not Path("ran").exists()
    assert hoplab.train(f"resume={run.folder}", "trainer.max_epochs=7", trust=True).metrics == stored.metrics
    assert Path("ran").exists()


def test_nothing_is_imported_from_a_runs_folder(train, cli, tmp_path):
    run = train("model=cheb", f"out={tmp_path / 'elsewhere'}")
    for path in run.folder.iterdir():
        path.rename(tmp_path / path.name)
    for name in ("torch_scatter", "pyg_lib", "pyarrow", "argparse", "loky"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w').close()\nraise ImportError")
    cli("predict", ".", "--trust")
    assert not (tmp_path / "ran").exists()


def test_no_output_replaces_an_input_or_a_runs_file(train, tables, project, tmp_path, monkeypatch, capsys):
    np.save("features.npy", np.eye(90))
    ids = [f"node{n:02}" for n in range(90)]
    Path("folds.json").write_text(json.dumps([{"train": ids[:50], "val": ids[50:70], "test": ids[70:]}]))
    relative = [text.replace(f"{tmp_path}/", "") for text in tables()]
    run = train(*relative, "data.split_file=folds.json", "data.features=[size,features.npy]").folder
    other = train().folder
    Path("new.csv").write_text("source,target\na,b")
    monkeypatch.chdir("outputs")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for arguments in [
        ["predict", run, "-o", "../nodes.csv"],
        ["predict", other, "-o", "../edges.csv"],
        ["predict", run, "data.edges=../new.csv", "-o", "../new.csv"],
        ["cluster", run, "-o", other / "history.csv"],
        ["embed", run, "-o", "../features.npy"],
        ["evaluate", run, "-o", "../folds.json"],
        ["compare", ".", "-o", "../nodes.csv"],
        ["compare", ".", "-o", run / "result.json"],
        ["compare", ".", "-o", run / "best.ckpt"],
        ["export", run, "-o", other],
    ]:
        assert command(*arguments) == 1 and "with -o" in capsys.readouterr().err, arguments
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
    assert [command("predict", run, "-o", run / "predictions.csv") for _ in range(2)] == [0, 0]


def test_a_report_holds_no_path_of_the_machine(train, tables, tmp_path):
    out = tmp_path / "my runs"
    first = train(*tables(), f"out={out}")
    train(*tables(), f"out={out}", f"init_from={first.folder}")
    with pytest.raises(HoplabError):
        train(*tables(), f"out={out}", "optimizer.lr=1e30")
    (out / "broken").mkdir()
    (out / "broken/result.json").write_text("{")
    (first.folder / "history.csv").write_text("x")
    assert command("report", out, "-o", tmp_path / "report.html", "--title=Runs") == 0
    page = (tmp_path / "report.html").read_text()
    assert "nodes.csv" in page and "result.json is damaged" in page and "history.csv is damaged" in page
    assert tmp_path.name not in page and tmp_path.parent.name not in page


def test_an_explanation_holds_no_path_of_the_machine(train, tables, tmp_path):
    np.save(tmp_path / "vectors.npy", np.random.default_rng(0).random((90, 3)))
    run = train(*tables(), f"data.features=[{tmp_path / 'vectors.npy'}]")
    assert command("explain", run.folder, "--node=node01", "-o", tmp_path / "page.html") == 0
    page = (tmp_path / "page.html").read_text()
    assert "vectors.npy" in page and tmp_path.name not in page


@given(st.lists(st.text("abc .-_é", min_size=1, max_size=5), min_size=1, max_size=3), st.sampled_from("= '["))
def test_a_path_keeps_only_its_last_part(names, before):
    path = Path("/secret", *(f"x{name}secret" for name in names), "file.csv")
    hidden = hide_paths(f"val/acc https://a.b/c/d key{before}{path}", [path])
    assert (
        "secret" not in hidden
        and hidden.startswith("val/acc https://a.b/c/d key")
        and hidden.endswith("/file.csv")
    )


EXPORTS = {
    "classes": lambda: ([], {"data": ring(pos=torch.rand(120, 2))}),
    "amounts": lambda: (["task.target=regression"], {"data": amounts()}),
    "links": lambda: (["task=link"], {"data": ring()}),
    "edges": lambda: (["task=edge"], {"data": ring(y=None, edge_label=torch.arange(240) % 2)}),
    "graphs": lambda: (["model=gn"], {"data": paths(edge_attr=lambda graph: torch.rand(graph.num_edges, 2))}),
    "types": lambda: (
        ["model._target_=torch_geometric.nn.RGCNConv"],
        {"data": ring(edge_type=torch.arange(240) % 5)},
    ),
    "degrees": lambda: (
        [
            "model._target_=torch_geometric.nn.PNAConv",
            "+model.aggregators=[mean]",
            "+model.scalers=[amplification]",
        ],
        {"data": paths()},
    ),
    "encodings": lambda: (
        ["data.transform={_target_:torch_geometric.transforms.AddRandomWalkPE,walk_length:3}"],
        {"data": ring()},
    ),
    "a weight for each node": lambda: (["model._target_=torch_geometric.nn.LINKX"], {"data": ring()}),
    "own model": lambda: ([], {"data": ring(), "model": Net}),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_predicts_on_new_data_as_its_run_does(train, tmp_path, name):
    overrides, given = EXPORTS[name]()
    run = hoplab.load(train(*overrides, "~preset", **given))
    run.export(tmp_path / "export")
    exported, data = hoplab.load(tmp_path / "export", model=given.get("model")), given["data"]
    assert exported.predict(data).equals(run.predict(data))
    assert exported.on(data).embed().equals(run.on(data).embed())
    if name != "links":
        assert exported.evaluate(data)["all"] == run.evaluate(data)["all"]
    content = b"".join(path.read_bytes() for path in (tmp_path / "export").rglob("*") if path.is_file())
    assert not any(
        row.numpy().tobytes() in content for row in (data[0] if isinstance(data, list) else data).x
    )
    for use in (exported.predict, exported.evaluate, exported.embed, exported.cluster, exported.node_outputs):
        with pytest.raises(HoplabError, match="has no data of its own"):
            use()


@pytest.mark.parametrize("more", [[], ["data.features=[]", "model=gcn"], ["task=embed"]])
def test_an_export_of_tables_holds_no_id_value_or_path(train, tables, tmp_path, more):
    run, export = train(*tables(), *more), tmp_path / "export"
    assert command("export", run.folder, "-o", export) == 0
    assert sorted(path.name.partition("-")[0] for path in export.iterdir()) == [
        "best.ckpt",
        "data",
        "history.csv",
        *("model.json", "model.pt", "model.py"),
        "result.json",
    ]
    content = b"".join(path.read_bytes() for path in export.iterdir())
    assert b"node42" not in content and tmp_path.parent.name.encode() not in content
    files = {key: tmp_path / f"{key}.csv" for key in ("edges", "nodes")}
    if not more:  # only the run has the training labels, so both meet other nodes
        tables(prefix="other")
    assert hoplab.load(export).on(**files).embed().equals(hoplab.load(run).on(**files).embed())
    with pytest.raises(HoplabError, match="is an export"):
        hoplab.train(f"resume={export}", "trainer.max_epochs=9")


def test_no_call_changes_the_callers_random_state(train, tmp_path):
    def state():
        return (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            np.random.get_state()[2],
            torch.get_rng_state().tolist(),
        )

    data = ring(pos=torch.rand(120, 2))
    before = state()
    run = train("data.transform={_target_:torch_geometric.transforms.RandomJitter,translate:0.1}", data=data)
    loaded = hoplab.load(run)
    calls = [
        loaded.embed,
        loaded.cluster,
        loaded.evaluate,
        lambda: loaded.predict(data),
        lambda: loaded.explain(node=0),
    ]
    calls += [
        lambda: loaded.export(tmp_path / "export"),
        lambda: hoplab.load_runs(run.folder),
        hoplab.compose,
    ]
    assert state() == before
    for call in calls:
        call()
        assert state() == before, call
