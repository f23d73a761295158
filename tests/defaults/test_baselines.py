import shutil

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from graphs import amounts, paths, ring
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import hoplab
from hoplab import HoplabError
from hoplab.cli import main
from hoplab.models.trees import as_forest, forest_outputs
from hoplab.training import comparing


def test_the_majority_and_the_mean_are_those_of_training(train):
    y = torch.tensor([0, 1, 1, 2, 1, 0] * 20)
    run = train("model=gcn", data=ring(y=y))
    split = hoplab.load(run).training.split
    assert run.record.baselines["majority"]["test/acc"] == pytest.approx(
        (y[split.test] == 1).float().mean().item()
    )
    run, y = train("model=gcn", data=amounts()), amounts().y
    split = hoplab.load(run).training.split
    expected = (y[split.val] - y[split.train].mean()).abs().mean().item()
    assert run.record.baselines["mean"]["val/mae"] == pytest.approx(expected, rel=1e-4)


def test_link_heuristics_see_only_the_training_links(train, planted):
    run = train(*planted(), "task=link", "model=heuristic")
    split, graph = hoplab.load(run).training.split, nx.empty_graph(240)
    graph.add_edges_from(split.train.T.tolist())
    pairs = torch.cat([split.test, split.test_negatives], dim=1).T.tolist()
    y = np.arange(len(pairs)) < split.test.shape[1]
    counts = [len(nx.common_neighbors(graph, *pair)) for pair in pairs]
    assert run.record.baselines["common_neighbours"]["test/auroc"] == pytest.approx(roc_auc_score(y, counts))
    expected = roc_auc_score(y, [score for *_, score in nx.adamic_adar_index(graph, pairs)])
    assert run.metrics["test/auroc"] == run.record.baselines["adamic_adar"]["test/auroc"]
    assert run.metrics["test/auroc"] == pytest.approx(expected, abs=1e-3)


def test_a_model_that_loses_is_told_what_to_try(train, planted, capsys):
    run = train(*planted(), "model=mlp")
    assert run.record.baselines["labelprop"]["test/acc"] > 0.9 > run.metrics["test/acc"]
    printed = capsys.readouterr().out
    assert "acc of labelprop" in printed
    assert "this model loses to labelprop. Try 'data.derived=[structure,labels]'" in printed


def test_they_are_computed_once_for_a_split_and_only_as_asked(train, planted, monkeypatch):
    data = [*planted(seed=41), "model=gcn"]
    assert not any(
        "test" in key for row in train(*data, "test=false").record.baselines.values() for key in row
    )
    first = train(*data).record.baselines
    monkeypatch.setattr(comparing, "_scores", None)
    assert train(*data, "seed=1", "model.dropout=0.1").record.baselines == first
    assert train(*data, "data.folds=3", "baselines=false").record.baselines == {}


@settings(max_examples=6)
@given(st.integers(0, 99), st.integers(2, 4))
def test_the_stored_trees_give_scikit_learns_outputs(seed, classes):
    rng = np.random.default_rng(seed)
    x = np.float32(rng.normal(size=(200, 4)).round(1))
    y = (x[:, 0] * x[:, 1] * 2 + rng.normal(size=200)).astype(int) % classes
    model = HistGradientBoostingClassifier(max_iter=5, early_stopping=False, min_samples_leaf=3).fit(x, y)
    found = forest_outputs(as_forest(model), torch.from_numpy(x + np.float32(0.05)))
    np.testing.assert_allclose(found.squeeze(1), model.decision_function(x + np.float32(0.05)), atol=1e-9)


def labelled_edges():
    pairs = torch.combinations(torch.arange(120)).T
    pairs = pairs[:, pairs[0] % 3 == pairs[1] % 3][:, ::3]
    return ring(edge_label_index=pairs, y=(pairs[0] % 3) * 1.5 + 0.25)


def several_labels():
    y = torch.stack([torch.arange(120) % 3 == n for n in range(2)], dim=1).float()
    return ring(y=y.index_put((torch.tensor([5]), torch.tensor([0])), torch.tensor(torch.nan)))


@pytest.mark.parametrize(
    ("model", "make", "metric"),
    [
        ("labelprop", ring, "acc"),
        ("labelprop", several_labels, "auroc"),
        ("labelprop", labelled_edges, "r2"),
        ("boosting", ring, "acc"),
        ("boosting", several_labels, "auroc"),
        ("boosting", labelled_edges, "r2"),
        ("boosting", paths, "acc"),
    ],
)
def test_a_baseline_is_a_run_that_predicts(train, model, make, metric):
    options = ["model.max_iter=20", "model.learning_rate=0.3"] if model == "boosting" else []
    run = train(f"model={model}", *options, "trainer.gradient_clip_val=1", data=make())
    assert run.record.epochs == 1 and run.metrics[f"test/{metric}"] > 0.7
    loaded = hoplab.load(run)
    assert loaded.evaluate()["test"][metric] == pytest.approx(run.metrics[f"test/{metric}"])
    own, again = loaded.predict(), loaded.predict(make())
    assert again.equals(own[again.columns])
    with pytest.raises(HoplabError, match="is no network"):
        loaded.embed()


def test_baselines_are_ranked_resumed_and_exported(train, planted, tmp_path, capsys):
    data = planted()
    runs = [train(*data, f"model={model}", "test=false") for model in ("labelprop", "boosting", "mlp")]
    tested = hoplab.train(f"resume={runs[1].folder}", "test=true")
    assert tested.metrics["val/loss"] == runs[1].metrics["val/loss"] and tested.metrics["test/acc"] > 0.85
    shutil.rmtree(runs[1].folder)
    capsys.readouterr()
    with pytest.raises(SystemExit):
        main(["compare", str(tmp_path / "outputs")])
    table = capsys.readouterr().out
    assert max(table.index("labelprop"), table.index("boosting")) < table.index("mlp")

    hoplab.load(tested).export(tmp_path / "export")
    files = dict(text.removeprefix("data.").split("=") for text in data[1:])
    nodes = pd.read_csv(files["nodes"])
    nodes.drop(columns="label").to_csv(files["nodes"], index=False)
    is_right = hoplab.load(tmp_path / "export").predict(**files).prediction.astype(int) == nodes.label
    assert f"With none, val/acc is {is_right[2::4].mean():.4f}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=heuristic", "cannot serve task=node"),
        ("model=labelprop task=link", "task=node or task=edge"),
        ("model=boosting task=embed", "cannot serve task=embed"),
        ("model=heuristic task=link model.score=katz", "adamic_adar"),
        ("model=boosting +model.depth=3", "model.max_iter"),
    ],
)
def test_refusals(train, overrides, message):
    with pytest.raises(HoplabError, match=message):
        train(*overrides.split(), data=ring())
