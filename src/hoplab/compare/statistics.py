"""Intervals and tests for scores that repeat over seeds and over overlapping splits.

Seeds on one split are independent. Splits of one data set share items, so their scores vary less than
independent ones would: their variance is widened as in Nadeau and Bengio's corrected resampled t-test.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

# scipy.stats would take longer to import than a comparison takes to run.
from scipy.special import stdtr, stdtrit

ALPHA = 0.05
MIN_REPEATS = 3
WELCH = "Welch's t-test over seeds"
PAIRED = "corrected paired t-test over shared splits"
_ROUNDING_NOISE = 1e-12

Scores = Mapping[str, Sequence[float]]
"""For each split, the score of each seed."""


@dataclass(frozen=True)
class Summary:
    mean: float
    std: float | None
    low: float | None
    high: float | None
    n: int
    splits: int


@dataclass(frozen=True)
class Contrast:
    difference: float
    p: float | None = None
    method: str | None = None


def summarize(scores: Scores, overlap: float) -> Summary:
    """Describe scores with a 95% interval of their mean. Every split weighs the same.

    `overlap` is the number of scored items in a split over the number of its other items.
    """
    every = [score for seeds in scores.values() for score in seeds]
    std = math.sqrt(_variance(every)) if len(every) > 1 else None
    if len(scores) == 1:
        units, overlap = every, 0.0
    else:
        units = [fmean(seeds) for seeds in scores.values()]
    mean = fmean(units)
    if len(units) < MIN_REPEATS or (error := _standard_error(units, overlap)) <= _ROUNDING_NOISE:
        return Summary(mean, std, None, None, len(every), len(scores))
    margin = float(stdtrit(len(units) - 1, 1 - ALPHA / 2)) * error
    return Summary(mean, std, mean - margin, mean + margin, len(every), len(scores))


def contrast(scores: Scores, reference: Scores, overlap: float) -> Contrast | None:
    """Test `scores` against `reference` on the splits that both met, if there are any."""
    shared = [split for split in scores if split in reference]
    if not shared:
        return None
    if len(shared) == 1:
        return _welch(scores[shared[0]], reference[shared[0]])
    gaps = [fmean(scores[split]) - fmean(reference[split]) for split in shared]
    if len(gaps) < MIN_REPEATS:
        return Contrast(fmean(gaps))
    return _t_test(fmean(gaps), _standard_error(gaps, overlap), len(gaps) - 1, PAIRED)


def holm(p_values: Sequence[float], family_size: int) -> list[float]:
    """Holm's adjustment. Members of the family that have no p-value count as not rejected."""
    adjusted = [1.0] * len(p_values)
    floor = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(1.0, (family_size - rank) * p_values[index]))
    return adjusted


def _welch(first: Sequence[float], second: Sequence[float]) -> Contrast:
    difference = fmean(first) - fmean(second)
    if min(len(first), len(second)) < MIN_REPEATS:
        return Contrast(difference)
    one, other = _variance(first) / len(first), _variance(second) / len(second)
    spread = one**2 / (len(first) - 1) + other**2 / (len(second) - 1)
    freedom = (one + other) ** 2 / spread if spread else 1.0
    return _t_test(difference, math.sqrt(one + other), freedom, WELCH)


def _t_test(difference: float, error: float, freedom: float, method: str) -> Contrast:
    if error > _ROUNDING_NOISE:
        return Contrast(difference, 2 * float(stdtr(freedom, -abs(difference) / error)), method)
    # Scores on a small test set often tie. That gives no estimate of the noise, rather than a noise of zero.
    return Contrast(difference) if abs(difference) > _ROUNDING_NOISE else Contrast(0.0, 1.0, method)


def _standard_error(values: Sequence[float], overlap: float) -> float:
    return math.sqrt(_variance(values) * (1 / len(values) + overlap))


def _variance(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)
