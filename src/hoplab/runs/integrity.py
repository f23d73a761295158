"""Holding a run's files to the checksums in its record. Earlier releases recorded none."""

from fnmatch import fnmatch
from pathlib import Path

from hoplab.checksums import has_checksum
from hoplab.errors import HoplabError
from hoplab.run_files import BEST_CHECKPOINT, DATA_FILES
from hoplab.runs.record import Record, read_stored_record


def require_unchanged(folder: Path, record: Record, name: str) -> None:
    path = folder / name
    if name in record.files and not has_checksum(path, record.files[name]):
        cause = "is damaged, or is not this run's: its checksum differs" if path.exists() else "is missing"
        raise HoplabError(f"{path} {cause}. Restore it from a copy, or train again.")


def data_file(folder: Path, record: Record) -> Path | None:
    """The run's copy of its data, if it stored one."""
    for name in _data_names(record):
        require_unchanged(folder, record, name)
        return folder / name
    return next(folder.glob(DATA_FILES), None)


def is_sound(path: Path) -> bool:
    """Whether the record beside a file vouches for it."""
    try:
        return has_checksum(path, read_stored_record(path.parent).files[path.name])
    except (HoplabError, KeyError, OSError):
        return False


def is_usable(folder: Path, record: Record, needs_weights: bool) -> bool:
    """Nothing is damaged. Files that predicting does not need may have been deleted."""
    needed = [*_data_names(record), *([BEST_CHECKPOINT] if needs_weights else [])]
    present = {name: known for name, known in record.files.items() if (folder / name).exists()}
    return all((folder / name).exists() for name in needed) and all(
        has_checksum(folder / name, known) for name, known in present.items()
    )


def _data_names(record: Record) -> list[str]:
    return [name for name in record.files if fnmatch(name, DATA_FILES) and Path(name).name == name]
