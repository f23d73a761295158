"""Show a comparison of runs in any format."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from hoplab.compare import exports, formatting, markup
from hoplab.compare.collect import collect
from hoplab.compare.leaderboard import Comparison, compare
from hoplab.compare.text_tables import Pivot, TextTable, board_table, pivot_table
from hoplab.console import printable

FORMATS = ("table", "json", "csv", "markdown", "latex")
TERMINAL_ROWS = 20
_UNLIMITED_WIDTH = 10_000


def print_comparison(folders: Sequence[Path]) -> None:
    """Print the leaderboards of the runs in `folders`, as a sweep does when it ends."""
    comparison = compare(collect([folder for folder in folders if folder.is_dir()]))
    print_table(comparison)
    print_skipped(comparison.skipped)


def print_table(
    comparison: Comparison, grid: Pivot | None = None, top: int | None = None, console: Console | None = None
) -> None:
    console = console or Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)
    markup.print_tables(_tables(comparison, grid, TERMINAL_ROWS if top is None else top), console)
    console.print(Text(printable(formatting.tally(comparison))), soft_wrap=True)


def print_skipped(skipped: Sequence[str]) -> None:
    for line in formatting.skips(skipped):
        print(printable(line), file=sys.stderr)


def render(comparison: Comparison, format: str, grid: Pivot | None = None, top: int | None = None) -> str:
    """The comparison, or its pivot `grid`, as the text of a file in one of `FORMATS`."""
    if format == "json":
        return (
            exports.grid_json(*exports.pivot_grid(grid)) if grid else exports.comparison_json(comparison, top)
        )
    if format == "csv":
        return exports.grid_csv(
            *(exports.pivot_grid(grid) if grid else exports.leaderboard_grid(comparison, top))
        )
    if format == "table":
        text = io.StringIO()
        print_table(comparison, grid, top, Console(file=text, width=_UNLIMITED_WIDTH, color_system=None))
        return text.getvalue()
    tables, tally = _tables(comparison, grid, top), formatting.tally(comparison)
    if format == "markdown":
        return "\n".join([*map(markup.markdown, tables), markup.escape_markdown(tally) + "\n"])
    preamble = f"% Needs \\usepackage{{booktabs}}. {printable(tally)}\n"
    return preamble + "\n".join(map(markup.latex, tables))


def _tables(comparison: Comparison, grid: Pivot | None, top: int | None) -> list[TextTable]:
    return [pivot_table(grid)] if grid else [board_table(board, top) for board in comparison.boards]
