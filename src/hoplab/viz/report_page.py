"""The report: one page that shows a comparison and every run behind it."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from hoplab.compare import formatting
from hoplab.compare.collect import StoredRun
from hoplab.compare.differences import MODEL, cells, short_names
from hoplab.compare.leaderboard import Board, Comparison, Row
from hoplab.compare.statistics import Summary
from hoplab.compare.text_tables import pivot, pivot_table
from hoplab.errors import HoplabError
from hoplab.metric_info import MetricInfo
from hoplab.run_files import HISTORY_FILE, RESULT_FILE
from hoplab.runs.integrity import require_unchanged
from hoplab.runs.sharing import hide_paths
from hoplab.viz.curves import Curve, mean_curve, read_curves
from hoplab.viz.page import render_page

# A page's curves share a budget of points, so that its size grows slowly with the number of runs.
_POINT_BUDGET = 320_000
_FEWEST_POINTS, _MOST_POINTS = 12, 300
_MOST_CLASSES = 24


class Report(NamedTuple):
    html: str
    skipped: list[str]
    """Damaged records, histories and confusion matrices."""


def render_report(
    comparison: Comparison, title: str, refresh_seconds: float | None = None, outs: Sequence[Path] = ()
) -> Report:
    """Build the page. With `refresh_seconds`, the open page reloads itself. `outs` hold the runs."""
    rows = sum(len(board.rows) for board in comparison.boards)
    runs = len(comparison.ranked) + len(comparison.unranked)
    points = min(max(_POINT_BUDGET // (3 * rows + runs), _FEWEST_POINTS), _MOST_POINTS)
    builder = _Builder(points)
    data = {
        "boards": [builder.board(board) for board in comparison.boards],
        "unranked": [builder.unranked(run, reason) for run, reason in comparison.unranked],
        "refreshSeconds": refresh_seconds,
    }
    grid = pivot(comparison.boards, [MODEL])
    skipped = comparison.skipped + builder.skipped
    html = render_page(
        "report.html",
        title,
        data,
        counts=comparison.counts,
        skipped=formatting.skips(hide_paths(skipped, [out / RESULT_FILE for out in outs], str(Path.cwd()))),
        overview=pivot_table(grid) if len(grid.boards) > 1 else None,
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )
    return Report(html, skipped)


class _Builder:
    """Turns a comparison into the plain data that the page's scripts draw."""

    def __init__(self, points: int) -> None:
        self.points = points
        self.skipped: list[str] = []

    def board(self, board: Board) -> dict[str, Any]:
        settings = [row.setting for row in board.rows]
        every_key = sorted({key for setting in settings for key in setting})
        return {
            "title": board.title,
            "metric": _metric(board.metric, board.info),
            "sign": board.sign,
            "isSearch": board.study is not None,
            "reported": board.reported,
            "verdict": formatting.verdict(board),
            "notes": " ".join(formatting.notes(board)),
            "columns": [{"key": key, "name": name} for key, name in short_names(board.keys).items()],
            "keys": every_key,
            "rows": [
                self._row(row, board)
                | {"cells": shown, "config": [_config_value(row.setting, key) for key in every_key]}
                for row, shown in zip(board.rows, cells(settings, board.keys), strict=True)
            ],
        }

    def unranked(self, run: StoredRun, reason: str) -> dict[str, Any]:
        metric = run.record.metric
        return self._run(run, metric, self._curves(run, [f"val/{metric}"])) | {"status": reason}

    def _row(self, row: Row, board: Board) -> dict[str, Any]:
        names = list(dict.fromkeys([f"val/{board.metric}", "val/loss", "train/loss"]))
        runs = sorted(row.runs, key=lambda run: (len(run.repeat), run.repeat))
        histories = [self._curves(run, names) for run in runs]
        logged = {name: [history[name] for history in histories if name in history] for name in names}
        seconds = [time for run in runs if (time := run.record.seconds.get("train"))]
        return {
            "id": row.label,
            "label": formatting.short_name(row),
            "rank": row.rank,
            "n": row.val.n,
            "repeats": formatting.repeats(row),
            "val": _summary(row.val, board.info),
            "test": row.test and _summary(row.test, board.info),
            "gap": formatting.gap(row, board),
            "difference": row.contrast and row.contrast.difference,
            "p": row.p,
            "pText": formatting.p_value(row),
            "significant": row.significant,
            "isReference": row is board.reference,
            "seconds": fmean(seconds) if seconds else None,
            "parameters": runs[0].record.parameters,
            "curves": {name: mean_curve(curves, self.points) for name, curves in logged.items() if curves},
            "runs": [
                self._run(run, board.metric, history) for run, history in zip(runs, histories, strict=True)
            ],
        }

    def _run(self, run: StoredRun, metric: str, history: dict[str, Curve]) -> dict[str, Any]:
        record = run.record
        curve = history.get(f"val/{metric}")
        url = str((record.wandb or {}).get("url"))
        return {
            "folder": run.folder.resolve().name,
            "name": record.name,
            "status": record.status,
            "seed": run.config.get("seed"),
            "fold": run.config.get("data.fold") if record.split.get("folds") != 1 else None,
            "metric": _metric(metric, record.info(metric)),
            "scores": {
                name: formatting.number(score, record.info(name.partition("/")[2] or name))
                for name in record.metrics
                if (score := run.score(name)) is not None
            },
            "epochs": record.epochs,
            "bestEpoch": record.best_epoch,
            "parameters": record.parameters,
            "seconds": record.seconds.get("train"),
            "device": record.device,
            "command": record.command,
            "error": record.error,
            "url": url if url.startswith(("https://", "http://")) else None,
            "curve": curve and mean_curve([curve], self.points),
            "confusion": self._confusion(run),
        }

    def _curves(self, run: StoredRun, names: Sequence[str]) -> dict[str, Curve]:
        try:
            require_unchanged(run.folder, run.record, HISTORY_FILE)
            return read_curves(run.folder, names)
        except HoplabError as error:
            self.skipped.append(str(error))
            return {}

    def _confusion(self, run: StoredRun) -> dict[str, Any] | None:
        stored = run.record.confusion
        if stored is None:
            return None
        try:
            classes = [str(name) for name in stored["classes"]]
            matrix = np.array(stored["matrix"], dtype=int).reshape(len(classes), len(classes))
        except (KeyError, TypeError, ValueError, OverflowError):
            self.skipped.append(f"the confusion matrix of {run.folder} is damaged.")
            return None
        classes, matrix = _merge_rare_classes(classes, matrix)
        return {"split": str(stored.get("split", "")), "classes": classes, "matrix": matrix.tolist()}


def _merge_rare_classes(classes: list[str], matrix: np.ndarray) -> tuple[list[str], np.ndarray]:
    if len(classes) <= _MOST_CLASSES:
        return classes, matrix
    common = np.sort(np.argsort(-matrix.sum(axis=1), kind="stable")[: _MOST_CLASSES - 1])
    place = np.full(len(classes), len(common))
    place[common] = np.arange(len(common))
    merged = np.zeros((_MOST_CLASSES, _MOST_CLASSES), dtype=int)
    np.add.at(merged, np.ix_(place, place), matrix)
    return [*(classes[index] for index in common), f"{len(classes) - len(common)} others"], merged


def _metric(name: str, info: MetricInfo) -> dict[str, Any]:
    factor, decimals = formatting.scale(info)
    return {"name": name, "factor": factor, "decimals": decimals}


def _summary(summary: Summary, info: MetricInfo) -> dict[str, Any]:
    return {
        "mean": summary.mean,
        "low": summary.low,
        "high": summary.high,
        "text": formatting.mean_and_std(summary, info),
        "interval": formatting.interval(summary, info),
    }


def _config_value(setting: dict[str, Any], key: str) -> float | str | None:
    """A number stays one, so that the page can sort by it. None means that the key is absent."""
    if key not in setting:
        return None
    value = setting[key]
    return value if type(value) in (int, float, str) else json.dumps(value, ensure_ascii=False)
