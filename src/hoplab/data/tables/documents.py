"""Whole graphs as tables: networkx graphs, GraphML, GEXF and GML files, and `.npz` arrays."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hoplab.data.splits import STAGES
from hoplab.data.tables.column_encoders import Block
from hoplab.data.tables.layout import plain
from hoplab.data.tables.matrices import FEATURE_NAMES, as_matrix, find_sparse, read_arrays, sparse_parts
from hoplab.data.tables.sql import Database, Table, make_table
from hoplab.data.targets.guessing import is_measure
from hoplab.errors import HoplabError

MAX_NODES = 200_000_000
_EDGE_NAMES = ("edge_index", "edges")
_LABEL_NAMES = ("y", "node_labels", "labels", "label")
_MASK_NAMES = [(f"{stage}_mask", f"{stage}_masks") for stage in STAGES]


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


def read_document(db: Database, path: Path) -> Tables:
    import networkx as nx

    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".npz":
        return _from_arrays(db, path)
    readers: dict[str, Any] = {".graphml": nx.read_graphml, ".gexf": nx.read_gexf, ".gml": _read_gml}
    if suffix not in readers:
        raise HoplabError(
            f"data.graph takes GraphML, GEXF, GML or .npz. If {path} is a table, use data.edges."
        )
    try:
        graph = readers[suffix](path)
    except Exception as error:  # networkx passes on whatever its parsers raise
        raise HoplabError(f"Cannot read {path} ({type(error).__name__}: {error}). Export it again.") from None
    return from_networkx(db, graph, str(path))


def _read_gml(path: Path) -> Any:
    """Nodes go by their labels if those can serve as ids."""
    import networkx as nx

    graph = nx.read_gml(path, label="id")
    labels = nx.get_node_attributes(graph, "label")
    return nx.relabel_nodes(graph, labels) if len(set(map(str, labels.values()))) == len(graph) else graph


def from_networkx(db: Database, given: Any, title: str) -> Tables:
    """One graph, or a list of them with each one's label in its `graph` attributes."""
    is_collection = isinstance(given, list | tuple)
    members = given if is_collection else [given]
    lead = 0 if is_collection else 1
    nodes = [((n, node)[lead:], data) for n, g in enumerate(members) for node, data in g.nodes(data=True)]
    edges = [((n, a, b)[lead:], data) for n, g in enumerate(members) for a, b, data in g.edges(data=True)]
    graphs = [((n,), member.graph) for n, member in enumerate(members)]
    return Tables(
        _tabulate(db, f"{title} (edges)", ["graph_id", "source", "target"][lead:], edges),
        _tabulate(db, f"{title} (nodes)", ["graph_id", "id"][lead:], nodes),
        _tabulate(db, f"{title} (graphs)", ["graph_id"], graphs) if is_collection else None,
        has_keys_first=True,
        is_directed=any(member.is_directed() for member in members),
    )


def _tabulate(
    db: Database, title: str, keys: list[str], rows: Sequence[tuple[tuple[Any, ...], Mapping[Any, Any]]]
) -> Table:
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
    if isinstance(value, list | tuple):
        return json.dumps(value, default=str)
    return None if value is None else str(value)


def _from_arrays(db: Database, path: Path) -> Tables:
    wanted = [*_EDGE_NAMES, *FEATURE_NAMES, *_LABEL_NAMES, "edge_weight", *sum(_MASK_NAMES, ())]
    arrays = read_arrays(path, [*wanted, *sparse_parts(""), *sparse_parts("adj_"), *sparse_parts("attr_")])

    def first(names: Iterable[str]) -> np.ndarray | None:
        return next((arrays[name] for name in names if name in arrays), None)

    edges, size = _edge_columns(path, arrays)
    dense, y = first(FEATURE_NAMES), first(_LABEL_NAMES)
    x = find_sparse(path, arrays, "attr_") if dense is None else as_matrix(path, dense)
    sizes = {part.shape[0] for part in (x, y) if part is not None and part.ndim} or {size}
    count = max(sizes)
    if len(sizes) > 1 or not size <= count <= MAX_NODES:
        raise HoplabError(
            f"The edges in {path} join {size:,} nodes. Its features and labels need one row for each, "
            f"and the limit is {MAX_NODES:,}."
        )
    nodes: dict[str, np.ndarray] = {"id": np.arange(count)}
    if y is not None:
        for n, column in enumerate(y.reshape(count, -1).T):
            # Arrays have no blanks, so -1 stands for one, unless the classes are -1 and 1.
            is_gap = (
                (column == -1) & (column == 0).any() & (column.dtype.kind != "f" or not is_measure(column))
            )
            nodes["label" if y.size == count else f"label{n}"] = np.where(is_gap, "", column.astype(str))
    return Tables(
        make_table(db, f"{path} (edges)", edges),
        make_table(db, f"{path} (nodes)", nodes),
        has_keys_first=True,
        matrices={} if x is None else {path.name: x},
        public_splits=_masks(path, [first(names) for names in _MASK_NAMES], count),
    )


def _edge_columns(path: Path, arrays: Mapping[str, np.ndarray]) -> tuple[dict[str, np.ndarray], int]:
    for prefix in ("", "adj_"):
        if (adjacency := find_sparse(path, arrays, prefix)) is not None:
            entries = adjacency.tocoo()
            weights = {"weight": entries.data} if (entries.data != 1).any() else {}
            return {"source": entries.row, "target": entries.col, **weights}, adjacency.shape[0]
    name = next((name for name in _EDGE_NAMES if name in arrays), None)
    if (
        name is None
        or arrays[name].ndim != 2
        or 2 not in arrays[name].shape
        or arrays[name].dtype.kind not in "iu"
    ):
        raise HoplabError(
            f"{path} needs an array of node numbers: edge_index [2, edges] or edges [edges, 2]."
        )
    pairs = arrays[name]
    source, target = pairs.T if pairs.shape[1] == 2 and (name == "edges" or len(pairs) != 2) else pairs
    columns = {"source": source, "target": target}
    if "edge_weight" in arrays:
        if arrays["edge_weight"].size != len(source):
            raise HoplabError(f"edge_weight in {path} needs one value for each of the {len(source):,} edges.")
        columns["weight"] = arrays["edge_weight"].ravel()
    return columns, int(pairs.max(initial=-1)) + 1


def _masks(path: Path, masks: list[np.ndarray | None], count: int) -> Tensor | None:
    if masks[0] is None:
        return None
    given = [np.zeros_like(masks[0]) if mask is None else mask for mask in masks]
    if len({mask.shape for mask in given}) > 1 or count not in given[0].shape:
        raise HoplabError(f"The masks in {path} must have one shape, with an entry for each node.")
    by_fold = [(mask if mask.shape[-1] == count else mask.T).reshape(-1, count) for mask in given]
    return torch.from_numpy(np.stack(by_fold, axis=1).astype(bool))
