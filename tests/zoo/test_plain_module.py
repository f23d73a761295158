"""An export's `model.py` gives the run's outputs on a graph that it has not seen, with no hoplab."""

import ast
import json
import runpy
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml
from graphs import paths, ring
from torch_geometric.data import Data

import hoplab
from hoplab.checksums import has_checksum
from hoplab.cli import main
from hoplab.data.datasets.sources import as_dataset
from hoplab.inference import plain_model
from hoplab.inference.blueprints import NoPlainForm
from hoplab.inference.plain_export import write_plain_module
from hoplab.inference.trained import Trained
from hoplab.training.assemble import task_for

MODELS = Path(__file__).parents[2] / "conf" / "model"
PYG = "torch_geometric.nn."
SIZE, EDGES = 30, 90


def tangle(seed, size=SIZE, **attributes):
    """Directed, with loops, repeated edges, a lone node and edges that weigh nothing."""
    torch.manual_seed(seed)
    edge_index = torch.randint(size - 1, (2, EDGES))
    edge_index[:, :2], edge_index[:, 2] = 0, edge_index[:, 3]
    data = Data(x=torch.randn(size, 6), edge_index=edge_index, y=torch.arange(size) % 3)
    data.edge_weight, data.edge_attr = torch.randint(4, (EDGES,)) / 2, torch.randn(EDGES, 2)
    data.edge_type = torch.arange(EDGES) % 3
    return data.update(attributes)


@cache
def composed(task):
    return hoplab.compose("data=pyg", "data._target_=graphs.ring", f"task={task}", "model.hidden_channels=8")


def untrained(source, model="gcn", task="node", options=None, task_options=None, data=None):
    """A loaded run with random weights. Composing and training each one would take too long."""
    if model.startswith(PYG):
        section = {"_target_": model}
    else:
        section = yaml.safe_load((MODELS / f"{model}.yaml").read_text())
        section.pop("defaults", None)
    changes = {"model": section | (options or {}), "task": task_options or {}, "data": data or {}}
    config = composed(task) | {key: composed(task)[key] | change for key, change in changes.items()}
    built = task_for(config, as_dataset(source)).eval()
    for name, weight in built.state_dict().items():
        if weight.is_floating_point():
            weight.uniform_(*((0.5, 2) if name.endswith("running_var") or "avg_deg" in name else (-0.6, 0.6)))
    return Trained(Path(), SimpleNamespace(is_export=False), config, built, built.datamodule, {})


def plain(run, folder):
    write_plain_module(run.task, folder)
    return plain_model.load(folder).requires_grad_(False)


def inputs(model, graph):
    names = ["x", "edge_index", "batch", *model.description["required_inputs"]]
    return {key: graph[key] for key in [*names, *model.description["optional_inputs"]] if key in graph}


def assert_close(found, expected):
    expected = torch.as_tensor(expected)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4, check_dtype=False)


CASES = [
    ("gcn", {}),
    ("gcn", {"norm": "batch", "residual": "linear", "jk": "cat", "act": "gelu"}),
    ("skipgcn", {"jk": "sum", "act": "tanh"}),
    ("sage", {"norm": "layer", "residual": True, "head": True, "num_layers": 3}),
    ("sage", {"aggr": "max", "jk": "max"}),
    ("sage", {"aggr": "pool", "act": "leaky_relu"}),
    ("gin", {"train_eps": True, "residual": True}),
    ("gat", {"heads": 2, "output_heads": 3, "norm": "batch", "residual": True}),
    ("gatv2", {"heads": 4, "share_weights": True}),
    ("mlp", {"jk": {"_target_": f"{PYG}JumpingKnowledge", "mode": "lstm"}}),
    ("appnp", {"K": 3, "norm": "layer"}),
    ("multihop", {"hop_weight": 0.5, "norm": "batch"}),
    ("multihop", {"num_layers": 1}),
    ("gcnii", {"num_layers": 3}),
    ("gn", {"edge_layers": 2, "edge_to_global": "max", "node_to_global": "sum"}),
    ("cheb", {}),
    (f"{PYG}TransformerConv", {"heads": 2}),
    (f"{PYG}GINEConv", {}),
    (f"{PYG}RGCNConv", {}),
    (f"{PYG}GraphSAGE", {"norm": "batch", "jk": "cat"}),
]


@pytest.mark.parametrize(("name", "options"), CASES)
def test_each_model_gives_the_runs_outputs_on_a_new_graph(name, options, tmp_path):
    run = untrained(tangle(0), name, options=options)
    model, new = plain(run, tmp_path), run.on(tangle(1, 20))
    assert_close(model(**inputs(model, new.graph)), new.node_outputs())


@pytest.mark.parametrize(("name", "pooling"), [("gin", "sum"), ("gn", "max"), ("sage", "mean")])
def test_graphs_are_pooled_and_amounts_are_in_the_users_units(name, pooling, tmp_path):
    source = paths(20, y=lambda graph: 1000 + graph.x[:1, :2] * 50)
    run = untrained(source, name, "graph", task_options={"pooling": pooling, "readout_layers": 2})
    model, new = plain(run, tmp_path), paths(3, x=lambda graph: graph.x.flip(1))
    expected = run.predict(new)[[f"prediction_{name}" for name in model.output_names]].to_numpy(copy=True)
    assert_close(model(**inputs(model, run.on(new).graph)), expected)
    assert_close(model(new[0].x, new[0].edge_index), expected[:1])


@pytest.mark.parametrize("decoder", ["dot", "cosine", "mlp"])
def test_links_are_scored(decoder, tmp_path):
    run, new = untrained(ring(), "sage", "link", task_options={"decoder": decoder}), ring(30, seed=1)
    model, expected = plain(run, tmp_path), run.predict(new, pairs=[(0, 7), (9, 2)])
    scores = model.score(model(new.x, new.edge_index), torch.tensor([[0, 9], [7, 2]]))
    assert_close(scores, expected.score.tolist())
    assert_close(model.probabilities(scores), expected.probability.tolist())


def test_edges_are_labelled_from_their_ends_and_features(tmp_path):
    source, new = (tangle(seed, y=None, edge_label=torch.arange(EDGES) % 3) for seed in (0, 1))
    run = untrained(source, "gcn", "edge")
    model, expected = plain(run, tmp_path), run.predict(new).filter(like="p_").to_numpy(copy=True)
    z = model(new.x, new.edge_index, new.edge_weight)
    assert_close(model.probabilities(model.score(z, new.edge_index, new.edge_attr)), expected)
    with pytest.raises(ValueError, match="2 features of a pair"):
        model.score(z, new.edge_index)


def test_an_embedding_run_embeds_whole_graphs(tmp_path):
    run = untrained(paths(), "gcn", "embed")
    model, new = plain(run, tmp_path), run.on(paths(3, x=lambda graph: -graph.x))
    assert_close(model(**inputs(model, new.graph)), new.embeddings())


def test_features_may_be_raw_normalised_or_sparse(tmp_path):
    source, new = (tangle(seed, pos=torch.rand(SIZE, 2)) for seed in (0, 1))
    run = untrained(source, data={"normalize": True, "extra_features": ["pos"]})
    model, applied = plain(run, tmp_path), run.on(new)
    for x in (torch.cat([new.x, new.pos], dim=1), applied.graph.x, applied.graph.x.to_sparse_csr()):
        assert_close(model(x, new.edge_index, new.edge_weight), applied.node_outputs())


def test_inputs_that_are_missing_or_unread_are_named(tmp_path):
    model, new = plain(untrained(tangle(0), "gn"), tmp_path), tangle(1)
    with pytest.raises(ValueError, match="trained with edge_attr"):
        model(new.x, new.edge_index)
    with pytest.raises(ValueError, match="x has 5 columns"):
        model(new.x[:, :5], new.edge_index, edge_attr=new.edge_attr)
    with pytest.warns(UserWarning, match="does not read edge_type"):
        model(new.x, new.edge_index, edge_attr=new.edge_attr, edge_type=new.edge_type)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda task: task.encoder.register_forward_hook(lambda *call: call[2] * 1.01), "outputs differ"),
        (lambda task: setattr(task, "encoder", hoplab.models.Backbone()), "Backbone has no counterpart"),
        (lambda task: setattr(task, "decoder", torch.nn.Bilinear(1, 1, 1)), "decoder Bilinear"),
        (lambda task: setattr(task, "term", torch.nn.Linear(1, 1)), "task's term"),
    ],
)
def test_nothing_is_written_for_a_model_that_differs(change, reason, tmp_path):
    run = untrained(ring(), task="link")
    change(run.task)
    with pytest.raises(NoPlainForm, match=reason):
        plain(run, tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_command_writes_a_module_that_imports_no_hoplab_or_says_why_not(train, tables, tmp_path, capsys):
    run = hoplab.load(train(*tables(), "data.features=[]", "trainer.max_epochs=1"))
    export = tmp_path / "export"
    with pytest.raises(SystemExit, match="0"):
        main(["export", str(run.folder), "-o", str(export)])
    nodes = list(ast.walk(ast.parse((export / "model.py").read_text())))
    imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    imported += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {
        "torch",
        "torch_geometric",
    }
    model = runpy.run_path(str(export / "model.py"))["load"]()
    assert_close(model(run.graph.x, run.graph.edge_index), run.node_outputs())
    assert model.output_names == ["ant", "bee", "cat"] and "node42" not in (export / "model.json").read_text()
    checksums = json.loads((export / "result.json").read_text())["files"]
    assert all(
        has_checksum(export / name, checksums[name]) for name in ("model.py", "model.json", "model.pt")
    )

    # The same run serves for a model with no plain form, since training takes most of this file's time.
    run.task.encoder.register_forward_hook(lambda *call: -call[2])
    capsys.readouterr()
    run.export(tmp_path / "other")
    about_labels, line = capsys.readouterr().err.splitlines()
    assert "reads nearby labels" in about_labels
    assert "no plain module" in line and not list(tmp_path.glob("other/model.*"))
    assert hoplab.load(tmp_path / "other").record.is_export
