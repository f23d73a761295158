"""What a column's text means: gaps, numbers in their many spellings, and names without letter case."""

import json
import re
import shlex
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hoplab.data.tables.sql import Table
from hoplab.data.tables.table_options import Options
from hoplab.errors import HoplabError

GAP_WORDS = frozenset({"", "n/a", "#n/a", "nan", "null", "<na>", "?"})
# Among numbers these are gaps too. Among names they may be names: NA is also North America.
_NUMBER_GAPS = GAP_WORDS | {"na", "none", "-", "."}
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_CODE = r"^0\d+$"  # such as 007
_MAYBE_GROUPED = r"^-?[1-9]\d{0,2}\.\d{3}$"
_BOOKKEEPING_NEGATIVE = r"^\((.*)\)$|^(.*)-$"  # (5) and 5-
_ORNAMENTS = str.maketrans({"\N{MINUS SIGN}": "-"} | dict.fromkeys("$€£¥%"))
_MOSTLY = 0.8


def _number_pattern(decimal: str, groups: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{groups}\s'\u2019]\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?")


_STYLES = {"point": (".", _number_pattern(".", ",")), "comma": (",", _number_pattern(",", "."))}


def name_key(text: str) -> str:
    """Spellings of one class or category share a key: Yes and YES, or 1 and 1.0."""
    text = unicodedata.normalize("NFKC", text).removesuffix(".") or text
    whole = re.fullmatch(r"(-?\d+)[.,]0{1,2}", text)
    return whole[1] if whole else text.casefold() if len(text) > 1 else text


def missing_option(value: str) -> str:
    """What to type so that `value` is a gap."""
    if re.fullmatch(r"[A-Za-z]+", value):
        return f"data.missing=[{value}]"
    return shlex.quote(f"data.missing=[{json.dumps(value, ensure_ascii=False)}]")


@dataclass(frozen=True, eq=False)
class Column:
    table: Table
    position: int
    options: Options

    @property
    def name(self) -> str:
        return self.table.names[self.position]

    @property
    def title(self) -> str:
        return f"Column {self.name!r} of {self.table.title}"

    @cached_property
    def distinct(self) -> tuple[np.ndarray, list[str]]:
        """The different values, with "" for any gap, after the index of each row's value among them."""
        codes, values = pd.factorize(self.table.text(self.position))
        gaps = GAP_WORDS | {name_key(str(word)).casefold() for word in self.options.missing or []}
        return codes, ["" if name_key(value).casefold() in gaps else value for value in values]

    @property
    def text(self) -> np.ndarray:
        codes, values = self.distinct
        return np.array(values, dtype=object)[codes]

    def numbers(self, required: bool = False) -> np.ndarray | None:
        """A row for each cell, with NaN for gaps. None if the column is not one of numbers."""
        if not self.options.missing and (plain := self._plain_numbers()) is not None:
            return plain[:, None]
        codes, values = self.distinct
        if any(values) and all(value[0] == "[" for value in values if value):
            vectors = _read_vectors(values)
            if vectors is not None:
                return vectors[codes]
        if not required and any(re.match(_CODE, value) for value in values):
            return None
        spelled = [unicodedata.normalize("NFKC", value).casefold() for value in values]
        readings = {style: np.array([_read_number(text, style) for text in spelled]) for style in _STYLES}
        fitting = {style: numbers for style, numbers in readings.items() if not np.isinf(numbers).any()}
        if fitting:
            return self._settle(fitting, values)[codes, None]
        closest = min(readings.values(), key=lambda numbers: np.isinf(numbers).sum())
        rows = closest[codes]
        if required or np.isfinite(rows).sum() >= _MOSTLY * (~np.isnan(rows)).sum():
            odd = values[np.isinf(closest).argmax()][:40]
            other = "" if required else f", or data.categories={self.name} if the values are names"
            raise HoplabError(
                f"{self.title} should hold numbers, but has {odd!r}. Mend that cell, or add "
                f"{missing_option(odd)} if it marks a gap{other}."
            )
        return None

    def _plain_numbers(self) -> np.ndarray | None:
        """The usual case, without making a Python string of each cell."""
        cell = f"c{self.position}"
        doubt = _CODE + "|_" + (f"|{_MAYBE_GROUPED}" if self._doubts_points else "")
        numbers = self.table.array(
            f"CASE WHEN {cell} IS NULL THEN 'nan'::DOUBLE WHEN regexp_matches({cell}, '{doubt}') "
            f"THEN 'inf'::DOUBLE ELSE coalesce(try_cast({cell} AS DOUBLE), 'inf'::DOUBLE) END"
        )
        return None if np.isinf(numbers).any() else numbers

    @property
    def _doubts_points(self) -> bool:
        return self.table.separator == ";" or self.options.decimal == "comma"

    def _settle(self, fitting: dict[str, np.ndarray], values: list[str]) -> np.ndarray:
        first, *others = fitting.values()
        differs = np.nan_to_num(first) != np.nan_to_num(others[0] if others else first)
        if not differs.any():
            return first
        if self.options.decimal:
            return fitting[self.options.decimal]
        example = values[differs.argmax()]
        if "," not in example and not self._doubts_points:
            return fitting["point"]
        point, comma = (fitting[style][differs][0] for style in _STYLES)
        raise HoplabError(
            f"{self.title} has {example!r}, which is {point:g} with a decimal point and {comma:g} with a "
            "decimal comma. Add data.decimal=point or data.decimal=comma."
        )


def _read_number(text: str, style: str) -> float:
    """NaN for a gap, and infinity for what is no number."""
    if text in _NUMBER_GAPS or text in _TRUTH:
        return _TRUTH.get(text, np.nan)
    decimal, pattern = _STYLES[style]
    bare = re.sub(_BOOKKEEPING_NEGATIVE, r"-\1\2", text.translate(_ORNAMENTS).strip())
    if not pattern.fullmatch(bare):
        return np.inf
    number = float(re.sub(rf"[^\de+{decimal}-]", "", bare).replace(",", "."))
    return number / 100 if text.endswith("%") else number


def _read_vectors(values: list[str]) -> np.ndarray | None:
    """Cells such as [0.1, 0.2], all of one length."""
    try:
        filled = np.array([json.loads(value) for value in values if value], dtype=float)
    except (ValueError, TypeError, RecursionError):
        return None
    vectors = np.full((len(values), filled[0].size), np.nan)
    vectors[[bool(value) for value in values]] = filled.reshape(len(filled), -1)
    return vectors
