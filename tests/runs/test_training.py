import json
from dataclasses import replace

import pytest
import torch
from runs_on_disk import history, records, weights
from torch_geometric.nn import GCNConv

import hoplab
from hoplab.data.datasets.generated import communities
from hoplab.data.transforms import to_pyg
from hoplab.errors import HoplabError
from hoplab.runs.job import Job
from hoplab.training.assemble import build_task

TASKS = [["data=generated-nodes"], ["data=generated-nodes", "task=link"], ["data=generated-graphs"]]


def with_public_split(graph):
    masks = torch.stack([torch.arange(graph.num_nodes) % 3 == stage for stage in range(3)])
    return replace(graph, public_splits=masks.unsqueeze(0))


def test_the_default_command_trains_and_prints_only_its_own_lines(cli, tmp_path):
    done = cli("train", env={"HOPLAB_DATA": str(tmp_path / "none")})
    ((folder, record),) = records(tmp_path / "outputs").items()
    lines = done.stdout.splitlines()
    assert done.stderr == ""
    assert lines[0].startswith("digits: 1,797 nodes") and lines[-1] == f"Run: outputs/{folder.name}"
    assert len(lines) == 11 and "wandb sync outputs/wandb" in lines[-2]
    assert (record["format"], record["status"], record["command"]) == (2, "finished", "hoplab train")
    assert record["metrics"]["val/acc"] > 0.93
    assert record["split"]["train"] == 100
    assert sum(map(sum, record["confusion"]["matrix"])) == record["split"]["test"]
    assert {"best.ckpt", "last.ckpt", "history.csv", "result.json"} <= {
        path.name for path in folder.iterdir()
    }


@pytest.mark.parametrize("task", TASKS)
def test_one_seed_gives_one_result(train, task):
    first, again, other = (
        train(*task, "model=gat", "model.dropout=0.3", f"seed={seed}") for seed in (0, 0, 1)
    )
    torch.testing.assert_close(weights(first.folder), weights(again.folder), rtol=0, atol=0)
    assert first.metrics == again.metrics != other.metrics
    assert first.folder != again.folder
    assert first.record.fingerprints["split"] == other.record.fingerprints["split"]
    assert first.record.group == other.record.group


def test_test_labels_change_no_weight(train):
    graph = with_public_split(communities(300, 2000))
    scrambled = graph.updated(y=torch.where(graph.public_splits[0, 2], (graph.data.y + 1) % 5, graph.data.y))
    runs = [
        train("trainer.max_epochs=30", "early_stopping.patience=5", data=data) for data in (graph, scrambled)
    ]
    for name in ("best.ckpt", "last.ckpt"):
        torch.testing.assert_close(*(weights(run.folder, name) for run in runs), rtol=0, atol=0)
    assert runs[0].metrics["test/acc"] > runs[1].metrics["test/acc"]


def test_scores_come_from_the_best_epoch_and_last_ckpt_from_the_last(train):
    graph = with_public_split(communities(300, 1000))
    run = train(
        "model=gcn",
        "trainer.max_epochs=200",
        "early_stopping.patience=10",
        "optimizer.lr=0.1",
        data=to_pyg(graph)[0],
    )
    accuracies = [row["val/acc"] for row in history(run.folder)]
    assert run.metrics["val/acc"] == max(accuracies) == accuracies[run.record.best_epoch]
    assert run.record.epochs == len(accuracies) == accuracies.index(max(accuracies)) + 11
    assert torch.load(run.folder / "last.ckpt", weights_only=True)["epoch"] == run.record.epochs - 1

    convs = torch.nn.ModuleList([GCNConv(32, 64), GCNConv(64, 5)])
    best = weights(run.folder, "best.ckpt")
    convs.load_state_dict({name.removeprefix("encoder.layers."): value for name, value in best.items()})
    data = graph.data
    predicted = convs[1](convs[0](data.x, data.edge_index).relu(), data.edge_index).argmax(1)
    assert run.metrics["test/acc"] == (predicted == data.y)[graph.public_splits[0, 2]].double().mean().item()


def test_patience_counts_validations(train):
    run = train(
        "trainer.max_epochs=99",
        "trainer.check_val_every_n_epoch=3",
        "early_stopping.patience=2",
        "optimizer.lr=0",
    )
    assert ["val/acc" in row for row in history(run.folder)] == [False, False, True] * 3


@pytest.mark.parametrize(
    ("overrides", "rates"),
    [
        (["scheduler=step", "scheduler.step_size=2", "optimizer=sgd"], [0.1, 0.1, 0.05, 0.05, 0.025]),
        (["scheduler=cosine", "trainer.max_epochs=2", "optimizer=adamw"], [0.01, 0.005]),
        (
            ["scheduler=plateau", "scheduler.patience=0", "+scheduler.threshold=99"],
            [0.01, 0.01, 0.005, 0.0025, 0.00125],
        ),
    ],
)
def test_schedules(train, overrides, rates):
    assert [row["lr"] for row in history(train(*overrides).folder)] == pytest.approx(rates)


@pytest.mark.parametrize(
    "overrides",
    [
        ["task=link", "task.decoder=cosine"],
        ["task=link", "task.decoder=mlp", "model=sage"],
        ["data=generated-graphs", "task.pooling=sum", "task.readout_layers=2", "model.norm=batch"],
        ["data=generated-graphs", "task.pooling=max", "model.jk=cat", "model.residual=true"],
        ["model=mlp", "model.norm=layer", "model.act=gelu"],
        ["model=cheb"],
        ["model._target_=torch_geometric.nn.GINConv", "model.head=true", "model.norm=batch"],
        ["model=gat", "model._target_=torch_geometric.nn.TransformerConv"],
        ["model=gat", "trainer.precision=bf16-mixed", "trainer.gradient_clip_val=1"],
        ["model=sage", "task=link", "trainer.precision=bf16-mixed"],
        ["data=generated-graphs", "trainer.precision=bf16-mixed"],
        ["model=gat", "trainer.precision=64-true"],
        ["data.transform={_target_:torch_geometric.transforms.LocalDegreeProfile}"],
    ],
    ids=" ".join,
)
def test_options_lower_the_loss(train, overrides):
    losses = [row["train/loss"] for row in history(train(*overrides, "trainer.max_epochs=12").folder)]
    assert losses[-1] < 0.95 * losses[0]


def test_link_training_draws_fresh_negatives_each_epoch():
    loader = build_task(Job(hoplab.compose("task=link"))).batches("train")
    drawn = []
    for epoch in (0, 1, 0):
        loader.sampler.set_epoch(epoch)
        (batch,) = loader
        drawn.append(batch.pairs[:, batch.y == 0])
    assert torch.equal(drawn[0], drawn[2]) and not torch.equal(drawn[0], drawn[1])


def test_a_nan_loss_fails_the_run(train, tmp_path):
    with pytest.raises(HoplabError, match=r"loss became (nan|inf) in epoch \d+\. Lower optimizer\.lr"):
        train("optimizer=sgd", "optimizer.lr=1e30")
    ((folder, record),) = records(tmp_path / "outputs").items()
    assert record["status"] == "failed" and "loss became" in record["error"]
    assert "NaN" not in json.dumps(record["metrics"]) and (folder / "error.log").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=gat", "model.heads=7"], "does not divide.*Choose from: 1, 2, 4, 8"),
        (["task=graph"], "cannot serve task=graph: it is one graph. Choose from: task=node, task=link"),
        (["data=generated-graphs", "task=link"], "it is a collection.*task=graph"),
        (["data=generated-graphs", "data.fold=10"], "Choose from 0 to 9"),
        (["model.act=rleu"], "Did you mean 'relu'"),
        (["task=link", "task.decoder=cos"], "dot, cosine, mlp"),
        (["+model.heds=2"], "Unknown option of GCN"),
        (["+trainer.max_epoch=2"], "Did you mean 'trainer.max_epochs'"),
        (["+optimizer.betas=[2,2]"], "Cannot build the optimizer"),
        (["early_stopping.monitor=test/acc"], "Choose from: val/acc, val/f1, val/loss"),
        (["model._target_=nowhere.Layer"], "Cannot import _target_ nowhere.Layer"),
        (["model._target_=torch_geometric.nn.ChebConv"], r"needs 'K'. Add \+model.K="),
        (["data=planetoid", "data.name=Reddit"], "Choose from: Cora, CiteSeer, PubMed"),
        (["data.name=Cora"], "would only rename the digits data"),
        (["~data.fold"], "cannot be removed"),
        (["hydra.run.dir=here"], "Use out=FOLDER"),
        (["model.hidden_channels=100000000"], "needs more than the .* GB"),
        (["data.labels_per_class=500"], "is more than the 174 in class '8'"),
        (["trainer.num_nodes=2"], "needs a launcher"),
        pytest.param(
            ["trainer=gpu"],
            "finds none.*trainer.accelerator=cpu",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU"),
        ),
    ],
)
def test_bad_input_is_refused_before_a_run_exists(train, tmp_path, overrides, message):
    with pytest.raises(HoplabError, match=message):
        train(*overrides)
    assert not (tmp_path / "outputs").exists()
