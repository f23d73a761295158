"""The names of the files that a run or a search keeps."""

from fnmatch import fnmatchcase
from pathlib import Path

RESULT_FILE = "result.json"
HISTORY_FILE = "history.csv"
BEST_CHECKPOINT = "best.ckpt"
LAST_CHECKPOINT = "last.ckpt"
ERROR_FILE = "error.log"
DATA_FILES = "data-*.npz"
CODE_FOLDER = "code"
JOURNAL_FILE = "journal.log"
RECIPE_FILE = "best.yaml"

_OF_A_RUN = (HISTORY_FILE, BEST_CHECKPOINT, LAST_CHECKPOINT, ERROR_FILE, DATA_FILES, CODE_FOLDER)


def run_around(path: Path) -> Path | None:
    """The run's folder that `path` is, or lies in. A project may have a `result.json` of its own."""
    for folder in [path, *path.parents]:
        if (folder / RESULT_FILE).is_file() and any(
            (folder / name).exists() for name in (HISTORY_FILE, BEST_CHECKPOINT, LAST_CHECKPOINT)
        ):
            return folder
    return None


def is_own_file(path: Path) -> bool:
    """Whether a run or a search keeps a file under this name."""
    path = path.resolve()
    if path.name.lower() == RESULT_FILE:  # any folder that has one is taken for a run
        return True
    if (path.parent / JOURNAL_FILE).exists() and path.name in (JOURNAL_FILE, RECIPE_FILE):
        return True
    run = run_around(path.parent)
    return bool(run and any(fnmatchcase(path.relative_to(run).parts[0].lower(), name) for name in _OF_A_RUN))
