"""The command-line arguments that `compare`, `report` and `dashboard` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hoplab.compare.collect import collect, require_runs
from hoplab.compare.leaderboard import Comparison, compare
from hoplab.errors import HoplabError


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


def read_comparison(options: Namespace) -> Comparison:
    for out in options.outs:
        if "=" in str(out) and not out.exists():
            raise HoplabError(f"{out} is not a folder. To filter the runs, write --where {out}.")
    found = require_runs(collect(options.outs), options.outs)
    metric = options.metric and options.metric.removeprefix("val/")
    return compare(found, options.where, options.baseline, metric)
