"""Joining edges to nodes, and nodes to graphs, by their ids as they were typed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hoplab.console import counted
from hoplab.data.tables.column_encoders import is_id_name
from hoplab.data.tables.layout import plain
from hoplab.data.tables.reading import USUAL_ENDS, USUAL_NAMES, Reading
from hoplab.data.tables.sql import Table, make_table
from hoplab.errors import HoplabError

_SAMPLED_EDGES = 20_000
_LEADING_COLUMNS = 20  # an id with no telling name is looked for among these


@dataclass(frozen=True)
class Keyed:
    """A table, and the columns that name a node or a graph in it. A graph's id comes before a node's."""

    table: Table
    key: list[int]

    @property
    def columns(self) -> str:
        return ", ".join(f"c{column}" for column in self.key)

    @property
    def is_filled(self) -> str:
        return " AND ".join(f"c{column} IS NOT NULL" for column in self.key)

    def rows_in(self, other: "Keyed") -> np.ndarray:
        return self.table.look_up(self.key, other.table, other.key)

    def show(self, row: int) -> str:
        return " / ".join(repr((self.table.value(f"c{n}", f"rowid = {row}") or "")[:60]) for n in self.key)


def find_ends(reading: Reading, edges: Table) -> list[int]:
    """The source and target columns."""
    ends = [reading.named(edges, "source"), reading.named(edges, "target")]
    for usual in USUAL_ENDS:
        found = [edges.find([name]) if end is None else end for name, end in zip(usual, ends, strict=True)]
        if None not in found:
            break
    else:
        found = _unnamed_ends(reading, edges) if ends == [None, None] else ends
    source, target = found
    if source is None or target is None or source == target:
        raise HoplabError(
            f"Cannot tell which columns of {edges.title} are an edge's ends. Add data.source=COLUMN "
            f"data.target=COLUMN. {edges.list_columns()}"
        )
    return [reading.assign(edges, source, "source"), reading.assign(edges, target, "target")]


def _unnamed_ends(reading: Reading, edges: Table) -> list[int | None]:
    """The only two columns left, or the first two of a bare list with a number on each edge."""
    weight = None if reading.options.weight is False else reading.named(edges, "weight")
    labels = [edges.find([name]) for name in reading.label_names]
    link = None if reading.options.link is False else reading.named(edges, "link")
    others = (weight, edges.find(USUAL_NAMES["weight"]), link, *labels)
    free = [
        n
        for n in reading.free_columns(edges)
        if n not in others and (edges.header[n] or not any(edges.header))
    ]
    if len(free) == 3 and edges.find(["label"]) == free[2]:
        free.pop()
    if len(free) > 2 and _is_pair(*(plain(edges.header[n]) for n in free[:3])):
        return [*free[:2]]
    if len(free) == 3 and not any(edges.header) and reading.column(edges, free[2]).numbers() is not None:
        reading.notes.append(
            f"If column {free[2]} of {edges.title} holds weights, add data.weight={free[2]}."
        )
        free.pop()
    return [*free] if len(free) == 2 else [None, None]


def _is_pair(first: str, second: str, third: str) -> bool:
    """Whether two names, and not three, count off one thing, as prot1 and prot2 do."""
    return first[:-1] == second[:-1] != third[:-1] and first[-1:] + second[-1:] in ("12", "01", "ab")


def find_id(reading: Reading, nodes: Table, edges: Table, ends: list[int]) -> int:
    """The column whose values the edges use."""
    if (named := reading.named(nodes, "id")) is not None:
        return reading.assign(nodes, named, "id")
    usual = set(map(plain, USUAL_NAMES["id"]))
    telling = {n for n, name in enumerate(nodes.names) if is_id_name(name) or plain(name) in usual}
    is_here = not reading.options.graphs and not reading.fitted and reading.has_labels(nodes)
    labels = reading.selected(nodes, "label") if is_here else []
    free = [
        n for n in reading.free_columns(nodes) if n not in labels and (n < _LEADING_COLUMNS or n in telling)
    ]
    sample = " UNION ".join(f"SELECT c{end} FROM {edges.sql} WHERE rowid < {_SAMPLED_EDGES}" for end in ends)
    matches = {n: nodes.value(f"count(DISTINCT c{n})", f"c{n} IN ({sample})") for n in free}
    best = [n for n in free if matches[n] == max(matches.values())]
    best = [n for n in best if n in telling] or best
    if not best:
        raise HoplabError(f"{nodes.title} has no column of ids. Add one. {nodes.list_columns()}")
    rivals = [n for n in best if nodes.value("true", f"c{n} IS DISTINCT FROM c{best[0]}")]
    if rivals and matches[best[0]]:
        first, second = nodes.names[best[0]], nodes.names[rivals[0]]
        example = edges.value(f"c{ends[0]}")
        raise HoplabError(
            f"The ids in {edges.title}, such as {example!r}, fit both {first!r} and {second!r} of "
            f"{nodes.title}. Add data.id={first} or data.id={second}."
        )
    return reading.assign(nodes, best[0], "id")


def one_row_each(reading: Reading, keyed: Keyed) -> tuple[Keyed, np.ndarray]:
    """Leave out rows with no id, and settle repeated ids. Also returns the rows that are kept."""
    table = keyed.table
    query = f"SELECT min(rowid) AS first, count(*) AS n FROM {table.sql} WHERE {keyed.is_filled}"
    groups = table.db.execute(f"{query} GROUP BY {keyed.columns}").fetchnumpy()
    rows, filled = np.sort(groups["first"]), int(groups["n"].sum())
    if blank := len(table) - filled:
        reading.notes.append(f"Left out {counted(blank, 'row')} of {table.title} with no id.")
    if repeats := filled - len(rows):
        if reading.options.repeated == "error":
            raise HoplabError(
                f"Column {table.names[keyed.key[-1]]!r} of {table.title} repeats {counted(repeats, 'id')}, "
                f"such as {keyed.show(groups['first'][groups['n'] > 1].min())}. Add data.repeated=first to "
                "keep the first row of each, or name another column with data.id."
            )
        reading.notes.append(f"Left out {counted(repeats, 'row')} of {table.title} with a repeated id.")
    return (keyed if len(rows) == len(table) else replace(keyed, table=table.take(rows))), rows


def listing(title: str, mentions: Sequence[Keyed]) -> Keyed:
    """The ids that are mentioned, for data that has no table of them."""
    width = len(mentions[0].key)
    empty = make_table(mentions[0].table.db, title, {name: [] for name in ["graph_id", "id"][-width:]})
    keyed = Keyed(empty, list(range(width)))
    add_missing(keyed, mentions)
    return keyed


def add_missing(keyed: Keyed, mentions: Sequence[Keyed]) -> None:
    """Append a row for each id that is mentioned and not there, sorted so that no file's order matters."""
    wanted = " UNION ALL ".join(
        f"SELECT {m.columns} FROM {m.table.sql} WHERE {m.is_filled}" for m in mentions
    )
    order = ", ".join(f"try_cast(c{column} AS BIGINT), c{column}" for column in mentions[0].key)
    keyed.table.db.execute(
        f"INSERT INTO {keyed.table.sql} ({keyed.columns}) SELECT * FROM (SELECT DISTINCT * FROM ({wanted}) "
        f"EXCEPT SELECT {keyed.columns} FROM {keyed.table.sql}) ORDER BY {order}"
    ).fetchall()


def resolve(reading: Reading, mentions: Sequence[Keyed], keyed: Keyed, what: str) -> np.ndarray:
    """For each mention, each row's place in `keyed`. It is -1 where `data.unknown` lets the row go."""
    if reading.options.unknown == "add":
        before = len(keyed.table)
        add_missing(keyed, mentions)
        if added := len(keyed.table) - before:
            reading.notes.append(f"Added {counted(added, what)} missing from {keyed.table.title}.")
    places = np.stack([mention.rows_in(keyed) for mention in mentions])
    lost = (places < 0).any(axis=0)
    if not lost.any():
        return places
    table = mentions[0].table
    is_blank = np.stack([~table.array(mention.is_filled) for mention in mentions])
    is_unknown = (places < 0) & ~is_blank
    strangers, causes = int(is_unknown.any(axis=0).sum()), []
    if strangers:
        row, end = np.argwhere(is_unknown.T)[0]
        column = f"column {keyed.table.names[keyed.key[-1]]!r} of {keyed.table.title}"
        example = mentions[end].show(row)
        causes.append(f"{counted(strangers, 'row')} with a {what} that is not in {column}, such as {example}")
    if blank := int(lost.sum()) - strangers:
        causes.append(f"{counted(blank, 'row')} with a blank {what}")
    problem = f"{table.title} has {', and '.join(causes)}."
    if reading.options.unknown == "error" or lost.all():
        fixes = ["Add data.unknown=drop to leave those rows out"]
        if strangers:
            fixes += [
                f"data.unknown=add to add the {what}s",
                *["data.id to use other ids"] * (what == "node"),
            ]
        raise HoplabError(f"{problem} {', or '.join(fixes)}.")
    reading.notes.append(f"{problem} Left them out.")
    return places
