"""Where data lives, and processed copies that are whole or absent."""

import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import torch
from filelock import FileLock

from hoplab.data.dataset import Dataset
from hoplab.data.stored import from_parts, to_parts
from hoplab.errors import HoplabError
from hoplab.files import atomic_path, remove_partial_files
from hoplab.hashing import digest, file_sha256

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


def cached_dataset(name: str, key: object, build: Callable[[], Dataset], version: object = None) -> Dataset:
    """The stored data set, built once. A new `version` replaces the old one under the same `key`.

    The two together must cover all that `build` reads.
    """
    folder = cache_folder() / "processed" / f"{name}-{digest(key)}"
    path = folder / f"{digest(_READERS, version)}.pt"
    with locked(folder):
        with suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # absent or damaged
            return _load(path)
        dataset = build()
        for stale in folder.glob("*.pt"):
            stale.unlink()
        _save(dataset, path)
        return _load(path)  # mapped from the file, so features take memory only while they are read


def _save(dataset: Dataset, path: Path) -> None:
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        torch.save(to_parts(dataset), file)


def _load(path: Path) -> Dataset:
    return from_parts(torch.load(path, weights_only=True, mmap=True))
