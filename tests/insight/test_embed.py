import json
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest
import torch
from compare.records import HOSTILE
from torch_geometric.nn import APPNP, GCNConv, global_add_pool

import hoplab

NODES = "data=generated-nodes data.num_nodes=60 data.num_edges=200"


@pytest.mark.parametrize("overrides", ["", "data.fanout=[3,3] data.batch_size=16"])
def test_a_classifier_gives_its_last_hidden_state(trained, overrides):
    run = hoplab.load(trained(f"{NODES} {overrides}"))
    first = GCNConv(32, 16)
    first.load_state_dict(run.task.encoder.layers[0].state_dict())
    expected = first(run.graph.x, run.graph.edge_index).relu().detach()
    np.testing.assert_allclose(run.embed(), expected, atol=1e-5)
    np.testing.assert_allclose(run.embed("output"), run.node_outputs())


def test_appnp_spreads_its_hidden_state(trained):
    run = hoplab.load(trained(f"{NODES} model=appnp"))
    hidden = run.task.encoder.mlp.layers[0].lin(run.graph.x).relu().detach()
    np.testing.assert_allclose(run.embed(), APPNP(10, 0.1)(hidden, run.graph.edge_index), atol=1e-5)


@pytest.mark.parametrize(
    ("overrides", "width"),
    [("model.jk=cat", 32), ("model.num_layers=1", 5), ("task=link", 64), ("task=embed test=false", 128)],
)
def test_other_stacks_and_tasks(trained, overrides, width):
    run = hoplab.load(trained(f"{NODES} {overrides}"))
    vectors = torch.tensor(run.embed().to_numpy())
    assert vectors.shape == (60, width)
    torch.testing.assert_close(run.task.encoder.output(vectors), run.node_outputs())


def test_multihop_gives_what_its_last_linear_map_reads(trained):
    run = hoplab.load(trained(f"{NODES} model=multihop"))
    logits = run.task.encoder.mlp.layers[0].lin(torch.tensor(run.embed().to_numpy()))
    torch.testing.assert_close(logits, run.node_outputs())


def test_a_collection_gives_pooled_graphs(collection):
    run = hoplab.load(collection)
    owner = torch.arange(45).repeat_interleave(run.graph.ptr.diff())
    np.testing.assert_allclose(run.embed(), global_add_pool(run.node_outputs(), owner), rtol=1e-4, atol=1e-5)


def test_every_format_holds_the_same_vectors_and_the_users_ids(command, hostile, tmp_path):
    expected = hoplab.load(hostile).embed()
    assert {*HOSTILE, "007"} <= set(expected.index)
    command("embed", hostile)
    command("embed", hostile, "-o", "z.npy")
    assert "got a leading '" in command("embed", hostile, "-o", "z.csv").err
    parquet = duckdb.read_parquet(f"{hostile.name}-embeddings.parquet").df().set_index("id")
    text = pd.read_csv("z.csv", dtype={"id": str}, index_col="id")
    for vectors in (parquet, np.load("z.npy"), text):
        np.testing.assert_array_equal(np.float32(vectors), expected)
    assert list(parquet.index) == json.loads((tmp_path / "z.ids.json").read_text()) == list(expected.index)
    assert [name.removeprefix("'") for name in text.index] == list(expected.index)
    assert not text.index.str.startswith(("=", "+", "-", "@")).any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["embed", "-o", "z.txt"], "Cannot tell the format"),
        (["embed", "-o", "taken/z.npy"], "Cannot write"),
        (["cluster", "-o", "{run}/history.csv"], "a run's own file"),
        (["cluster", "-k", "91"], "91 clusters of 90"),
        (["plot", "-o", "a.html", "-o", "b.jpg"], "Cannot tell the format"),
        (["plot", "--label", "topic"], "Leave out --label"),
        (["plot", "--wandb"], "no W&B run"),
        (["explain", "--node", "nobody"], "'nobody' is not in the data"),
        (["explain", "--graph", "0"], "--node ID"),
        (["explain", "--node", "0", "--class", "9"], "Choose from: 0, 1, 2"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(command, nodes, tmp_path, arguments, cause):
    (tmp_path / "taken").write_text("mine")
    name, *rest = (text.format(run=nodes) for text in arguments)
    assert cause in command(name, nodes, *rest, code=1).err
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_help_needs_no_torch():
    script = """
import contextlib, sys
from hoplab.cli import main
for name in ("embed", "cluster", "plot", "explain", "predict"):
    with contextlib.suppress(SystemExit):
        main([name, "--help"])
assert not {"torch", "pandas", "matplotlib"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.count("usage: hoplab") == 5
