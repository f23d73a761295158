"""Graph files, collections, molecules and the splits that come with them."""

import json

import networkx as nx
import numpy as np
import pytest
import torch
from graphs import make_graph
from hypothesis import given
from hypothesis import strategies as st

import hoplab
from hoplab import HoplabError
from hoplab.data.dataset import Dataset
from hoplab.data.datasets.sources import as_dataset
from hoplab.data.splits import STAGES, SplitPlan, split_items
from hoplab.data.summary import homophily
from hoplab.data.tables.folds import with_folds
from hoplab.data.tables.user_files import files, smiles


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml"])
def test_graph_files_match_networkx(tmp_path, suffix):
    club, path = nx.karate_club_graph(), tmp_path / f"club.{suffix}"
    getattr(nx, f"write_{suffix}")(club, path)
    graph = files(graph=path, label="Club")
    dense = torch.zeros(34, 34).index_put_(tuple(graph.data.edge_index), graph.data.edge_weight)
    np.testing.assert_array_equal(dense, nx.to_numpy_array(club))
    assert [graph.target.class_names[y] for y in graph.data.y] == [club.nodes[n]["club"] for n in club]
    assert graph.fingerprint == as_dataset(club, {"label": "club"}).fingerprint
    within, chance = homophily(graph)
    assert (within - chance) / (1 - chance) == pytest.approx(
        nx.attribute_assortativity_coefficient(club, "club")
    )


def test_a_directed_networkx_graph_stays_directed():
    assert as_dataset(nx.DiGraph([("a", "b"), ("c", "b")])).data.edge_index.tolist() == [[0, 2], [1, 1]]


def test_arrays(tmp_path):
    stages = {f"{stage}_mask": np.arange(4) == n for n, stage in enumerate(STAGES)}
    np.savez(tmp_path / "g.npz", edge_index=[[0, 1, 2], [1, 2, 0]], x=np.eye(4), y=[0, 1, 1, -1], **stages)
    graph = files(graph=tmp_path / "g.npz", directed=True)
    assert graph.data.edge_index.tolist() == [[0, 1, 2], [1, 2, 0]]
    assert graph.data.x.equal(torch.eye(4)) and graph.data.y.tolist() == [0, 1, 1, -1]
    assert split_items(graph, SplitPlan()).test.tolist() == [2]


def test_a_collection_keeps_each_graphs_nodes_together(read):
    edges, labels = "graph_id,source,target\nB,1,2\nA,2,1\nB,2,3\n", "graph_id,label\nB,path\nA,pair\n"
    nodes = "graph_id,id,on\nA,1,1\nB,1,0\nB,2,1\nA,2,0\nB,3,0\n"
    graph = read(edges, nodes, labels, label="label", directed=True)
    assert (graph.ids, graph.ptr.tolist(), graph.data.y.tolist()) == (["B", "A"], [0, 3, 5], [1, 0])
    assert graph.data.edge_index.tolist() == [[0, 1, 4], [1, 2, 3]]
    assert graph.data.x[:, 0].tolist() == [0, 1, 0, 1, 0]
    assert read(edges, None, labels, label="label", directed=True).data.edge_index.equal(
        graph.data.edge_index
    )
    with pytest.raises(HoplabError, match="joins the graphs 'A' and 'B'"):
        read("source,target\n1,2\n", "graph_id,id\nA,1\nB,2\n", labels, label="label")


def test_a_list_of_networkx_graphs_trains_and_predicts(train):
    def shapes(sizes):
        made = [(make(size), make.__name__) for size in sizes for make in (nx.star_graph, nx.cycle_graph)]
        return [nx.Graph(graph, label=name) for graph, name in made]

    run = hoplab.load(
        train("trainer.max_epochs=30", "early_stopping.monitor=val/loss", data=shapes(range(4, 24)))
    )
    assert run.predict(shapes([30]))["prediction"].tolist() == ["star_graph", "cycle_graph"]
    assert run.predict(nx.cycle_graph(40))["prediction"].tolist() == ["cycle_graph"]


def test_a_split_column_is_followed_and_validation_comes_from_training(read):
    rows = [f"n{n},{n % 2},{'Test' if n < 4 else 'train'}" for n in range(22)]
    split = split_items(read("u,v\nn0,n1\n", "\n".join(["id,label,split", *rows])), SplitPlan())
    assert split.test.tolist() == [0, 1, 2, 3]
    assert split.sizes == {"train": 16, "val": 2, "test": 4}


def test_fold_files(read, tmp_path):
    graph = read("u,v\na,b\n", "id,label\na,x\nb,y\nc,x\nd,y\n")
    folds = [
        {"train": ["a", "b"], "valid": ["c"], "test": ["d"]},
        {"train": ["d"], "val": ["a"], "test": ["b"]},
    ]
    (tmp_path / "f.json").write_text(json.dumps(folds))
    (tmp_path / "f.csv").write_text("id,first,second\nd,test,train\nc,val,\nb,train,test\na,train,val\n")
    for name in ("f.json", "f.csv"):
        split = split_items(with_folds(graph, tmp_path / name), SplitPlan(fold=1))
        assert [split[stage].tolist() for stage in STAGES] == [[3], [0], [1]]
    for fold, message in [
        ({"train": ["a"], "test": ["a"]}, "'a' in two stages"),
        ({"train": ["z"], "test": []}, "'z'"),
    ]:
        (tmp_path / "f.json").write_text(json.dumps([fold]))
        with pytest.raises(HoplabError, match=message):
            with_folds(graph, tmp_path / "f.json")


def test_published_folds(train, real_data):
    path = real_data / "splits/errica/PROTEINS_full_splits.json"
    run = hoplab.load(
        train("data=proteins", f"data.split_file={path}", "data.fold=3", "trainer.max_epochs=1")
    )
    fold = json.loads(path.read_text())[3]
    assert run.training.split.test.tolist() == sorted(fold["test"])
    assert run.training.split.val.tolist() == sorted(fold["model_selection"][0]["validation"])


@given(
    st.lists(st.integers(1, 3), min_size=40, max_size=80),
    st.integers(0, 4),
    st.sampled_from([None, 5]),
    st.booleans(),
)
def test_no_scaffold_is_in_two_stages(sizes, seed, folds, is_ordered):
    groups = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    no_edges, y = torch.empty(2, 0, dtype=torch.long), groups % 2
    graph = Dataset(make_graph(len(y), no_edges, y=y), groups=groups, has_ordered_groups=is_ordered)
    split = split_items(graph, SplitPlan(seed=seed, folds=folds))
    assert sum(split.sizes.values()) == len(y)
    assert sum(len(groups[split[stage]].unique()) for stage in STAGES) == len(sizes)


def test_molecules(tmp_path):
    pytest.importorskip("rdkit")
    path = tmp_path / "m.csv"
    path.write_text("SMILES,toxic,sweet\nCC=O,1,\nnot one,0,0\nc1ccccc1O,0,1\nCc1ccccc1,,0\n")
    graph = smiles(path=path)
    assert graph.ids == ["CC=O", "c1ccccc1O", "Cc1ccccc1"] and graph.ptr.tolist() == [0, 3, 10, 17]
    assert graph.data.y.tolist() == [[1, -1], [0, 1], [-1, 0]]
    assert graph.data.x[:, graph.feature_names.index("element=O")].nonzero().ravel().tolist() == [2, 9]
    assert graph.data.edge_attr[:, :4].sum(0).tolist() == [6, 2, 0, 24]  # single, double, triple, aromatic
    assert graph.groups[0] != graph.groups[1] == graph.groups[2]
    assert "Left out 1 row with no valid SMILES, such as 'not one'." in graph.notes
