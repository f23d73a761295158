"""Run the default, the baselines and search=auto on three splits of each set, and rewrite their table."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, stdev

from first_runs.files import Files, catalogue
from hoplab.run_files import RESULT_FILE
from hoplab.runs.record import Record, read_record

PAGE = Path(__file__).parents[2] / "docs" / "results.md"
_FOLDS = range(3)
_COLUMNS = ("Set", "Task", "Metric", "Default", "Best baseline", "`search=auto`", "Chosen", "Seconds")
_TABLE = re.compile(r"^\| Set \| Task \| Metric \|.*\n(?:\|.*\n)*", re.MULTILINE)


def train(files: Files, folder: Path, *arguments: str) -> float:
    """The seconds that the whole command took. One that has ended before is not run again."""
    if not (note := folder / "seconds.json").exists():
        start, placement = time.perf_counter(), [f"out={folder}", "wandb.mode=disabled"]
        subprocess.run(
            [sys.executable, "-m", "hoplab", "train", *files.overrides, *placement, *arguments], check=True
        )
        note.write_text(json.dumps(time.perf_counter() - start))
    return json.loads(note.read_text())


def tested(folder: Path) -> list[Record]:
    records = (read_record(path.parent) for path in folder.rglob(RESULT_FILE))
    return [record for record in records if f"test/{record.metric}" in record.metrics]


def rows_for(files: Files, out: Path, minutes: float) -> list[list[str]]:
    """The best baseline is that with the best mean on validation."""
    every_fold = f"data.fold={','.join(map(str, _FOLDS))}"
    seconds = [train(files, out / "default" / str(fold), f"data.fold={fold}") for fold in _FOLDS]
    train(files, out / "boosting", "-m", "model=boosting", every_fold)
    train(files, out / "search", "search=auto", f"search.minutes={minutes}", every_fold)
    defaults, searched, rivals = tested(out / "default"), tested(out / "search"), defaultdict(list)
    for record in tested(out / "boosting"):
        for name, scores in {"boosting": record.metrics, **record.baselines}.items():
            rivals[name].append(scores)
    first = defaults[0]
    chosen = {
        f"{record.config['model']['name']} {''.join(record.chosen[1:2]).rpartition('/')[2]}".strip()
        for record in defaults
    }

    def row(metric: str) -> list[str]:
        info = first.info(metric)

        def cell(runs: list[dict[str, float]]) -> str:
            values = [scores[f"test/{metric}"] * (100 if info.is_fraction else 1) for scores in runs]
            digits = 1 if info.is_fraction else 3
            return f"{fmean(values):.{digits}f} ± {stdev(values):.{digits}f}"

        best = max(
            rivals, key=lambda name: info.sign * fmean(scores[f"val/{metric}"] for scores in rivals[name])
        )
        own, auto = (cell([record.metrics for record in records]) for records in (defaults, searched))
        return [metric, own, f"{cell(rivals[best])} `{best}`", auto]

    name, level = files.name + (" *" if files.is_set_aside else ""), str(first.target["level"])
    headline = [name, level, *row(first.metric), ", ".join(sorted(chosen)), f"{max(seconds):.0f}"]
    return [headline, *([["", "", *row("mrr"), "", ""]] if level == "link" else [])]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/first-runs", description=__doc__)
    parser.add_argument("sets", nargs="*", help="only these, which leaves the page as it is")
    parser.add_argument("--out", type=Path, default=Path("outputs/first-runs"), help="empty it to start anew")
    parser.add_argument("--minutes", type=float, default=1, help="for each search (default: 1)")
    options = parser.parse_args()
    if not (data := os.environ.get("HOPLAB_DATA")):
        parser.error("Set HOPLAB_DATA to the raw data sets, with the folder user-files beside it.")
    rows = [[*_COLUMNS], ["---"] * len(_COLUMNS)]
    for files in catalogue(Path(data), options.out):
        if not options.sets or files.name in options.sets:
            rows += rows_for(files, options.out / files.name, options.minutes)
    print(table := "".join(f"| {' | '.join(cells)} |\n" for cells in rows))
    if not options.sets:
        PAGE.write_text(_TABLE.sub(lambda _: table, PAGE.read_text("utf-8")), "utf-8")


main()
