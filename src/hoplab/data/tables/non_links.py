"""Rows of a table of edges that say that a pair is not linked."""

import numpy as np
from torch import Tensor

from hoplab.console import counted
from hoplab.data.links import to_keys, to_pairs
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.sql import Table
from hoplab.errors import HoplabError

_USUAL_NAMES = ("label", "y", "link", "linked", "is_link", "is_edge", "exists")
_YES, _NO = "('1', '1.0', 'true', 'yes')", "('0', '0.0', 'false', 'no')"


def find_non_links(reading: Reading, table: Table, weight: np.ndarray | None) -> np.ndarray | None:
    """Which rows have a no in the column that says whether they are links, or a weight of 0."""
    # Many graphs have no task on links, and there a label of 0 and 1 is more likely a type of edge.
    if reading.options.link is False or (
        reading.encoding["is_collection"] and reading.named(table, "link") is None
    ):
        return None
    is_absent, causes = np.zeros(len(table), dtype=bool), []
    if (position := _link_column(reading, table)) is not None:
        if reading.role_of(table, position) is None:
            reading.assign(table, position, "link")
        is_absent |= table.array(f"coalesce(lower(c{position}) IN {_NO}, false)")
        causes.append(f"a no in {table.names[position]!r}")
    if weight is not None and not weight.all():
        is_absent |= weight == 0
        causes.append("a weight of 0")
    if not is_absent.any():
        return None
    rows = f"{counted(int(is_absent.sum()), 'row')} with {' or '.join(causes)}"
    if reading.encoding["level"] == "edge":
        reading.notes.append(f"With task=link, the {rows} are known non-links.")
    else:
        reading.notes.append(
            f"Took {rows} for known non-links: they pass no messages, and are negatives for task=link. "
            "If they are edges, add data.link=false."
        )
    return is_absent


def known_pairs(reading: Reading, ends: np.ndarray, is_absent: np.ndarray, num_nodes: int) -> Tensor:
    """Each non-link once. A pair that another row links, in either direction, is a link."""
    keys = to_keys(ends, num_nodes)
    absent = np.unique(keys[is_absent & (keys >= 0)])
    is_linked = np.isin(absent, keys[~is_absent])
    if is_linked.any():
        reading.notes.append(
            f"Took {counted(int(is_linked.sum()), 'pair')} with rows of both kinds for linked."
        )
    return to_pairs(absent[~is_linked], num_nodes)


def _link_column(reading: Reading, table: Table) -> int | None:
    def odd_value(position: int) -> str | None:
        cell = f"lower(c{position})"
        return table.value(f"c{position}", f"{cell} NOT IN {_YES} AND {cell} NOT IN {_NO}")

    if (named := reading.named(table, "link")) is not None:
        if (odd := odd_value(named)) is not None:
            raise HoplabError(
                f"Column {table.names[named]!r} of {table.title} says which rows are links, but has "
                f"{odd[:40]!r}. Use 1 and 0, or add data.link=false."
            )
        return named
    for name in _USUAL_NAMES:
        position = table.find([name])
        if position is None or reading.role_of(table, position) not in (None, "label") or odd_value(position):
            continue
        if all(table.value("true", f"lower(c{position}) IN {answers}") for answers in (_YES, _NO)):
            return position
    return None
