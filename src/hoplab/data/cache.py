"""Where raw data lives, and processed copies of it."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch

from hoplab.caching import cached_folder
from hoplab.data.dataset import Dataset
from hoplab.data.stored import from_parts, to_parts
from hoplab.files import atomic_path, first_os_error
from hoplab.hashing import digest, file_sha256

# A change to the code that reads data makes every processed copy stale.
_READERS = digest([file_sha256(path) for path in sorted(Path(__file__).parent.rglob("*.py"))])


def shared_folder() -> Path | None:
    """The user's folder of raw data sets, which is never written to."""
    folder = os.environ.get("HOPLAB_DATA")
    return Path(folder).expanduser() if folder else None


def cached_dataset(name: str, key: object, build: Callable[[], Dataset], version: object = None) -> Dataset:
    """The stored data set, built once. A new `version` replaces the old one under the same `key`.

    The two together must cover all that `build` reads.
    """
    built, file = cache(build), f"{digest(_READERS, version)}.pt"

    def fill(folder: Path) -> list[Path]:
        dataset = built()
        for stale in folder.glob("*.pt"):
            stale.unlink()
        _save(dataset, folder / file)
        return [folder / file]

    try:
        path = cached_folder(f"processed/{name}-{digest(key)}", fill, file) / file
        # Mapped from the file, so features take memory only while they are read.
        return from_parts(torch.load(path, weights_only=True, mmap=True))
    except OSError:  # there is no room anywhere, or another version has just replaced this one
        return built()


def _save(dataset: Dataset, path: Path) -> None:
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        try:
            torch.save(to_parts(dataset), file)
        except RuntimeError as error:  # torch's zip writer hides a full disk behind an error of its own
            raise first_os_error(error) or error from None
