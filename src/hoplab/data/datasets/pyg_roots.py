"""The folders of PyG's data set classes. PyG trusts whatever files it finds there, so they are checked."""

import inspect
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hoplab.caching import cached_folder
from hoplab.config.targets import is_library
from hoplab.config.user_code import fingerprints_of, user_code
from hoplab.errors import HoplabError
from hoplab.files import is_unwritable
from hoplab.hashing import digest


def load_in_cache(
    source: Callable[..., Any], options: Mapping[str, Any], origin: Path | None, load: Callable[[Path], Any]
) -> Any:
    """Call `load` on a root that has links to the raw files in `origin`, and is as this very code left it."""
    raw = [path for path in origin.rglob("*") if path.is_file()] if origin else []
    raw = sorted(path for path in raw if origin and not _is_processed(path.relative_to(origin)))
    stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in [*raw, *_files_in(options)]]
    code = fingerprints_of(user_code(definitions=[source]))
    key = digest(source.__module__, {key: repr(value) for key, value in options.items()}, stamps, code)
    loaded = []

    def fill(folder: Path) -> list[Path]:
        root = folder / "root"
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir()
        for path in raw:
            link = root / path.relative_to(origin or "")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.resolve())
        loaded.append(load(root))
        # A class reads its raw files only to process them.
        written = [path for path in root.rglob("*") if path.is_file() and not path.is_symlink()]
        return [path for path in written if _is_processed(path.relative_to(root))] or written

    try:
        folder = cached_folder(f"pyg/{source.__name__}-{key}", fill)
        return loaded.pop() if loaded else load(folder / "root")
    except OSError as error:
        if is_unwritable(error):
            raise
        raise HoplabError(
            f"{source.__name__} could not get its files ({error}). Check the network, or put them in "
            f"{origin or f'$HOPLAB_DATA/{source.__name__}'}, laid out as that class expects its root."
        ) from None


def find_stale(loaded: Any) -> tuple[Path, Path] | None:
    """The processed folder of a user's data set and the file of its class, if that was edited since."""
    for dataset in loaded.values() if isinstance(loaded, dict) else [loaded]:
        for cls in type(dataset).__mro__:
            if "process" in vars(cls) and not is_library(cls.__module__):
                with suppress(AttributeError, NotImplementedError, OSError, TypeError, ValueError):
                    file = Path(inspect.getfile(cls))
                    made = min(Path(path).stat().st_mtime for path in dataset.processed_paths)
                    if made < file.stat().st_mtime and "site-packages" not in file.parts:
                        return Path(dataset.processed_dir), file
    return None


def _is_processed(path: Path) -> bool:
    return any("processed" in part for part in path.parts[:-1])


def _files_in(options: Mapping[str, Any]) -> Iterator[Path]:
    for value in options.values():
        with suppress(OSError, ValueError):
            if isinstance(value, str) and Path(value).is_file():
                yield Path(value).resolve()
