from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from graphs import build_encoder, graphs, loader_for
from hypothesis import given, settings
from runs_on_disk import history, weights
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_dense_adj

import hoplab
from hoplab.data.loaders.epochs import Shard
from hoplab.errors import HoplabError
from hoplab.runs.job import Job
from hoplab.training.assemble import build_task

SMALL = ["data=generated-nodes", "data.num_nodes=101", "data.num_edges=602", "data.num_classes=3"]
CONSISTENT = ["task.consistency=0.7", "task.temperature=0.4", "task.passes=3"]
RANKING = ["task=link", "task.loss=ranking"]
MULTIHOP = hoplab.compose("model=multihop", "model.K=3", "model.hop_weight=0.5", "model.hidden_channels=4")
SKIP_GCN = hoplab.compose("model=skipgcn", "model.num_layers=1")


def task_of(*overrides):
    return build_task(Job(hoplab.compose(*SMALL, *overrides)))


def mean_loss(task):
    (batch,) = task.batches("train")
    return task.summed_loss(task(batch), batch.y) / batch.total


def gradients(loss, task):
    return torch.autograd.grad(loss, task.parameters())


def outputs(encoder, graph, nodes=None):
    loader = loader_for(graph, encoder)
    inputs = loader.whole() if nodes is None else loader.around(nodes, training=False)
    return encoder(inputs.x, inputs.blocks)


def test_consistency_adds_each_passs_distance_from_the_sharpened_mean():
    task = task_of(*CONSISTENT)
    (batch,) = task.batches("train")
    logits, train = task(batch), task.datamodule.split.train
    assert logits.shape == (3, 101, 3) and not torch.equal(logits[0], logits[1])

    passes = [part.softmax(1) for part in logits]
    powered = (sum(passes) / 3).detach() ** (1 / 0.4)
    target = powered / powered.sum(1, keepdim=True)
    apart = sum(((part - target) ** 2).sum(1).mean() for part in passes) / 3
    labelled = (
        sum(F.cross_entropy(part[: len(train)], task.datamodule.dataset.data.y[train]) for part in logits) / 3
    )
    losses = task.summed_loss(logits, batch.y) / batch.total, labelled + 0.7 * apart
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in losses))


def test_the_weight_of_consistency_ramps_up_and_then_stays(monkeypatch):
    def loss(weight, ramp_epochs, epoch):
        task = task_of(f"task.consistency={weight}", f"task.ramp_epochs={ramp_epochs}")
        monkeypatch.setattr(type(task), "current_epoch", epoch)
        return mean_loss(task)

    assert loss(2, 8, epoch=1) == loss(0.5, 1, epoch=1) < loss(2, 8, epoch=20) == loss(2, 1, epoch=0)


def test_consistency_puts_training_nodes_first_and_reads_no_other_label():
    task = task_of(*CONSISTENT, "model.dropout=0")
    graph, train = task.datamodule.dataset, task.datamodule.split.train
    (batch,) = task.batches("train")
    torch.testing.assert_close(task(batch)[0, : len(train)], task.node_outputs()[train])
    y = ((graph.data.y + 1) % 3).index_copy(0, train, graph.data.y[train])
    relabelled = task.on(replace(task.datamodule, dataset=graph.updated(y=y)))
    assert mean_loss(relabelled) == mean_loss(task)


def test_the_ranking_loss_matches_each_link_with_a_negative():
    task = task_of(*RANKING)
    (batch,) = task.batches("train")
    logits = task(batch)
    expected = -torch.sigmoid(logits[batch.y == 1] - logits[batch.y == 0]).log().mean()
    torch.testing.assert_close(mean_loss(task), expected)


@pytest.mark.parametrize("options", [CONSISTENT, RANKING], ids=["consistency", "ranking"])
def test_the_ranks_shares_add_up_to_the_whole_gradient(options, monkeypatch):
    task = task_of(*options, "model=multihop", "model.dropout=0")
    whole, shared = mean_loss(task), 0
    for rank in range(3):
        monkeypatch.setattr(type(task), "shard", Shard(rank, 3))
        shared += mean_loss(task)
    torch.testing.assert_close(shared, whole)
    torch.testing.assert_close(gradients(shared, task), gradients(whole, task))


def test_a_run_with_the_options_resumes_to_the_same_weights(train):
    options = [*SMALL, *CONSISTENT, "model=multihop", "model.node_dropout=0.5"]
    options += ["task.ramp_epochs=4", "optimizer.weight_decay=0.1", "optimizer.decay_only=encoder.stem"]
    stopped, whole = train(*options, "trainer.max_epochs=2"), train(*options)
    resumed = hoplab.train(f"resume={stopped.folder}", "trainer.max_epochs=5", "wandb.mode=disabled")
    torch.testing.assert_close(
        *(weights(run.folder, "last.ckpt") for run in (resumed, whole)), rtol=0, atol=0
    )
    assert history(resumed.folder) == history(whole.folder)


def test_only_the_named_part_decays():
    decay = ["optimizer=sgd", "optimizer.lr=0.1", "optimizer.weight_decay=0.5"]
    task = task_of(*decay, "model.num_layers=12", "optimizer.decay_only=encoder.layers.1")
    before = {name: entry.clone() for name, entry in task.named_parameters()}
    for entry in task.parameters():
        entry.grad = torch.zeros_like(entry)
    task.configure_optimizers().step()
    for name, entry in task.named_parameters():
        torch.testing.assert_close(entry, before[name] * (0.95 if name.split(".")[2] == "1" else 1))


@pytest.mark.parametrize("num_layers", [1, 2])
@settings(max_examples=10)
@given(graph=graphs())
def test_multihop_is_an_mlp_of_the_mean_over_hops(num_layers, graph):
    encoder = build_encoder(MULTIHOP["model"] | {"num_layers": num_layers}, graph, 3).eval()
    edge_index, weight = gcn_norm(graph.edge_index, num_nodes=graph.num_nodes)
    step = to_dense_adj(edge_index, edge_attr=weight)[0].T
    mean = sum(torch.matrix_power(0.5 * step, k) for k in range(4)) @ graph.x / 1.875
    expected = F.linear(mean, encoder.stem.weight, torch.nn.init.normal_(encoder.bias))
    if num_layers == 2:
        expected = encoder.mlp.layers[0].lin(expected.relu())
    torch.testing.assert_close(outputs(encoder, graph), expected)
    nodes = torch.arange(0, graph.num_nodes, 3)
    torch.testing.assert_close(outputs(encoder, graph, nodes), expected[nodes])


def test_node_dropout_drops_whole_rows_and_keeps_the_mean():
    task = task_of("model=multihop", "model.num_layers=1", "model.hop_weight=0", "model.node_dropout=0.5")
    dropped, plain = task.train().node_outputs(), task.eval().node_outputs()
    kept = dropped.any(1)
    assert 30 < kept.sum() < 70
    torch.testing.assert_close(dropped[kept], 2 * plain[kept])


@settings(max_examples=10)
@given(graph=graphs())
def test_skipgcn_is_pygs_gcn_plus_a_linear_map(graph):
    encoder, conv = build_encoder(SKIP_GCN["model"], graph, 3), GCNConv(graph.num_features, 3)
    state = encoder.layers[0].state_dict()
    own = graph.x @ state.pop("skip.weight").T
    conv.load_state_dict(state)
    torch.testing.assert_close(outputs(encoder, graph), conv(graph.x, graph.edge_index) + own)


@pytest.mark.parametrize(
    ("options", "metric"),
    [
        ([*SMALL, *RANKING, "data.homophily=0.95", "data.batch_size=256", "data.fanout=[5,5]"], "val/auroc"),
        ([*SMALL, "model.norm=batch", "model.num_layers=3", "model.residual=true"], "val/acc"),
        (["data=generated-graphs", "data.num_graphs=120", "data.folds=3", "optimizer.lr=0.01"], "val/acc"),
    ],
    ids=["sampled links", "nodes", "graphs"],
)
def test_multihop_learns_each_task(train, options, metric):
    assert train("model=multihop", *options, "trainer.max_epochs=20").metrics[metric] > 0.6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("task.consistency=1 data.fanout=[5,5] data.batch_size=8", "cannot be sampled"),
        ("task.consistency=-1", "task.consistency=-1 is not valid"),
        ("task.temperature=0", "above 0"),
        ("task.passes=0", "task.passes=0 is not valid"),
        ("task=link task.loss=rankng", "Did you mean 'ranking'"),
        ("optimizer.decay_only=encoder.layer.0.lin", "Did you mean 'encoder.layers.0.lin'"),
        ("model=multihop model.node_dropout=1", "model.node_dropout=1 is not valid"),
    ],
)
def test_bad_options_are_refused(train, options, message):
    with pytest.raises(HoplabError, match=message):
        train(*SMALL, *options.split())
