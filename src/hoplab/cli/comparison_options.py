"""The command-line arguments that `compare`, `report` and `dashboard` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hoplab.compare.collect import Collection, StoredRun, collect, require_runs
from hoplab.compare.filters import matching
from hoplab.compare.leaderboard import Comparison, compare
from hoplab.destinations import check_destination
from hoplab.errors import HoplabError
from hoplab.runs.inputs import possible_inputs
from hoplab.runs.sharing import without_paths


def comparison_parser(command: str, description: str) -> ArgumentParser:
    parser = ArgumentParser(prog=f"hoplab {command}", description=description)
    parser.add_argument(
        "outs",
        nargs="*",
        type=Path,
        default=[Path("outputs")],
        metavar="OUT",
        help="folders of runs, or single runs (default: outputs)",
    )
    parser.add_argument(
        "-w",
        "--where",
        action="append",
        default=[],
        metavar="CONDITION",
        help="keep runs by any config key: model=gcn,gat, data!=cora, 'optimizer.lr<0.01'; repeatable",
    )
    parser.add_argument(
        "-b",
        "--baseline",
        action="append",
        default=[],
        metavar="CONDITION",
        help="test against this setting, such as model=gcn (default: the best on validation); repeatable",
    )
    parser.add_argument("--metric", help="rank and report by this one, such as f1 (default: the task's own)")
    return parser


def read_comparison(options: Namespace, is_shared: bool = False) -> Comparison:
    """One that `is_shared` holds no path of this machine. It also checks the command's `output`."""
    for out in options.outs:
        if "=" in str(out) and not out.exists():
            raise HoplabError(f"{out} is not a folder. To filter the runs, write --where {out}.")
    found = require_runs(collect(options.outs), options.outs)
    metric = options.metric and options.metric.removeprefix("val/")
    if output := getattr(options, "output", None):
        check_destination(output, possible_inputs((run.folder, run.record) for run in found.runs))
    if not is_shared:
        return compare(found, options.where, options.baseline, metric)
    runs = [
        StoredRun(run.folder, without_paths(run.record, run.folder))
        for run in matching(found.runs, options.where)
    ]
    return compare(Collection(runs, found.skipped), (), options.baseline, metric)
