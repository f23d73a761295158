"""Running one recipe's command, and reading its test score from the runs' records."""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import hoplab
from hoplab.config.keys import setting
from hoplab.hashing import digest, file_sha256
from hoplab.run_files import RESULT_FILE
from hoplab.runs.environment import library_versions
from hoplab.runs.record import read_record
from recipes.catalogue import Recipe
from recipes.scores import Score


def measure(recipe: Recipe, out: Path, workers: int | None) -> Score:
    folder = out / f"{recipe.name}-{_fingerprint(recipe)}"
    placement = [f"out={folder}", "wandb.mode=disabled", f"sweep.workers={workers or 'null'}"]
    if subprocess.run([sys.executable, "-m", "hoplab", "train", *recipe.arguments, *placement]).returncode:
        raise hoplab.HoplabError(f"{recipe.name} did not finish. Its runs are in {folder}.")
    return score_in(folder)


def score_in(folder: Path) -> Score:
    """Over the folds if there are several, each the mean of its seeds, and otherwise over the seeds."""
    records = [read_record(path.parent) for path in folder.glob(f"*/{RESULT_FILE}")]
    # A search's trials have no test score.
    tested = [run for run in records if run.status == "finished" and f"test/{run.metric}" in run.metrics]
    folds = defaultdict(list)
    for run in tested:
        folds[run.config["data"]["fold"]].append(run.metrics[f"test/{run.metric}"])
    values = [*map(fmean, folds.values())] if len(folds) > 1 else next(iter(folds.values()))
    return Score.of(tested[0].metric, values)


def _fingerprint(recipe: Recipe) -> str:
    """Other settings or code get another folder, so that no score mixes old runs with new ones."""
    code = [file_sha256(path) for path in sorted(Path(hoplab.__file__).parent.rglob("*.py"))]
    config = setting(hoplab.compose(f"experiment={recipe.name}"))
    return digest(config, recipe.arguments, code, library_versions())[:8]
