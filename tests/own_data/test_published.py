"""Graphs as people published them. The counts are those of their sources."""

import zipfile

import pytest

import hoplab
from hoplab import HoplabError
from hoplab.data.tables.user_files import files

ROUTES = {"edges": "openflights/routes.dat", "nodes": "openflights/airports.dat"}


@pytest.mark.parametrize(
    ("paths", "nodes", "edges"),
    [
        ({"edges": "twitch-ptbr/PTBR_edges.csv", "nodes": "twitch-ptbr/PTBR_target.csv"}, 1912, 2 * 31299),
        ({"edges": "asoiaf/asoiaf-all-edges.csv", "nodes": "asoiaf/asoiaf-all-nodes.csv"}, 796, 2 * 2823),
        ({"edges": "snap-ca-grqc/ca-GrQc.txt"}, 5242, 28980),
        ({"graph": "political-books/political-books-network.graphml"}, 105, 2 * 441),
        ({"graph": "gephi-samples/lesmiserables.gml"}, 77, 2 * 254),
        ({"graph": "gephi-samples/LesMiserables.gexf"}, 77, 254),
        ({"graph": "filtered-wikipedia-npz/chameleon_filtered.npz"}, 890, 2 * 8854),
    ],
)
def test_they_need_no_option(user_files, paths, nodes, edges):
    graph = files(**{key: user_files / path for key, path in paths.items()})
    assert (graph.num_nodes, graph.num_edges) == (nodes, edges)


def test_each_message_leads_on_for_openflights(user_files):
    paths = {key: user_files / path for key, path in ROUTES.items()}
    with pytest.raises(HoplabError, match=r"data.source=COLUMN.*2: 'AER'.*4: 'KZN'"):
        files(**paths)
    with pytest.raises(HoplabError, match=r"has 476 rows with a node .* blank node.*data.unknown=drop"):
        files(**paths, source=3, target=5)
    assert "NAN" in files(**paths, source=2, target=4, unknown="drop").ids


def test_cora_with_no_header(user_files, train_on, tmp_path):
    zipfile.ZipFile(user_files / "cora-linqs/cora.zip").extractall(tmp_path)
    paths = {"edges": tmp_path / "cora/cora.cites", "nodes": tmp_path / "cora/cora.content"}
    assert train_on(paths, "data.label=-1", "trainer.max_epochs=5").metrics["test/acc"] > 0.85


def test_lastfm_with_no_features(user_files, train_on):
    stem = user_files / "lastfm-asia/lastfm_asia"
    run = train_on({"edges": f"{stem}_edges.csv", "nodes": f"{stem}_target.csv"}, "trainer.max_epochs=15")
    assert run.metrics["test/acc"] > 0.8


def test_bbbp_and_a_new_molecule(user_files, train, tmp_path):
    pytest.importorskip("rdkit")
    run = train("data=smiles", f"data.path={user_files / 'moleculenet/BBBP.csv'}", "trainer.max_epochs=15")
    assert run.metrics["test/auroc"] > 0.65
    (tmp_path / "new.csv").write_text("smiles\n[Cl].CC(C)NCC(O)COc1cccc2ccccc12\n")
    loaded = hoplab.load(run)
    assert loaded.predict(path=tmp_path / "new.csv")["p_1"][0] == pytest.approx(
        loaded.predict()["p_1"][0], abs=1e-5
    )
