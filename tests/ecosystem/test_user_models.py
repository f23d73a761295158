"""A model is any torch module, and what works on one in a plain script works here."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from graphs import build_encoder, dataset_of, encode, graphs, loader_for, paths, ring
from hypothesis import given, settings
from runs_on_disk import history, weights
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch_geometric import nn as pyg
from torch_geometric.data import Batch
from user_models import LazyNet, MoleculeNet, Net

import hoplab
from hoplab.data.loaders.loader import Sampling
from hoplab.errors import HoplabError
from hoplab.models import GAT, GCN, SAGE, GATv2
from hoplab.ops import activate, dense, pair_dot
from hoplab.training.assemble import build_model_spec

NET = "model._target_=user_models.Net"
EXACT = ["model.dropout=0", "data.fractions=[0.6,0.2,0.2]"]
TWO_HOPS = hoplab.compose("+model.num_hops=2")["model"]


def molecules():
    return paths(
        pos=lambda graph: graph.x[:, :3],
        edge_attr=lambda graph: torch.arange(graph.num_edges) % 3,
        x=lambda graph: torch.arange(graph.num_nodes) % 4,
    )


def test_a_class_is_the_whole_model_and_gets_the_keys_that_it_names(train):
    run = train(NET, "model.hidden_channels=5", data=ring())
    assert run.record.parameters == sum(weight.numel() for weight in Net(6, 3, 5).parameters())
    assert run.record.notes[0].startswith(
        "Net is the whole model. These keys do not reach it: num_layers, act"
    )
    stacked = train(NET, "+model.stack=hoplab.models.Encoder", data=ring())
    assert stacked.record.notes == ["Net is the layer, in a stack of 2."]


def test_an_object_is_trained_in_place_and_ends_with_the_best_weights(train):
    model, data = Net(6, 3), ring(y=torch.arange(120) // 7 % 3)  # it can only overfit these
    run = train("trainer.max_epochs=40", "optimizer.lr=0.2", data=data, model=model)
    assert run.record.best_epoch < 39 and run.folder.name.startswith("net-python-node")
    expected = model(data.x, data.edge_index)
    for loaded in (hoplab.load(run), hoplab.load(run.folder, model=Net(6, 3))):
        torch.testing.assert_close(loaded.node_outputs(), expected)
    torch.testing.assert_close(loaded.embeddings(), model.first(data.x, data.edge_index).relu())
    with pytest.raises(HoplabError, match=r"given in Python.*hoplab.load\(RUN, model=model\)"):
        hoplab.load(run.folder)


def test_an_object_resumes(train):
    torch.manual_seed(0)
    model = Net(6, 3)
    whole = train("trainer.max_epochs=6", data=ring(), model=copy.deepcopy(model))
    begun = train("trainer.max_epochs=3", data=ring(), model=model)
    resumed = hoplab.train(f"resume={begun.folder}", "trainer.max_epochs=6", data=ring(), model=Net(6, 3))
    assert history(resumed.folder) == history(whole.folder)


def test_a_model_that_reads_the_batch_and_pools_gets_no_readout(train):
    members = molecules()
    run = train("trainer.max_epochs=40", "optimizer.lr=0.05", data=members, model=MoleculeNet)
    assert run.record.parameters == sum(weight.numel() for weight in MoleculeNet(2).parameters())
    assert run.metrics["val/acc"] > 0.8
    loaded = hoplab.load(run)
    expected = loaded.task.encoder.model(Batch.from_data_list(members)).softmax(1)[:, 1].tolist()
    assert loaded.predict().p_1.tolist() == pytest.approx(expected, abs=1e-5)
    assert loaded.embed().shape == (60, 11)
    explained = loaded.explain(graph=3)
    assert explained.features.empty and explained.edges.importance.abs().max() > 0
    with pytest.raises(HoplabError, match="only task=graph"):
        train("task=embed", data=members, model=MoleculeNet)


@pytest.mark.parametrize("task", ["node", "link", "embed"])
def test_pygs_sequential_serves_each_task(train, task):
    layers = [
        (pyg.GCNConv(6, 16), "x, edge_index -> x"),
        torch.nn.ReLU(),
        (pyg.GCNConv(16, 8), "x, edge_index -> x"),
    ]
    run = train(f"task={task}", data=ring(), model=pyg.Sequential("x, edge_index", layers))
    assert "A linear head follows its 8 outputs" in run.record.notes[0]
    assert history(run.folder)[-1]["train/loss"] < history(run.folder)[0]["train/loss"]


@pytest.mark.parametrize("layer", ["torch_geometric.nn.GPSConv +model.conv=null", "user_models.Centred"])
def test_a_layer_that_names_batch_keeps_the_graphs_apart(train, layer):
    members = paths(pos=lambda graph: graph.x[:, :2])
    run = hoplab.load(train(*f"model._target_={layer}".split(), data=members), trust=True)
    assert run.predict(members[:1]).p_1[0] == pytest.approx(run.predict().p_1[0], abs=1e-6)


def test_a_layer_that_declares_nothing_is_scored_on_the_whole_graph(train):
    data = ring(pos=torch.rand(120, 2))
    for sampling in ([], ["data.fanout=[2,2]"]):
        run = train("model._target_=user_models.Centred", "data.labels_per_class=4", *sampling, data=data)
        loaded = hoplab.load(run, trust=True)
        with torch.no_grad():
            logits, val = loaded.task.encode(loaded.task.loader.whole()), loaded.training.split.val
        assert run.metrics["val/loss"] == pytest.approx(F.cross_entropy(logits[val], data.y[val]).item())


def test_a_subclass_inherits_no_shortcut():
    class Derived(GCN):
        pass

    class Declared(GCN):
        num_hops = 1

    config = hoplab.compose()["model"]

    built = [
        build_model_spec(config, layer).build(dataset_of(ring()), 3) for layer in (GCN, Derived, Declared)
    ]
    assert [(stack.num_hops, stack.is_plain) for stack in built] == [(2, True), (None, False), (2, False)]


@pytest.mark.parametrize("target", ["torch_geometric.nn.GraphSAGE", "torch_geometric.nn.GraphConv"])
@settings(max_examples=15)
@given(graph=graphs(max_nodes=14))
def test_with_num_hops_a_subgraph_and_a_full_sample_equal_the_whole_graph(target, graph):
    encoder = build_encoder(TWO_HOPS | {"_target_": target}, graph, 3).eval()
    loader, nodes = loader_for(graph, encoder, Sampling(4, [-1, -1])), torch.arange(0, graph.num_nodes, 4)
    expected = encode(encoder, loader.whole())[nodes]
    for inputs in (loader.around(nodes, False), loader.sampled(nodes, np.random.default_rng(0))):
        assert inputs.blocks[0].n_id[: len(nodes)].equal(nodes)
        torch.testing.assert_close(encode(encoder, inputs), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("task", ["node", "link"])
def test_a_lazy_model_that_declares_its_hops_trains_on_samples(train, task):
    options = [f"task={task}", "data.fanout=[2,1]", "data.batch_size=32", "trainer.max_epochs=8"]
    run = train(*options, data=ring(), model=LazyNet)
    assert history(run.folder)[-1]["train/loss"] < 0.9 * history(run.folder)[0]["train/loss"]
    with pytest.raises(HoplabError, match=r"\+model.num_hops=N"):
        train(*options, data=ring(), model=Net)


@pytest.mark.parametrize("aggr", ["max", "pool", "lstm"])
def test_sampling_scales_a_mean_and_never_what_a_maximum_reads(aggr):
    star = torch.stack([torch.arange(1, 10), torch.zeros(9, dtype=torch.long)])
    graph = ring(10, x=torch.ones(10, 6), edge_index=star)
    encoder = build_encoder(
        hoplab.compose("model=sage", f"model.aggr={aggr}", "model.num_layers=1")["model"], graph, 3
    )
    sampled = loader_for(graph, encoder, Sampling(1, [3])).sampled(
        torch.tensor([0]), np.random.default_rng(0)
    )
    three = loader_for(ring(10, x=torch.ones(10, 6), edge_index=star[:, :3]), encoder).whole()
    torch.testing.assert_close(encode(encoder, sampled), encode(encoder, three)[:1])


def test_two_ranks_give_a_lazy_object_the_weights_of_one(train):
    torch.manual_seed(0)
    models = [LazyNet(3)]
    models[0](ring().x, ring().edge_index)
    models.append(copy.deepcopy(models[0]))
    for model, devices in zip(models, (1, 2), strict=True):
        train(
            f"trainer.devices={devices}", "trainer.accelerator=cpu", "optimizer=sgd", data=ring(), model=model
        )
    torch.testing.assert_close(*(model.state_dict() for model in models), atol=1e-5, rtol=1e-4)


def test_a_cached_layer_forgets_the_training_graph(train):
    options = ["model._target_=torch_geometric.nn.GCNConv", "+model.cached=true"]
    cached, fresh = (hoplab.load(train(*options[:count], data=ring())) for count in (2, 1))
    cached.predict()
    other = ring(edge_index=ring().edge_index[:, :50])
    torch.testing.assert_close(cached.on(other).node_outputs(), fresh.on(other).node_outputs())
    with pytest.raises(HoplabError, match="cached=true"):
        train(*options, data=paths())


@pytest.mark.parametrize("model", ["model=gcn", "model=gat", NET])
def test_a_compiled_model_trains_to_the_same_losses(train, model):
    plain = train(model, *EXACT, data=ring())
    compiled = train(model, *EXACT, "+model.compile={backend:aot_eager}", data=ring())
    assert compiled.metrics == pytest.approx(plain.metrics, abs=1e-5)
    assert weights(compiled.folder).keys() == weights(plain.folder).keys()


def test_a_compiled_object_gets_the_arguments_of_the_module_inside(train):
    model = Net(6, 3)
    compiled = train(data=ring(), model=torch.compile(copy.deepcopy(model), backend="aot_eager"))
    assert compiled.metrics == pytest.approx(train(data=ring(), model=model).metrics, abs=1e-5)


@pytest.mark.parametrize("model", ["gcn", "gat", "sage", "gatv2", "gin", "gcnii", "multihop"])
def test_the_weights_pass_through_one_vector(model):
    encoder = build_encoder(hoplab.compose(f"model={model}")["model"], ring(), 3)
    doubled = {name: 2 * weight for name, weight in encoder.named_parameters()}
    vector_to_parameters(2 * parameters_to_vector(encoder.parameters()), encoder.parameters())
    torch.testing.assert_close(dict(encoder.named_parameters()), doubled)


def penalty_gradient(module, *inputs):
    parameters = [weight for _, weight in sorted(module.named_parameters())]
    first = torch.autograd.grad(module(*inputs).tanh().sum(), parameters, create_graph=True)
    return torch.autograd.grad(sum(part.square().sum() for part in first), parameters, materialize_grads=True)


@pytest.mark.parametrize(
    ("ours", "theirs", "options"),
    [
        (GCN, pyg.GCNConv, {}),
        (SAGE, pyg.SAGEConv, {}),
        (GAT, pyg.GATConv, {"heads": 2}),
        (GATv2, pyg.GATv2Conv, {"heads": 2}),
    ],
)
@settings(max_examples=10)
@given(graph=graphs())
def test_second_derivatives_equal_pygs(ours, theirs, options, graph):
    torch.manual_seed(0)
    layer, conv, x = ours(5, 3, **options).double(), theirs(5, 3, **options).double(), graph.x.double()
    layer.load_state_dict(conv.state_dict())
    found = penalty_gradient(layer, x, layer.connect(graph))
    torch.testing.assert_close(found, penalty_gradient(conv, x, graph.edge_index), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "operator",
    [
        lambda x: pair_dot(x, torch.tensor([[0, 1, 1, 3], [2, 3, 3, 0]])),
        lambda x: (torch.manual_seed(0), activate(x, torch.nn.ELU(), 0.5))[1],
        lambda x: (torch.manual_seed(0), activate(x, torch.nn.ReLU(), 0.5).square())[1],
    ],
)
def test_second_derivatives_of_the_other_operators(operator):
    x = torch.randn(4, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    assert torch.autograd.gradgradcheck(operator, x.requires_grad_())


def test_second_derivatives_of_a_large_product():
    class Mapped(torch.nn.Linear):
        def forward(self, x):
            return dense.linear(x, self.weight, self.bias)

    torch.manual_seed(0)
    ours, x = Mapped(256, 256), torch.randn(2100, 256) / 16
    theirs = torch.nn.Linear(256, 256)
    theirs.load_state_dict(ours.state_dict())
    torch.testing.assert_close(penalty_gradient(ours, x), penalty_gradient(theirs, x), atol=0.1, rtol=1e-3)


def test_batch_norm_meets_no_batch_of_one(train):
    options = ["model.norm=batch", "model.head=true", "data.fanout=[3,3]", "data.batch_size=71"]
    run = train(*options, "trainer.max_epochs=2", data=ring())
    assert torch.load(run.folder / "last.ckpt")["global_step"] == 2


def test_a_models_own_error_is_shown_with_its_place(train):
    with pytest.raises(HoplabError, match=r"Net failed on this data, at .*\.py:\d+. RuntimeError: mat1"):
        train(data=ring(), model=Net(7, 3))
    with pytest.raises(HoplabError, match="PointNetConv needs the input 'pos'"):
        train("model._target_=torch_geometric.nn.PointNetConv", data=ring())


def test_init_from_takes_the_backbone_and_says_what_starts_anew(train):
    first = train("model=gcn", data=ring())
    two_classes = ring(seed=1, y=torch.arange(120) % 2)
    second = train(f"init_from={first.folder}", "optimizer.lr=0", data=two_classes)
    old, new = weights(first.folder, "best.ckpt"), weights(second.folder, "best.ckpt")
    assert new["encoder.layers.0.lin.weight"].equal(old["encoder.layers.0.lin.weight"])
    assert second.record.notes[0].endswith("start anew: layers.1.bias, layers.1.lin.weight.")
    with pytest.raises(HoplabError, match=r"No layer of .* fits"):
        train(f"init_from={first.folder}", "model=sage", data=two_classes)
    with pytest.raises(HoplabError, match="trained on nodes that this run holds out"):
        train(f"init_from={first.folder}", "data.fold=1", data=ring())
