"""The words and numbers that every format uses to describe a comparison."""

from collections.abc import Sequence

from hoplab.compare.differences import MODEL
from hoplab.compare.leaderboard import Board, Comparison, Row
from hoplab.compare.statistics import ALPHA, MIN_REPEATS, Summary
from hoplab.console import counted
from hoplab.metric_info import MetricInfo

_LONGEST_NAME = 36
_NAMED_ROWS = 3
_NAMED_SKIPS = 20


def scale(info: MetricInfo) -> tuple[int, int]:
    """The factor and the decimals that people read a metric with."""
    return (100, 2) if info.is_fraction else (1, 4)


def number(value: float, info: MetricInfo, sign: str = "") -> str:
    factor, decimals = scale(info)
    return f"{value * factor:{sign}z.{decimals}f}"


def mean_and_std(summary: Summary | None, info: MetricInfo) -> str:
    if summary is None:
        return ""
    spread = "" if summary.std is None else f" ± {number(summary.std, info)}"
    return number(summary.mean, info) + spread


def interval(summary: Summary | None, info: MetricInfo) -> str:
    if summary is None or summary.low is None or summary.high is None:
        return ""
    return f"[{number(summary.low, info)}, {number(summary.high, info)}]"


def repeats(row: Row) -> str:
    tested = f" ({row.test.n} tested)" if row.test and row.test.n != row.val.n else ""
    return f"{row.val.n}{tested}" + (f" (+{row.failed} failed)" if row.failed else "")


def gap(row: Row, board: Board) -> str:
    if row is board.reference:
        return "ref"
    return number(row.contrast.difference, board.info, "+") if row.contrast else ""


def p_value(row: Row) -> str:
    if row.p is None:
        return ""
    return ("<0.001" if row.p < 0.001 else f"{row.p:.3f}") + ("*" if row.significant else "")


def short_name(row: Row) -> str:
    """The row's label, or where that is too long for a sentence or a legend, its model and rank."""
    return row.label if len(row.label) <= _LONGEST_NAME else f"{row.setting.get(MODEL, 'row')} #{row.rank}"


def verdict(board: Board) -> str:
    """The answer that the board gives, in a sentence or two."""
    name = short_name(board.reference)
    if board.study:
        return f"The best of {counted(len(board.rows), 'finished trial')} on validation is {name}."
    others = [row for row in board.rows if row is not board.reference]
    if not others:
        return f"{name} is the only setting here, so there is nothing to test."

    lead = f"The baseline is {name}." if board.has_baseline else f"{name} ranks first on validation."
    ahead = [row for row in others if row.contrast and row.contrast.difference * board.sign > 0]
    findings = {
        "significantly better than": [row for row in others if row.significant and row not in ahead],
        "significantly worse than": [row for row in ahead if row.significant],
        "not distinguishable from": [row for row in others if row.p is not None and not row.significant],
    }
    clauses = [f"{finding} {_names(rows)}" for finding, rows in findings.items() if rows]
    part = "test" if board.reported == "test" else "validation"
    sentences = [lead, f"On {part} it is {', and '.join(clauses)}."] if clauses else [lead]
    if untested := [row for row in others if row.p is None]:
        which = f" for {_names(untested)}" if clauses else ""
        sentences.append(f"No test{which}: it takes {MIN_REPEATS} seeds or shared splits whose scores vary.")
    return " ".join(sentences)


def notes(board: Board) -> list[str]:
    """What a reader must know to read the board rightly."""
    unit = " in %" if board.info.is_fraction else ""
    spread = ", mean ± standard deviation" if any(row.val.n > 1 for row in board.rows) else ""
    found = [f"Scores{unit}{spread}, ranked by validation."]
    if any(row.contrast for row in board.rows):
        found.append(f"Δ: {board.reported} {board.metric} minus that of the reference (ref).")
    if methods := sorted({row.contrast.method for row in board.rows if row.contrast and row.contrast.method}):
        found.append(f"p: {' or '.join(methods)}, Holm-corrected; * is p < {ALPHA}.")
    if any(row.val.splits >= MIN_REPEATS for row in board.rows):
        found.append("Intervals are over splits, widened for their overlap.")
    if board.has_uneven_splits:
        found.append(
            "The rows met different splits, so their means are not like for like; Δ uses shared ones."
        )
    if nested := [row.label for row in board.rows if row.is_nested]:
        found.append(f"Nested selection, with a setting chosen within each fold: {'; '.join(nested)}.")
    if "code" in board.keys:
        found.append("The code changed between runs of one model; each version has its own row.")
    if board.study:
        found.append("The best trial's score is optimistic: it was picked from many.")
    return found


def tally(comparison: Comparison) -> str:
    counts = comparison.counts
    ranked = f"{counted(counts.pop('ranked'), 'run')} ranked."
    apart = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
    return f"{ranked} Not ranked: {apart}." if apart else ranked


def skips(skipped: Sequence[str]) -> list[str]:
    named = [f"Skipped: {problem}" for problem in skipped[:_NAMED_SKIPS]]
    rest = len(skipped) - len(named)
    return [*named, f"Skipped {rest:,} more."] if rest else named


def _names(rows: Sequence[Row]) -> str:
    if len(rows) > _NAMED_ROWS:
        return counted(len(rows), "setting")
    *first, last = map(short_name, rows)
    return f"{', '.join(first)} and {last}" if first else last
