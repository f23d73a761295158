"""Calling a data source: one of ours, a PyG data set class, or the user's function."""

import shutil
from collections.abc import Callable, Mapping
from inspect import signature
from pathlib import Path
from typing import Any

from hoplab.data.cache import cache_folder, locked, shared_folder
from hoplab.data.convert import from_pyg
from hoplab.data.graph import Graph
from hoplab.errors import HoplabError
from hoplab.hashing import digest
from hoplab.signatures import call_with_options


def load_graph(source: Callable[..., Any], name: str, options: Mapping[str, Any]) -> Graph:
    """Call `source` with `options`, adding `name` and a `root` folder if it takes them."""
    if "root" in signature(source).parameters and "root" not in options:
        graph = _load_into_cache(source, name, options)
    else:
        graph = as_graph(call_with_options(source, options, "data", offered={"name": name}))
    graph.check()
    return graph


def as_graph(loaded: Any) -> Graph:
    return loaded if isinstance(loaded, Graph) else from_pyg(loaded)


def _load_into_cache(source: Callable[..., Any], name: str, options: Mapping[str, Any]) -> Graph:
    """PyG trusts whatever files it finds, so a root that was not finished is made again."""
    shared = shared_folder()
    origin = shared / source.__name__ if shared else None
    raw = [path for path in origin.rglob("*") if path.is_file()] if origin else []
    raw = sorted(path for path in raw if origin and "processed" not in path.relative_to(origin).parts)
    stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in raw]
    key = digest(source.__module__, name, {key: repr(value) for key, value in options.items()}, stamps)
    folder = cache_folder() / "pyg" / f"{source.__name__}-{key}"
    root, finished = folder / "root", folder / "finished"
    with locked(folder):
        if not finished.exists():
            shutil.rmtree(root, ignore_errors=True)
            root.mkdir()
            if origin:
                _link_files(raw, origin, root)
        try:
            loaded = call_with_options(source, options, "data", offered={"root": str(root), "name": name})
        except OSError as error:
            raise HoplabError(
                f"{source.__name__} could not get its files ({error}). Check the network, or put them in "
                f"$HOPLAB_DATA/{source.__name__}, laid out as that class expects its root."
            ) from None
        graph = as_graph(loaded)
        finished.touch()
        return graph


def _link_files(paths: list[Path], origin: Path, destination: Path) -> None:
    for path in paths:
        link = destination / path.relative_to(origin)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path.resolve())


def given_in_python() -> Graph:
    """The source of `data=python`, which stands for data that was passed to `hoplab.train`."""
    raise HoplabError("This run's data was given in Python. Pass it again: hoplab.train(..., data=graph).")
