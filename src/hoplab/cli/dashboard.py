"""`hoplab dashboard`: save a comparison workspace in Weights & Biases."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec

from hoplab.cli.comparison_options import comparison_parser, read_comparison
from hoplab.compare.collect import StoredRun
from hoplab.compare.formatting import tally
from hoplab.compare.rendering import print_skipped
from hoplab.errors import HoplabError


def main(arguments: list[str]) -> int:
    parser = comparison_parser(
        "dashboard", "Save a W&B workspace that compares runs, with their leaderboard."
    )
    parser.add_argument("--project", help="default: the project that the runs were logged to")
    parser.add_argument("--entity", help="default: the entity that the runs were logged to, or your own")
    parser.add_argument("--name", default="hoplab comparison", help="the name of the saved view")
    options = parser.parse_intermixed_args(arguments)
    if find_spec("wandb_workspaces") is None:
        raise HoplabError("This needs wandb-workspaces. In hoplab's folder, run: pip install '.[dashboard]'")

    comparison = read_comparison(options)
    print_skipped(comparison.skipped)
    runs = comparison.ranked
    if not runs:
        raise HoplabError(f"No run has finished, so there is nothing to show. {tally(comparison)}")
    project = options.project or _logged_to(runs, "project")
    if not project:
        raise HoplabError("These runs were not logged to W&B. Give --project, or use `hoplab report`.")
    entity = options.entity or _logged_to(runs, "entity")

    # W&B is slow to import, and --help should not wait for it.
    from hoplab.viz.workspace import Destination, save_dashboard

    print(save_dashboard(comparison, Destination(project, entity, options.name)))
    if offline := sum((run.record.wandb or {}).get("mode") == "offline" for run in runs):
        print(
            f"Logged offline: {offline} of the runs. Their curves appear after `wandb sync`.", file=sys.stderr
        )
    return 0


def _logged_to(runs: Sequence[StoredRun], place: str) -> str | None:
    names = sorted({str(name) for run in runs if (name := (run.record.wandb or {}).get(place))})
    if len(names) > 1:
        raise HoplabError(f"These runs were logged to {' and '.join(names)}. Choose one with --{place}.")
    return names[0] if names else None
