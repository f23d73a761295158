"""Where data lives, and processed copies that are whole or absent."""

import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path

import platformdirs
import torch
from filelock import FileLock

from hoplab.data.graph import Graph
from hoplab.errors import HoplabError
from hoplab.files import atomic_path, remove_partial_files
from hoplab.hashing import digest, file_sha256
from hoplab.sparse import Pattern, SparseMatrix

# A change to the code that reads data makes every processed copy stale.
_READERS = digest([file_sha256(path) for path in sorted(Path(__file__).parent.rglob("*.py"))])


def cache_folder() -> Path:
    return Path(os.environ.get("HOPLAB_CACHE") or platformdirs.user_cache_dir("hoplab")).expanduser()


def shared_folder() -> Path | None:
    """The user's folder of raw data sets, which is never written to."""
    folder = os.environ.get("HOPLAB_DATA")
    return Path(folder).expanduser() if folder else None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a cache folder, and keep other processes out of it."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise HoplabError(
            f"Cannot write to {folder} ({error.strerror}). Point HOPLAB_CACHE elsewhere."
        ) from None
    try:
        remove_partial_files(folder)
        yield
    finally:
        lock.release()


def cached_graph(name: str, key: object, build: Callable[[], Graph]) -> Graph:
    """Return the stored graph for `key`, building it once. The key must cover all that `build` reads."""
    folder = cache_folder() / "processed" / f"{name}-{digest(key)}"
    path = folder / f"{_READERS}.pt"
    with locked(folder):
        with suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # absent or damaged
            return _load(path)
        graph = build()
        for stale in folder.glob("*.pt"):
            stale.unlink()
        _save(graph, path)
        return graph


def _save(graph: Graph, path: Path) -> None:
    parts = {entry.name: getattr(graph, entry.name) for entry in fields(graph)}
    if isinstance(x := graph.x, SparseMatrix):
        parts["x"] = (x.pattern.ptr, x.pattern.col, x.pattern.num_cols, x.values)
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        torch.save(parts, file)


def _load(path: Path) -> Graph:
    parts = torch.load(path, weights_only=True, mmap=True)
    if isinstance(parts["x"], tuple):
        *pattern, values = parts["x"]
        parts["x"] = SparseMatrix(Pattern(*pattern), values)
    return Graph(**parts)
