"""Find the runs under some folders, and set aside those whose record cannot be trusted."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import NoneType
from typing import Any

from hoplab.config.keys import REPEAT_KEYS, flatten, setting
from hoplab.errors import HoplabError
from hoplab.run_files import RESULT_FILE
from hoplab.runs.record import Record, read_record

_FIELD_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["name", "group", "metric", "command", "device", "started"], (str,)),
    **dict.fromkeys(["error", "ended", "directory"], (str, NoneType)),
    **dict.fromkeys(["epochs", "parameters"], (int,)),
    **dict.fromkeys(
        ["config", "metrics", "metric_info", "target", "split", "fingerprints", "seconds", "peak_memory_mb"],
        (dict,),
    ),
    **dict.fromkeys(["confusion", "search", "selection", "wandb", "code"], (dict, NoneType)),
    "best_epoch": (int, NoneType),
    **dict.fromkeys(["files", "baselines"], (dict,)),
}
_ENTRY_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["metrics", "seconds", "peak_memory_mb"], (int, float)),
    "fingerprints": (str,),
    "metric_info": (dict,),
}


@dataclass(eq=False)
class StoredRun:
    folder: Path
    record: Record

    @cached_property
    def config(self) -> dict[str, Any]:
        """The config by dotted key, with the run's `code` version and `study`."""
        return {**flatten(self.record.config), "code": self.code, "study": self.study}

    @cached_property
    def setting_key(self) -> str:
        """Equal for the seeds and folds of one setting."""
        return json.dumps(setting(self.record.config), sort_keys=True)

    @property
    def code(self) -> str:
        return self.record.fingerprints.get("code", "")[:8]

    @property
    def study(self) -> str | None:
        return str(self.record.search.get("study")) if self.record.search else None

    @property
    def selection(self) -> str | None:
        """Equal for the final runs of one search, on whichever fold."""
        return str(self.record.selection.get("id")) if self.record.selection else None

    @property
    def repeat(self) -> str:
        """Which seed and fold the config asks for."""
        return repr([self.config.get(key) for key in REPEAT_KEYS])

    @cached_property
    def split(self) -> str:
        """Equal for runs that met the same train, validation and test items."""
        asked = [self.config.get(key) for key in REPEAT_KEYS if key != "seed"]
        return self.record.fingerprints.get("split") or repr(asked)

    def score(self, name: str) -> float | None:
        value = self.record.metrics.get(name)
        return value if value is not None and math.isfinite(value) else None


@dataclass
class Collection:
    runs: list[StoredRun] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """One sentence for each record or folder that could not be read."""


def collect(outs: Sequence[Path]) -> Collection:
    """Read every run in or below `outs`."""
    for out in outs:
        if not out.is_dir():
            raise HoplabError(f"{out} is not a folder. Give the `out` folder of your runs.")
    found = Collection()
    for folder in run_folders(outs, found.skipped):
        try:
            record = read_record(folder)
        except HoplabError as error:
            found.skipped.append(str(error))
            continue
        if fault := next(_faults(record), None):
            found.skipped.append(f"{folder / RESULT_FILE} is damaged ({fault}).")
        else:
            found.runs.append(StoredRun(folder, record))
    return found


def require_runs(found: Collection, outs: Sequence[Path]) -> Collection:
    if not found.runs:
        where = ", ".join(map(str, outs))
        advice = " ".join(found.skipped[:3]) or "Give the `out` folder of your runs, or train first."
        raise HoplabError(f"No readable runs in {where}. {advice}")
    return found


def run_folders(outs: Iterable[Path], skipped: list[str]) -> Iterator[Path]:
    """Yield each run's folder once, however many paths or links lead to it."""
    pending = [*outs][::-1]
    seen = set()
    while pending:
        folder = pending.pop()
        try:
            status = folder.stat()
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            if (folder / RESULT_FILE).exists():
                yield folder
                continue
            with os.scandir(folder) as entries:
                names = [entry.name for entry in entries if entry.is_dir() and _may_hold_runs(entry.name)]
        except OSError as error:
            skipped.append(f"{folder} cannot be read ({error.strerror}).")
            continue
        pending.extend(folder / name for name in sorted(names, reverse=True))


def _may_hold_runs(name: str) -> bool:
    return name != "wandb" and not name.startswith(".")


def _faults(record: Record) -> Iterator[str]:
    """Yield what is wrong with a record. Each check relies on those before it."""
    for name, types in _FIELD_TYPES.items():
        if type(getattr(record, name)) not in types:
            yield f"{name} is {getattr(record, name)!r:.40}"
    for name, types in _ENTRY_TYPES.items():
        for key, value in getattr(record, name).items():
            if type(value) not in types:
                yield f"{key} in {name} is {value!r:.40}"
    for part in ("train", "val", "test"):
        size = record.split.get(part, 0)
        if type(size) is not int or size < 0:
            yield f"{part} in split is {size!r:.40}"
    if record.status == "finished":
        if f"val/{record.metric}" not in record.metrics:
            yield f"it has finished without val/{record.metric}"
        for name in (f"val/{record.metric}", f"test/{record.metric}"):
            if not math.isfinite(record.metrics.get(name, 0)):
                yield f"{name} is {record.metrics[name]}"
