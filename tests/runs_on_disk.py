"""Reading and steering runs from outside, as a user does."""

import csv
import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import torch


def weights(folder, name="last.ckpt"):
    return torch.load(folder / name, weights_only=True)["state_dict"]


def history(folder):
    """The rows without their times."""
    with (folder / "history.csv").open() as file:
        return [
            {key: float(value) for key, value in row.items() if value and key != "seconds"}
            for row in csv.DictReader(file)
        ]


def records(out):
    return {path.parent: json.loads(path.read_text()) for path in sorted(out.glob("*/result.json"))}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def started(folder, *arguments):
    command = [sys.executable, "-m", "hoplab", "train", *map(str, arguments)]
    options = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
    }
    with subprocess.Popen(command, cwd=folder, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def forged(run, change):
    """Change a run's config everywhere, with the checksums to match, as its sender could."""
    for section, values in change.items():
        run.record.config[section] = (run.record.config[section] or {}) | values
    for name in ("best.ckpt", "last.ckpt"):
        torch.save(torch.load(run.folder / name) | {"config": run.record.config}, run.folder / name)
    run.record.files = {}
    run.record.write(run.folder)
    return run.folder
