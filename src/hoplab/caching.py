"""The cache: folders that are filled once, and filled again if a file in one is damaged or gone."""

import json
import os
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

import platformdirs

from hoplab.checksums import checksums_of, has_checksum, sealed, unsealed
from hoplab.files import is_unwritable, remove_partial_files, write_atomically
from hoplab.locks import folder_lock, holding

_MANIFEST = ".checksums.json"


def cache_folder() -> Path:
    return Path(os.environ.get("HOPLAB_CACHE") or platformdirs.user_cache_dir("hoplab")).expanduser()


def cached_folder(name: str | PurePath, fill: Callable[[Path], Iterable[Path]], version: str = "") -> Path:
    """The cache's folder of that name, as `fill` left it. `fill` returns the files to keep checking.

    Another `version` is filled again in the same place. If the cache is read-only or full, a temporary folder
    serves until this process ends.
    """
    try:
        return _filled(cache_folder() / name, fill, version)
    except OSError as error:
        if not is_unwritable(error):
            raise
    return _filled(Path(_temporary_cache().name) / name, fill, version)


def was_filled(folder: Path) -> bool:
    return (folder / _MANIFEST).exists()


def _filled(folder: Path, fill: Callable[[Path], Iterable[Path]], version: str) -> Path:
    if _is_sound(folder, version):
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    with holding(folder_lock(folder), f"is preparing {folder}"):
        if not _is_sound(folder, version):
            remove_partial_files(folder)
            manifest = {"version": version, "files": checksums_of(folder, fill(folder))}
            write_atomically(folder / _MANIFEST, json.dumps(sealed(manifest)))
    return folder


def _is_sound(folder: Path, version: str) -> bool:
    try:
        manifest = unsealed(json.loads((folder / _MANIFEST).read_bytes()))
        files = manifest["files"].items()
        return manifest["version"] == version and all(
            has_checksum(folder / name, known) for name, known in files
        )
    except (OSError, ValueError, AttributeError):
        return False


@cache
def _temporary_cache() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="hoplab-", ignore_cleanup_errors=True)
