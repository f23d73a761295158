"""Features from a file of their own: `.npy`, `.npz`, a table of numbers, or JSON lists of indices."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np
import scipy.sparse

from hoplab.data.tables.column_encoders import Block, is_id_name
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.table_options import is_table_file
from hoplab.errors import HoplabError

MAX_FEATURES = 5_000_000
FEATURE_NAMES = ("x", "node_features", "features", "node_feat", "feat", "attr_matrix")
_CSR_PARTS = ("data", "indices", "indptr", "shape")


def read_arrays(path: Path, wanted: Sequence[str] | None = None) -> dict[str, np.ndarray]:
    """The arrays in a NumPy file, by lower-case name. Pickled ones are refused."""
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"x": loaded}
        with loaded:
            return {name.lower(): loaded[name] for name in loaded if wanted is None or name.lower() in wanted}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        raise HoplabError(
            f"{path} is not a NumPy file of plain arrays. Save it with numpy.save, numpy.savez or "
            "scipy.sparse.save_npz, with no Python objects in it."
        ) from None


def sparse_parts(prefix: str) -> list[str]:
    return [prefix + part for part in (*_CSR_PARTS, "format", "row", "col")]


def find_sparse(path: Path, arrays: Mapping[str, np.ndarray], prefix: str) -> scipy.sparse.csr_array | None:
    """A matrix as SciPy saves it, or as the arrays `PREFIXdata`, `PREFIXindices` and so on."""
    try:
        if not prefix and "format" in arrays:
            matrix = scipy.sparse.csr_array(scipy.sparse.load_npz(path))
        elif all(prefix + part in arrays for part in _CSR_PARTS):
            *entries, shape = (arrays[prefix + part] for part in _CSR_PARTS)
            matrix = scipy.sparse.csr_array(tuple(entries), shape=tuple(shape))
        else:
            return None
        matrix.check_format()
    except (ValueError, KeyError, TypeError) as error:
        raise HoplabError(f"The sparse matrix in {path} is damaged ({error}). Save it again.") from None
    return matrix


def as_matrix(path: Path, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size or np.isinf(array).any():
        raise HoplabError(
            f"The features in {path} must be a matrix of finite numbers, with a row for each node."
        )
    return array.reshape(len(array), -1).astype(np.result_type(array.dtype, np.float32), copy=False)


def read_matrix(
    reading: Reading, path: Path, ids: Sequence[str], rows: np.ndarray | None, count: int, width: int | None
) -> Block:
    """A row for each of `ids`. `rows` is where they stand among the `count` rows of the table of nodes.

    With no such table, the ids are row numbers. `width` is the one that a trained run expects.
    """
    if path.suffix.lower() == ".json":
        return _read_index_lists(path, ids, width)
    matrix = _read_numbers(reading, path) if is_table_file(path) else _read_numpy(path)
    if rows is None:
        rows = np.array([int(name) if name.isdecimal() and len(name) < 18 else -1 for name in ids])
        if not 0 <= rows.min() <= rows.max() < matrix.shape[0]:
            raise HoplabError(
                f"The ids are not row numbers of {path}, which has {matrix.shape[0]:,} rows. "
                "Add data.nodes=FILE, with the nodes in the order of those rows."
            )
    elif matrix.shape[0] != count or len(rows) != len(ids):
        raise HoplabError(
            f"{path} has {matrix.shape[0]:,} rows, but there are {count + len(ids) - len(rows):,} nodes. "
            "Give it one row for each row of data.nodes, in the same order."
        )
    return matrix if np.array_equal(rows, np.arange(matrix.shape[0])) else matrix[rows]


def _read_numbers(reading: Reading, path: Path) -> np.ndarray:
    table = reading.read(path)
    columns = list(reading.columns(table, range(len(table.names))))
    if ids := [column.name for column in columns if is_id_name(column.name)]:
        raise HoplabError(f"{path} has ids in {ids[0]!r}, so it is a table of nodes. Give it as data.nodes.")
    return np.hstack([cast(np.ndarray, column.numbers(required=True)) for column in columns])


def _read_numpy(path: Path) -> Block:
    arrays = read_arrays(path)
    if (matrix := find_sparse(path, arrays, "")) is not None:
        _check_width(path, matrix.shape[1])
        return matrix
    names = [name for name in FEATURE_NAMES if name in arrays] or list(arrays)
    if len(names) != 1:
        raise HoplabError(f"{path} holds {', '.join(names) or 'nothing'}. Name the features x.")
    return as_matrix(path, arrays[names[0]])


def _read_index_lists(path: Path, ids: Sequence[str], width: int | None) -> Block:
    try:
        by_id = json.loads(path.read_bytes())
        lists = [sorted(set(by_id.get(name, []))) for name in ids]
        indices = [index for entries in lists for index in entries]
        if not all(type(index) is int and index >= 0 for index in indices):
            raise ValueError("an index is not a whole number from 0")
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise HoplabError(f'{path} must list indices by id, as in {{"a": [0, 7]}} ({error}).') from None
    if not indices:
        raise HoplabError(f"{path} lists no features for ids such as {ids[0]!r}. Check data.id.")
    _check_width(path, max(indices) + 1)
    entries = (np.ones(len(indices), dtype=np.float32), indices, np.cumsum([0, *map(len, lists)]))
    matrix = scipy.sparse.csr_array(entries)
    if width is not None:  # a trained model has no weights for indices that it never saw
        matrix.resize(len(ids), width)
    return matrix


def _check_width(path: Path, width: int) -> None:
    if width > MAX_FEATURES:
        raise HoplabError(
            f"{path} has {width:,} features, over the limit of {MAX_FEATURES:,}. Renumber them."
        )
