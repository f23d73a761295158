"""From tables of edges, nodes and graphs to the fields of a `Dataset`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse
import torch

from hoplab.data.dataset import pack_ids
from hoplab.data.tables.arrivals import admit_known_nodes
from hoplab.data.tables.attributes import feature_fields
from hoplab.data.tables.column_encoders import Block
from hoplab.data.tables.edges import edge_fields
from hoplab.data.tables.graph_tables import Tables
from hoplab.data.tables.joins import Keyed, find_ends, find_id, listing, one_row_each, resolve
from hoplab.data.tables.label_columns import read_labels, read_split
from hoplab.data.tables.matrices import read_matrix
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.sql import Table
from hoplab.errors import HoplabError


@dataclass
class _Keys:
    """The columns that tie the tables together. In one graph, there is no column of graph ids."""

    ends: list[int]
    node: int
    edge_graph: list[int]
    node_graph: list[int]


def assemble(reading: Reading, tables: Tables) -> dict[str, Any]:
    keys = _find_keys(reading, tables)
    if tables.edges.value("true", "rowid = 0" + "".join(f" AND c{end} IS NULL" for end in keys.ends)):
        reading.notes.append(
            f"Left out the first row of {tables.edges.title}, which like a row of units has no ids."
        )
        tables = replace(tables, edges=tables.edges.take(np.arange(1, len(tables.edges))))
    if tables.has_row_ids:
        for end in keys.ends:  # a matrix of floats spells the row 7 as 7.0
            reading.db.execute(rf"UPDATE {tables.edges.sql} SET c{end} = regexp_replace(c{end}, '\.0+$', '')")
    mentions = [Keyed(tables.edges, [*keys.edge_graph, end]) for end in keys.ends]
    if tables.nodes is None:
        nodes, rows = listing("the edges' nodes", mentions), None
        reading.assign(nodes.table, nodes.key[-1], "id")
        keys.node_graph = nodes.key[:-1]
        reading.describe(nodes.table, keys.node_graph, "graph id")
    else:
        key = [*keys.node_graph, keys.node] if keys.edge_graph else [keys.node]
        nodes, rows = one_row_each(reading, Keyed(tables.nodes, key))
    num_listed, num_rows = len(nodes.table), len(tables.nodes or ())
    has_matrices = bool(tables.matrices or reading.options.matrix_files)
    keeps = None if keys.node_graph else admit_known_nodes(reading, nodes, mentions, has_matrices)
    num_known = len(nodes.table) - num_listed
    ends = resolve(reading, mentions, nodes, "node")
    ids = nodes.table.text(nodes.key[-1]).tolist()
    matrices = tables.matrices | _read_matrices(reading, ids[: len(ids) - num_known], rows, num_rows)
    if num_known:
        matrices = {name: _padded(matrix, num_known) for name, matrix in matrices.items()}
    fields: dict[str, Any] = {"keeps": keeps}
    items = nodes
    if keys.node_graph:
        items, order, fields["ptr"] = _group(reading, tables, Keyed(nodes.table, keys.node_graph), ends)
        nodes = replace(nodes, table=nodes.table.take(order))
        matrices = {name: matrix[order] for name, matrix in matrices.items()}
        ids = items.table.text(items.key[0]).tolist()
    reading.encoding["is_collection"] = bool(keys.node_graph)

    reading.encoding["level"] = level = _find_level(reading, tables, bool(keys.node_graph))
    if level == "edge":
        rows = np.flatnonzero((ends >= 0).all(axis=0))
        if "ptr" in fields:
            rows = rows[np.searchsorted(fields["ptr"], ends[0, rows], side="right").argsort(kind="stable")]
        tables, ends = replace(tables, edges=tables.edges.take(rows), public_splits=None), ends[:, rows]
    labelled = {"edge": tables.edges, "node": nodes.table, "graph": items.table}[level]
    if level == "node" and not keys.node_graph:
        _mind_split_of_links(reading, tables.edges, labelled)
    split = read_split(reading, labelled)
    fields["public_splits"] = tables.public_splits if split is None else split
    fields |= _labels(reading, tables, labelled)
    if level == "node" and "ptr" in fields and "y" in fields and not reading.fitted:
        _refuse_repeated_graph_labels(fields["y"], fields["ptr"])
    if keeps is None or np.count_nonzero(keeps) < len(ids):
        fields |= feature_fields(reading, nodes.table, matrices)
    if level == "edge" or "y" not in fields:
        reading.encoding.pop("unjudged", None)
    fields |= edge_fields(reading, tables.edges, ends, len(nodes.table), tables.is_directed)
    if tables.nodes is None:
        reading.forget(nodes.table)
    return fields | {"num_nodes": len(nodes.table), "packed_ids": pack_ids(ids)}


def _find_keys(reading: Reading, tables: Tables) -> _Keys:
    edges, nodes = tables.edges, tables.nodes
    if tables.has_keys_first:
        assert nodes is not None
        lead = [0] if tables.graphs is not None else []
        for table, roles in [(edges, ["source", "target"]), (nodes, ["id"])]:
            for position, role in enumerate(["graph_id"] * len(lead) + roles):
                reading.assign(table, position, role)
        return _Keys([len(lead), len(lead) + 1], len(lead), lead, lead)
    node_graph = [] if nodes is None else _graph_column(reading, nodes, may_lack=False)
    # If the nodes say which graph they are in, the edges need not.
    edge_graph = _graph_column(reading, edges, may_lack=bool(node_graph))
    must_be_many = tables.graphs is not None or edge_graph or (reading.fitted or {}).get("is_collection")
    if must_be_many and not (edge_graph if nodes is None else node_graph):
        table = edges if nodes is None else nodes
        raise HoplabError(
            f"Which graph is each row of {table.title} in? Add data.graph_id=COLUMN. {table.list_columns()}"
        )
    ends = find_ends(reading, edges)
    if nodes is not None and tables.has_row_ids:
        return _Keys(ends, reading.assign(nodes, 0, "id"), edge_graph, node_graph)
    return _Keys(ends, 0 if nodes is None else find_id(reading, nodes, edges, ends), edge_graph, node_graph)


def _graph_column(reading: Reading, table: Table, may_lack: bool) -> list[int]:
    selector = reading.options.graph_id
    if may_lack and isinstance(selector, str) and table.find([selector]) is None:
        return []
    position = reading.find(table, "graph_id")
    return [] if position is None else [position]


def _group(
    reading: Reading, tables: Tables, members: Keyed, ends: np.ndarray
) -> tuple[Keyed, np.ndarray, torch.Tensor]:
    """The graphs, the order that puts each one's nodes together, and their bounds. Renumbers `ends`."""
    if tables.graphs is None:
        graphs = listing("the graphs", [members])
    else:
        found = _graph_column(reading, tables.graphs, may_lack=True)
        position = found[0] if found else tables.graphs.find(["id"])
        if position is None:
            raise HoplabError(
                f"{tables.graphs.title} has no graph ids. Name that column as in the other tables."
            )
        graphs, _ = one_row_each(
            reading, Keyed(tables.graphs, [reading.assign(tables.graphs, position, "graph_id")])
        )
    [owner] = resolve(reading, [members], graphs, "graph")
    ends[:, (ends < 0).any(axis=0) | (owner[ends] < 0).any(axis=0)] = -1
    if (crossing := owner[ends[0]] != owner[ends[1]]).any():
        pair = " and ".join(graphs.show(graph) for graph in owner[ends[:, crossing.argmax()]])
        raise HoplabError(f"An edge in {tables.edges.title} joins the graphs {pair}. Remove it.")
    sizes = np.bincount(owner[owner >= 0], minlength=len(graphs.table))
    if not sizes.all():
        raise HoplabError(
            f"The graph {graphs.show(int(sizes.argmin()))} in {graphs.table.title} has no nodes. "
            "Remove it, or list its nodes in data.nodes."
        )
    order = owner.argsort(kind="stable")[(owner < 0).sum() :]
    place = np.full(len(owner) + 1, -1)  # the last entry keeps -1 as it is
    place[order] = np.arange(len(order))
    ends[:] = place[ends]
    return graphs, order, torch.from_numpy(np.cumsum([0, *sizes]))


def _find_level(reading: Reading, tables: Tables, is_collection: bool) -> str:
    """What the labels are about: the first of graphs, nodes and edges whose table has their columns."""
    usual = "graph" if is_collection else "node"
    if reading.fitted:
        return reading.fitted["level"]
    if not reading.options.label:
        return usual
    by_level = {"graph": tables.graphs, "node": tables.nodes, "edge": tables.edges}
    return next((level for level, table in by_level.items() if reading.has_labels(table)), usual)


def _mind_split_of_links(reading: Reading, edges: Table, nodes: Table) -> None:
    selector = reading.options.split
    name = "split" if selector is None else selector
    if (
        reading.fitted
        or not isinstance(name, str)
        or edges.find([name]) is None
        or nodes.find([name]) is not None
    ):
        return
    fact = f"Links are split at random, so the column {name!r} of {edges.title} cannot give the split."
    if selector is not None:
        raise HoplabError(f"{fact} Leave out data.split, or name a label of the edges with data.label.")
    reading.notes.append(fact)


def _padded(matrix: Block, rows: int) -> Block:
    if isinstance(matrix, np.ndarray):
        return np.pad(matrix, [(0, rows), (0, 0)])
    return scipy.sparse.vstack([matrix, scipy.sparse.csr_array((rows, matrix.shape[1]))], format="csr")


def _refuse_repeated_graph_labels(y: torch.Tensor, ptr: torch.Tensor) -> None:
    if y.nan_to_num().equal(y[ptr[:-1]].repeat_interleave(ptr.diff(), dim=0).nan_to_num()):
        raise HoplabError(
            "The label is the same for all nodes of a graph. The labels must be in a table of graphs: "
            "add data.graphs=FILE."
        )


def _labels(reading: Reading, tables: Tables, items: Table) -> dict[str, Any]:
    level = reading.encoding["level"]
    is_expected = reading.options.label or (reading.fitted["labels"] if reading.fitted else level == "graph")
    if reading.wants_labels and is_expected and getattr(tables, f"{level}s") is None:
        raise HoplabError(
            f"The labels must be in a table of {level}s, or in a column of the edges. "
            f"Add data.{level}s=FILE. {tables.edges.title}: {tables.edges.list_columns()}"
        )
    fields = read_labels(
        reading, items, [items.names.index(name) for name in tables.labels if name in items.names]
    )
    if not fields and not reading.fitted and reading.free_columns(items):
        reading.notes.append("No column is the label. To predict one, add data.label=COLUMN.")
    return fields


def _read_matrices(reading: Reading, ids: list[str], rows: np.ndarray | None, count: int) -> dict[str, Block]:
    stored: Iterator[dict[str, Any]] = iter(reading.fitted["matrices"] if reading.fitted else [])
    return {
        str(path): read_matrix(reading, path, ids, rows, count, next(stored, {}).get("width"))
        for path in reading.options.matrix_files
    }
