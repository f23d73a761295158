"""Calling a data source: one of ours, a PyG data set class, or the user's function."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

from hoplab.config.keys import SHIPPED_MODULES
from hoplab.data.cache import shared_folder
from hoplab.data.convert import from_pyg
from hoplab.data.dataset import Dataset
from hoplab.data.datasets.pyg_roots import find_stale, load_in_cache
from hoplab.data.splits import STAGES
from hoplab.data.tables.given_frames import frames_in
from hoplab.data.tables.table_options import Options
from hoplab.data.targets.guessing import retarget
from hoplab.data.validation import check_dataset
from hoplab.errors import HoplabError
from hoplab.signatures import call_with_options


def load_dataset(
    source: Callable[..., Any], name: str, options: Mapping[str, Any], kind: str | None = None
) -> Dataset:
    """Call `source` with `options`, adding `name` and a `root` folder if it takes them.

    `kind` is the kind of target, which by default is read from the labels.
    """
    _require_true_name(source, name)
    if "root" in signature(source).parameters and "root" not in options:
        shared = shared_folder()
        dataset = as_dataset(
            _call_in_cache(source, name, options, shared and shared / source.__name__), kind=kind
        )
    else:
        dataset = _load_in_place(source, name, options, kind)
    return replace(dataset, is_shipped=True) if source.__module__ in SHIPPED_MODULES else dataset


def is_networkx(loaded: Any) -> bool:
    """Whether it is a networkx graph, or a list of them."""
    networkx = sys.modules.get("networkx")
    members = loaded if isinstance(loaded, list | tuple) and loaded else [loaded]
    return networkx is not None and all(isinstance(member, networkx.Graph) for member in members)


def as_dataset(loaded: Any, options: Mapping[str, Any] | None = None, kind: str | None = None) -> Dataset:
    """`options` name the attributes of a networkx graph, or the columns of data frames."""
    options = options or {}
    if (frames := frames_in(loaded, options.get("smiles") is not None)) or is_networkx(loaded):
        # DuckDB and pandas take a second to import.
        from hoplab.data.tables.reader import read_dataset

        loaded = read_dataset(Options.checked({**options, **frames}), None if frames else loaded)
    elif not isinstance(loaded, Dataset):
        refuse_column_options(options)
        return from_pyg(loaded, kind)
    check_dataset(loaded)
    if loaded.target is None or kind in (None, loaded.target.kind):
        return loaded
    y, target = retarget(loaded.data.y, loaded.target, str(kind))
    return replace(loaded.updated(y=y), target=target)


def refuse_column_options(options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        if value is not None:
            raise HoplabError(
                f"data.{key} applies to networkx graphs and data frames. Set x, y and masks on PyG data."
            )


def _call(source: Callable[..., Any], options: Mapping[str, Any], **offered: Any) -> Any:
    """A class such as PyG's `PPI` gives one stage at a time, and by default only the first."""
    split = signature(source).parameters.get("split")
    if "split" in options or split is None or split.default != "train":
        return call_with_options(source, options, "data", offered)
    return {
        stage: call_with_options(source, {**options, "split": stage}, "data", offered) for stage in STAGES
    }


def _require_true_name(source: Callable[..., Any], name: str) -> None:
    """`data.name=Cora` alone must not train on the digits and call them Cora."""
    own = "digits" if source.__name__ == "digits" else "generated"
    if (
        source.__module__ in SHIPPED_MODULES
        and "name" not in signature(source).parameters
        and not name.startswith(own)
    ):
        raise HoplabError(
            f"data.name={name} would only rename the {own} data. Name a family, as in data=tu data.name=DD."
        )


def _call_in_cache(
    source: Callable[..., Any], name: str, options: Mapping[str, Any], origin: Path | None
) -> Any:
    return load_in_cache(
        source,
        {"name": name, **options},
        origin,
        lambda root: _call(source, options, root=str(root), name=name),
    )


def _load_in_place(
    source: Callable[..., Any], name: str, options: Mapping[str, Any], kind: str | None
) -> Dataset:
    """A root that the user chose is theirs, so a stale copy there is not overwritten."""
    loaded = _call(source, options, name=name)
    if not (stale := find_stale(loaded)):
        return as_dataset(loaded, kind=kind)
    folder, file = stale
    cause = f"{folder} was processed before {file.name} last changed"
    if "root" not in options:
        raise HoplabError(
            f"{cause}. Process it again with force_reload=True or, if it still holds, touch its files."
        )
    others = {key: value for key, value in options.items() if key != "root"}
    loaded = _call_in_cache(source, name, others, Path(options["root"]).expanduser())
    return as_dataset(loaded, kind=kind).noting(f"{cause}, so a new copy in the cache is used.")


def given_in_python(**options: Any) -> Dataset:
    """The source of `data=python`, which stands for data that was passed to `hoplab.train`."""
    raise HoplabError("This run's data was given in Python. Pass it again: hoplab.train(..., data=graph).")
