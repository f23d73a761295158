"""`hoplab compare`: rank settings, with intervals and significance tests."""

import sys
from pathlib import Path

from hoplab.cli.comparison_options import comparison_parser, read_comparison
from hoplab.compare.filters import resolve_key
from hoplab.compare.formatting import tally
from hoplab.compare.leaderboard import Comparison
from hoplab.compare.rendering import FORMATS, TERMINAL_ROWS, print_skipped, print_table, render
from hoplab.compare.text_tables import Pivot, pivot
from hoplab.destinations import write_output
from hoplab.errors import HoplabError

_SUFFIX_FORMATS = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex"}


def main(arguments: list[str]) -> int:
    parser = comparison_parser("compare", "Rank settings by validation, and tell real gaps from noise.")
    parser.add_argument("-f", "--format", choices=FORMATS, help="default: by the suffix of FILE, or table")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here instead of printing")
    parser.add_argument("--pivot", action="store_true", help="one table of models by data sets")
    parser.add_argument(
        "--by", metavar="KEYS", help="pivot with these rows, such as model,model.num_layers (default: model)"
    )
    parser.add_argument(
        "--top",
        type=int,
        metavar="N",
        help=f"rows of each board to show, 0 for all (default: {TERMINAL_ROWS} as a table, otherwise all)",
    )
    options = parser.parse_intermixed_args(arguments)
    if options.top is not None and options.top < 0:
        raise HoplabError(f"--top is {options.top}. Give a number of rows, or 0 for all.")

    comparison = read_comparison(options)
    grid = _pivot(comparison, options.by or "model") if options.pivot or options.by else None
    format = options.format or _SUFFIX_FORMATS.get(options.output and options.output.suffix, "table")
    if options.output:
        write_output(options.output, render(comparison, format, grid, options.top))
    elif format == "table":
        print_table(comparison, grid, options.top)
    else:
        sys.stdout.write(render(comparison, format, grid, options.top))
    if options.output or format == "csv":
        print(tally(comparison), file=sys.stderr)
    print_skipped(comparison.skipped)
    return 0


def _pivot(comparison: Comparison, by: str) -> Pivot:
    rows = [row for board in comparison.boards if not board.study for row in board.rows]
    if not rows:
        raise HoplabError("There is nothing to pivot: no run outside a search has finished.")
    keys = [resolve_key(key.strip(), [row.runs[0] for row in rows]) for key in by.split(",")]
    for key in keys:
        if not any(key in row.setting for row in rows):
            raise HoplabError(
                f"Cannot pivot by {key}: it is no part of a setting. Filter with --where instead."
            )
    return pivot(comparison.boards, list(dict.fromkeys(keys)))
