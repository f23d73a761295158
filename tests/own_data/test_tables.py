"""Files as people save them give the same graph, or an error that names the cause."""

import csv
import gzip
import io
import os
from itertools import pairwise

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hoplab import HoplabError
from hoplab.data.tables.reader import read_dataset
from hoplab.data.tables.table_options import Options
from hoplab.data.tables.user_files import files

EDGES = "source,target,weight\n007,7,1.5\n7,NAN,2.25\nNAN,d,0.5\nd,007,4\n"
NODES = "id,size,kind,label\n007,1.5,x,yes\n7,2.25,y,no\nNAN,,x,yes\nd,-4,y,no\ne,8,y,\n"


def links(graph):
    weights = [1] * graph.num_edges if graph.data.edge_weight is None else graph.data.edge_weight.tolist()
    return {
        (graph.ids[a], graph.ids[b]): w
        for (a, b), w in zip(graph.data.edge_index.T.tolist(), weights, strict=True)
    }


def by_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVINGS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2),
    "title with other line ends": lambda text: "My network\r\n\r\n" + text,
    "pasted from Markdown": lambda text: f"```csv\n{text}```\n",
    "title": lambda text: "My network\n\n" + text,
    "title with CRLF": lambda text: ("My network\n\n\n" + text).replace("\n", "\r\n"),
    "title with commas": lambda text: "Exported on Monday, 2 May, by us, all\nSheet 1,,\n" + text,
    "comments": lambda text: "# made, by, hand\n" + text + "# the end\n",
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n  \n"),
    "padding": by_line(lambda line: " " + line.replace(",", " , ") + " "),
    "quotes": by_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "trailing separators": by_line(lambda line: line + ",,"),
    "upper-case header": lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "header repeated": lambda text: text + text.partition("\n")[0] + "\n",
    "columns reversed": by_line(lambda line: ",".join(line.split(",")[::-1])),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_other_savings_give_the_same_graph(read, saving):
    clean, other = read(EDGES, NODES), read(SAVINGS[saving](EDGES), SAVINGS[saving](NODES))
    assert other.fingerprint == clean.fingerprint
    assert other.ids == ["007", "7", "NAN", "d", "e"]
    assert other.target.class_names == ["no", "yes"] and other.data.y.tolist() == [1, 0, 1, 0, -1]
    assert links(other)["7", "007"] == 1.5


def test_gzip_parquet_and_odd_file_names(read, tmp_path):
    clean = read(EDGES, NODES)
    (tmp_path / "it's [1]*.csv.gz").write_bytes(gzip.compress(EDGES.encode()))
    duckdb.read_csv(str(tmp_path / "nodes.csv")).write_parquet(str(tmp_path / "nodes.parquet"))
    other = files(edges=tmp_path / "it's [1]*.csv.gz", nodes=tmp_path / "nodes.parquet")
    assert (other.ids, links(other)) == (clean.ids, links(clean))
    assert other.data.x.equal(clean.data.x)


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3\n",
        "  1   2\n  2\t3\n",
        "a link\n# From\tTo\n1\t2\n2\t3\n",
        "from,to\n1,2\n2,3",
        "a,b\n1,2\n2,3\n",
    ],
)
def test_bare_lists(read, text):
    assert set(links(read(text, directed=True))) == {("1", "2"), ("2", "3")}


def test_line_ends_may_change_far_down(read):
    assert read("u,v\r\n" + f"{'a' * 9_000},b\r\n" * 40 + 'b,"c"\nc,d\n').ids[1:] == ["b", "c", "d"]


def test_a_row_of_units_is_left_out(read):
    assert links(read(EDGES.replace("\n", "\n,,(kg)\n", 1))) == links(read(EDGES))


def test_hashtags_are_no_comments(read):
    assert read("#a,#b\n#b,#c\n").ids == ["#a", "#b", "#c"]


@settings(max_examples=25)
@given(
    st.lists(
        st.text("ab07 ,;\"'\t=é\n", min_size=1, max_size=5).map(lambda s: f"x{s}x"),
        min_size=2,
        max_size=6,
        unique=True,
    ),
    st.sampled_from(",;\t"),
)
def test_any_ids_survive(read, ids, separator):
    pairs, text = list(pairwise(ids)), io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([("source", "target"), *pairs])
    assert set(links(read(text.getvalue(), directed=True))) == set(pairs)


def test_column_names_stay_text(read):
    name = "x'); DROP TABLE t; --"
    assert read("u,v\na,b\n", f"id,{name}\na,1.5\nb,2.5\n").feature_names == [name]


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        (EDGES + "7,ghost,1\n", NODES, r"edges.csv has 1 row .*'ghost'.*data.unknown=drop"),
        (EDGES, NODES + "7,1,x,no\n", r"nodes.csv repeats 1 id, such as '7'.*data.repeated=first"),
        ("u,v\n1,2\n2,3\n", "id,new_id\n1,2\n2,3\n3,1\n", "data.id=id or data.id=new_id"),
        (EDGES + "7,d\n", NODES, "the row '7,d' does not"),
        (EDGES + "7,d,1,5\n", NODES, "the row '7,d,1,5' does not"),
        (EDGES + '7,"d,1\nd,7,1\n', NODES, "edges.csv"),
        (EDGES + "7,d,heavy\n", NODES, "should hold numbers, but has 'heavy'"),
        (EDGES + "7,d,-1\n", NODES, "negative weights.*data.weight=false"),
        ("u;v;weight\na;b;1,234\n", None, "data.decimal=point or data.decimal=comma"),
        ("ann,bob\ncy,di\n", None, "data.header=true"),
        ("a,b,c,d\n1,2,3,4\n", None, "data.source=COLUMN.*0: 'a'"),
        ("u,v\nå,b\n".encode("latin-1"), None, "not UTF-8"),
        ("u,v\na,b\n".encode("utf-16"), None, "UTF-8"),
        (EDGES, NODES + "Total,7.75,,\n", "ends in a row named Total"),
        (EDGES + "7,d\0,1\n", NODES, "Line 6 .* has a NUL character"),
        ("", None, "has no rows"),
        ("source,target\n", None, "has no rows"),
        ("u,v\na,b\n", "id,label\na,NA\nb,EU\nc,EU\nd,NA\n", r"data.missing=\[NA\]"),
    ],
)
def test_doubt_stops_with_the_cause_and_the_fix(read, edges, nodes, message):
    with pytest.raises(HoplabError, match=message):
        read(edges, nodes)


def test_the_options_settle_it(read):
    ghost = EDGES + "7,ghost,1\n"
    assert links(read(ghost, NODES, unknown="drop")) == links(read(EDGES, NODES))
    assert links(read(ghost, NODES, unknown="add"))["ghost", "7"] == 1
    assert read(EDGES, NODES + "7,1,x,yes\n", repeated="first").data.y.tolist() == [1, 0, 1, 0, -1]
    assert links(read("u;v;weight\na;b;1,250\n", decimal="comma"))["a", "b"] == 1.25
    assert links(read("u;v;weight\na;b;1,250\n", decimal="point"))["a", "b"] == 1250
    assert read("ann,bob\ncy,di\n", header=False).ids == ["ann", "bob", "cy", "di"]
    assert set(links(read("a,b,c,d\n1,2,3,4\n", source="B", target=-1, directed=True))) == {("2", "4")}
    regions = "id,label\na,NA\nb,EU\nc,EU\nd,NA\n"
    assert read("u,v\na,b\n", regions, missing=[]).target.class_names == ["EU", "NA"]


def test_the_id_is_the_column_that_the_edges_use(read):
    assert read("u,v\n0,1\n1,2\n", "id,new_id\n901,2\n902,0\n903,1\n").ids == ["2", "0", "1"]


def test_direction_and_repeats(read):
    assert links(read("u,v,weight\na,b,2\nb,a,2\n")) == {("a", "b"): 2, ("b", "a"): 2}
    assert links(read("u,v,weight\na,b,2\nb,a,3\na,a,1\n")) == {("a", "b"): 5, ("b", "a"): 5, ("a", "a"): 1}
    assert links(read("u,v,weight\na,b,2\na,b,1\nb,a,4\n", directed=True)) == {("a", "b"): 3, ("b", "a"): 4}
    typed = read("Source,Target,Type\na,b,Directed\nb,c,Undirected\n")
    assert set(links(typed)) == {("a", "b"), ("b", "c"), ("c", "b")}


def test_an_edit_is_never_served_from_the_cache(read, tmp_path):
    read("u,v\na,b\n")
    path = tmp_path / "edges.csv"
    before = path.stat()
    path.write_text("u,v\na,c\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert files(edges=path).ids == ["a", "c"]


def test_a_wide_table_is_read_in_groups_of_columns(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    rows = [["id", "kind", *(f"f{n:02}" for n in range(30)), "", ""]]
    rows += [
        [f"n{n}", "ab"[n % 2], *(f"{value:.3f}" for value in rng.normal(size=29)), "xyz"[n % 3], "", ""]
        for n in range(40)
    ]
    (tmp_path / "nodes.csv").write_text("\n".join(map(",".join, rows)))
    (tmp_path / "edges.csv").write_text("source,target\nn0,n1")
    options = Options.checked(
        {key: tmp_path / f"{key}.csv" for key in ("edges", "nodes")} | {"label": "kind"}
    )
    at_once = read_dataset(options)
    monkeypatch.setattr("hoplab.data.tables.sql._NARROW", 4)
    in_groups = read_dataset(options)
    assert in_groups.num_features == 32 and in_groups.notes == at_once.notes
    assert (in_groups.fingerprint, in_groups.names_fingerprint) == (
        at_once.fingerprint,
        at_once.names_fingerprint,
    )
