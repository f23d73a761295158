"""Where and with what a run was made."""

import os
import platform
import subprocess
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hoplab.run_files import run_around

_LIBRARIES = ("hoplab", "torch", "pytorch-lightning", "torch-geometric", "torchmetrics", "numpy", "wandb")


@cache
def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def git_state() -> dict[str, Any] | None:
    """The commit of the current folder, and whether tracked files differ from it."""
    if run_around(Path.cwd()):  # a repository that came with a run can make git start any program
        return None
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        lines = subprocess.run(command, capture_output=True, check=True, timeout=10).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return None
    commit = next(line.split()[2].decode() for line in lines if line.startswith(b"# branch.oid"))
    return {"commit": commit, "dirty": any(not line.startswith(b"#") for line in lines)}


def slurm_job() -> str | None:
    return os.environ.get("SLURM_JOB_ID")


def is_requeued() -> bool:
    return bool(slurm_job()) and os.environ.get("SLURM_RESTART_COUNT", "0") != "0"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
