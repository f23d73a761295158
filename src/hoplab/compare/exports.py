"""A comparison as data: JSON and CSV, with unrounded scores as fractions."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

from hoplab.compare.leaderboard import Board, Comparison, Row
from hoplab.compare.spreadsheets import as_text
from hoplab.compare.statistics import Summary
from hoplab.compare.text_tables import Pivot

Grid = tuple[list[str], list[list[Any]]]


def comparison_json(comparison: Comparison, top: int | None = None) -> str:
    boards = [
        {
            "title": board.title,
            "metric": board.metric,
            "study": board.study,
            "keys": board.keys,
            "tested_on": board.reported,
            "rows": [_row_entry(board, row) for row in board.top(top)],
        }
        for board in comparison.boards
    ]
    unranked = [{"run": str(run.folder), "reason": reason} for run, reason in comparison.unranked]
    return _json(
        {"boards": boards, "counts": comparison.counts, "unranked": unranked, "skipped": comparison.skipped}
    )


def leaderboard_grid(comparison: Comparison, top: int | None = None) -> Grid:
    """One line for each row of each board."""
    keys = list(
        dict.fromkeys(["data.name", "model.name", *(key for b in comparison.boards for key in b.keys)])
    )
    parts = [field.name for field in fields(Summary)]
    scores = [f"{part}_{name}" for part in ("val", "test") for name in parts]
    header = ["board", "rank", "label", *keys, "metric", *scores, "failed", "reference", "difference", "p"]
    lines = [
        [
            board.title,
            row.rank,
            row.label,
            *(row.setting.get(key) for key in keys),
            board.metric,
            *(getattr(summary, name, None) for summary in (row.val, row.test) for name in parts),
            row.failed,
            row is board.reference,
            row.contrast.difference if row.contrast else None,
            row.p,
        ]
        for board in comparison.boards
        for row in board.top(top)
    ]
    return header, lines


def pivot_grid(grid: Pivot) -> Grid:
    """One line for each value of the pivot's keys, with four columns for each board."""
    parts = ("mean", "std", "n")
    header = [*grid.keys]
    for board in grid.boards:
        header += [f"{board.title}: {board.reported}/{board.metric} {name}" for name in (*parts, "p")]
    lines = []
    for name, cells in grid.cells.items():
        line: list[Any] = [*name]
        for board in grid.boards:
            row = cells.get(board)
            line += [
                *(getattr(row and board.score(row), part, None) for part in parts),
                row and grid.p(row),
            ]
        lines.append(line)
    return header, lines


def grid_json(header: Sequence[str], lines: Sequence[Sequence[Any]]) -> str:
    return _json([dict(zip(header, line, strict=True)) for line in lines])


def grid_csv(header: Sequence[str], lines: Sequence[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([map(_spreadsheet_cell, line) for line in [header, *lines]])
    return text.getvalue()


def strict(data: Any) -> Any:
    """Replace NaN and infinity, which JSON lacks, with their names."""
    return json.loads(json.dumps(data), parse_constant=str)


def _row_entry(board: Board, row: Row) -> dict[str, Any]:
    return {
        "rank": row.rank,
        "label": row.label,
        "setting": {key: row.setting[key] for key in board.keys if key in row.setting},
        "val": vars(row.val),
        "test": row.test and vars(row.test),
        "failed": row.failed,
        "nested": row.is_nested,
        "reference": row is board.reference,
        "contrast": row.contrast and asdict(row.contrast),
        "significant": row.significant,
        "runs": [str(run.folder) for run in row.runs],
    }


def _json(data: Any) -> str:
    return json.dumps(strict(data), indent=1) + "\n"


def _spreadsheet_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value)
    return as_text(value) if isinstance(value, str) else value
