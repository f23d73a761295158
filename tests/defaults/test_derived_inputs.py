"""Structural features, labels as inputs and common neighbours, against networkx and dense algebra."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from graphs import dataset_of, graphs, make_graph, ring
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.nn import LabelPropagation as PyGLabelPropagation

import hoplab
from hoplab import HoplabError
from hoplab.data.convert import join_graphs
from hoplab.data.fingerprints import substructures
from hoplab.data.label_inputs import Spreading, labels_of
from hoplab.data.structure import Overlap, structural_features
from hoplab.data.targets import ClassTarget
from hoplab.ops import to_dense
from hoplab.ops.kernels import definitions_only
from hoplab.runs.job import Job
from hoplab.training.assemble import build_task


def simple(graph):
    found = nx.empty_graph(graph.num_nodes)
    found.add_edges_from((a, b) for a, b in graph.edge_index.T.tolist() if a != b)
    return found


@given(graphs())
def test_common_neighbours_by_kernel_and_by_definition_equal_networkx(graph):
    pairs, theirs = torch.combinations(torch.arange(graph.num_nodes)).T, simple(graph)
    listed = pairs.T.tolist()
    expected = [
        [len(nx.common_neighbors(theirs, *pair)) for pair in listed],
        *(
            [row[2] for row in score(theirs, listed)]
            for score in (nx.adamic_adar_index, nx.resource_allocation_index)
        ),
    ]
    overlap = Overlap.of(dataset_of(graph))
    torch.testing.assert_close(overlap(pairs), torch.tensor(expected).float().T)
    with definitions_only():
        torch.testing.assert_close(overlap(pairs.flip(0)), torch.tensor(expected).float().T)


@given(graphs(weights=st.integers(1, 9)))
def test_structural_features_equal_networkx(graph):
    directed, plain = nx.empty_graph(graph.num_nodes, nx.MultiDiGraph), simple(graph)
    weights = (graph.edge_weight / graph.edge_weight.mean()).tolist()
    directed.add_weighted_edges_from(zip(*graph.edge_index.tolist(), weights, strict=True))
    totals = [
        dict(way(weight=key)) for key in (None, "weight") for way in (directed.in_degree, directed.out_degree)
    ]
    logs = [np.log1p([*column.values()]) for column in (*totals, nx.average_neighbor_degree(plain))]
    expected = torch.tensor(np.array([*logs, [*nx.clustering(plain).values()]])).float().T
    torch.testing.assert_close(structural_features(dataset_of(graph)), expected)


def test_label_propagation_equals_pygs_on_unlabelled_nodes():
    generator = torch.Generator().manual_seed(0)
    edges = torch.tensor([*nx.connected_watts_strogatz_graph(60, 4, 0.3, seed=0).to_directed().edges]).T
    graph, train = (
        make_graph(60, edges, y=torch.randint(3, (60,), generator=generator)),
        torch.arange(0, 60, 3),
    )
    known = labels_of(dataset_of(graph), ClassTarget.numbered(3), train)
    (ours,) = Spreading.of(replace(dataset_of(graph), known_labels=known)).propagated(60, 0.8)
    theirs = PyGLabelPropagation(60, 0.8)(graph.y, edges, train, post_step=lambda out: out)
    others = ~torch.isin(torch.arange(60), train)
    torch.testing.assert_close(
        (ours + known.prior)[others], (theirs / theirs.sum(1, True))[others], atol=1e-4, rtol=0
    )


def test_substructures_are_the_classes_of_the_weisfeiler_lehman_test():
    trees = [nx.random_labeled_tree(9, seed=seed) for seed in range(12)]
    members = [make_graph(9, torch.tensor([*tree.to_directed().edges]).T, torch.ones(9, 1)) for tree in trees]
    for tree in trees:
        nx.set_node_attributes(tree, "a", "kind")
    hashes = [nx.weisfeiler_lehman_subgraph_hashes(tree, node_attr="kind", iterations=2) for tree in trees]
    theirs = [by_node[node][-1] for by_node in hashes for node in range(9)]
    ours = substructures(join_graphs(members, True))[-1].tolist()
    assert len({*ours}) == len({*theirs}) == len({*zip(ours, theirs, strict=True)}) > 10


@pytest.mark.parametrize("form", ["dense", "sparse", "edge", "pyg layer"])
def test_a_step_reads_none_of_the_labels_that_it_predicts(form):
    def first_steps(y):
        data = ring(x=torch.eye(120)) if form == "sparse" else ring()
        data.y = y
        if form == "edge":
            data.edge_label_index = data.edge_index[:, :130]
        stage = torch.arange(len(y)) % 5
        data.update({"train_mask": stage < 3, "val_mask": stage == 3, "test_mask": stage == 4})
        layer = ["model._target_=torch_geometric.nn.GCNConv"] if form == "pyg layer" else []
        task = "task=edge" if form == "edge" else "task=node"
        config = hoplab.compose("data=python", task, "data.derived=[labels]", *layer)
        return [*build_task(Job(config, data=data)).batches("train")]

    y = torch.randint(3, (130 if form == "edge" else 120,), generator=torch.Generator().manual_seed(0))
    steps = first_steps(y)
    assert sum(len(step.y) for step in steps) == len(y) * 3 // 5
    hidden = steps[0].inputs.rows
    if form == "edge":
        hidden = (ring().edge_index[:, :130, None] == hidden[steps[0].pairs][:, None]).all(0).nonzero()[:, 0]
    others = first_steps(y.index_put((hidden,), y[hidden.roll(1)]))  # the prior stays as it is
    assert not torch.equal(steps[0].y, others[0].y)
    assert torch.equal(to_dense(steps[0].inputs.x), to_dense(others[0].inputs.x))
    assert not torch.equal(to_dense(steps[1].inputs.x), to_dense(others[1].inputs.x))


@pytest.mark.parametrize("option", ["data.fanout=[5,5]", "task.consistency=1", "task=link"])
def test_labels_are_refused_where_they_cannot_be_hidden(train, option):
    with pytest.raises(HoplabError, match=r"data\.derived"):
        train("model=sage", "data.derived=[labels]", option, data=ring())


@pytest.mark.parametrize("model", ["gcn task.decoder=dot", "gcn task.decoder=mlp", "heuristic", "boosting"])
def test_top_links_are_the_best_scored_pairs(train, planted, model, monkeypatch):
    monkeypatch.setattr("hoplab.inference.top_links._PATHS_PER_BLOCK", 300)
    run = hoplab.load(
        train(*planted(), "task=link", "task.common_neighbours=true", *f"model={model}".split())
    )
    asked, everyone = ["0", "7", "100", "239"], range(240)
    top, linked = run.predict(top=5, ids=asked), simple(run.training.source.data)
    near = simple(run.graph)
    for name in asked:
        node = run.ids.index(name)
        free = [other for other in everyone if other != node and not linked.has_edge(node, other)]
        if model == "boosting":
            free = [other for other in free if nx.common_neighbors(near, node, other)]
        scores = run.predict(pairs=[(name, run.ids[other]) for other in free]).score
        assert [*top[top.source == name].score] == pytest.approx([*scores.nlargest(5)], abs=1e-4)
