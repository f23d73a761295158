"""A graph as tables of edges, nodes and graphs, which is what every format is read into."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from hoplab.data.tables.column_encoders import Block
from hoplab.data.tables.layout import plain
from hoplab.data.tables.sql import Database, Table, make_table

# A row's ids, and its attributes by name.
Row = tuple[tuple[Any, ...], Mapping[Any, Any]]


@dataclass
class Tables:
    edges: Table
    nodes: Table | None = None
    graphs: Table | None = None
    # A graph file settles these itself: its keys are the leading columns.
    has_keys_first: bool = False
    is_directed: bool | None = None
    has_row_ids: bool = False  # the edges name nodes by their rows in files of features or labels
    matrices: dict[str, Block] = field(default_factory=dict)
    public_splits: Tensor | None = None
    labels: Sequence[str] = ()  # the columns that the format itself calls labels


def from_networkx(db: Database, given: Any, title: str) -> Tables:
    """One graph, or a list of them with each one's label in its `graph` attributes."""
    is_collection = isinstance(given, list | tuple)
    members = given if is_collection else [given]
    lead = 0 if is_collection else 1
    nodes = [((n, node)[lead:], data) for n, g in enumerate(members) for node, data in g.nodes(data=True)]
    edges = [((n, a, b)[lead:], data) for n, g in enumerate(members) for a, b, data in g.edges(data=True)]
    graphs = [((n,), member.graph) for n, member in enumerate(members)]
    return Tables(
        tabulate(db, f"{title} (edges)", ["graph_id", "source", "target"][lead:], edges),
        tabulate(db, f"{title} (nodes)", ["graph_id", "id"][lead:], nodes),
        tabulate(db, f"{title} (graphs)", ["graph_id"], graphs) if is_collection else None,
        has_keys_first=True,
        is_directed=any(member.is_directed() for member in members),
    )


def from_rows(
    db: Database, title: str, edges: Sequence[Row], nodes: Sequence[Row], is_directed: bool | None
) -> Tables:
    return Tables(
        tabulate(db, f"{title} (edges)", ["source", "target"], edges),
        tabulate(db, f"{title} (nodes)", ["id"], nodes),
        has_keys_first=True,
        is_directed=is_directed,
    )


def tabulate(db: Database, title: str, keys: list[str], rows: Sequence[Row]) -> Table:
    columns = {key: [str(row[n]) for row, _ in rows] for n, key in enumerate(keys)}
    taken = set(map(plain, keys))
    cells = {}
    for name in dict.fromkeys(name for _, data in rows for name in data):
        if name not in ("viz", "graphics"):  # how to draw it
            label = f"{name} (attribute)" if plain(str(name)) in taken else str(name)
            cells[label] = [_to_text(data.get(name)) for _, data in rows]
    return make_table(db, title, {**columns, **cells})


def _to_text(value: Any) -> str | None:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, set | frozenset):
        value = sorted(map(str, value))
    if isinstance(value, list | tuple):
        return json.dumps(value, default=str, ensure_ascii=False)
    return None if value is None else str(value)
