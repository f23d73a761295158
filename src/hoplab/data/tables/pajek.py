"""Pajek files. networkx gets one section at a time, as it would read all as one kind of link."""

import csv
import re

from hoplab.data.tables.graph_tables import Row, Tables, from_rows
from hoplab.data.tables.reading import Reading

_LINKS = ("edges", "arcs", "edgeslist", "arcslist", "matrix")
_MAX_VERTICES = 20_000_000


def read_pajek(reading: Reading, title: str, text: str) -> Tables:
    import networkx as nx

    sections = []
    for block in re.split(r"^[ \t]*\*", text, flags=re.M)[1:]:
        head, *lines = (line for line in block.splitlines() if line.strip() and line.lstrip()[0] != "%")
        sections.append((head.lower().split(), lines))
    if len(vertices := [section for section in sections if section[0][0] == "vertices"]) != 1:
        raise ValueError(f"it has {len(vertices)} sections of *Vertices, and a network has one")
    [((_, count, *_), lines)] = vertices
    if int(count) > _MAX_VERTICES:
        raise ValueError(f"it has over {_MAX_VERTICES:,} vertices")
    labels = {words[0]: words[1] for words in map(_words, lines) if len(words) > 1}
    numbers = [str(n + 1) for n in range(int(count))]
    # Nodes go by their labels if those can serve as ids.
    ids = labels if len(set(labels.values())) == len(numbers) else {}
    nodes: list[Row] = [
        ((ids.get(n, n),), {"name": labels.get(n)} if labels and not ids else {}) for n in numbers
    ]

    edges: list[Row] = []
    for (kind, *_), lines in sections:
        if kind not in (*_LINKS, "network", "vertices"):
            raise ValueError(f"it has a section *{kind}, which is no part of a network")
        if kind in _LINKS:
            direction = {"type": "undirected" if kind.startswith("edges") else "directed"}
            for a, b, weight in nx.parse_pajek(["*vertices 0", "*arcs", *_pairs(kind, lines)]).edges(
                data="weight"
            ):
                edges.append(
                    (
                        (ids.get(a, a), ids.get(b, b)),
                        direction | ({} if weight is None else {"weight": weight}),
                    )
                )
    return from_rows(reading.db, title, edges, nodes, None)


def _words(line: str) -> list[str]:
    return next(csv.reader([line.replace("\t", " ").strip()], delimiter=" ", skipinitialspace=True))


def _pairs(kind: str, lines: list[str]) -> list[str]:
    """One link a line."""
    if kind == "matrix":
        cells = (
            (row, column, cell) for row, line in enumerate(lines) for column, cell in enumerate(line.split())
        )
        return [f"{row + 1} {column + 1} {cell}" for row, column, cell in cells if float(cell)]
    if kind.endswith("list"):
        return [f"{words[0]} {other}" for words in map(str.split, lines) for other in words[1:]]
    return lines
