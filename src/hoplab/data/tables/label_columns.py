"""Labels, and the split that a table gives."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hoplab.console import counted
from hoplab.data.splits import STAGE_NAMES, STAGES
from hoplab.data.tables.cells import Column, missing_option, name_key
from hoplab.data.tables.layout import plain
from hoplab.data.tables.lists import count_items, find_separator, mark_items
from hoplab.data.tables.reading import USUAL_NAMES, Reading, listed
from hoplab.data.tables.sql import Table
from hoplab.data.targets import UNLABELLED
from hoplab.data.targets.guessing import MAX_CLASSES, as_number, is_measure, with_classes, with_numbers
from hoplab.errors import HoplabError

_FEW_VALUES = 20


def read_labels(reading: Reading, table: Table, fallback: Sequence[int] = ()) -> dict[str, Any]:
    """The label fields of a `Dataset`. `fallback` is used if no column is named, or has a usual name."""
    if not reading.wants_labels:
        return {}
    positions = reading.selected(table, "label")
    if reading.fitted:
        classes: dict[str, list[str]] = reading.fitted["labels"]
        positions = positions or [table.select(name, "label") for name in reading.trained_labels]
        if len(positions) != (count := len(reading.trained_labels)):
            raise HoplabError(f"The run has {counted(count, 'label column')}. Name as many in data.label.")
    elif reading.options.label is None:
        positions = _usual_label(reading, table) or list(fallback)
    if taken := sorted(set(positions) - set(reading.free_columns(table))):
        raise HoplabError(f"Column {table.names[taken[0]]!r} cannot be the label as well. Mend data.label.")
    columns = list(reading.columns(table, positions))
    if len(columns) == 1 and (separator := _list_separator(reading, table, columns[0])):
        reading.describe(table, positions, "label (lists)")
        return _from_lists(reading, columns[0], separator)
    if not reading.fitted:
        is_regression = any(map(_holds_amounts, columns))
        classes = {column.name: [] if is_regression else _find_classes(reading, column) for column in columns}
    reading.encoding["labels"] = classes
    reading.describe(table, positions, "label")
    if not columns:
        return {}
    if any(classes.values()):
        codes = np.stack([_to_classes(*pair) for pair in zip(columns, classes.values(), strict=True)], axis=1)
        y, target = with_classes(torch.from_numpy(codes), classes, (reading.fitted or {}).get("kind"))
    else:
        y, target = with_numbers(torch.from_numpy(np.stack([*map(_to_numbers, columns)], axis=1)), [*classes])
    return {"y": y, "target": target}


def read_split(reading: Reading, table: Table) -> Tensor | None:
    """Masks from a column that says train, val or test, or from the columns train_mask and so on."""
    if reading.fitted:
        return None
    if (position := reading.find(table, "split")) is not None:
        return stage_masks(reading.column(table, position))
    flags = {stage: table.find([f"{stage}_mask", f"is_{stage}"]) for stage in STAGES}
    if flags["train"] is None:
        return None
    masks = np.zeros((len(STAGES), len(table)), dtype=bool)
    for mask, flag in zip(masks, flags.values(), strict=True):
        if flag is not None:
            reading.describe(table, [flag], "split")
            mask[:] = np.ravel(reading.column(table, flag).numbers(required=True) == 1)
    return torch.from_numpy(masks)[None]


def stage_masks(column: Column) -> Tensor:
    codes, values = column.distinct
    for value in values:
        if value and plain(value) not in STAGE_NAMES:
            raise HoplabError(
                f"{column.title} gives the split, but has {value[:40]!r}. Use train, val, test or a blank; "
                "or rename the column if it is no split."
            )
    stages = np.array([STAGE_NAMES.get(plain(value), "") for value in values])[codes]
    return torch.from_numpy(np.stack([stages == stage for stage in STAGES]))[None]


def _list_separator(reading: Reading, table: Table, column: Column) -> str | None:
    if reading.fitted:
        return reading.fitted.get("label_list", {}).get("separator")
    if column.position in reading.selected(table, "lists"):
        return find_separator(column.distinct[1], is_list=True)
    if table.value("true", f"regexp_matches(c{column.position}, '[|;,]')") is None:
        return None
    values = column.distinct[1]
    # A few classes may well have commas in their names, and a number may have a decimal comma.
    separator = (
        None if all(as_number(value) is not None for value in values if value) else find_separator(values)
    )
    is_vector = any(re.match(r"\[-?\d*\.\d", value) for value in values[:_FEW_VALUES])
    is_list = not is_vector and (separator == "|" or len(values) > _FEW_VALUES)
    return separator if is_list and column.position not in reading.selected(table, "categories") else None


def _from_lists(reading: Reading, column: Column, separator: str) -> dict[str, Any]:
    """A yes-or-no label for each item. A blank cell has no labels, and `[]` has a no for each."""
    counts = count_items(column, separator)
    spellings = {name_key(item): item for item in sorted(counts, key=lambda item: (counts[item], item))}
    items = [*reading.fitted["labels"]] if reading.fitted else [spellings[key] for key in sorted(spellings)]
    if not 2 <= len(items) <= MAX_CLASSES:
        raise HoplabError(
            f"{column.title} lists {counted(len(items), 'different label')}, and needs 2 to {MAX_CLASSES:,}. "
            "Choose another data.label."
        )
    if new := sorted(spellings.keys() - set(map(name_key, items))):
        reading.notes.append(f"The run does not know the labels {listed(new)}, which are not scored.")
    flags = mark_items(column, separator, items).astype(np.int64).toarray()
    flags[column.text == ""] = UNLABELLED
    reading.encoding["labels"] = classes = {item: ["0", "1"] for item in items}
    reading.encoding["label_list"] = {"name": column.name, "separator": separator}
    y, target = with_classes(torch.from_numpy(flags), classes, (reading.fitted or {}).get("kind"))
    return {"y": y, "target": target}


def _usual_label(reading: Reading, table: Table) -> list[int]:
    """Gephi's `Label` is each node's name, so a usual name counts only if its values repeat."""
    found = [table.find([name]) for name in USUAL_NAMES["label"]]
    usual = []
    for position in reading.free_columns(table):
        if position in found and position not in reading.selected(table, "ignore"):
            counts = _count_spellings(reading.column(table, position))
            if counts and 2 * len(counts) <= counts.total() and not _has_many_fractions(counts):
                usual.append(position)
    if len(usual) > 1:
        names = " or ".join(f"data.label={table.names[position]}" for position in usual)
        raise HoplabError(f"More than one column of {table.title} could be the label. Add {names}.")
    return usual


def _count_spellings(column: Column) -> Counter[str]:
    codes, values = column.distinct
    counts = Counter(dict(zip(values, np.bincount(codes).tolist(), strict=True)))
    del counts[""]
    return counts


def _has_many_fractions(counts: Mapping[str, int]) -> bool:
    numbers = [number for number in map(as_number, counts) if number is not None]
    return len(numbers) == len(counts) > _FEW_VALUES and not all(number.is_integer() for number in numbers)


def _holds_amounts(column: Column) -> bool:
    try:
        numbers = column.numbers()
    except HoplabError:  # mostly numbers, which a few classes may be too
        if len(_count_spellings(column)) > _FEW_VALUES:
            raise
        return False
    return numbers is not None and numbers.shape[1] == 1 and is_measure(numbers[:, 0])


def _to_numbers(column: Column) -> np.ndarray:
    numbers = column.numbers(required=True)
    if numbers is None or numbers.shape[1] != 1:
        raise HoplabError(f"{column.title} has lists. Give each number of the label a column of its own.")
    return numbers[:, 0]


def _find_classes(reading: Reading, column: Column) -> list[str]:
    counts = _count_spellings(column)
    if "NA" in counts and reading.options.missing is None:
        if any(as_number(value) is None for value in counts if value != "NA"):
            raise HoplabError(
                f"{column.title} has 'NA', which may be a class or a gap. Add data.missing=[NA] if those "
                "rows have no label, or 'data.missing=[]' if it is a class."
            )
        del counts["NA"]
    names: dict[str, str] = {}
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        names.setdefault(name_key(spelling), spelling)
    if merged := [f"{other!r} as {name!r}" for other in counts if (name := names[name_key(other)]) != other]:
        reading.notes.append(f"In the labels, read {listed(merged)}.")
    if len(names) > MAX_CLASSES or (len(names) > _FEW_VALUES and 2 * len(names) > counts.total()):
        raise HoplabError(
            f"{column.title} has {len(names):,} different values in {counts.total():,} rows, so they are not "
            f"classes, which must repeat and number at most {MAX_CLASSES:,}. Group them into classes, or "
            "choose another data.label."
        )
    if len(names) < 2:
        raise HoplabError(f"{column.title} has fewer than two classes. Choose another data.label.")
    if all(as_number(key) is not None for key in names):
        return [names[key] for key in sorted(names, key=lambda key: (as_number(key), key))]
    return [names[key] for key in sorted(names)]


def _to_classes(column: Column, classes: list[str]) -> np.ndarray:
    codes, values = column.distinct
    places = {"": UNLABELLED, "na": UNLABELLED} | {name_key(name): n for n, name in enumerate(classes)}
    by_number = {as_number(name): n for n, name in enumerate(classes) if as_number(name) is not None}
    for value in values:
        if name_key(value) not in places and as_number(value) in by_number:
            places[name_key(value)] = by_number[as_number(value)]
        if name_key(value) not in places:
            raise HoplabError(
                f"{column.title} has the class {value[:40]!r}, but the run knows only {listed(classes)}. "
                f"Mend it, or add {missing_option(value[:40])} to leave those rows out."
            )
    return np.array([places[name_key(value)] for value in values], dtype=np.int64)[codes]
