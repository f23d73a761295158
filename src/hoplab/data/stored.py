"""A graph as plain parts, and the copy that lets a run's folder work without the original data."""

import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hoplab.data.graph import Graph
from hoplab.errors import HoplabError
from hoplab.files import atomic_path
from hoplab.hashing import digest
from hoplab.ops import CSR, SparseMatrix

_PATTERN = "data-*.npz"
_SPARSE_PARTS = ("x_ptr", "x_col", "x_width", "x_values")


def to_parts(graph: Graph) -> dict[str, Any]:
    """Tensors, and values that JSON can hold."""
    parts = {entry.name: getattr(graph, entry.name) for entry in fields(graph)}
    if isinstance(x := graph.x, SparseMatrix):
        del parts["x"]
        parts.update(zip(_SPARSE_PARTS, (x.pattern.ptr, x.pattern.col, x.shape[1], x.values), strict=True))
    return parts


def from_parts(parts: Mapping[str, Any]) -> Graph:
    known = {entry.name: parts[entry.name] for entry in fields(Graph) if entry.name in parts}
    if "x" not in parts:
        ptr, col, width, values = (parts[name] for name in _SPARSE_PARTS)
        known["x"] = SparseMatrix(CSR(ptr, col, width), values)
    return Graph(**known)


def store_graph(graph: Graph, folder: Path) -> None:
    """Write arrays and JSON, with no pickle. Runs beside one another share one file through hard links."""
    parts = to_parts(graph)
    arrays: dict[str, Any] = {name: part.numpy() for name, part in parts.items() if isinstance(part, Tensor)}
    plain = json.dumps({name: part for name, part in parts.items() if name not in arrays})
    key = digest(graph.fingerprint, graph.packed_ids, graph.public_splits, graph.groups, plain)
    path = folder / _PATTERN.replace("*", key)
    for stale in set(folder.glob(_PATTERN)) - {path}:
        stale.unlink()
    if path.exists():
        return
    for twin in folder.parent.glob(f"*/{path.name}"):
        with suppress(OSError):  # it has gone, or the file system has no links
            path.hardlink_to(twin)
            return
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, plain=np.frombuffer(plain.encode(), dtype=np.uint8), **arrays)


def read_stored_graph(folder: Path) -> Graph | None:
    path = next(folder.glob(_PATTERN), None)
    if path is None:
        return None
    try:
        with np.load(path, allow_pickle=False) as stored:
            tensors = {name: torch.from_numpy(stored[name]) for name in stored if name != "plain"}
            graph = from_parts(json.loads(stored["plain"].tobytes()) | tensors)
        if isinstance(graph.x, SparseMatrix):
            graph.x.to_scipy().check_format()
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise HoplabError(f"{path} is damaged. Copy the run's folder again.") from None
    graph.check()
    return graph
