"""Whole commands, from start to exit, against the plain stack."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from hoplab.data.datasets.named import planetoid_files

_HOPLAB = [sys.executable, "-m", "hoplab", "train", "trainer.max_epochs=200", "early_stopping.patience=null"]
_PLAIN = [sys.executable, "-m", "benchmarks.plain"]


def time_commands(folder: Path, seeds: int, environment: dict[str, str]) -> Iterator[str]:
    def seconds(*command: str) -> float:
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        return time.perf_counter() - start

    root = f"root={folder}"
    for name in ("CiteSeer", "Cora"):  # data is processed, and kernels compiled, before the clock starts
        shutil.copytree(planetoid_files(name).obtain(), folder / name / "raw", copy_function=shutil.copyfile)
        (folder / name / "raw").chmod(0o755)
        seconds(*_PLAIN, root, f"data={name}", "epochs=1")
        seconds(*_HOPLAB, "-m", "model=gcn,gat,sage", f"data={name.lower()}", "trainer.max_epochs=1")

    sweep = ["-m", "model=gcn,gat,sage", f"seed=range({seeds})"]
    yield "| Command, 200 epochs | hoplab | Plain stack | Ratio |\n| --- | --: | --: | --: |"
    for title, arguments, data in [
        ("`model=gat data=citeseer`", ["model=gat"], "CiteSeer"),
        (f"3 models x {seeds} seeds on Cora", sweep, "Cora"),
    ]:
        ours = seconds(*_HOPLAB, *arguments, f"data={data.lower()}")
        plain = seconds(*_PLAIN, *arguments, f"data={data}", root)
        yield f"| {title} | {ours:.1f} s | {plain:.1f} s | {plain / ours:.1f}x |"
