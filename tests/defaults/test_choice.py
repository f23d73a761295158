"""The model that is chosen for a user's own data, and `search=auto`."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
import torch
from graphs import paths, ring

import hoplab
from hoplab.inference.plain_model import load as load_plain


def test_the_edges_are_not_thrown_away_for_a_column_of_noise(train, planted, capsys):
    run = train(*planted(), "trainer.max_epochs=15")
    assert run.metrics["test/acc"] > 0.9
    assert f"Chose {' '.join(run.record.chosen)}, as " in capsys.readouterr().out
    again = hoplab.train(*shlex.split(run.record.command)[2:])
    assert again.metrics == run.metrics and not again.record.chosen


def words(agreeing):
    """Three classes with words of their own. Edges join one class, or two."""
    nodes = torch.arange(120)
    x = torch.rand(120, 150, generator=torch.Generator().manual_seed(0)) < 0.02 + 0.2 * (
        nodes[:, None] % 3 == torch.arange(150) % 3
    )
    edges = torch.stack([nodes, (nodes + (3 if agreeing else 1)) % 120])
    return ring(x=x.float(), edge_index=torch.cat([edges, edges.flip(0)], dim=1))


@pytest.mark.parametrize(
    ("make", "overrides", "chosen"),
    [
        (lambda: words(True), [], "model=gcn preset=auto/smooth"),
        (lambda: words(False), [], "model=sage preset=auto/shallow"),
        (lambda: words(True), ["task=link"], "model=gcn preset=auto/similar"),
        (lambda: words(False), ["task=link"], "model=gcn preset=auto/popular"),
        (
            ring,
            ["data.fanout=[4,4]"],
            "model=sage preset=auto/deep model.num_layers=2 data.derived=[structure]",
        ),
        (paths, [], "model=sage preset=auto/graphs"),
        (ring, ["model=gat"], ""),
        (ring, ["~preset"], ""),
        (ring, ["task=embed"], ""),
    ],
)
def test_the_rules(train, make, overrides, chosen):
    run = train(*overrides, "trainer.max_epochs=1", "optimizer.lr=0.123", data=make())
    assert " ".join(run.record.chosen) == chosen and run.record.config["optimizer"]["lr"] == 0.123


@pytest.mark.parametrize("model", [[], ["model=boosting", "model.max_iter=10"], ["model=labelprop"]])
def test_shuffled_test_labels_change_no_choice_input_or_weight(train, planted, model):
    first, second = (train(*planted(shuffle_test=shuffled), *model) for shuffled in (False, True))
    assert first.metrics["test/acc"] > 0.6 > second.metrics["test/acc"]
    assert (first.record.chosen, first.record.notes) == (second.record.chosen, second.record.notes)
    assert first.metrics["val/loss"] == second.metrics["val/loss"]
    one, other = hoplab.load(first), hoplab.load(second)
    assert torch.equal(one.graph.x, other.graph.x)
    torch.testing.assert_close(one.weights, other.weights, rtol=0, atol=0)
    assert one.predict().drop(columns="label").equals(other.predict().drop(columns="label"))


def files(overrides):
    return dict(text.removeprefix("data.").split("=") for text in overrides[1:])


def test_training_labels_go_to_the_same_nodes(train, planted):
    run = hoplab.load(train(*planted()))
    same = run.on(**files(planted("shuffled", shuffle_test=True)), with_labels=True)
    assert torch.equal(same.graph.x, run.graph.x)
    assert run.predict(run.graph).prediction.equals(run.predict().prediction)


@pytest.mark.parametrize("model", [[], ["model=labelprop"]])
def test_another_graph_gives_its_own_labels_and_no_node_reads_its_own(train, planted, tmp_path, model):
    run, other = (
        hoplab.load(train(*planted(), *model, "trainer.max_epochs=15")),
        files(planted("other", seed=1)),
    )
    run.export(tmp_path / "export")
    first = run.predict(**other)
    assert first.equals(hoplab.load(tmp_path / "export").predict(**other))
    assert run.evaluate(**other)["all"]["acc"] > 0.9
    nodes = pd.read_csv(other["nodes"])
    nodes.loc[5, "label"] = (nodes.label[5] + 1) % 3
    nodes.to_csv(other["nodes"], index=False)
    second = run.predict(**other)
    assert second.iloc[5].equals(first.iloc[5]) and not second.equals(first)


def test_a_default_run_is_explained_and_handed_over(train, planted, tmp_path):
    run = hoplab.load(train(*planted(), "task=link"))
    graph, pairs = run.graph, run.training.split.val
    names = [[run.ids[node] for node in pair] for pair in pairs.T.tolist()]
    expected = run.predict(pairs=names)
    found = run.explain(link=names[int(expected.score.argmax())])
    assert found.probabilities["link"] == pytest.approx(expected.probability.max(), abs=1e-5)
    assert "common neighbours add" in found.caveat
    run.export(tmp_path / "shared")
    model = load_plain(tmp_path / "shared")
    scores = model.score(model(graph.x, graph.edge_index), pairs, edge_index=graph.edge_index)
    assert scores.tolist() == pytest.approx([*expected.score], abs=1e-4)


def test_the_automatic_search_tests_only_the_best_on_validation(cli, planted, tmp_path):
    options = [
        "search.variations=[]",
        "search.networks.node=[model\\=mlp]",
        "trainer.max_epochs=2",
        "sweep.workers=1",
    ]
    printed = cli("train", *planted(), "search=auto", *options, "wandb.mode=disabled").stdout
    records = [json.loads(path.read_text()) for path in tmp_path.glob("outputs/*/result.json")]
    trials = {record["config"]["model"]["name"]: record for record in records if record["search"]}
    (best,) = (record for record in records if not record["search"])
    assert trials.keys() == {"labelprop", "sage", "boosting", "mlp"}
    assert not any("test" in key for trial in trials.values() for key in trial["metrics"])
    assert best["metrics"]["val/acc"] == max(trial["metrics"]["val/acc"] for trial in trials.values())
    folder = Path(tmp_path, printed.splitlines()[-1].removeprefix("Run: "))
    tested = hoplab.load(folder).predict().query("split == 'test'")
    assert (tested.prediction == tested.label).mean() == pytest.approx(best["metrics"]["test/acc"])
