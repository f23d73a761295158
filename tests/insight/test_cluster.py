import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graphs import dataset_of, graphs
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, silhouette_score
from sklearn.preprocessing import normalize

import hoplab
from hoplab.inference import clusters
from hoplab.inference.clusters import find_clusters, modularity


@given(graphs(weights=st.sampled_from([0.5, 1, 3])), st.randoms())
def test_modularity_is_that_of_networkx(graph, random):
    assume(graph.num_edges)
    found = np.array([random.randrange(3) for _ in range(graph.num_nodes)])
    reference = nx.empty_graph(graph.num_nodes, nx.MultiDiGraph)
    reference.add_weighted_edges_from(
        zip(*graph.edge_index.tolist(), graph.edge_weight.tolist(), strict=True)
    )
    groups = [set(np.flatnonzero(found == n).tolist()) for n in set(found)]
    assert modularity(dataset_of(graph), found) == pytest.approx(nx.community.modularity(reference, groups))


@pytest.mark.parametrize("is_sampled", [False, True])
def test_the_silhouette_finds_planted_groups_and_the_largest_comes_first(monkeypatch, is_sampled):
    if is_sampled:
        monkeypatch.setattr(clusters, "SILHOUETTE_ITEMS", 80)
        monkeypatch.setattr(clusters, "_START_ITEMS", 80)
    points, truth = make_blobs([90, 70, 50, 30], n_features=8, random_state=0)
    found, silhouettes = find_clusters(points, None, max_k=7)
    assert list(silhouettes) == [2, 3, 4, 5, 6, 7]
    np.testing.assert_array_equal(found, truth)


@pytest.mark.parametrize("count", [1, 2, 20])
def test_points_that_are_all_alike_make_one_cluster(count):
    found, silhouettes = find_clusters(np.ones((count, 3)), None)
    assert (found.tolist(), silhouettes) == ([0] * count, {})


def test_the_printed_scores_are_those_of_the_written_clusters(command, nodes):
    scores = json.loads(command("cluster", nodes, "-k", 3, "--json").out)
    found, run = pd.read_csv(f"{nodes.name}-clusters.csv")["cluster"], hoplab.load(nodes)
    y, test = run.graph.y.numpy(), run.training.split.test.numpy()
    groups = [set(members) for members in found.groupby(found).groups.values()]
    reference = nx.empty_graph(90)
    reference.add_edges_from(run.graph.edge_index.T.tolist())
    assert (scores.pop("sizes"), scores.pop("silhouettes")) == (found.value_counts().tolist(), {})
    assert scores == pytest.approx(
        {
            "k": 3,
            "silhouette": silhouette_score(normalize(run.embed()), found),
            "modularity": nx.community.modularity(reference, groups),
            "nmi": normalized_mutual_info_score(y, found),
            "ari": adjusted_rand_score(y, found),
            "test/nmi": normalized_mutual_info_score(y[test], found[test]),
            "test/ari": adjusted_rand_score(y[test], found[test]),
        },
        abs=1e-5,
    )


def test_labels_have_no_say_in_the_clusters(nodes):
    run = hoplab.load(nodes)
    unlabelled = replace(run, task=run.task.on(replace(run.training, dataset=run.dataset.updated(y=None))))
    with_labels, without = run.cluster(max_k=5), unlabelled.cluster(max_k=5)
    pd.testing.assert_frame_equal(with_labels.table, without.table)
    assert list(without.scores) == ["silhouette", "modularity"]


def test_new_data_is_scored_by_its_labels_if_it_has_any(command, train):
    table = pd.DataFrame({"id": range(40), "size": np.arange(40) / 7, "kind": np.repeat(["a", "b"], 20)})
    table.to_csv("nodes.csv", index=False)
    table.drop(columns="kind").to_csv("bare.csv", index=False)
    pd.DataFrame({"source": range(39), "target": range(1, 40)}).to_csv("edges.csv", index=False)
    folder = train("data=files", "data.edges=edges.csv", "data.nodes=nodes.csv", "data.label=kind").folder
    own, labelled, bare = (
        json.loads(command("cluster", folder, *files, "-k", 2, "--json").out)
        for files in [[], *(["data.edges=edges.csv", f"data.nodes={name}.csv"] for name in ("nodes", "bare"))]
    )
    assert labelled["nmi"] == own["nmi"] and "test/nmi" not in labelled
    assert bare["sizes"] == own["sizes"] and "nmi" not in bare


def test_a_collection_clusters_whole_graphs(command, collection):
    out = command("cluster", collection, "--max-k", 2, "-o", "found.csv").out
    assert "2 clusters of 45 graphs" in out and "Raise --max-k" in out
    assert "nmi" in out and "modularity" not in out
    assert pd.read_csv("found.csv")["id"].tolist() == list(range(45))
