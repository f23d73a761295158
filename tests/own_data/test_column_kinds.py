"""Lists, short titles, dates and embedded text."""

import sys
import types
import zlib
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.preprocessing import MultiLabelBinarizer

import hoplab
from hoplab import HoplabError
from hoplab.data.datasets.sources import as_dataset
from hoplab.data.tables.reader import read_new_dataset

EDGE = pd.DataFrame({"source": ["n0"], "target": ["n1"]})
SETS = [[3, 17], [9], [17, 9, 3], [20, 3], [20], [9, 20], [17]]


def frames(cells):
    return {"edges": EDGE, "nodes": pd.DataFrame({"id": [f"n{n}" for n in range(len(cells))], "cell": cells})}


def column(cells, **options):
    return as_dataset(frames(cells), options)


def as_new(trained, cells):
    return read_new_dataset(trained, frames(cells), None, False, False, False).data.x


@pytest.mark.parametrize("spell", [",".join, "|".join, "; ".join, " ".join, str, list])
def test_lists_are_sets(spell):
    words = [[*map(str, items)] for items in SETS]
    graph = column([spell(items) for items in words])
    assert graph.feature_names == ["cell has 17", "cell has 20", "cell has 3", "cell has 9"]
    assert graph.data.x.tolist() == MultiLabelBinarizer().fit_transform(words).tolist()
    assert as_new(graph, [spell(["9", "9", "404"]), None]).tolist() == [[0, 0, 0, 1], [0, 0, 0, 0]]


def test_commas_alone_make_no_list():
    assert column(["Washington, DC", "Boston"] * 3).feature_names == ["cell=boston", "cell=washington, dc"]
    assert column(["1,5", "2,5", "1,25"]).feature_names == ["cell"]
    assert column(["1,5", "2,5", "1,25"], lists="cell").feature_names == ["cell has 1", "cell has 5"]


def test_a_list_of_labels_is_multi_label():
    graph = column(["War|Drama", "drama", "", "Comedy|Drama"], label="cell")
    assert (graph.target.kind, [*graph.target.columns]) == ("multilabel", ["Comedy", "Drama", "War"])
    assert graph.data.y.tolist() == [[0, 1, 1], [0, 1, 0], [-1, -1, -1], [1, 1, 0]]
    again = read_new_dataset(graph, frames(["War", "Comedy|Noir"]), None, True, False, False)
    assert again.data.y.tolist() == [[0, 0, 1], [1, 0, 0]]


def test_short_titles_are_text_and_names_are_not():
    titles = [f"Ab{n} Cd{n} {('Ltd', 'Council')[n % 2]}" for n in range(20)]
    assert column(titles).feature_names == ["cell: council", "cell: ltd"]
    names = [f"Ann{n} Lee{n // 2}" for n in range(20)]
    assert column(names).data.x is None and column([f"user {n}x" for n in range(20)]).data.x is None
    assert column(names, text="cell").num_features == 10


SPELLINGS = [
    "%d/%m/%Y %H:%M",
    "%m/%d/%y %I:%M %p",
    "%d.%m.%Y %H:%M:%S",
    "%a, %d %b %Y %H:%M",
    "%Y-%m-%dT%H:%MZ",
]


@settings(max_examples=10)
@given(
    st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(SPELLINGS),
)
def test_dates_in_any_spelling(times, spelling):
    times = [time.replace(second=0, microsecond=0) for time in [datetime(2021, 3, 25, 14, 30), *times]]
    graph = column([time.strftime(spelling) for time in times] + ["9999-12-31"])
    seconds = np.array([(time - datetime(1970, 1, 1)).total_seconds() for time in times])
    x = dict(zip(graph.feature_names, graph.data.x.T.numpy(), strict=True))
    np.testing.assert_allclose(x["cell"], [*(seconds - seconds.mean()) / (seconds.std() or 1), 0], atol=1e-5)
    assert x["cell is blank"].tolist() == [0] * len(times) + [1]
    if len(set(days := [time.weekday() for time in times])) > 1:
        np.testing.assert_allclose(
            x["cell: weekday (sine)"][:-1], np.sin(np.array(days) * 2 * np.pi / 7), atol=1e-6
        )


def test_counts_of_days_and_seconds_are_dates_under_such_a_name(read):
    rows = ["a,43831.5,1577880000,2020-01-01 12:00,43831", "b,44000,1592438400,2020-06-18,44000"]
    graph = read("u,v\na,b\n", "\n".join(["id,joined,created_at,date,salary", *rows]))
    seconds, dates, days, salary = graph.data.x.split(7, dim=1)
    assert seconds.equal(dates) and days.equal(dates) and salary.shape[1] == 1


def test_the_order_of_day_and_month_is_never_guessed():
    unclear = column(["1/2/2020", "3/4/2020"])
    assert unclear.data.x is None and any("data.day_first" in note for note in unclear.notes)
    graph = column(["1/2/2020", "3/4/2020"], day_first=True)
    assert graph.data.x.equal(column(["2020-02-01", "2020-04-03"]).data.x)
    assert as_new(graph, ["3/4/2020", "1/2/2020"]).equal(graph.data.x.flip(0))
    with pytest.raises(HoplabError, match="'13/14/2020' is no date"):
        as_new(graph, ["13/14/2020", "1/2/2020"])


@pytest.fixture
def loaded_models(monkeypatch):
    """Stands in for sentence-transformers, with a sum of random vectors of words. Lists each model loaded."""
    loaded = []

    class SentenceTransformer:
        def __init__(self, name, trust_remote_code):
            loaded.append(name)
            self.name = name

        def encode(self, texts, **options):
            def vector(word):
                return np.random.default_rng(zlib.crc32(f"{self.name}{word}".encode())).normal(size=12)

            return np.array([sum(map(vector, text.split())) for text in texts])

    monkeypatch.setitem(
        sys.modules, "sentence_transformers", types.SimpleNamespace(SentenceTransformer=SentenceTransformer)
    )
    return loaded


def test_a_text_model_is_cached_replayed_and_never_run_unasked(papers, train_on, loaded_models):
    paths, new = papers(count=40), papers("new", seed=1, count=20)
    trained = train_on(
        paths, "data.label=topic", "data.text_model=org/tiny", "model=gcn", "trainer.max_epochs=1"
    )
    run = hoplab.load(trained.folder)
    assert sum(name.startswith("title[") for name in run.feature_names) == 12
    with pytest.raises(HoplabError, match=r"'org/tiny'.*--trust"):
        run.predict(**new)
    with pytest.raises(HoplabError, match=r"text model org/tiny.*--trust"):
        hoplab.train(f"resume={trained.folder}", "trainer.max_epochs=2")
    assert hoplab.load(trained.folder, trust=True).on(**paths).graph.x.equal(run.graph.x)
    assert loaded_models == ["org/tiny"]
    assert len(run.predict(**new, text_model="org/tiny")) == 20
    with pytest.raises(HoplabError, match="gives other vectors"):
        run.predict(**new, text_model="org/other")


def test_a_run_cannot_name_a_model_among_its_stored_options(loaded_models):
    graph = column(["a b", "a c"], text="cell", text_model="org/tiny")
    graph.encoding["options"]["text_model"] = graph.encoding.pop("text_model")
    with pytest.raises(HoplabError, match="--trust"):
        as_new(graph, ["a d", "a e"])
    assert loaded_models == ["org/tiny"]


def test_a_text_model_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(HoplabError, match=r"hoplab with \[text\]"):
        column(["not", "cached"], text="cell", text_model="org/tiny")


def test_a_real_model_puts_synonyms_together():
    pytest.importorskip("sentence_transformers")
    cells = ["a fast car", "a quick automobile", "tomato soup", "vegetable broth"]
    x = column(cells, text="cell", text_model="sentence-transformers/all-MiniLM-L6-v2").data.x
    assert (x @ x.T).fill_diagonal_(-np.inf).argmax(1).tolist() == [1, 0, 3, 2]
