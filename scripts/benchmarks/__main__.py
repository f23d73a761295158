"""Runs each side of each case in turn, and prints Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

from benchmarks.cases import CASES, MODELS, SAMPLED
from hoplab.launch.workers import thread_limit
from hoplab.machine import HEAP_SETTINGS, count_cores

SIDES = ("hoplab", "PyG", "PyG tuned", "DGL")
# All sides start from the same weights and differ only in dropout, order and negatives.
LOSS_TOLERANCE = 0.1

Cell = dict[str, dict[str, float]]  # each side's ms, loss and mb


def main() -> int:
    options = _parse_arguments()
    environment = (
        os.environ | thread_limit(options.threads) | {"THP_MEM_ALLOC_ENABLE": "1", "WANDB_MODE": "offline"}
    )
    environment |= {name: str(size) for name, size in HEAP_SETTINGS.items()}
    with TemporaryDirectory() as scratch:
        if options.commands:
            from benchmarks.commands import time_commands

            for line in time_commands(Path(scratch), options.seeds, environment):
                print(line, flush=True)
            return 0
        print("| Case | Model | " + " | ".join(SIDES) + " | vs PyG | vs fastest | Loss gap |")
        print("| --- | --- |" + " --: |" * (len(SIDES) + 3))
        cells = {}
        for name in options.cases:
            for model, cell in _run_case(name, options, Path(scratch, name), environment).items():
                cells[name, model] = cell
                print(_time_row(name, model, cell), flush=True)
    _print_summary(cells)
    behind = [" ".join(key) for key, cell in cells.items() if _loss_gap(cell) > LOSS_TOLERANCE]
    if behind:
        print(f"\nhoplab's loss is over {LOSS_TOLERANCE:.0%} from the peers' in: {', '.join(behind)}")
    return int(bool(behind))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/benchmark", description="Mean milliseconds per epoch, side by side."
    )
    parser.add_argument(
        "--cases",
        nargs="+",
        choices=[*CASES, *SAMPLED],
        default=[*CASES, *SAMPLED],
        metavar="CASE",
        help=", ".join([*CASES, *SAMPLED]),
    )
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=count_cores())
    parser.add_argument(
        "--rounds", type=int, default=1, help="take the median of this many runs of each side"
    )
    parser.add_argument(
        "--commands", action="store_true", help="time whole commands against the plain stack instead"
    )
    parser.add_argument("--seeds", type=int, default=10, help="in the sweep that --commands times")
    return parser.parse_args()


def _run_case(
    name: str, options: argparse.Namespace, folder: Path, environment: dict[str, str]
) -> dict[str, Cell]:
    def run(side: str, models: list[str]) -> None:
        command = [
            sys.executable,
            "-m",
            "benchmarks.cell",
            side,
            name,
            str(folder),
            options.device,
            str(options.threads),
        ]
        done = subprocess.run([*command, *models], env=environment, capture_output=True, text=True)
        if done.returncode:
            cause = (done.stderr.strip() or f"exit code {done.returncode}").splitlines()[-1]
            print(f"{side} failed on {name}: {cause}", file=sys.stderr)

    # PyG's sampler needs compiled add-ons, and DGL's own GCN and GAT sample in other ways.
    is_sampled = name in SAMPLED
    models = [model for model in options.models if model == "sage" or not is_sampled]
    sides = [side for side in options.sides if not (is_sampled and side.startswith("PyG"))]
    folder.mkdir()
    if models and sides != ["hoplab"]:
        run("export", models)
    groups = [[model] for model in models] if (CASES | SAMPLED)[name].measures_memory else [models]
    # The sides take turns, so that a slow spell of the machine falls on them alike.
    for _, group, side in product(range(options.rounds), groups, sides):
        run(side, group)
    files = {model: {side: folder / f"{side}-{model}.jsonl" for side in sides} for model in models}
    return {
        model: {side: _medians(path) for side, path in paths.items() if path.exists()}
        for model, paths in files.items()
    }


def _medians(path: Path) -> dict[str, float]:
    rounds = [json.loads(line) for line in path.read_text().splitlines()]
    return {key: median(result[key] for result in rounds) for key in rounds[0]}


def _speedup(cell: Cell, peers: tuple[str, ...]) -> float | None:
    times = [cell[side]["ms"] for side in peers if side in cell]
    return min(times) / cell["hoplab"]["ms"] if times and "hoplab" in cell else None


def _loss_gap(cell: Cell) -> float:
    """How far hoplab's lowest validation loss is from the range of the peers', as a share of theirs."""
    theirs = [result["loss"] for side, result in cell.items() if side != "hoplab"]
    if "hoplab" not in cell:
        return float("inf")
    ours = cell["hoplab"]["loss"]
    return max(0, ours / max(theirs) - 1, 1 - ours / min(theirs)) if theirs else 0


def _time_row(name: str, model: str, cell: Cell) -> str:
    times = [
        f"{cell[side]['ms']:,.{1 if cell[side]['ms'] < 100 else 0}f}" if side in cell else "-"
        for side in SIDES
    ]
    ratios = [
        f"{ratio:.1f}x" if (ratio := _speedup(cell, peers)) else "-" for peers in (SIDES[1:2], SIDES[1:])
    ]
    return "| " + " | ".join([name, model.upper(), *times, *ratios, f"{_loss_gap(cell):.1%}"]) + " |"


def _print_summary(cells: dict[tuple[str, str], Cell]) -> None:
    whole = [cell for (name, _), cell in cells.items() if name in CASES]
    print()
    for title, peers in [("PyG", SIDES[1:2]), ("the fastest peer", SIDES[1:])]:
        if ratios := [ratio for cell in whole if (ratio := _speedup(cell, peers))]:
            print(f"Against {title}: geometric mean {geometric_mean(ratios):.1f}x, lowest {min(ratios):.1f}x")
    if measured := {key: cell for key, cell in cells.items() if (CASES | SAMPLED)[key[0]].measures_memory}:
        print("\n| Peak MB | Model | " + " | ".join(SIDES) + " |\n| --- | --- |" + " --: |" * len(SIDES))
        for (name, model), cell in measured.items():
            peaks = [f"{cell[side]['mb']:,.0f}" if side in cell else "-" for side in SIDES]
            print("| " + " | ".join([name, model.upper(), *peaks]) + " |")


sys.exit(main())
