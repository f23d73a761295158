"""Graphs that are stored as arrays: `.npz`, MATLAB and Matrix Market files, and tables of adjacency."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
import torch
from torch import Tensor

from hoplab.data.splits import STAGES
from hoplab.data.tables.column_encoders import Block
from hoplab.data.tables.graph_tables import Tables
from hoplab.data.tables.matrices import FEATURE_NAMES, as_matrix, find_sparse, read_arrays, sparse_parts
from hoplab.data.tables.reading import Reading, listed
from hoplab.data.tables.sql import Database, make_table
from hoplab.data.targets.guessing import is_measure
from hoplab.errors import HoplabError, unknown

MAX_NODES = 200_000_000
_EDGE_NAMES = ("edge_index", "edges")
_LABEL_NAMES = ("y", "node_labels", "labels", "label")
_MASK_NAMES = [(f"{stage}_mask", f"{stage}_masks") for stage in STAGES]
# What published MATLAB files call their variables, in lower case.
_MATLAB_ADJACENCY = ("network", "a", "adj", "adjacency", "homo", "w", "problem.a")
_MATLAB_FEATURES = (*FEATURE_NAMES, "attributes", "attrb", "feature", "fea")
_MATLAB_LABELS = (*_LABEL_NAMES, "group", "gnd")


def read_npz(reading: Reading, path: Path) -> Tables:
    wanted = [*_EDGE_NAMES, *FEATURE_NAMES, *_LABEL_NAMES, "edge_weight", *sum(_MASK_NAMES, ())]
    arrays = read_arrays(path, [*wanted, *sparse_parts(""), *sparse_parts("adj_"), *sparse_parts("attr_")])

    def first(names: Iterable[str]) -> np.ndarray | None:
        return next((arrays[name] for name in names if name in arrays), None)

    edges, size = _edge_columns(path, arrays)
    dense = first(FEATURE_NAMES)
    x = find_sparse(path, arrays, "attr_") if dense is None else as_matrix(path, dense)
    tables = _with_nodes(reading.db, path, edges, size, x, first(_LABEL_NAMES), first_id=0)
    tables.public_splits = _masks(path, [first(names) for names in _MASK_NAMES], len(tables.nodes or ()))
    return tables


def read_matrix_market(reading: Reading, path: Path) -> Tables:
    return _from_adjacency(reading, path, scipy.io.mmread(path, spmatrix=False), None, None)


def read_matlab(reading: Reading, path: Path, chosen: str | None) -> Tables:
    """`chosen` names the adjacency matrix."""
    if scipy.io.matlab.matfile_version(path)[0] > 1:
        raise HoplabError(f"{path} is in MATLAB's format 7.3. Save it again with the option -v7.")
    stored = scipy.io.loadmat(path, spmatrix=False)
    stored = {name: value for name, value in stored.items() if not name.startswith("__")}
    for name, value in list(stored.items()):
        if value.dtype.names and value.size == 1:  # a struct, as in the SuiteSparse collection
            stored |= {f"{name}.{part}": value[part].item() for part in value.dtype.names}
            del stored[name]
    arrays = {name: value for name, value in stored.items() if value.dtype.kind in "biuf" and value.ndim == 2}
    square = [name for name, value in arrays.items() if value.shape[0] == value.shape[1] > 1]
    if not square:
        raise HoplabError(f"{path} holds no square matrix. Save the adjacency matrix in it as A.")
    if chosen is not None and chosen not in square:
        raise unknown(f"square matrix in {path}:", chosen, square)
    adjacency = chosen or _named(square, _MATLAB_ADJACENCY) or (square[0] if len(square) == 1 else None)
    if adjacency is None:
        raise HoplabError(f"Which of {listed(square)} holds the edges? Name it, as in {path}:{square[0]}.")
    size, others = arrays[adjacency].shape[0], [name for name in arrays if name != adjacency]
    features, labels = _named(others, _MATLAB_FEATURES), _named(others, _MATLAB_LABELS)
    x, y = (None if name is None else _by_row(arrays[name], size) for name in (features, labels))
    if x is not None:
        x = as_matrix(path, x) if isinstance(x, np.ndarray) else scipy.sparse.csr_array(x, dtype=np.float32)
    roles = {"edges": adjacency, "features": features, "labels": labels}
    roles["not used"] = listed([name for name in stored if name not in roles.values()])
    said = "; ".join(f"{role}: {name}" for role, name in roles.items() if name)
    reading.notes.append(f"In {path}, {said}.")
    return _from_adjacency(reading, path, arrays[adjacency], x, None if y is None else _matlab_labels(y))


def adjacency_edges(reading: Reading, matrix: Block, ids: np.ndarray) -> tuple[dict[str, np.ndarray], bool]:
    """The columns of a table of edges, and whether they are directed: one triangle alone is not."""
    entries = scipy.sparse.coo_array(matrix, dtype=float)
    is_symmetric = not (entries != entries.T).nnz
    is_triangle = (entries.row <= entries.col).all() or (entries.row >= entries.col).all()
    if is_symmetric and not reading.options.directed and not (reading.fitted or {}).get("is_directed"):
        entries = scipy.sparse.triu(entries)
    weights = {"weight": entries.data} if (entries.data != 1).any() else {}
    columns = {"source": ids[entries.row], "target": ids[entries.col], **weights}
    return columns, not is_symmetric and not is_triangle


def _from_adjacency(
    reading: Reading, path: Path, matrix: Block, x: Block | None, y: np.ndarray | None
) -> Tables:
    rows, columns = matrix.shape
    if rows != columns or rows > MAX_NODES or matrix.dtype.kind == "c":
        raise HoplabError(
            f"{path} has a matrix of {rows:,} by {columns:,}. An adjacency matrix is square, with real "
            f"numbers and at most {MAX_NODES:,} rows. List the edges in a table instead."
        )
    edges, is_directed = adjacency_edges(reading, matrix, np.arange(1, rows + 1))
    tables = _with_nodes(reading.db, path, edges, rows, x, y, first_id=1)
    tables.is_directed = is_directed or None
    return tables


def _with_nodes(
    db: Database,
    path: Path,
    edges: Mapping[str, np.ndarray],
    size: int,
    x: Block | None,
    y: np.ndarray | None,
    first_id: int,
) -> Tables:
    sizes = {part.shape[0] for part in (x, y) if part is not None and part.ndim} or {size}
    count = max(sizes)
    if len(sizes) > 1 or not size <= count <= MAX_NODES:
        raise HoplabError(
            f"The edges in {path} join {size:,} nodes. Its features and labels need one row for each, "
            f"and the limit is {MAX_NODES:,}."
        )
    labels = {}
    if y is not None:
        for n, column in enumerate(y.reshape(count, -1).T):
            # Arrays have no blanks, so -1 stands for one, unless the classes are -1 and 1.
            is_gap = (
                (column == -1) & (column == 0).any() & (column.dtype.kind != "f" or not is_measure(column))
            )
            labels["label" if y.size == count else f"label{n}"] = np.where(is_gap, "", column.astype(str))
    return Tables(
        make_table(db, f"{path} (edges)", edges),
        make_table(db, f"{path} (nodes)", {"id": np.arange(count) + first_id, **labels}),
        has_keys_first=True,
        matrices={} if x is None else {path.name: x},
        labels=list(labels),
    )


def _named(names: Sequence[str], usual: Sequence[str]) -> str | None:
    return next((name for wanted in usual for name in names if name.lower() == wanted), None)


def _by_row(matrix: Any, size: int) -> Any:
    return matrix.T if matrix.shape[0] != size == matrix.shape[1] else matrix


def _matlab_labels(y: Any) -> np.ndarray:
    """MATLAB keeps whole numbers as floats, and classes often as one column each."""
    y = y if isinstance(y, np.ndarray) else y.toarray()
    if y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(1) <= 1).all():
        return np.where(y.any(1), (y.argmax(1) + 1).astype(str), "")
    return y if (y % 1 != 0).any() else y.astype(np.int64)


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
