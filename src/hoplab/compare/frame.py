"""Runs as a pandas DataFrame."""

import os
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from hoplab.compare.collect import StoredRun, collect, require_runs
from hoplab.config.keys import flatten

_PLAIN_FIELDS = ("name", "group", "status", "metric", "epochs", "best_epoch", "parameters", "device")
_NESTED_FIELDS = ("seconds", "peak_memory_mb", "split", "fingerprints")


def load_runs(*outs: str | os.PathLike[str]) -> pd.DataFrame:
    """One row for each run in `outs` (by default `outputs`), whatever its status.

    Config keys are columns such as `optimizer.lr`, and metrics are columns such as `val/acc`.
    A damaged record is skipped with a warning that names it.
    """
    folders = [Path(out).expanduser() for out in outs or ["outputs"]]
    found = require_runs(collect(folders), folders)
    for problem in found.skipped:
        warnings.warn(f"Skipped: {problem}", stacklevel=2)
    frame = pd.DataFrame(map(_columns, found.runs))
    for moment in ("started", "ended"):
        frame[moment] = pd.to_datetime(frame[moment], utc=True, format="ISO8601", errors="coerce")
    return frame


def _columns(run: StoredRun) -> dict[str, Any]:
    record = run.record
    own = {
        "folder": str(run.folder),
        **{name: getattr(record, name) for name in _PLAIN_FIELDS},
        **record.metrics,
        "study": run.study,
        "trial": (record.search or {}).get("trial"),
        **flatten({name: getattr(record, name) for name in _NESTED_FIELDS if getattr(record, name)}),
        **{name: getattr(record, name) for name in ("started", "ended", "error", "command", "directory")},
    }
    config = flatten(record.config)
    return own | {f"config.{key}" if key in own else key: value for key, value in config.items()}
