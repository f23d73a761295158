"""Each kind of target, at each level, from files and through the commands."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runs_on_disk import records
from sklearn import metrics

import hoplab
from hoplab.cli import main

LABELS = {"class": "sign", "multilabel": "[high,low]", "regression": "[price,rate]"}
HEADLINES = {"class": "acc", "multilabel": "auroc", "regression": "rmse"}


def labelled(table, value):
    sign = np.array(["down", "flat", "up"])[np.digitize(value, [-0.5, 0.5])]
    table = table.assign(
        sign=sign, high=(value > 0) * 1, low=(value < -0.3) * 1, price=500 + 90 * value, rate=value / 8
    )
    return table.assign(rate=table.rate.mask(table.index % 7 == 0))


def write_files(folder, level, seed=0):
    """Twelve nodes for each of 30 groups, which are the graphs of a collection."""
    rng, ids = np.random.default_rng(seed), np.arange(360)
    size = np.repeat(rng.normal(size=30), 12) + rng.normal(size=360) / 5
    nodes = pd.DataFrame({"id": [f"n{n}" for n in ids], "size": size})
    ends = np.stack([ids, ids // 12 * 12 + (ids + 1) % 12])
    tables = {
        "nodes": nodes,
        "edges": pd.DataFrame({"source": nodes.id, "target": nodes.id[ends[1]].to_numpy()}),
    }
    if level == "graph":
        tables["nodes"] = nodes.assign(graph_id=ids // 12)
        tables["graphs"] = labelled(pd.DataFrame({"graph_id": range(30)}), size.reshape(30, 12).mean(1))
    else:
        tables[f"{level}s"] = labelled(tables[f"{level}s"], size)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}{seed}.csv", index=False)
    return [f"data.{name}={name}{seed}.csv" for name in tables]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        shown = capsys.readouterr()
        assert ended.value.code == code, shown.err
        return shown.out + shown.err

    return run


def score_of(kind, table):
    if kind == "class":
        return metrics.accuracy_score(table.label, table.prediction)
    if kind == "multilabel":
        return metrics.roc_auc_score(table[["label_high", "label_low"]], table[["p_high_1", "p_low_1"]])
    known = [
        table[[f"label_{name}", f"prediction_{name}"]].dropna().to_numpy().T for name in ("price", "rate")
    ]
    return np.mean([metrics.root_mean_squared_error(*pair) for pair in known])


@pytest.mark.parametrize("level", ["node", "edge", "graph"])
@pytest.mark.parametrize("kind", LABELS)
def test_from_files_to_every_command(command, tmp_path, level, kind):
    options = [
        "data=files",
        *write_files(tmp_path, level),
        f"data.label={LABELS[kind]}",
        "wandb.mode=disabled",
    ]
    options += ["data.features=[size]", "data.fractions=[0.4,0.3,0.3]", "early_stopping.monitor=val/loss"]
    for rate in (0, 0.02):
        assert f"task.target={kind}" in command(
            "train", *options, f"optimizer.lr={rate}", "trainer.max_epochs=25"
        )
    name = HEADLINES[kind]
    command("compare", "--metric", name, "-o", "boards.json")
    (board,) = json.loads(Path("boards.json").read_text())["boards"]
    assert [row["setting"]["optimizer.lr"] for row in board["rows"]] == [0.02, 0]
    (folder,) = board["rows"][0]["runs"]
    record = records(Path("outputs"))[Path(folder)]
    assert record["target"]["level"] == level

    command("predict", folder, "-o", "own.csv")
    own = pd.read_csv("own.csv")
    assert score_of(kind, own[own.split == "test"]) == pytest.approx(
        record["metrics"][f"test/{name}"], rel=1e-5
    )
    command("evaluate", folder, "-o", "own.json")
    assert json.loads(Path("own.json").read_text())[f"test/{name}"] == pytest.approx(
        record["metrics"][f"test/{name}"]
    )

    new_files = write_files(tmp_path, level, seed=1)
    command("predict", folder, *new_files, "-o", "new.csv")
    command("evaluate", folder, *new_files, "-o", "new.json")
    truth = pd.read_csv(f"{level}s1.csv")
    new = pd.read_csv("new.csv").join(truth.add_prefix("label_")).assign(label=truth.sign)
    assert score_of(kind, new) == pytest.approx(
        json.loads(Path("new.json").read_text())[f"all/{name}"], rel=1e-5
    )

    subject = {"node": ["--node", "n3"], "edge": ["--edge", "n3", "n4"], "graph": ["--graph", "3"]}[level]
    for method in ("gradients", "gnnexplainer"):
        explained = command("explain", folder, *subject, "--method", method, "-o", "why.html")
    predicted = own.filter(like="prediction").iloc[3, 0]
    assert (
        f"Predicted {predicted:.4g}." in explained
        if kind == "regression"
        else f"Predicted '{predicted}'" in explained
    )

    command("report", "--metric", name)
    page = json.loads(
        re.search(r'type="application/json">(.*?)</script>', Path("report.html").read_text())[1]
    )
    factor = 1 if kind == "regression" else 100
    assert float(page["boards"][0]["rows"][0]["test"]["text"]) == pytest.approx(
        factor * record["metrics"][f"test/{name}"], abs=0.01
    )
    command("plot", folder, "--projection", "pca", "--max-points", "40", "-k", "2")
    command("embed", folder, "-o", "vectors.csv")
    assert len(pd.read_csv("vectors.csv")) == (30 if level == "graph" else 360)


def test_a_numbers_importances_add_up_in_its_units(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["data=files", *write_files(tmp_path, "node"), "data.label=price", "data.features=[size]"]
    run = hoplab.load(train("model=gcn", *options, "trainer.max_epochs=30"))
    found, blank = run.explain(node="n3"), run.graph.clone().update({"x": 0 * run.graph.x})
    assert found.features.importance.sum() == pytest.approx(
        found.prediction - run.predict(blank).prediction[3], rel=0.02
    )


def test_a_search_minimises_an_error(cli, tmp_path):
    options = ["data=files", *write_files(tmp_path, "edge"), "data.label=price", "wandb.mode=disabled"]
    search = ["search=custom", "search.trials=4", "search.seeds=1", "search.final_seeds=1", "sweep.workers=1"]
    cli(
        "train",
        "-m",
        *options,
        *search,
        "trainer.max_epochs=10",
        "optimizer.lr=tag(log,interval(0.00001,0.03))",
    )
    found = list(records(tmp_path / "outputs").values())
    best = min(
        (record for record in found if record["search"]), key=lambda record: record["metrics"]["val/rmse"]
    )
    (final,) = (record for record in found if not record["search"])
    assert final["config"]["optimizer"] == best["config"]["optimizer"]


@pytest.mark.parametrize("option", ["data.weight=price", "data.edge_features=[price]"])
def test_an_edges_label_is_never_an_input(command, tmp_path, option):
    options = ["data=files", *write_files(tmp_path, "edge"), "data.label=price", option]
    assert "is the label, so the model must not read it" in command("inspect", *options, code=1)


def test_labels_features_and_a_split_with_a_row_for_each_node(train, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 3))
    for name, array in {"x": x, "y": (x > 0) * 1.0}.items():
        np.savetxt(tmp_path / f"{name}.csv", array, delimiter=",", fmt="%.4f" if name == "x" else "%.1f")
    pd.DataFrame({"p1": np.arange(70.0), "p2": np.arange(70.0)[::-1], "w": 0.5}).to_csv(
        tmp_path / "e.csv", index=False
    )
    np.savez(
        tmp_path / "s.npz", train_idx=np.arange(30, 80), val_idx=np.arange(10), test_idx=np.arange(10, 30)
    )
    files = {"edges": "e.csv", "features": "x.csv", "label": "y.csv", "split_file": "s.npz"}
    run = hoplab.load(train("data=files", *(f"data.{key}={tmp_path / name}" for key, name in files.items())))
    table = run.predict()
    assert table.id.tolist() == [str(n) for n in range(80)] and run.record.target["kind"] == "multilabel"
    assert table.split.tolist() == ["val"] * 10 + ["test"] * 20 + ["train"] * 50
    assert (table.filter(like="label_").astype(float).to_numpy() == (x > 0)).all()
    new = run.predict(edges=tmp_path / "e.csv", features=tmp_path / "x.csv")
    np.testing.assert_allclose(new["p_label0_1.0"], table["p_label0_1.0"], atol=1e-6)
