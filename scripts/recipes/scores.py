"""A recipe's measured score, which is kept as a comment in the recipe's own file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

_LINE = re.compile(r"^# Measured: test/(\S+) (\S+) ± (\S+)%, n=(\d+)\.\n", re.MULTILINE)
_HEADER = re.compile(r"(?:#.*\n)*")


@dataclass(frozen=True)
class Score:
    """In percent."""

    metric: str
    mean: float
    deviation: float
    count: int

    @classmethod
    def of(cls, metric: str, fractions: Sequence[float]) -> "Score":
        return cls(metric, round(100 * fmean(fractions), 2), round(100 * stdev(fractions), 2), len(fractions))


def read_score(recipe: Path) -> Score | None:
    found = _LINE.search(recipe.read_text("utf-8"))
    return Score(found[1], float(found[2]), float(found[3]), int(found[4])) if found else None


def write_score(recipe: Path, score: Score) -> None:
    line = f"# Measured: test/{score.metric} {score.mean:.2f} ± {score.deviation:.2f}%, n={score.count}.\n"
    text = _LINE.sub("", recipe.read_text("utf-8"))
    recipe.write_text(_HEADER.sub(lambda header: header[0] + line, text, count=1), "utf-8")
