"""One graph in each format that people have it in."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.io import read_tu_data

import hoplab
from hoplab import HoplabError
from hoplab.data.datasets.sources import as_dataset
from hoplab.data.tables.folds import with_folds
from hoplab.data.tables.user_files import files, smiles

MATRIX = np.array([[0, 2, 0, 0], [0, 0, 1.5, 0], [3, 0, 0, 0], [0, 0, 0, 0]])
NAMES = ["Ada L", "Bob", "Cyd", "Dee"]


def adjacency(graph):
    weights = torch.ones(graph.num_edges) if graph.data.edge_weight is None else graph.data.edge_weight
    return (
        torch.zeros(graph.num_nodes, graph.num_nodes)
        .index_put_(tuple(graph.data.edge_index), weights)
        .tolist()
    )


def network(matrix):
    kind = nx.Graph if (matrix == matrix.T).all() else nx.DiGraph
    return nx.from_pandas_adjacency(pd.DataFrame(matrix, NAMES, NAMES), kind)


WRITERS = {
    "sparse.mat": lambda path, m: scipy.io.savemat(
        path, {"Problem": {"A": scipy.sparse.csc_array(m), "name": "x"}}
    ),
    "dense.mat": lambda path, m: scipy.io.savemat(path, {"mine": m}),
    "g.mtx": lambda path, m: scipy.io.mmwrite(path, scipy.sparse.coo_array(m)),
    "g.net": lambda path, m: nx.write_pajek(network(m), path),
    "g.json": lambda path, m: path.write_text(json.dumps(nx.node_link_data(network(m), edges="links"))),
    "named.csv": lambda path, m: pd.DataFrame(m, NAMES, NAMES).iloc[:, ::-1].to_csv(path),
    "numbered.csv": lambda path, m: pd.DataFrame(m).to_csv(path),
    "header.csv": lambda path, m: pd.DataFrame(m, columns=NAMES).to_csv(path, index=False),
    "bare.txt": lambda path, m: np.savetxt(path, m),
}


@pytest.mark.parametrize("name", WRITERS)
def test_direction_weights_and_isolated_nodes_survive(tmp_path, name):
    for key, matrix in [("graph", MATRIX), ("edges", MATRIX + MATRIX.T)]:
        WRITERS[name](tmp_path / name, matrix)
        assert adjacency(files(**{key: tmp_path / name})) == matrix.tolist()


def test_a_short_list_of_edges_is_no_matrix(read):
    assert read("p1,p2,km\n1,2,3\n2,3,3\n3,4,1\n").ids == ["1", "2", "3", "4"]


def test_a_table_of_nodes_labels_a_graph_file(tmp_path, read):
    WRITERS["g.mtx"](tmp_path / "g.mtx", MATRIX)
    (tmp_path / "nodes.csv").write_text("id,label\n4,x\n3,y\n2,y\n1,x\n")
    graph = files(edges=tmp_path / "g.mtx", nodes=tmp_path / "nodes.csv")
    assert adjacency(graph) == MATRIX[::-1, ::-1].tolist() and graph.data.y.tolist() == [0, 1, 1, 0]


def test_matlab_features_labels_and_several_matrices(tmp_path):
    path, x, group = tmp_path / "g.mat", [[1, 0], [0, 1], [1, 1], [0, 0]], [[0, 1], [1, 0], [0, 0], [0, 1]]
    sparse = {
        name: scipy.sparse.csc_array(np.array(m, float)) for name, m in [("Attributes", x), ("group", group)]
    }
    scipy.io.savemat(path, {"pays": MATRIX, "knows": MATRIX.T, **sparse})
    with pytest.raises(HoplabError, match=r"Which of pays, knows .*g.mat:pays"):
        files(graph=path)
    graph = files(graph=f"{path}:knows")
    assert (adjacency(graph), graph.data.x.tolist()) == (MATRIX.T.tolist(), x)
    assert graph.data.y.tolist() == [1, 0, -1, 1] and any("not used: pays" in note for note in graph.notes)


def test_pajek_sections_keep_their_directions(tmp_path):
    text = '% made up\n*Vertices 4\n1 "twin"\n2 "twin"\n*Arcs\n1 2 2\n*Edges\n2 3\n*Arcslist\n4 1 3\n'
    (tmp_path / "g.net").write_text(text)
    graph = files(graph=tmp_path / "g.net")
    assert graph.ids == ["1", "2", "3", "4"]
    assert adjacency(graph) == [[0, 2, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [1, 0, 1, 0]]


def test_json_links_by_position_and_gml_with_repeats(tmp_path):
    stored = {"nodes": [{"name": "é"}, {"name": "b"}], "links": [{"source": 1, "target": 0, "value": 3}]}
    (tmp_path / "g.json").write_text(json.dumps(stored))
    nodes = 'Creator "graph [" graph [ node [ id 1 label "é" ] node [ id 2 label "b" ]'
    edges = "edge [ source 1 target 2 value 1 ] edge [ source 1 target 2 value 2 ] ]"
    (tmp_path / "g.gml").write_text(f"{nodes} {edges}", encoding="utf-8")
    for name in ("g.json", "g.gml"):
        graph = files(graph=tmp_path / name)
        assert (graph.ids, adjacency(graph)) == (["é", "b"], [[0, 3], [3, 0]])


@pytest.mark.parametrize("name", ["g.mat", "g.mtx", "g.net", "g.json", "g.xlsx", "g.sdf"])
def test_a_file_that_is_not_what_it_says(tmp_path, name):
    (tmp_path / name).write_text("source,target\na,b\n")
    with pytest.raises(HoplabError, match=name):
        smiles(path=tmp_path / name) if name == "g.sdf" else files(edges=tmp_path / name)


def test_a_tu_folder_matches_pyg(tmp_path):
    parts = {
        "A": "1, 2\n2, 1\n3, 4\n4, 3\n4, 5\n5, 4",
        "graph_indicator": "1\n1\n2\n2\n2",
        "graph_labels": "1\n-1",
        "node_labels": "0\n1\n1\n0\n1",
        "edge_labels": "0\n0\n1\n1\n0\n0",
    }
    for part, text in parts.items():
        (tmp_path / f"T_{part}.txt").write_text(text + "\n")
    graph, (theirs, _, _) = files(graph=tmp_path), read_tu_data(str(tmp_path), "T")
    assert all(graph.data[key].equal(theirs[key]) for key in ("x", "y", "edge_attr"))
    assert graph.ptr.tolist() == [0, 2, 5] and graph.data.edge_index[0].tolist() == [0, 1, 2, 3, 3, 4]
    (tmp_path / "T_graph_labels.txt").write_text("1\n2\n3\n")
    with pytest.raises(HoplabError, match="one for each of the 2 graphs"):
        files(graph=tmp_path)


def test_masks_in_npz_give_the_split(read, tmp_path):
    masks = np.eye(3, dtype=bool)[[1, 2, 0]]
    np.savez(tmp_path / "s.npz", train_mask=masks[0], val_mask=masks[1], test_mask=masks[2])
    graph = with_folds(read("u,v\na,b\n", "id\na\nb\nc\n"), tmp_path / "s.npz")
    assert graph.public_splits.tolist() == [masks.tolist()]


def test_a_split_of_links_is_refused_with_the_reason(read):
    with pytest.raises(HoplabError, match="Links are split at random"):
        read("source,target,part\na,b,train\nb,c,test\n", split="part")


def tables():
    edges = pd.DataFrame({"source": [7, 8, 9], "target": [8.0, 9.0, 7.0], "weight": [1.5, 2, 4]})
    nodes = {"id": [9, 8, 7, 6], "size": [1.5, None, 3, 4], "label": ["x", "y", "x", "y"]}
    return edges, pd.DataFrame(nodes | {"since": pd.date_range("2020-01-30", periods=4)})


def test_workbooks_and_frames_match_csv(read, tmp_path):
    import polars as pl

    edges, nodes = tables()
    clean, path = (
        read(edges.astype({"target": int}).to_csv(index=False), nodes.to_csv(index=False)),
        tmp_path / "b.xlsx",
    )
    with pd.ExcelWriter(path) as book:
        edges.to_excel(book, sheet_name="Paid to", index=False, startrow=2, startcol=1)
        nodes.to_excel(book, sheet_name="Nodes", index=False)
        book.sheets["Paid to"]["B1"] = "Payments"
    with pytest.raises(HoplabError, match=r"Name one, as in .*b.xlsx:Paid to"):
        files(edges=path, nodes=path)
    in_polars = [pl.DataFrame(frame.to_dict("list")) for frame in (edges, nodes)]
    for other in [
        files(edges=f"{path}:Paid to", nodes=path),
        as_dataset({"edges": edges, "nodes": nodes.astype({"label": "category"})}),
        as_dataset({"edges": tmp_path / "edges.csv", "nodes": nodes.set_index("id").rename_axis(None)}),
        as_dataset({"edges": in_polars[0].lazy(), "nodes": in_polars[1]}),
    ]:
        assert (other.ids, other.fingerprint) == (["9", "8", "7", "6"], clean.fingerprint)


@settings(max_examples=5)
@given(st.lists(st.tuples(st.text("ab,'\"é", min_size=1), st.integers(0, 9)), min_size=1, max_size=5))
def test_a_frame_keeps_any_ids(pairs):
    frame = pd.DataFrame(pairs, columns=["x'); DROP TABLE t; --", "b"], index=range(5, 5 + len(pairs)))
    graph = as_dataset(frame, {"directed": True})
    assert {(graph.ids[a], graph.ids[b]) for a, b in graph.data.edge_index.T} == {
        (a, str(b)) for a, b in pairs
    }


def test_frames_train_and_predict(train):
    edges = pd.DataFrame({"a": list("aabbccdde"), "b": list("bccddeeff")})
    run = hoplab.load(
        train("model=gcn", "trainer.max_epochs=1", "data.source=b", "data.target=a", data=edges)
    )
    scores = run.predict(edges, pairs=pd.DataFrame({"b": ["a"], "a": ["f"]}))
    assert scores.equals(run.predict(edges=edges, pairs=[("a", "f")]))


def test_molecules_in_sdf_and_in_a_frame(train, tmp_path):
    chem = pytest.importorskip("rdkit.Chem")
    frame = pd.DataFrame(
        {"smiles": ["C" * n + end for n in range(1, 6) for end in "ON"], "toxic": [0, 1] * 5}
    )
    with chem.SDWriter(str(tmp_path / "m.sdf")) as writer:
        for text, toxic in frame.to_numpy():
            molecule = chem.MolFromSmiles(text)
            molecule.SetProp("toxic", str(toxic))
            writer.write(molecule)
    trained = train(
        "model=gcn", "trainer.max_epochs=1", "data.scaffolds=off", "data.fractions=[0.6,0.2,0.2]", data=frame
    )
    run = hoplab.load(trained)
    assert smiles(path=tmp_path / "m.sdf").fingerprint == run.training.source.fingerprint
    assert run.predict(frame[["smiles"]]).equals(run.predict(path=tmp_path / "m.sdf"))
