"""The local record of a run: `result.json` and `history.csv` in the run's folder."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, get_args

from filelock import Timeout

from hoplab.checksums import ChecksumMismatch, sealed, unsealed
from hoplab.errors import HoplabError
from hoplab.files import write_atomically
from hoplab.locks import folder_lock
from hoplab.metric_info import ERROR, FRACTION, MetricInfo
from hoplab.run_files import HISTORY_FILE, RESULT_FILE
from hoplab.runs.migrations import migrate_record

FORMAT = 2

Row = dict[str, float]
Status = Literal["running", "finished", "failed", "interrupted", "pruned"]


@dataclass
class Record:
    """What `result.json` holds; docs/runs.md describes each field."""

    status: Status
    config: dict[str, Any]
    format: int = FORMAT
    name: str = ""
    group: str = ""
    metric: str = "acc"
    monitor: str = "val/acc"
    metrics: dict[str, float] = field(default_factory=dict)
    baselines: dict[str, Row] = field(default_factory=dict)
    metric_info: dict[str, dict[str, bool]] = field(default_factory=dict)
    target: dict[str, str | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    chosen: list[str] = field(default_factory=list)
    epochs: int = 0
    best_epoch: int | None = None
    parameters: int = 0
    confusion: dict[str, Any] | None = None
    split: dict[str, Any] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] | None = None
    files: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    command: str = ""
    search: dict[str, Any] | None = None
    selection: dict[str, Any] | None = None
    wandb: dict[str, Any] | None = None
    versions: dict[str, str] = field(default_factory=dict)
    git: dict[str, Any] | None = None
    directory: str | None = None
    slurm_job: str | None = None
    is_export: bool = False
    device: str = ""
    started: str = ""
    ended: str | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    peak_memory_mb: dict[str, float] = field(default_factory=dict)

    def info(self, metric: str) -> MetricInfo:
        """Format 1 did not say: it had fractions, and the loss."""
        if (stored := self.metric_info.get(metric)) is None:
            return ERROR if metric == "loss" else FRACTION
        return MetricInfo(bool(stored.get("higher_is_better")), bool(stored.get("is_fraction")))

    def write(self, folder: Path) -> None:
        write_atomically(folder / RESULT_FILE, json.dumps(sealed(asdict(self)), indent=1) + "\n")


_FIELDS = frozenset(entry.name for entry in fields(Record))


def read_record(folder: Path) -> Record:
    """Read a run's record. A live run holds its folder's lock, so one that died reads as interrupted."""
    record = read_stored_record(folder)
    if record.status != "running":
        return record
    try:
        with folder_lock(folder).acquire(blocking=False):
            # It may have ended between the first read and the lock.
            record = read_stored_record(folder)
    except (Timeout, OSError):
        return record
    if record.status == "running":
        record.status = "interrupted"
    return record


def read_stored_record(folder: Path) -> Record:
    """Read `result.json` as it stands, without asking whether the run is alive."""
    path = folder / RESULT_FILE
    try:
        stored = unsealed(json.loads(path.read_bytes()), is_required=False)
        if stored["format"] > FORMAT:
            raise HoplabError(f"{path} has format {stored['format']}. Upgrade hoplab to read it.")
        if stored["status"] not in get_args(Status):
            raise ValueError(f"unknown status {stored['status']!r}")
        return Record(**{key: value for key, value in migrate_record(stored).items() if key in _FIELDS})
    except (FileNotFoundError, NotADirectoryError):
        raise HoplabError(f"{folder} is not a run: it has no {RESULT_FILE}. Give one run's folder.") from None
    except ChecksumMismatch as error:
        raise HoplabError(
            f'{path} is damaged: {error}. Restore it or, if you meant to edit it, take out its "checksum".'
        ) from None
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise HoplabError(f"{path} is damaged ({type(error).__name__}: {error}).") from None


def write_history(folder: Path, rows: Sequence[Mapping[str, float]]) -> None:
    """Write one row per epoch. Epochs without a validation leave those cells empty."""
    text = io.StringIO()
    columns = dict.fromkeys(["epoch", *(name for row in rows for name in row)])
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(folder / HISTORY_FILE, text.getvalue())


def read_history(folder: Path) -> list[Row]:
    with (folder / HISTORY_FILE).open() as file:
        return [
            {name: json.loads(cell) if name == "epoch" else float(cell) for name, cell in row.items() if cell}
            for row in csv.DictReader(file)
        ]
