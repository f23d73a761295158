"""Fixed folds from a file, for any data."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from hoplab.data.dataset import Dataset
from hoplab.data.given_splits import split_masks
from hoplab.data.splits import STAGE_NAMES, STAGES
from hoplab.data.tables.label_columns import stage_masks
from hoplab.data.tables.matrices import read_arrays
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.sql import database
from hoplab.data.tables.table_options import Options, require_file
from hoplab.errors import HoplabError


def with_folds(dataset: Dataset, path: Path) -> Dataset:
    """The file lists nodes, or the graphs of a collection, by id. It lists labelled edges by row."""
    listed = dataset
    if dataset.level == "edge" and not dataset.is_collection:
        listed = Dataset(Data(num_nodes=dataset.num_items))
    readers = {".json": _read_json, ".npz": _read_arrays}
    masks = readers.get(require_file(path).suffix.lower(), _read_table)(path, listed)
    if (overlap := (masks.sum(1) > 1).nonzero()).numel():
        fold, item = overlap[0].tolist()
        raise HoplabError(f"Fold {fold} of {path} has {listed.ids[item]!r} in two stages. Mend the file.")
    masks = masks[:, :, dataset.owners] if dataset.is_collection else masks
    return replace(dataset, public_splits=masks, groups=None, is_shipped=False)


def _read_arrays(path: Path, dataset: Dataset) -> Tensor:
    """Masks go by position. So do lists of numbers, unless the ids are numbers themselves."""
    arrays: dict[str, Any] = read_arrays(path)
    if all(map(str.isdecimal, dataset.ids)):
        for name, array in arrays.items():
            if array.dtype.kind in "iu" and array.max(initial=0) > 1:
                arrays[name] = _places(path, dataset, array.ravel().astype(str).tolist()).view(array.shape)
    return split_masks(arrays, len(dataset.ids), "item")


def _read_json(path: Path, dataset: Dataset) -> Tensor:
    """A list of folds, each with `train`, `val` and `test`, or in the layout of Errica et al. (2020)."""
    try:
        stored = json.loads(path.read_bytes())
        folds = [_stages(fold) for fold in (stored if isinstance(stored, list) else [stored])]
        if not folds:
            raise ValueError("it is empty")
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise HoplabError(
            f'{path} must list folds, as in [{{"train": [0, 1], "val": [2], "test": [3]}}] ({error}).'
        ) from None
    masks = torch.zeros(len(folds), len(STAGES), len(dataset.ids), dtype=torch.bool)
    for fold, stages in zip(masks, folds, strict=True):
        for mask, ids in zip(fold, stages, strict=True):
            mask[_places(path, dataset, ids)] = True
    return masks


def _stages(fold: Mapping[str, Any]) -> list[list[str]]:
    parts = {**fold.get("model_selection", [{}])[0], **fold}
    by_stage = {STAGE_NAMES.get(name.lower()): ids for name, ids in parts.items()}
    return [[*map(str, ids)] for ids in (by_stage["train"], by_stage.get("val", []), by_stage["test"])]


def _read_table(path: Path, dataset: Dataset) -> Tensor:
    """A column of ids, and one column for each fold that says train, val or test."""
    with database() as db:
        reading = Reading(db, Options())
        table = reading.read(path)
        ids = reading.find(table, "id") or 0
        columns = [reading.column(table, n) for n in range(len(table.names)) if n != ids]
        if not columns:
            raise HoplabError(f"{path} needs a column of ids, and one that says train, val or test.")
        listed = torch.cat([stage_masks(column) for column in columns])
        places = _places(path, dataset, table.text(ids).tolist())
    counts = torch.zeros(*listed.shape[:2], len(dataset.ids), dtype=torch.int32)
    return counts.index_add_(2, places, listed.int()) > 0


def _places(path: Path, dataset: Dataset, ids: list[str]) -> Tensor:
    try:
        return dataset.find(ids)
    except HoplabError as error:
        raise HoplabError(f"{path} does not fit. {error}") from None
