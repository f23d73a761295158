"""Lay a comparison out as tables of plain text, for any format to escape and draw."""

from collections.abc import Sequence
from dataclasses import dataclass

from hoplab.compare import formatting
from hoplab.compare.differences import ABSENT, cells, short_names
from hoplab.compare.leaderboard import Board, Row
from hoplab.compare.statistics import ALPHA
from hoplab.console import counted


@dataclass
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    setting_columns: range
    """The columns that hold config values. The others hold numbers."""
    bold: set[tuple[int, int]]
    notes: list[str]


def board_table(board: Board, top: int | None = None) -> TextTable:
    rows = board.top(top)
    metric = board.metric
    tested = any(row.contrast for row in rows)
    values = zip(*cells([row.setting for row in rows], board.keys), strict=True)
    settings = list(zip(short_names(board.keys).values(), map(list, values), strict=True))
    scores = {
        "n": [formatting.repeats(row) for row in rows],
        f"val {metric}": [formatting.mean_and_std(row.val, board.info) for row in rows],
        f"test {metric}": [formatting.mean_and_std(row.test, board.info) for row in rows],
        "95% CI": [formatting.interval(board.score(row), board.info) for row in rows],
        "Δ": [formatting.gap(row, board) if tested else "" for row in rows],
        "p": [formatting.p_value(row) for row in rows],
    }
    columns = [
        ("#", [str(row.rank) for row in rows]),
        *settings,
        *(item for item in scores.items() if any(item[1])),
    ]
    notes = [formatting.verdict(board), " ".join(formatting.notes(board))]
    if len(rows) < len(board.rows):
        notes.append(f"Showing {len(rows)} of {len(board.rows):,} rows; `hoplab compare --top 0` shows all.")
    return TextTable(
        board.title,
        header=[name for name, _ in columns],
        rows=[list(line) for line in zip(*(texts for _, texts in columns), strict=True)],
        setting_columns=range(1, 1 + len(settings)),
        bold={(0, place) for place in range(len(columns))} if len(rows) > 1 else set(),
        notes=notes,
    )


@dataclass
class Pivot:
    """For each value of `keys` and each board, the row that is best on validation."""

    keys: Sequence[str]
    boards: list[Board]
    cells: dict[tuple[str, ...], dict[Board, Row]]

    def p(self, row: Row) -> float | None:
        """The row's p-value, corrected again because the table holds several boards."""
        return None if row.p is None else min(1.0, row.p * len(self.boards))


def pivot(boards: Sequence[Board], keys: Sequence[str]) -> Pivot:
    columns = [board for board in boards if not board.study]
    lines: dict[tuple[str, ...], dict[Board, Row]] = {}
    placed = [(board, row) for board in columns for row in board.rows]
    names = cells([row.setting for _, row in placed], keys)
    for name, (board, row) in zip(names, placed, strict=True):
        lines.setdefault(name, {}).setdefault(board, row)
    return Pivot(keys, columns, dict(sorted(lines.items(), key=lambda item: [*map(_natural, item[0])])))


def pivot_table(grid: Pivot) -> TextTable:
    boards, lines = grid.boards, list(grid.cells.values())
    shown = [row for line in lines for row in line.values()]
    fewest, most = min(row.val.n for row in shown), max(row.val.n for row in shown)
    runs = counted(most, "run") if fewest == most else f"{fewest} to {most} runs"
    unit = " in %" if all(board.info.is_fraction for board in boards) else ""
    notes = [f"Scores{unit}, mean ± standard deviation of {runs}. Bold is best on validation."]
    if len(shown) < sum(len(board.rows) for board in boards):
        notes.append("Where several settings fit a cell, it holds the best on validation.")
    if uneven := [board.title for board in boards if board.has_uneven_splits]:
        notes.append(f"Not like for like, as the settings met different splits: {'; '.join(uneven)}.")
    if any(row.p is not None for row in shown):
        reference = "baseline" if any(board.has_baseline for board in boards) else "bold cell"
        notes.append(f"* differs from the column's {reference} (p < {ALPHA}, corrected for the whole table).")
    return TextTable(
        " · ".join(_shared_title(boards)) or "Scores by data set",
        header=[*short_names(grid.keys).values(), *_column_names(boards)],
        rows=[
            [*name, *(_pivot_cell(grid, board, line.get(board)) for board in boards)]
            for name, line in grid.cells.items()
        ],
        setting_columns=range(len(grid.keys)),
        bold={
            (index, len(grid.keys) + place)
            for index, line in enumerate(lines)
            for place, board in enumerate(boards)
            if line.get(board) is board.rows[0]
        },
        notes=[" ".join(notes)],
    )


def _pivot_cell(grid: Pivot, board: Board, row: Row | None) -> str:
    if row is None or (summary := board.score(row)) is None:
        return ABSENT
    p = grid.p(row)
    mark = "*" if p is not None and p < ALPHA else ""
    return (
        formatting.mean_and_std(summary, board.info)
        + mark
        + (f" ({row.failed} failed)" if row.failed else "")
    )


def _title_parts(board: Board) -> list[str]:
    return [*board.title.split(" · "), f"{board.reported} {board.metric}"]


def _shared_title(boards: Sequence[Board]) -> list[str]:
    """What all the columns have in common is said once. Each keeps its data set's name."""
    return [
        part
        for part in _title_parts(boards[0])[1:]
        if all(part in _title_parts(other)[1:] for other in boards)
    ]


def _column_names(boards: Sequence[Board]) -> list[str]:
    shared = _shared_title(boards)
    return [
        " · ".join([data, *(part for part in rest if part not in shared)])
        for data, *rest in map(_title_parts, boards)
    ]


def _natural(text: str) -> tuple[float, str]:
    try:
        return float(text), ""
    except ValueError:
        return float("inf"), text.casefold()
