"""Runs each side of each case in turn, and prints Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

from benchmarks.cases import ALL_CASES, SAMPLED, SUITES
from hoplab.launch.workers import thread_limit
from hoplab.machine import HEAP_SETTINGS, count_cores

SIDES = ("hoplab", "PyG", "PyG dense", "PyG tuned", "DGL")
# All sides start from the same weights and differ only in dropout, order and negatives.
LOSS_TOLERANCE = 0.1
_SMALL_LOSS = 0.1  # a share of a loss near 0 would be all noise

Cell = dict[str, dict[str, float]]  # each side's ms, loss, mb and own mb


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
        behind = [
            name
            for suite in options.suites
            for name in _run_suite(suite, options, Path(scratch), environment)
        ]
    if behind:
        print(f"\nhoplab's loss is over {LOSS_TOLERANCE:.0%} from the peers' in: {', '.join(behind)}")
    return int(bool(behind))


def _run_suite(
    suite: str, options: argparse.Namespace, scratch: Path, environment: dict[str, str]
) -> list[str]:
    """Print its tables, and return the cells whose loss is off."""
    cases, peers = SUITES[suite]
    sides, cells = [side for side in ["hoplab", *peers] if side in options.sides], {}
    print(f"\n| Case | Model | {' | '.join(sides)} | vs fastest | Loss gap |")
    print("| --- | --- |" + " --: |" * (len(sides) + 2))
    for name, models in cases.items():
        chosen = [model for model in models if model in (options.models or models)]
        if chosen and name in (options.cases or cases):
            folder = scratch / suite / name
            for model, cell in _run_case(name, chosen, sides, options, folder, environment).items():
                cells[name, model] = cell
                print(_time_row(name, model, cell, sides), flush=True)
    _print_summary(cells, sides)
    return [" ".join(key) for key, cell in cells.items() if _loss_gap(cell) > LOSS_TOLERANCE]


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/benchmark", description="Mean milliseconds per epoch, side by side."
    )
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=["main"])
    parser.add_argument("--cases", nargs="+", choices=ALL_CASES, metavar="CASE", help=", ".join(ALL_CASES))
    parser.add_argument("--models", nargs="+", metavar="MODEL", help="some of those in the suites")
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
    name: str,
    models: list[str],
    sides: list[str],
    options: argparse.Namespace,
    folder: Path,
    environment: dict[str, str],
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
    sides = [side for side in sides if not (name in SAMPLED and side.startswith("PyG"))]
    folder.mkdir(parents=True)
    if sides != ["hoplab"]:
        run("export", models)
    groups = (
        [[model] for model in models]
        if ALL_CASES[name].measures_memory and options.device == "cpu"
        else [models]
    )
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


def _speedup(cell: Cell, peers: Sequence[str]) -> float | None:
    times = [cell[side]["ms"] for side in peers if side in cell]
    return min(times) / cell["hoplab"]["ms"] if times and "hoplab" in cell else None


def _loss_gap(cell: Cell) -> float:
    """How far hoplab's lowest validation loss is from the range of the peers', as a share of theirs."""
    theirs = [result["loss"] for side, result in cell.items() if side != "hoplab"]
    if "hoplab" not in cell:
        return float("inf")
    ours = cell["hoplab"]["loss"]
    nearest = min(max(ours, min(theirs)), max(theirs)) if theirs else ours
    return abs(ours - nearest) / max(nearest, _SMALL_LOSS)


def _time_row(name: str, model: str, cell: Cell, sides: list[str]) -> str:
    times = [
        f"{cell[side]['ms']:,.{1 if cell[side]['ms'] < 100 else 0}f}" if side in cell else "-"
        for side in sides
    ]
    ratio = f"{ratio:.1f}x" if (ratio := _speedup(cell, SIDES[1:])) else "-"
    return "| " + " | ".join([name, model, *times, ratio, f"{_loss_gap(cell):.1%}"]) + " |"


def _print_summary(cells: dict[tuple[str, str], Cell], sides: list[str]) -> None:
    whole = [cell for (name, _), cell in cells.items() if name not in SAMPLED]
    print()
    for title, peers in [("PyG", ["PyG"]), ("the fastest peer", SIDES[1:])]:
        if ratios := [ratio for cell in whole if (ratio := _speedup(cell, peers))]:
            means = f"median {median(ratios):.1f}x, geometric mean {geometric_mean(ratios):.1f}x"
            print(f"Against {title}: {means}, lowest {min(ratios):.1f}x")
    if measured := {key: cell for key, cell in cells.items() if ALL_CASES[key[0]].measures_memory}:
        print("\n| MB beyond imports (in all) | Model | " + " | ".join(sides) + " |")
        print("| --- | --- |" + " --: |" * len(sides))
        for (name, model), cell in measured.items():
            peaks = [
                f"{cell[side]['own mb']:,.0f} ({cell[side]['mb']:,.0f})" if side in cell else "-"
                for side in sides
            ]
            print("| " + " | ".join([name, model, *peaks]) + " |")


sys.exit(main())
