import re
import shlex
import sys
from functools import cache
from pathlib import Path

import pytest
import torch
from graphs import build_encoder, changed, encode, graphs, loader_for
from hypothesis import given, settings
from hypothesis import strategies as st

import hoplab
from hoplab.data.datasets.generated_edges import coloured_edges
from hoplab.data.features import with_features
from hoplab.errors import HoplabError
from hoplab.runs.job import Job
from hoplab.training.assemble import build_task

ORDER_FREE = [
    *("gcn", "gat", "sage", "mlp", "gin", "gatv2", "appnp", "gcnii", "gn"),
    *("sage model.aggr=max", "sage model.aggr=pool", "gn model.global_layers=0 model.edge_to_node=max"),
]
MODELS = [*ORDER_FREE, "sage model.aggr=lstm"]
NEW_MODELS = MODELS[4:]
GUIDE = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
few = settings(max_examples=10)


@cache
def model_config(model):
    return hoplab.compose(*f"model={model} model.hidden_channels=8 model.jk=cat".split())["model"]


def build(model, graph):
    torch.manual_seed(0)
    encoder = build_encoder(model_config(model), graph, 3).double().eval()
    return encoder, loader_for(graph, encoder)


def with_edge_features(graph):
    return changed(graph, edge_attr=torch.randn(graph.num_edges, 2, generator=torch.manual_seed(0)))


@pytest.mark.parametrize("model", ORDER_FREE)
@few
@given(graph=graphs().map(with_edge_features))
def test_renumbering_nodes_and_edges_only_reorders_the_outputs(model, graph):
    nodes, edges = torch.randperm(graph.num_nodes), torch.randperm(graph.num_edges)
    edge_index = nodes.argsort()[graph.edge_index[:, edges]]
    renumbered = changed(graph, x=graph.x[nodes], edge_index=edge_index, edge_attr=graph.edge_attr[edges])
    (encoder, loader), (_, other) = build(model, graph), build(model, renumbered)
    torch.testing.assert_close(encode(encoder, loader.whole())[nodes], encode(encoder, other.whole()))


@pytest.mark.parametrize("model", MODELS)
@few
@given(ids=st.lists(st.integers(0, 7), min_size=2, max_size=5))
def test_a_graphs_output_does_not_depend_on_its_batch(model, ids):
    encoder, loader = build(model, with_features(coloured_edges(8, 8), normalize=False))
    alone = [encode(encoder, loader.graphs(torch.tensor([index]))[0]) for index in ids]
    in_collection = encode(encoder, loader.whole()).split(loader.dataset.ptr.diff().tolist())
    torch.testing.assert_close(encode(encoder, loader.graphs(torch.tensor(ids))[0]), torch.cat(alone))
    torch.testing.assert_close([in_collection[index] for index in ids], alone)


@pytest.mark.parametrize("model", NEW_MODELS)
@few
@given(graph=graphs(max_nodes=14).map(with_edge_features), data=st.data())
def test_the_receptive_field_gives_the_whole_graphs_outputs_and_gradients(model, graph, data):
    encoder, loader = build(model, graph)
    nodes = torch.tensor(data.draw(st.lists(st.integers(0, graph.num_nodes - 1), unique=True))).long()
    outs = encode(encoder, loader.around(nodes, training=False)), encode(encoder, loader.whole())[nodes]
    torch.testing.assert_close(*outs)
    torch.testing.assert_close(
        *(torch.autograd.grad(out.square().sum(), encoder.parameters()) for out in outs)
    )


@pytest.mark.parametrize("model", NEW_MODELS)
def test_an_empty_share_gives_every_parameter_a_gradient(model):
    encoder, loader = build(model, with_features(coloured_edges(8, 8), normalize=False))
    nothing = torch.empty(0, dtype=torch.long)
    for inputs in (loader.graphs(nothing)[0], loader.around(nothing, training=True)):
        gradients = torch.autograd.grad(encode(encoder.train(), inputs).sum(), encoder.parameters())
        assert not any(gradient.any() for gradient in gradients)


SMALL_GRAPH = (
    "data=generated-nodes data.num_nodes=200 data.num_edges=1200 data.homophily=0.9 data.num_classes=3"
)
TASKS = {
    "node": (SMALL_GRAPH, "val/acc", 0.7),
    "link": (f"{SMALL_GRAPH} task=link model.hidden_channels=32", "val/auroc", 0.6),
    "graph": ("data=generated-graphs data.num_graphs=120 data.num_nodes=12 data.folds=3", "val/acc", 0.7),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("model", NEW_MODELS)
def test_each_model_learns_each_task(train, model, task):
    setting, metric, least = TASKS[task]
    assert train(*f"model={model} {setting} trainer.max_epochs=25".split()).metrics[metric] > least


@pytest.mark.parametrize("model", NEW_MODELS)
def test_mixed_precision_stays_close_to_full_precision(model):
    graph = with_features(coloured_edges(8, 8), normalize=False)
    encoder = build(model, graph)[0].float()
    inputs = loader_for(graph, encoder).whole()
    with torch.autocast("cpu", torch.bfloat16):
        out = encode(encoder, inputs)
    assert all(part.isfinite().all() for part in torch.autograd.grad(out.sum(), encoder.parameters()))
    torch.testing.assert_close(out.float(), encode(encoder, inputs), atol=0.1, rtol=0.05)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("sage model.aggr=lsmt", "Did you mean 'lstm'"),
        ("sage model.aggr=pool model.aggr_channels=0", "model.aggr_channels=0 is not valid"),
        ("appnp model.K=0", "model.K=0 is not valid"),
        ("gcnii model.alpha=2", "Use a number from 0 to 1"),
        ("gn model.edge_layers=-1", "model.edge_layers=-1 is not valid"),
        ("gin model.train_eps=maybe", "Use true or false"),
    ],
)
def test_bad_options_are_refused(train, model, message):
    with pytest.raises(HoplabError, match=message):
        train(*f"model={model}".split())


def guide_blocks(heading):
    section = GUIDE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"```\w*\n(.*?)```", section, re.DOTALL)


def test_the_guides_own_layer_trains_from_the_users_folder(train, tmp_path, monkeypatch):
    layer, description, command = guide_blocks("Your own layer")
    (tmp_path / "conf" / "model").mkdir(parents=True)
    (tmp_path / "conf" / "model" / "gated.yaml").write_text(description)
    (tmp_path / "gated.py").write_text(layer)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    for setting, metric, least in TASKS.values():
        run = train(*shlex.split(command)[2:], *setting.split(), "trainer.max_epochs=25")
        assert run.metrics[metric] > least
    assert "encoder.layers.2.conv.gate.weight" in torch.load(run.folder / "best.ckpt")["state_dict"]


def test_the_guides_pyg_layer_reads_edge_features(train):
    (command,) = guide_blocks("Any PyG layer")
    run = train(*shlex.split(command)[2:-1], "data=generated-edges", "trainer.max_epochs=10")
    assert run.metrics["val/acc"] > 0.8


def test_the_guides_export_to_pyg_predicts_the_digits(train):
    scope = {"run": (run := train("model=gcn", "data=digits"))}
    exec(*guide_blocks("Loading weights into PyG"), scope)
    problem = build_task(Job(run.record.config)).datamodule
    graph, nodes = problem.dataset.data, problem.split.test
    predicted = scope["model"].eval()(graph.x, graph.edge_index).argmax(1)
    assert (predicted == graph.y)[nodes].float().mean().item() == pytest.approx(run.metrics["test/acc"])
