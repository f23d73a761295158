"""Which rows one part of the work has."""

from hoplab.ops.kernels.vectors import Ints, helper

# How many entries ahead a row is prefetched.
AHEAD = 24
_ENTRIES_PER_ROW = 4  # what a row costs by itself


@helper
def share(part: int, parts: int, count: int) -> tuple[int, int]:
    return count * part // parts, count * (part + 1) // parts


@helper
def share_of_rows(part: int, parts: int, ptr: Ints, rows: int) -> tuple[int, int]:
    """Parts have about equally many entries, however the hubs lie."""
    start, stop = share(part, parts, ptr[rows] + _ENTRIES_PER_ROW * rows)
    return _row_at(start, ptr, rows), _row_at(stop, ptr, rows)


@helper
def _row_at(cost: int, ptr: Ints, rows: int) -> int:
    low, high = 0, rows
    while low < high:
        middle = (low + high) >> 1
        if ptr[middle] + _ENTRIES_PER_ROW * middle < cost:
            low = middle + 1
        else:
            high = middle
    return low
