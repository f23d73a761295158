import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from hoplab import HoplabError
from hoplab.data.tables.column_encoders import Numbers
from hoplab.data.tables.user_files import files
from hoplab.ops import to_dense

EDGE = "source,target\na,b\n"


def features(graph, prefix=""):
    return to_dense(graph.data.x)[:, [name.startswith(prefix) for name in graph.feature_names]].numpy()


def test_encodings_match_scikit_learn(papers):
    paths = papers()
    graph, nodes = files(**paths, label="topic"), pd.read_csv(paths["nodes"])
    expected = {
        "pages": StandardScaler().fit_transform(nodes[["pages"]]),
        "venue": OneHotEncoder().fit_transform(nodes[["venue"]]).toarray(),
        "title": TfidfVectorizer(min_df=2).fit_transform(nodes["title"]).toarray(),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(features(graph, name), values, atol=1e-6)
    assert graph.num_features == sum(values.shape[1] for values in expected.values())


def test_labels_change_no_feature(papers):
    paths = papers()
    before = files(**paths, label="topic")
    nodes = pd.read_csv(paths["nodes"])
    nodes.assign(topic=nodes["topic"].to_numpy()[::-1]).to_csv(paths["nodes"], index=False)
    after = files(**paths, label="topic")
    assert after.data.x.to_dense().equal(before.data.x.to_dense())
    assert after.fingerprint != before.fingerprint


def test_ids_labels_and_splits_are_no_features(read):
    rows = [
        f"{n},{'ab'[n] if n < 2 else n},u-{n * 37},{n % 2},{('train', 'test')[n % 2]},{n * n}"
        for n in range(20)
    ]
    nodes = "\n".join([",id,handle,class,Split,score", *rows])
    assert read(EDGE, nodes).feature_names == ["score"]
    assert read(EDGE, nodes, ignore="SCORE").data.x is None
    with pytest.raises(HoplabError, match="is no feature"):
        read(EDGE, nodes, features=["class"])


def test_gaps_get_the_mean_and_a_mark(read):
    graph = read(EDGE, "id,size\na,1\nb,NA\nc,3\nd,\n")
    assert graph.feature_names == ["size", "size is blank"]
    assert features(graph).tolist() == [[-1, 0], [0, 1], [1, 0], [0, 1]]


@pytest.mark.parametrize(
    "cells",
    [
        ("1,200.5", "-3"),
        ("1.200,5", "\N{MINUS SIGN}3"),
        ("$1 200.50", "(3)"),
        ("1.2005E3", "-3.0"),
        ("1200.5", "3-"),
    ],
)
def test_spellings_of_numbers(read, cells):
    graph = read(EDGE, "id\tsize\na\t{}\nb\t{}\n".format(*cells))
    assert graph.encoding["nodes"][0]["shift"] == [(1200.5 - 3) / 2]


def test_a_word_among_numbers_is_not_taken_for_a_category(read):
    nodes = "id,size\na,1.5\nb,2\nc,7\nd,9\ne,11\nf,tbd\n"
    with pytest.raises(HoplabError, match=r"'tbd'.*data.missing=\[tbd\]"):
        read(EDGE, nodes)
    assert read(EDGE, nodes, missing=["tbd"]).feature_names == ["size", "size is blank"]


@settings(max_examples=100)
@given(
    st.lists(st.floats(-(2**40), 2**40, width=32) | st.just(np.nan) | st.just(0.0), min_size=1, max_size=40)
)
def test_scaling_is_finite_and_keeps_the_order(values):
    column = np.array(values)[:, None]
    scaled = Numbers.fit("x", column).encode_matrix(column)
    assert np.isfinite(scaled).all()
    order = np.argsort(column[:, 0])[: (~np.isnan(column)).sum()]
    assert (np.diff(scaled[order, 0]) >= 0).all()


def test_matrices_follow_the_nodes(read, tmp_path):
    flags = np.array([[0, 1, 1], [1, 0, 0]])
    np.save(tmp_path / "x.npy", flags)
    scipy.sparse.save_npz(tmp_path / "x.npz", scipy.sparse.csc_array(flags))
    (tmp_path / "x.json").write_text(json.dumps({"a": [0], "b": [2, 1, 2]}))
    for name in ("x.npy", "x.npz", "x.json"):
        assert features(read(EDGE, "id\nb\na\n", features=tmp_path / name)).tolist() == flags.tolist()
    with pytest.raises(HoplabError, match="has 2 rows, but there are 3 nodes"):
        read(EDGE, "id\nb\na\nc\n", features=tmp_path / "x.npy")
    np.save(tmp_path / "x.npy", np.array([{}, {}]))
    with pytest.raises(HoplabError, match="no Python objects"):
        read(EDGE, "id\nb\na\n", features=tmp_path / "x.npy")


def test_edge_columns_become_attributes(read):
    graph = read("u,v,kind,km\nb,c,rail,30\na,b,road,10\n", edge_features=["kind", "km"])
    by_edge = dict(
        zip(map(tuple, graph.data.edge_index.T.tolist()), graph.data.edge_attr.tolist(), strict=True)
    )
    assert by_edge == {(0, 1): [0, 1, -1], (1, 0): [0, 1, -1], (1, 2): [1, 0, 1], (2, 1): [1, 0, 1]}


def test_spellings_of_a_class_are_one_class(read):
    graph = read(EDGE, "id,kind,grade\na,Cat,10\nb,cat,2.0\nc,Cat,2\nd,dog,NA\n", label=["kind", "grade"])
    assert graph.target.columns == {"kind": ["Cat", "dog"], "grade": ["2", "10"]}
    assert graph.data.y.tolist() == [[0, 1], [0, 0], [0, 0], [1, -1]]
