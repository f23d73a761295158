"""New nodes join the stored graph, as if their rows were appended to the old files."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hoplab
from hoplab import HoplabError

NEW_EDGES = pd.DataFrame(
    {"source": ["z1", "z1", "z2"], "target": ["papers001", "z2", "papers004"], "weight": 2}
)
NEW_NODES = pd.DataFrame(
    {
        "id": ["z1", "z2"],
        "pages": [9.0, 17],
        "venue": "north",
        "title": ["a gene", "a proof"],
        "topic": "maths",
    }
)


def appended(old, new):
    return {key: pd.concat([old[key], new[key]], ignore_index=True) for key in old}


def assert_same(first, second):
    first, second = (table.set_index("id").sort_index() for table in (first, second))
    pd.testing.assert_frame_equal(first, second, atol=1e-6)


def test_with_features(papers, train, tmp_path):
    old = {key: pd.read_csv(path) for key, path in papers(count=40).items()}
    old["edges"]["weight"] = 1
    new = {"edges": NEW_EDGES, "nodes": NEW_NODES}
    run = hoplab.load(train("data.label=topic", "trainer.max_epochs=1", data=old))
    assert_same(run.predict(new), run.predict(appended(old, new)))
    assert run.evaluate(new)["all"]["count"] == 2

    changed = old["nodes"].iloc[[2]].assign(pages=99.0)
    mixed = new | {"nodes": pd.concat([NEW_NODES, changed])}
    with pytest.raises(HoplabError, match=r"data.join=true"):
        run.predict(mixed)
    assert_same(
        run.predict(mixed, join=True), run.predict(appended(old | {"nodes": old["nodes"].drop(2)}, mixed))
    )
    assert len(run.predict(new, join=False, unknown="add")) == 4

    between_known = pd.DataFrame({"source": ["papers001"], "target": ["papers002"], "weight": 5})
    grown = appended(old, {"edges": between_known, "nodes": None})
    assert_same(run.predict(between_known, join=True), run.predict(grown))

    run.export(tmp_path / "export")
    with pytest.raises(HoplabError, match="not its export"):
        hoplab.load(tmp_path / "export").predict(new, join=True)


def test_with_no_features(train):
    club, new = nx.karate_club_graph(), nx.Graph([("fan", 4), ("fan", 10)])
    run = hoplab.load(train("data.label=club", "data.weight=false", "trainer.max_epochs=1", data=club))
    assert_same(run.predict(new), run.predict(nx.compose(club, new)))


def test_with_a_file_of_features(train, tmp_path):
    x = np.random.default_rng(0).normal(size=(32, 3))
    edges, nodes = (
        pd.DataFrame({"u": range(31), "v": range(1, 32)}),
        pd.DataFrame({"id": range(32), "y": [0, 1] * 16}),
    )
    for name, part in {"old": x[:30], "new": x[30:], "all": x}.items():
        np.save(tmp_path / f"{name}.npy", part)
    old = {"edges": edges[:29], "nodes": nodes[:30]}
    run = hoplab.load(train(f"data.features={tmp_path / 'old.npy'}", "trainer.max_epochs=1", data=old))
    assert_same(
        run.predict(edges=edges[29:], nodes=nodes[30:], features=tmp_path / "new.npy"),
        run.predict(edges=edges, nodes=nodes, features=tmp_path / "all.npy"),
    )
