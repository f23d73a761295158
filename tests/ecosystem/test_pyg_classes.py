"""Every class of `torch_geometric.nn.conv` and `.models` trains, or docs/pyg.md says why not."""

import copy
import re
from inspect import signature
from pathlib import Path

import pytest
import torch
from runs_on_disk import weights
from torch_geometric import nn as pyg
from torch_geometric.data import Data

import hoplab
from hoplab.models.conv.pyg import PyGLayer

GUIDE = (Path(__file__).parents[2] / "docs" / "pyg.md").read_text()
CLASSES = {
    name: getattr(package, name)
    for package in (pyg.conv, pyg.models)
    for name in package.__all__
    if isinstance(getattr(package, name), type) and name != "MessagePassing"
}


def listed(reason):
    rows = re.findall(
        rf"^\| (.*) \| {reason}.* \|$", GUIDE.partition("## Classes that do not train")[2], re.M
    )
    return {name for row in rows for name in re.findall(r"`(\w+)`", row)}


OUT_OF_SCOPE = listed("They need compiled add-ons") | listed("They read heterogeneous")
REFUSED = listed("") - OUT_OF_SCOPE
GCN = "{_target_:torch_geometric.nn.GCNConv}"
ENCODER = "{_target_:torch_geometric.nn.GCN}"
MLP = "{_target_:torch_geometric.nn.MLP}"
PNA = "+model.aggregators=[mean,max] +model.scalers=[identity,amplification]"
# Arguments that have no default, and that the data cannot tell.
OPTIONS = {
    "ChebConv": "+model.K=2",
    "GatedGraphConv": "+model.layer_args={num_layers:2}",
    "SSGConv": "+model.alpha=0.1",
    "APPNP": "+model.K=2 +model.alpha=0.1",
    "SignedConv": "+model.first_aggr=true",
    "GMMConv": "+model.kernel_size=2",
    "PNAConv": PNA,
    "PNA": PNA,
    "GCN2Conv": "+model.alpha=0.1 +model.theta=0.5",
    "HEATConv": "+model.edge_type_emb_dim=2 +model.edge_attr_emb_dim=2",
    "GPSConv": f"+model.conv={GCN} +model.heads=2",
    "DirGNNConv": f"+model.conv={GCN}",
    "DeepGCNLayer": f"+model.conv={GCN}",
    "GroupAddRev": "+model.conv={_target_:torch_geometric.nn.GCNConv,in_channels:4,out_channels:4} "
    "+model.num_groups=2 +model.disable=true",
    "MetaLayer": "+model.node_model={_target_:user_models.NodeUpdate}",
    "GAE": f"+model.encoder={ENCODER}",
    "VGAE": "+model.encoder={_target_:user_models.Variational}",
    "ARGA": f"+model.encoder={ENCODER} +model.discriminator={MLP}",
    "ARGVA": f"+model.encoder={{_target_:user_models.Variational}} +model.discriminator={MLP}",
    "DeepGraphInfomax": f"+model.encoder={ENCODER} "
    "+model.summary={_target_:user_models.summary,_partial_:true} "
    "+model.corruption={_target_:user_models.corruption,_partial_:true}",
    "GraphUNet": "+model.depth=2",
    "AttentiveFP": "+model.num_timesteps=2",
    "GPSENodeEncoder": "+model.dim_emb=8 +model.dim_pe_in=3 +model.dim_pe_out=2 +model.dim_in=5 "
    "+model.expand_x=true",
}
POOLING = {"AttentiveFP", "NeuralFingerprint"}
PARTS = {
    "JumpingKnowledge": "model.jk={_target_:torch_geometric.nn.JumpingKnowledge,mode:lstm}",
    "InnerProductDecoder": "task=link task.decoder={_target_:torch_geometric.nn.InnerProductDecoder}",
    "ARLinkPredictor": "task=link task.decoder={_target_:torch_geometric.nn.models.ARLinkPredictor}",
}
TRAINED = sorted(CLASSES.keys() - OUT_OF_SCOPE - REFUSED - PARTS.keys())


def mesh(seed, size=24):
    """Each node has four neighbours, as `MeshCNNConv` requires, and the edges are in their targets' order."""
    generator, nodes = torch.Generator().manual_seed(seed), torch.arange(size)
    target = nodes.repeat_interleave(4)
    edge_index = torch.stack([(target + torch.tensor([-3, -1, 1, 3]).repeat(size)) % size, target])
    return Data(
        x=torch.randn(size, 5, generator=generator),
        edge_index=edge_index,
        edge_attr=torch.rand(4 * size, 2, generator=generator),
        edge_weight=torch.rand(4 * size, generator=generator) + 0.5,
        edge_type=torch.arange(4 * size) % 3,
        node_type=nodes % 2,
        pos=torch.randn(size, 3, generator=generator),
        pos_enc=torch.randn(size, 3, generator=generator),
        normal=torch.randn(size, 3, generator=generator),
        pos_edge_index=edge_index[:, ::2],
        neg_edge_index=edge_index[:, 1::2],
        y=nodes % 3,
    )


def data_for(name):
    if name not in POOLING:
        return mesh(0)
    return [mesh(seed).update({"y": torch.tensor([seed % 2])}) for seed in range(20)]


def direct_call(module, x, data, initial=None):
    """As a plain script would call it."""
    name, inner = (
        type(module).__name__,
        getattr(module, "conv", getattr(module, "encoder", getattr(module, "phi", None))),
    )
    parameters = signature(module.forward).parameters
    if name == "LightGCN":
        return module.get_embedding(data.edge_index, data.edge_weight)
    given = {**data.to_dict(), "x": x, "x_0": initial, "hyperedge_index": data.edge_index}
    given.setdefault("batch", torch.zeros(len(x), dtype=torch.long))
    keywords = {key: given[key] for key in parameters if key in given}
    if name == "FAConv":
        del keywords["edge_weight"]
    if inner is not None and "kwargs" in parameters:
        keywords["edge_weight"] = data.edge_weight
    out = module(**keywords) if "x" in parameters else module(x, data.edge_index, **keywords)
    return out[0] if isinstance(out, tuple) else out


def trains(train, *options, data):
    """The loaded run, and the weights that a step of gradient descent has moved."""
    task = "task=graph" if isinstance(data, list) else "task=node"
    options = [task, *options, "model.hidden_channels=8", "trainer.max_epochs=1"]
    before, after = (train(*options, f"optimizer.lr={rate}", data=data) for rate in (0, 0.01))
    start, end = weights(before.folder), weights(after.folder)
    moved = [key for key in end if not start[key].equal(end[key])]
    assert moved
    return hoplab.load(after, trust=True), moved


@pytest.mark.parametrize("name", TRAINED)
def test_it_trains_with_the_outputs_of_a_direct_call(train, name):
    target = f"model._target_={CLASSES[name].__module__}.{name}"
    run, moved = trains(train, target, *OPTIONS.get(name, "").split(), data=data_for(name))
    encoder, data = run.task.encoder, copy.copy(run.graph)
    layers = [layer for layer in encoder.modules() if isinstance(layer, PyGLayer)]
    with torch.no_grad():
        if not layers:
            expected = encoder.head(direct_call(encoder.model, data.x, data))
        else:
            initial = x = encoder.stem(data.x).relu() if hasattr(encoder, "stem") else data.x
            states = []
            for layer in layers:
                states.append(layer.resize(x))
                given = torch.stack(states, 1) if name == "DNAConv" else states[-1]
                expected = layer.widen(direct_call(layer.conv, given, data, initial))
                x = expected.relu()
            expected = expected if encoder.head is None else encoder.head(x)
    torch.testing.assert_close(run.node_outputs(), expected, atol=1e-4, rtol=1e-4)
    module = layers[0].conv if layers else encoder.model
    assert not list(module.parameters()) or any(".conv." in key or ".model." in key for key in moved)


@pytest.mark.parametrize("name", PARTS)
def test_a_part_trains_in_its_place(train, name):
    run, _ = trains(train, "model=gcn", *PARTS[name].split(), data=mesh(0))
    (part,) = (module for module in run.task.modules() if isinstance(module, CLASSES[name]))
    data, encoder = run.graph, run.task.encoder
    with torch.no_grad():
        if name == "JumpingKnowledge":
            adjacency = encoder.connect(data)
            first = encoder.layers[0](data.x, adjacency).relu()
            expected = encoder.head(part([first, encoder.layers[1](first, adjacency).relu()]))
            torch.testing.assert_close(run.node_outputs(), expected)
        else:
            expected = part(run.node_outputs(), torch.tensor([[0], [7]])).item()
            assert run.predict(pairs=[(0, 7)]).probability[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", sorted(REFUSED | OUT_OF_SCOPE))
def test_a_listed_class_gets_a_short_error(train, name):
    with pytest.raises(hoplab.HoplabError, match=rf"{name}|no weights"):
        train(f"model._target_={CLASSES[name].__module__}.{name}", data=mesh(0))


def test_nine_in_ten_train():
    assert CLASSES.keys() >= REFUSED | OUT_OF_SCOPE
    trained = len(TRAINED) + len(PARTS)
    assert trained >= 0.9 * (trained + len(REFUSED))
    assert f"{trained} of the {trained + len(REFUSED)} classes" in GUIDE
