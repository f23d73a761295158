"""The ways in which a column gives the label away, as opposed to predicting it well."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import lgamma, log

import numpy as np

_FEWEST_ROWS = 12
_SLIPS = 0.01  # the share of rows that may break a pattern
_CHANCE = 1e-4  # that any of the columns shows the pattern by accident
_TELLING_SHARE = 0.25  # of a class, which a column must give away if not all of it
_LARGEST_RARE_SHARE = 0.6
_NO_VALUE = ("none", "na", "no", "unknown", "never", "-", "not applicable")


@dataclass(frozen=True)
class Cells:
    """A column's training rows. Equal cells have equal `values`."""

    values: np.ndarray
    is_blank: np.ndarray
    is_amount: bool = False  # the values are its numbers
    names: Sequence[str] = ()  # or else they may be places among these


@dataclass(frozen=True)
class Finding:
    reason: str
    is_certain: bool  # if not, an honest feature could look the same


def judge(
    cells: Cells, y: np.ndarray, label: str, classes: Sequence[str], num_columns: int
) -> Finding | None:
    """`y` has class numbers, or with no `classes` amounts."""
    if len(y) < _FEWEST_ROWS:
        return None
    distinct, codes = np.unique(np.where(cells.is_blank, np.inf, cells.values), return_inverse=True)
    if len(distinct) < 2:
        return None
    if not classes:
        return _copied_amount(cells, y, label)
    needed = log(num_columns * len(classes) / _CHANCE)
    findings = [
        *_by_marker(cells, distinct, codes, y, label, classes, needed),
        *_by_value(codes[~cells.is_blank], y[~cells.is_blank], label, len(np.unique(y)), needed),
    ]
    return max(findings, key=lambda finding: finding.is_certain, default=None)


def _by_value(
    codes: np.ndarray, y: np.ndarray, label: str, num_classes: int, needed: float
) -> Iterator[Finding]:
    """Each value goes with one class. A finer grouping, such as towns within countries, may be honest."""
    if len(y) < _FEWEST_ROWS:
        return
    sizes = np.bincount(y)
    pairs, counts = np.unique(codes * len(sizes) + y, return_counts=True)
    commonest = np.zeros(codes.max() + 1, dtype=int)
    np.maximum.at(commonest, pairs // len(sizes), counts)
    num_values = np.count_nonzero(commonest)
    orders = lgamma(len(y) + 1) - sum(lgamma(size + 1) for size in sizes)
    is_accident = orders - num_values * log(num_classes) < needed
    if len(y) - commonest.sum() <= _SLIPS * (len(y) - sizes.max()) and not is_accident:
        is_copy = num_values == num_classes
        yield Finding(
            f"it is {label} by other names" if is_copy else f"each of its values goes with one {label}",
            is_copy,
        )


def _copied_amount(cells: Cells, y: np.ndarray, label: str) -> Finding | None:
    """In other units, rounded, or as a logarithm, it never contradicts the label's order."""
    values, y = cells.values[~cells.is_blank], y[~cells.is_blank]
    if not cells.is_amount or min(len(np.unique(values)), len(np.unique(y))) < _FEWEST_ROWS:
        return None
    for sign in (1, -1):
        if (np.diff(y[np.lexsort((y, sign * values))]) >= 0).all():
            return Finding(f"it is {label} on another scale", True)
    return None


def _by_marker(
    cells: Cells,
    distinct: np.ndarray,
    codes: np.ndarray,
    y: np.ndarray,
    label: str,
    classes: Sequence[str],
    needed: float,
) -> Iterator[Finding]:
    """The rows that have a blank or a usual value, or all those that do not, are of one class."""
    sizes = np.bincount(y, minlength=len(classes))
    for code, shown, is_placeholder in _markers(cells, distinct, codes):
        for verb, rows in [("is not", codes != code), ("is", codes == code)]:
            counts = np.bincount(y[rows], minlength=len(classes))
            best, total = int(counts.argmax()), int(counts.sum())
            hits, size = int(counts[best]), int(sizes[best])
            is_accident = _log_ways(len(y), hits) - _log_ways(size, hits) < needed
            if total - hits > _SLIPS * min(hits, len(y) - size) or is_accident:
                continue
            is_whole = size - hits <= _SLIPS * min(size, len(y) - size)
            is_telling = hits >= _TELLING_SHARE * size and size <= _LARGEST_RARE_SHARE * len(y)
            # Nothing but feathers may mark the birds. That does not tell the other classes apart.
            is_marker = is_placeholder or (is_whole and len(classes) == 2 and len(distinct) > 2)
            if is_whole or is_telling:
                reason = f"{label} is {classes[best]} for {hits:,} of the {total:,} where it {verb} {shown}"
                if is_marker or (verb == "is not" and len(distinct) > _FEWEST_ROWS):
                    yield Finding(reason, is_marker)


def _markers(cells: Cells, distinct: np.ndarray, codes: np.ndarray) -> Iterator[tuple[int, str, bool]]:
    """Values that may mean "does not apply": the code and text of each, and whether it surely does."""
    if cells.is_blank.any():
        yield len(distinct) - 1, "blank or rare" if cells.names else "blank", True
        distinct = distinct[:-1]
    if len(distinct) < 3:
        return
    usual = int(np.bincount(codes)[: len(distinct)].argmax())
    if cells.names:
        name = cells.names[int(distinct[usual])]
        yield usual, name, name in _NO_VALUE
    elif cells.is_amount:
        is_lone_negative = distinct[0] < 0 <= distinct[1]
        is_nines = set(f"{distinct[-1]:.5g}") == {"9"} and distinct[-1] > 2 * abs(distinct[-2])
        placeholders = [
            code for code, holds in [(0, is_lone_negative), (len(distinct) - 1, is_nines)] if holds
        ]
        for code in dict.fromkeys([*placeholders, usual]):
            yield code, f"{distinct[code]:.5g}", code in placeholders and len(distinct) > 3
    else:
        yield usual, "its commonest value", False


def _log_ways(count: int, chosen: int) -> float:
    """Of picking `chosen` of `count` rows in turn."""
    return lgamma(count + 1) - lgamma(count - chosen + 1)
