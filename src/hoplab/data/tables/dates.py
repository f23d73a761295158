"""Dates in their usual spellings, and the features that they become."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hoplab.data.tables.cells import Column, missing_option
from hoplab.errors import HoplabError

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"([a-z]+,? )?(\d{4}([-/.])\d\d?\3\d\d?|\d\d?([-/.])\d\d?\4(\d\d){1,2}|"
    rf"\d\d?\w*\.?[ -]{_MONTH},?[ -]\d{{2,4}}|{_MONTH}( \d\d?\w*,?)? \d{{4}})"
    r"([ t,]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"^(?:[A-Za-z]+,? )?(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_YEAR_MONTH = re.compile(r"(19|20)\d\d-(0[1-9]|1[0-2])")
# Databases write the last three for "never".
_GAP = re.compile(r"|na|nat|none|-|(0000-00-00|0001-01-01|9999-12-31).*", re.IGNORECASE)
_COUNT = re.compile(r"[\d.,]*|NA")
_DATE_NAME = re.compile(
    r"(?i:(^|[\W_])date|timestamp|^time$|[\W_](at|on)$|created|updated|joined|since|birth)|[a-z](At$|Date)"
)
# The lowest and highest count, the seconds in one, and the count at the start of 1970.
_CLOCKS = [(10_000, 60_000, 86_400, 25_569), (3e8, 4e9, 1, 0), (3e11, 4e12, 1e-3, 0)]
_MOSTLY, _SAMPLE = 0.8, 1_000
_CENTURY_TURNS = 69  # as in POSIX: 68 is 2068


@dataclass(frozen=True)
class Dates:
    """The time, standardised, and its place in the year, the week and the day, where those vary."""

    name: str
    day_first: bool | None
    shift: float
    scale: float
    cycles: list[str]
    marks_gaps: bool

    @classmethod
    def fit(cls, column: Column) -> tuple[Self, np.ndarray]:
        times, day_first = _read_dates(column, None)
        known = times.dropna()
        seconds = _seconds(known)
        cycles = [name for name, turn in _turns(known).items() if np.ptp(turn)]
        fitted = cls(
            column.name, day_first, float(seconds.mean()), float(seconds.std()) or 1.0, cycles, times.hasnans
        )
        return fitted, fitted._features(times)

    @property
    def feature_names(self) -> list[str]:
        waves = [f"{self.name}: {cycle} ({wave})" for cycle in self.cycles for wave in ("sine", "cosine")]
        return [self.name, *waves, *([f"{self.name} is blank"] if self.marks_gaps else [])]

    def encode(self, column: Column) -> np.ndarray:
        try:
            return self._features(_read_dates(column, self.day_first)[0])
        except HoplabError as error:
            raise HoplabError(f"{column.title}: {error}") from None

    def _features(self, times: pd.DatetimeIndex) -> np.ndarray:
        turns = _turns(times)
        waves = [wave(2 * np.pi * turns[cycle]) for cycle in self.cycles for wave in (np.sin, np.cos)]
        columns = [
            (_seconds(times) - self.shift) / self.scale,
            *waves,
            *([times.isna()] if self.marks_gaps else []),
        ]
        return np.nan_to_num(np.stack(columns, axis=1)).astype(np.float32)


def _seconds(times: pd.DatetimeIndex) -> np.ndarray:
    return np.where(times.isna(), np.nan, times.asi8)


def _turns(times: pd.DatetimeIndex) -> dict[str, np.ndarray]:
    """How far each time is through each cycle, from 0 to 1."""
    return {
        "month": (times.month.to_numpy() - 1) / 12,
        "weekday": times.day_of_week.to_numpy() / 7,
        "hour": _seconds(times) % 86_400 / 86_400,
    }


def are_dates(values: Sequence[str]) -> bool:
    sample = [value for value in values[:_SAMPLE] if not _GAP.fullmatch(value)]
    is_mostly = sum(bool(_DATE.fullmatch(value)) for value in sample) >= _MOSTLY * len(sample)
    return bool(sample) and (is_mostly or all(map(_YEAR_MONTH.fullmatch, sample)))


def counts_time(name: str, numbers: np.ndarray) -> bool:
    """Whether it holds Unix times or a spreadsheet's days, as its name and its range both say."""
    return _clock(numbers) is not None and bool(_DATE_NAME.search(name))


def _clock(numbers: np.ndarray) -> tuple[float, float] | None:
    """The seconds in one unit, and the count at the start of 1970."""
    known = numbers[~np.isnan(numbers)]
    for lowest, highest, unit, epoch in _CLOCKS:
        if numbers.shape[1] == 1 and len(known) and lowest <= known.min() <= known.max() <= highest:
            return unit, epoch
    return None


def _read_dates(column: Column, trained_day_first: bool | None) -> tuple[pd.DatetimeIndex, bool | None]:
    """Each row's time, in UTC if it has an offset, and whether the day is before the month in 1/2/2020."""
    codes, values = column.distinct
    if (
        all(_COUNT.fullmatch(value) for value in values)
        and (numbers := column.numbers()) is not None
        and (clock := _clock(numbers))
    ):
        seconds = ((numbers[:, 0] - clock[1]) * clock[0]).round()
        return pd.to_datetime(seconds, unit="s", utc=True).as_unit("s"), trained_day_first
    values = ["" if _GAP.fullmatch(value) else value for value in values]
    parts = [*map(_YEAR_LAST.match, values)]
    day_first = _is_day_first(column, [found for found in parts if found], trained_day_first)
    spelled = pd.Series(
        [
            _year_first(found, bool(day_first)) if found else value
            for found, value in zip(parts, values, strict=True)
        ],
        dtype=object,
    )
    times = pd.to_datetime(spelled, format="ISO8601", errors="coerce", utc=True).dt.as_unit("s")
    for pattern in ("%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p", "mixed"):  # the last takes any, slowly
        rest = spelled[times.isna()]
        # The parser would mend 2020-13-01 by swapping the day and the month.
        rest = rest[
            [bool(_DATE.fullmatch(text)) and not re.match(r"\d{4}\D(1[3-9]|[2-9]\d)", text) for text in rest]
        ]
        times[rest.index] = pd.to_datetime(rest, format=pattern, errors="coerce", utc=True).dt.as_unit("s")
    for place in np.flatnonzero(times.isna()):
        if values[place]:
            odd = values[place][:40]
            raise HoplabError(f"{odd!r} is no date. Mend it, or add {missing_option(odd)} if it marks a gap.")
    return pd.DatetimeIndex(times).as_unit("s").take(codes), day_first


def _is_day_first(column: Column, dates: list[re.Match[str]], trained: bool | None) -> bool | None:
    if not dates or column.options.day_first is not None:
        return column.options.day_first if dates else trained
    for place, day_first in [(1, True), (3, False)]:
        if any(int(found[place]) > 12 for found in dates):
            return day_first
    if trained is not None:
        return trained
    if all(found[2] == "." and len(found[4]) == 4 for found in dates):  # no country puts the month first so
        return True
    raise HoplabError(
        f"{dates[0].string[:40]!r} may start with the day or the month. Add data.day_first=true or false."
    )


def _year_first(found: re.Match[str], day_first: bool) -> str:
    day, month = (found[1], found[3]) if day_first else (found[3], found[1])
    year = int(found[4])
    if len(found[4]) == 2:
        year += 2000 if year < _CENTURY_TURNS else 1900
    return f"{year:04}-{month:0>2}-{day:0>2}{found.string[found.end() :]}"
