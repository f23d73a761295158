"""Lists in a cell, such as `3,17,9`, `Drama|War` or `['a', 'b']`."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy.sparse

from hoplab.data.tables.cells import Column, name_key

_SAMPLE = 5_000
_BRACKETS = ("[]", "{}", "()")
_QUOTED_ITEM = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,\s][^,]*)""")
_INDICES = re.compile(r"\d+(\s*[,;| ]\s*\d+)*")
_LONGEST_ITEMS = 3  # in words, on average. Commas part sentences into longer pieces.


def items_of(cell: str, separator: str) -> set[str]:
    if separator == "," and cell[:1] + cell[-1:] in _BRACKETS:
        items = ["".join(groups) for groups in _QUOTED_ITEM.findall(cell[1:-1])]
    else:
        items = cell.split(separator)
    return {item.strip() for item in items} - {""}


def find_separator(values: Sequence[str], is_list: bool = False) -> str | None:
    """What parts the items of these different cells, if they are lists. `is_list` says that they are."""
    cells = [value for value in values[:_SAMPLE] if value]
    if not is_list and any(re.match(r"\{[^,]*:", cell) for cell in cells):  # JSON objects
        return None
    if cells and all(cell[0] + cell[-1] in _BRACKETS[:2] for cell in cells):
        return ","
    are_indices = all(map(_INDICES.fullmatch, cells))
    for separator in "|;, " if are_indices or is_list else "|;,":
        if not (several := sum(separator in cell for cell in cells)):
            continue
        counts = Counter(item.casefold() for cell in cells for item in items_of(cell, separator))
        shared = sum(count for count in counts.values() if count > 1) / max(counts.total(), 1)
        is_brief = sum(len(item.split()) for item in counts) <= _LONGEST_ITEMS * len(counts)
        if is_list or (are_indices and shared) or (5 * several >= len(cells) and is_brief and shared >= 0.6):
            return separator
    return "," if is_list else None


def count_items(column: Column, separator: str) -> Counter[str]:
    """The number of rows with each item, by its spelling."""
    codes, values = column.distinct
    counts: Counter[str] = Counter()
    for value, rows in zip(values, np.bincount(codes).tolist(), strict=True):
        for item in items_of(value, separator):
            counts[item] += rows
    return counts


def mark_items(column: Column, separator: str, items: Sequence[str]) -> scipy.sparse.csr_array:
    """A row for each cell, with 1 for each of `items` that it lists."""
    codes, values = column.distinct
    places = {name_key(item): n for n, item in enumerate(items)}
    place_of = cache(lambda item: places.get(name_key(item), -1))
    lists = [sorted(set(map(place_of, items_of(value, separator))) - {-1}) for value in values]
    columns = np.array([place for entries in lists for place in entries], dtype=int)
    entries = (np.ones(len(columns), dtype=np.float32), columns, np.cumsum([0, *map(len, lists)]))
    return scipy.sparse.csr_array(entries, shape=(len(values), len(items)))[codes]
