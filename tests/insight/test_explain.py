from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from graphs import graphs, make_graph
from hypothesis import given, settings
from insight.motifs import motif_auroc
from torch_geometric.data import Data
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import GAT, GCN, GraphSAGE

import hoplab
from hoplab.data.dataset import Dataset
from hoplab.data.targets import ClassTarget
from hoplab.errors import HoplabError
from hoplab.inference.attribution import log_odds
from hoplab.inference.edge_masks import MaskedModel
from hoplab.inference.explanation_target import pose

NODES = "data=generated-nodes data.num_nodes=40 data.num_edges=120 data.num_features=5"
GRAPHS = "data=generated-edges data.num_graphs=30 data.num_nodes=6"
SAGES = [f"sage model.aggr={aggr}" for aggr in ("mean", "max", "pool", "lstm")]
BLOCKS = ["gn", "gn model.global_layers=0"]
MODELS = ["gcn", "gat", "gatv2", "gin", "appnp", "gcnii", "multihop", "cheb", *BLOCKS, *SAGES]
STEP_ERROR = {"rtol": 0.04, "atol": 0.005}  # of integrating across a ReLU in few steps


def in_pyg(run):
    """The same weights in PyG's own stack."""
    name = run.config["model"]["name"]
    model = {"gcn": GCN, "sage": GraphSAGE, "gat": GAT}[name](
        5, 16, 2, 5, act=run.config["model"]["act"], **({"heads": 2} if name == "gat" else {})
    )
    model.convs.load_state_dict(run.task.encoder.layers.state_dict())
    return model.eval()


@pytest.fixture(scope="module", params=["gcn", "sage", "gat model.heads=2 model.output_heads=2"])
def twins(request, trained):
    run = hoplab.load(trained(f"{NODES} model={request.param}"))
    return run, in_pyg(run)


def test_importances_are_integrated_gradients_of_pygs_own_layers(twins):
    run, model = twins
    x, edge_index, steps = run.graph.x, run.graph.edge_index, 150
    found = run.explain(node=3)
    by_edge, by_feature = torch.zeros(120), torch.zeros(5)
    for share in (torch.arange(steps) + 0.5) / steps:
        edges, features = share.repeat(120).requires_grad_(), share.repeat(5).requires_grad_()
        set_masks(model, edges, edge_index, apply_sigmoid=False)
        chance = model(x, edge_index)[3].softmax(0)[int(found.target)]
        by_edge += torch.autograd.grad(chance.logit(), edges)[0] / steps
        clear_masks(model)
        chance = model(x * features, edge_index)[3].softmax(0)[int(found.target)]
        by_feature += torch.autograd.grad(chance.logit(), features)[0] / steps
    expected = pd.Series(by_edge).groupby(list(edge_index.sort(0).values.numpy())).sum()
    ours = found.edges.importance.groupby(
        list(np.sort(found.edges[["source", "target"]].astype(int)).T)
    ).sum()
    np.testing.assert_allclose(ours.reindex(expected.index, fill_value=0), expected, **STEP_ERROR)
    np.testing.assert_allclose(found.features.sort_values("feature").importance, by_feature, **STEP_ERROR)
    assert found.edges.importance.abs().is_monotonic_decreasing and ours.abs().max() > 0.05


@settings(max_examples=15)
@given(graphs())
def test_masks_act_as_pygs_masks_on_any_graph(twins, graph):
    run, model = twins
    edge_index = graph.edge_index.unique(dim=1)
    edge_index = edge_index[:, edge_index[0] != edge_index[1]]
    run = run.on(Data(graph.x, edge_index))
    field = pose(run, {"node": 0}, None).field
    gated = MaskedModel(run.task.encoder, field, is_undirected=False)
    masks = torch.rand(9, 9, generator=torch.Generator().manual_seed(0))
    set_masks(gated, masks[*field.nodes[gated.edge_index]], gated.edge_index, apply_sigmoid=False)
    set_masks(model, masks[*edge_index], edge_index, apply_sigmoid=False)
    expected = model(graph.x, edge_index)[:1]
    clear_masks(model)
    torch.testing.assert_close(gated(gated.open_features, gated.edge_index), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_keeps_its_prediction_and_its_importances_add_up(trained, model):
    run = hoplab.load(trained(f"{NODES} model={model}"))
    found = run.explain(node=3)
    predicted = run.predict(ids=[3]).iloc[0]
    assert found.prediction == predicted.prediction
    assert list(found.probabilities.values()) == pytest.approx(list(predicted.filter(like="p_")), abs=1e-5)
    gated = MaskedModel(run.task.encoder, pose(run, {"node": 3}, None).field, is_undirected=True)
    odds = np.log(found.probabilities[found.target] / (1 - found.probabilities[found.target]))
    set_masks(gated, torch.zeros(len(found.edges)), gated.edge_index, apply_sigmoid=False)
    without_edges = log_odds(gated(gated.open_features, gated.edge_index), int(found.target)).item()
    assert abs(odds - without_edges) > 0.01
    assert found.edges.importance.sum() == pytest.approx(odds - without_edges, abs=0.03, rel=0.1)
    pd.testing.assert_series_equal(run.predict(ids=[3]).iloc[0], predicted)


def test_an_mlp_has_no_edges_to_rank(trained, command):
    for method in ("gradients", "gnnexplainer"):
        out = command("explain", trained(f"{NODES} model=mlp"), "--node", 3, "--method", method).out
        assert "Features (5 of 5)" in out and "Edges" not in out


def test_attention_is_pygs(trained):
    run = hoplab.load(trained(f"{NODES} model=gat model.heads=2 model.output_heads=2"))
    _, (edges, weights) = in_pyg(run).convs[0](
        run.graph.x, run.graph.edge_index, return_attention_weights=True
    )
    expected = dict(zip(map(tuple, edges.T.tolist()), weights.mean(1).tolist(), strict=True))
    attention = run.explain(node=3).attention
    first, last = (attention[attention.layer == layer] for layer in (1, 2))
    pairs = first[["source", "target"]].astype(int).itertuples(index=False)
    assert list(first.attention) == pytest.approx([expected[pair] for pair in pairs], abs=1e-5)
    assert set(last.target) == {"3"} and last.attention.sum() == pytest.approx(1)


def test_sparse_features_get_the_importances_of_dense_ones(train):
    x = (torch.rand(30, 120, generator=torch.Generator().manual_seed(0)) < 0.04).float()
    ring = torch.stack([torch.arange(30), torch.arange(30).roll(1)])
    run = hoplab.load(train("model=gcn", data=Data(x, ring, y=torch.arange(30) % 2)))
    dense = replace(run, task=run.task.on(replace(run.training, dataset=run.dataset.updated(x=x))))
    assert run.graph.x.layout == torch.sparse_csr
    found = run.explain(node=5).features
    pd.testing.assert_frame_equal(found, dense.explain(node=5).features, atol=1e-5)
    assert set(found.feature) == {f"x[{n}]" for n in x[5:8].any(0).nonzero()[:, 0]}


@pytest.mark.parametrize("model", ["gcn", "gn"])
def test_a_graph_is_explained_by_its_own_edges(trained, model):
    run = hoplab.load(trained(f"{GRAPHS} model={model}"))
    found = run.explain(graph=7)
    start, end = run.graph.ptr[7:9]
    own = (
        run.graph.edge_index[:, (start <= run.graph.edge_index[0]) & (run.graph.edge_index[0] < end)] - start
    )
    pairs = found.edges[["source", "target"]].astype(int).to_numpy().tolist()
    assert sorted(pairs) == sorted(pair for pair in own.T.tolist() if pair[0] < pair[1])
    assert found.prediction == run.predict(ids=[7]).prediction[0] and found.edges.importance.all()


def test_a_link_and_its_absence_have_opposite_reasons(trained):
    run = hoplab.load(trained(f"{NODES} task=link"))
    link, none = (run.explain(link=(3, 9), target=name) for name in ("link", "no link"))
    assert link.probabilities["link"] == pytest.approx(run.predict(pairs=[(3, 9)]).probability[0], abs=1e-5)
    np.testing.assert_allclose(link.edges.importance, -none.edges.importance, atol=1e-6)
    with pytest.raises(HoplabError, match="two different nodes"):
        run.explain(link=(3, 3))


def test_a_label_column_is_explained_alone(train, command):
    x = torch.randn(60, 2, generator=torch.Generator().manual_seed(0))
    target = ClassTarget({"first": ["a", "b"], "second": ["c", "d"]})
    graph = Dataset(make_graph(60, torch.empty(2, 0, dtype=torch.long), x, y=(x > 0).long()), target)
    folder = train("trainer.max_epochs=40", data=graph).folder
    run, node = hoplab.load(folder), int(x.abs().amin(1).argmax())
    for n, label in enumerate(target.columns):
        found = run.explain(node=node, label=label)
        assert found.prediction == run.predict(ids=[node])[f"prediction_{label}"][0]
        assert found.features.feature[0] == f"x[{n}]"
    assert "Choose from: first, second" in command("plot", folder, "--label", "third", code=1).err


def test_a_layer_that_the_gates_disturb_is_refused(nodes, monkeypatch):
    run = hoplab.load(nodes)
    monkeypatch.setattr(MaskedModel, "open_features", torch.zeros(1, 32))
    with pytest.raises(HoplabError, match="does not give the run's prediction"):
        run.explain(node=3)


@pytest.mark.parametrize("method", ["gradients", "gnnexplainer"])
def test_explanations_find_planted_motifs(train, method):
    run = hoplab.load(train("data=generated-motifs", "data.graph_seed=1", "trainer.max_epochs=100"))
    assert motif_auroc(run, method, nodes=10)["in reach"] > 0.85
