"""Which kind a column is of, and so which encoder it gets."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from hoplab.data.tables.cells import Column, name_key
from hoplab.data.tables.column_encoders import (
    MAX_CATEGORIES,
    Block,
    Categories,
    Lists,
    Numbers,
    Sparse,
    Text,
    is_id_name,
)
from hoplab.data.tables.dates import Dates, are_dates, counts_time
from hoplab.data.tables.lists import find_separator
from hoplab.data.tables.text_models import Embeddings
from hoplab.errors import HoplabError

ColumnEncoder = Numbers | Categories | Lists | Dates | Text | Embeddings | Sparse
_KINDS = {kind.__name__.lower(): kind for kind in ColumnEncoder.__args__}
_FEW = 12  # so few values are categories even if each occurs once
_PROSE_WORDS = 4
_FILLERS = {"the", "a", "an", "of", "and", "in", "on", "to", "for", "with", "&", "-"}


def kind_of(encoder: ColumnEncoder) -> str:
    return type(encoder).__name__.lower()


def to_plain(encoder: ColumnEncoder) -> dict[str, Any]:
    return {"kind": kind_of(encoder), **asdict(encoder)}


def from_plain(stored: Mapping[str, Any]) -> Any:
    return _KINDS[stored["kind"]](**{key: value for key, value in stored.items() if key != "kind"})


def fit_column(column: Column, is_asked_for: bool, kind: str | None) -> tuple[ColumnEncoder, Block] | str:
    """The column's encoder and features, or the reason to leave it out.

    `kind` is "categories", "lists" or "text" if the user has said so.
    """
    header = column.table.header
    is_index = column.position == 0 and not header[0] and any(header)  # as pandas and R write one
    if (is_id_name(column.name) or is_index) and not is_asked_for and not kind:
        return "id-like"
    if not kind and (numbers := _numbers(column)) is not None:
        filled = numbers[~np.isnan(numbers).all(1)]
        if not len(filled):
            return "empty"
        if not is_asked_for and counts_time(column.name, numbers):
            return _fit_dates(column, False)
        if not is_asked_for and _counts_rows(filled):
            return "id-like"
        scaler = Numbers.fit(column.name, numbers)
        return scaler, scaler.encode_matrix(numbers)
    values = column.distinct[1]
    if not any(values):
        return "empty"
    if not kind and are_dates(values):
        return _fit_dates(column, is_asked_for)
    if kind in (None, "lists") and (separator := find_separator(values, is_list=kind == "lists")):
        lists = Lists.fit(column, separator)
        return (lists, lists.encode(column)) if lists.items else "empty"
    return _fit_names(column, is_asked_for or kind is not None, kind)


def _fit_dates(column: Column, is_asked_for: bool) -> tuple[ColumnEncoder, Block] | str:
    try:
        return Dates.fit(column)
    except HoplabError as error:
        if is_asked_for:
            raise HoplabError(f"{column.title}: {error}") from None
        return f"dates: {str(error).removesuffix('.')}"


def _numbers(column: Column) -> np.ndarray | None:
    try:
        return column.numbers()
    except HoplabError:  # 3 and 3,17 look like numbers until 3,17,9 comes
        values = column.distinct[1]
        if all(re.fullmatch(r"[\d,;| ]*", value) for value in values) and any(
            re.search(r"[;|]|,\d\d?,", value) for value in values
        ):
            return None
        raise


def _fit_names(column: Column, is_wanted: bool, kind: str | None) -> tuple[ColumnEncoder, Block] | str:
    codes, values = column.distinct
    counts: Counter[str] = Counter()
    for value, count in zip(values, np.bincount(codes).tolist(), strict=True):
        counts[name_key(value)] += count
    del counts[""]
    is_varied = 2 * len(counts) > counts.total()
    if kind == "text" or (
        not kind and (is_varied or len(counts) > MAX_CATEGORIES) and _is_prose(counts, is_wanted)
    ):
        if column.options.text_model:
            return Embeddings.fit(column, column.options.text_model)
        text = Text.fit(column)
        return (text, text.encode(column)) if text else "no word occurs twice"
    if not is_wanted and is_varied and (len(counts) > _FEW or len(counts) == counts.total()):
        has_words = 2 * sum(" " in value for value in counts) > len(counts)
        return "id-like; data.text reads its words" if has_words else "id-like"
    categories = Categories.fit(column.name, counts)
    return categories, categories.encode(column)


def _is_prose(counts: Counter[str], is_wanted: bool) -> bool:
    """Long, or built of shared words, or mostly with a common word, as titles are. People's names are not."""
    words = Counter(word for value in counts for word in value.split())
    length = words.total() / len(counts)
    if length >= _PROSE_WORDS or length < 1.5 or is_wanted:
        return length >= 1.5
    if sum(count for count in words.values() if count > 2) >= 0.8 * words.total():
        return True
    # A word that all have, as in "user 17", tells nothing.
    common = {word for word, count in words.items() if max(3, len(counts) / 100) <= count < 0.9 * len(counts)}
    common -= _FILLERS
    return sum(not common.isdisjoint(value.split()) for value in counts) >= 0.6 * len(counts)


def _counts_rows(values: np.ndarray) -> bool:
    """Whole numbers that are all different, and lie close together."""
    if values.shape[1] > 1 or len(values) < 4 or (values != values.round()).any():
        return False
    room = len(values) * (2 if len(values) > 50 else 1)
    return bool(np.ptp(values) < room and len(np.unique(values)) == len(values))
