import json
import shutil

import duckdb
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from runs_on_disk import forged
from sklearn.metrics import accuracy_score, f1_score, log_loss, roc_auc_score
from torch_geometric.data import Data

import hoplab
from hoplab import HoplabError
from hoplab.cli import main
from hoplab.cli.table_files import save_table


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments)])
    return stop.value.code


def recorded(run, stage="test"):
    return {name.partition("/")[2]: value for name, value in run.metrics.items() if name.startswith(stage)}


@pytest.mark.parametrize("model", ["gcn", "gat", "sage"])
def test_a_moved_run_reproduces_its_test_metrics(papers, train_on, tmp_path, model):
    paths = papers()
    run = train_on(paths, "data.label=topic", f"model={model}")
    moved = shutil.move(run.folder, tmp_path / "moved")
    for path in paths.values():
        path.unlink()
    loaded = hoplab.load(moved)
    table = loaded.predict()
    test = table[table["split"] == "test"]
    assert accuracy_score(test["label"], test["prediction"]) == run.metrics["test/acc"]
    assert f1_score(test["label"], test["prediction"], average="macro") == pytest.approx(
        run.metrics["test/f1"]
    )
    probabilities = test[["p_biology", "p_maths", "p_space"]]
    assert log_loss(test["label"], probabilities) == pytest.approx(run.metrics["test/loss"], abs=1e-6)
    assert loaded.evaluate()["test"] == {"count": len(test), **recorded(run)}
    assert table["label"].isna().sum() == 15 and table["prediction"].notna().all()


def test_shuffled_and_unseen_files(papers, train_on):
    paths = papers()
    run = hoplab.load(train_on(paths, "data.label=topic", "model=sage", "trainer.max_epochs=20"))
    before = run.predict().set_index("id").drop(columns=["label", "split"])
    for path in paths.values():
        table = pd.read_csv(path).drop(columns="topic", errors="ignore").sample(frac=1, random_state=0)
        table.iloc[:, ::-1].rename(columns=str.upper).to_csv(path, index=False, sep=";", decimal=",")
    pd.testing.assert_frame_equal(run.predict(**paths).set_index("id").loc[before.index], before, atol=1e-6)

    unseen = papers("other", seed=1, count=60)
    assert run.evaluate(**unseen)["all"]["acc"] > 0.9
    pd.read_csv(unseen["nodes"]).drop(columns="pages").to_csv(unseen["nodes"], index=False)
    with pytest.raises(HoplabError, match="trained on the column 'pages'"):
        run.predict(**unseen)


def test_new_files_are_scaled_as_in_training(papers, train_on):
    paths = papers()
    run = hoplab.load(train_on(paths, "data.label=topic", "model=mlp"))
    pd.read_csv(paths["nodes"]).head(2).to_csv(paths["nodes"], index=False)
    paths["edges"].write_text("source,target\npapers000,papers001\n")
    np.testing.assert_allclose(run.predict(**paths)["p_space"], run.predict()["p_space"][:2], atol=1e-6)


def test_with_no_features_new_nodes_are_judged_by_known_neighbours(train):
    club = nx.karate_club_graph()
    options = ["data.label=club", "trainer.max_epochs=30", "task.metric=loss"]
    chosen, run = (hoplab.load(train(*options, *model, data=club)) for model in ([], ["model=gcn"]))
    grown = nx.Graph([("fan", 4), ("fan", 10), ("rival", 29), ("rival", 26)])
    grown.update(club)
    for each in (chosen, run):
        assert each.predict(grown, ids=["fan", "rival"])["prediction"].tolist() == ["Mr. Hi", "Officer"]
    with pytest.raises(HoplabError, match="knows its nodes by id"):
        run.predict(nx.relabel_nodes(club, lambda node: f"other {node}"))


def test_several_label_columns_match_scikit_learn(papers, train_on):
    run = train_on(papers(), "data.label=[topic,venue]")
    test = hoplab.load(run).predict().query("split == 'test'")
    known = test.dropna(subset="label_topic")
    accuracies = [
        (known["label_topic"] == known["prediction_topic"]).mean(),
        (test["label_venue"] == test["prediction_venue"]).mean(),
    ]
    assert run.metrics["test/acc"] == pytest.approx(np.mean(accuracies))
    assert run.metrics["test/auroc"] == pytest.approx(
        roc_auc_score(test["label_venue"], test["p_venue_south"])
    )
    losses = [
        log_loss(rows[f"label_{name}"], rows.filter(regex=f"^p_{name}"), normalize=False)
        for name, rows in [("topic", known), ("venue", test)]
    ]
    assert run.metrics["test/loss"] == pytest.approx(np.mean(losses) / len(test), abs=1e-6)


def test_pyg_data_in_and_out(train):
    def make(width):
        x = torch.randn(60, width, generator=torch.Generator().manual_seed(0))
        return Data(x, torch.arange(60).view(2, -1), y=(x[:, 0] > 0).long())

    run = hoplab.load(train(data=make(4)))
    np.testing.assert_allclose(run.predict(make(4))["p_1"], run.predict()["p_1"], atol=1e-6)
    with pytest.raises(HoplabError, match="trained on 4 node features, but the data has 5"):
        run.predict(make(5))


@pytest.mark.parametrize("decoder", ["dot", "cosine", "mlp"])
def test_top_neighbours_match_a_full_search(papers, train_on, monkeypatch, decoder):
    monkeypatch.setattr("hoplab.ops.top._VALUES_PER_BLOCK", 500)
    paths = papers(count=40)
    trained = train_on({"edges": paths["edges"]}, "task=link", f"task.decoder={decoder}")
    run = hoplab.load(trained)
    assert {name: run.evaluate()["test"][name] for name in recorded(trained)} == recorded(trained)
    known = nx.from_pandas_edgelist(pd.read_csv(paths["edges"]))
    every = run.predict(pairs=[(a, b) for a in run.ids for b in nx.non_neighbors(known, a)])
    expected = every.groupby("source")["score"].nlargest(3)
    top = run.predict(top=3)
    np.testing.assert_allclose(top.sort_values(["source", "rank"])["score"], expected, atol=1e-5)
    assert not any(a == b or known.has_edge(a, b) for a, b in zip(top["source"], top["target"], strict=True))


def test_links_of_another_graph(papers, train_on):
    run = hoplab.load(train_on(papers(), "task=link", "data.label=topic", "trainer.max_epochs=20"))
    assert run.evaluate(**papers("other", seed=1))["unseen"]["auroc"] > 0.7
    with pytest.raises(HoplabError, match="'nobody' is not in the data"):
        run.predict(pairs=[("papers001", "nobody")])


def test_runs_share_one_copy_of_the_data(papers, train_on):
    paths = papers()
    copies = [
        next(train_on(paths, "data.label=topic", f"seed={n}").folder.glob("data-*.npz")) for n in (0, 1)
    ]
    assert copies[0].samefile(copies[1])


@pytest.mark.parametrize(
    "change",
    [
        {"model": {"_target_": "pathlib.Path.touch"}},
        {"model": {"stack": "planted.Stack"}},
        {"model": {"_target_": "torch_geometric.nn.Sequential"}},
        {"model": {"act": "${oc.create:{_target_:planted.f}}"}},
        {"task": {"_target_": "hoplab.tasks.task.dataclass"}},
        {"data": {"transform": [{"_target_": "planted.f"}]}},
        {"data": {"_target_": "planted.f"}},
    ],
)
def test_a_mailed_run_runs_no_code(train, tmp_path, monkeypatch, change):
    folder = forged(train("trainer.max_epochs=1"), change)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planted.py").write_text("open('ran', 'w').close()")
    with pytest.raises(HoplabError, match=r"--trust|has lost its data"):
        hoplab.load(folder)
    with pytest.raises(HoplabError, match=r"--trust|has lost its data"):
        hoplab.train(f"resume={folder}", "trainer.max_epochs=2")
    assert not (tmp_path / "ran").exists()


def test_text_stays_text(tmp_path):
    table = pd.DataFrame(
        {"id": ["=1+1", "007", "@a"], "prediction": ["-1", "+x", None], "score": [-1.5, 0, 1]}
    )
    assert save_table(table, tmp_path / "p.csv") == 3
    assert (tmp_path / "p.csv").read_text() == "id,prediction,score\n'=1+1,-1,-1.5\n007,'+x,0.0\n'@a,,1.0\n"
    save_table(table, tmp_path / "p.parquet")
    assert duckdb.read_parquet(str(tmp_path / "p.parquet")).fetchall()[0] == ("=1+1", "-1", -1.5)


def test_the_commands(papers, train_on, tmp_path, capsys):
    paths = papers()
    data = [f"data.{key}={path}" for key, path in paths.items()]
    assert command("inspect", "data=files", *data, "data.label=topic") == 0
    shown = capsys.readouterr().out
    assert "features (text): title" in shown and "15 with no label" in shown and "Homophily" in shown

    run = train_on(paths, "data.label=topic")
    assert command("predict", run.folder, *data, "-o", tmp_path / "p.csv") == 0
    assert (
        pd.read_csv(tmp_path / "p.csv")["prediction"].tolist()
        == hoplab.load(run).predict()["prediction"].tolist()
    )
    assert command("evaluate", run.folder, "-o", tmp_path / "scores.json") == 0
    assert json.loads((tmp_path / "scores.json").read_text())["test/acc"] == run.metrics["test/acc"]

    before = paths["nodes"].read_bytes()
    for arguments in (
        ["-o", paths["nodes"]],
        ["--top", 3],
        ["model=gat"],
        ["data.egdes=x"],
        ["-o", "p.xlsx"],
    ):
        assert command("predict", run.folder, *arguments) == 1
    assert paths["nodes"].read_bytes() == before
