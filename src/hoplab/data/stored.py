"""A data set as tensors and plain values, and the copy that lets a run work without the original data."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from hoplab.data.dataset import Dataset, Slices, dense_parts
from hoplab.data.targets import TARGETS
from hoplab.data.validation import check_dataset
from hoplab.errors import HoplabError
from hoplab.files import atomic_path
from hoplab.hashing import digest
from hoplab.ops import CSR, SparseMatrix, as_features
from hoplab.run_files import DATA_FILES

_SPARSE_PARTS = ("x_ptr", "x_col", "x_values", "x_width")
_PLAIN_FIELDS = [entry.name for entry in fields(Dataset) if entry.name not in ("data", "target", "slices")]


def to_parts(dataset: Dataset) -> dict[str, Any]:
    """Tensors, and values that JSON can hold. An attribute of the PyG data is under `data.KEY`."""
    parts = {name: getattr(dataset, name) for name in _PLAIN_FIELDS}
    parts["target"] = dataset.target and {"kind": dataset.target.kind, "columns": dataset.target.columns}
    parts |= {f"data.{key}": value for key, value in dataset.data}
    for key, slices in dataset.slices.items():
        parts |= {f"{name}.{key}": part for name, part in slices._asdict().items()}
    if (x := dataset.data.x) is not None and x.layout != torch.strided:
        del parts["data.x"]
        parts.update(zip(_SPARSE_PARTS, (*dense_parts(x), x.shape[1]), strict=True))
    return parts


def from_parts(parts: Mapping[str, Any]) -> Dataset:
    attributes = {key[5:]: value for key, value in parts.items() if key.startswith("data.")}
    if "x_ptr" in parts:
        ptr, col, values, width = (parts[name] for name in _SPARSE_PARTS)
        attributes["x"] = SparseMatrix(CSR(ptr, col, width), values).to_torch()
    slices = {
        key: Slices(*(parts[f"{name}.{key}"] for name in Slices._fields))
        for key in attributes
        if f"dim.{key}" in parts
    }
    target = parts["target"] and TARGETS[parts["target"]["kind"]](parts["target"]["columns"])
    known = {name: parts[name] for name in _PLAIN_FIELDS if name in parts}
    return Dataset(Data(**attributes), target, slices=slices, **known)


def stored_name(dataset: Dataset) -> str:
    """A file name that follows from all that is stored."""
    _, plain = _arrays_and_json(dataset)
    key = digest(dataset.fingerprint, dataset.packed_ids, dataset.public_splits, dataset.groups, plain)
    return DATA_FILES.replace("*", key)


def write_stored_dataset(dataset: Dataset, path: Path) -> None:
    """Write arrays and JSON, with no pickle."""
    arrays, plain = _arrays_and_json(dataset)
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, plain=np.frombuffer(plain.encode(), dtype=np.uint8), **arrays)


def read_stored_dataset(path: Path) -> Dataset:
    try:
        with np.load(path, allow_pickle=False) as stored:
            tensors = {name: torch.from_numpy(stored[name]) for name in stored if name != "plain"}
            parts = json.loads(stored["plain"].tobytes()) | tensors
        dataset = from_parts(parts if "target" in parts else _from_format_1(parts))
        if "x_ptr" in parts and isinstance(x := as_features(dataset.data.x), SparseMatrix):
            x.to_scipy().check_format()
    except (OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile):
        raise HoplabError(f"{path} is damaged. Copy the run's folder again.") from None
    check_dataset(dataset)
    return dataset


def _arrays_and_json(dataset: Dataset) -> tuple[dict[str, Any], str]:
    parts = to_parts(dataset)
    arrays = {name: part.numpy() for name, part in parts.items() if isinstance(part, Tensor)}
    return arrays, json.dumps({name: part for name, part in parts.items() if name not in arrays})


def _from_format_1(parts: dict[str, Any]) -> dict[str, Any]:
    """It had fixed fields, and classes alone."""
    names = {key: key for key in ("num_nodes", "edge_index", "x", "edge_weight", "edge_attr", "y")}
    attributes = {f"data.{key}": parts.get(old) for key, old in (names | {"ptr": "node_ptr"}).items()}
    named = (parts["encoding"] or {}).get("labels") or ["y"]
    columns = parts["label_columns"] or {next(iter(named)): parts["class_names"]}
    return {
        **parts,
        **{key: value for key, value in attributes.items() if value is not None},
        "target": None if parts["y"] is None else {"kind": "class", "columns": columns},
        "level": "node" if parts["node_ptr"] is None else "graph",
    }
