"""Sums, maxima and dot products over the entries of a sparse matrix, for any width."""

from hoplab.ops.kernels.shares import AHEAD, share, share_of_rows
from hoplab.ops.kernels.vectors import (
    Floats,
    Ints,
    Vector,
    bits_of,
    is_given,
    lanes,
    load_first,
    prefetch,
    store_first,
    total_of,
    where_greater,
)


def weighted_sum(
    part: int, parts: int, ptr: Ints, col: Ints, rows: int, values: Floats, heads: int,
    x: Floats, width: int, bias: Floats, out: Floats, tile: Vector,
) -> None:  # fmt: skip
    start, stop = share_of_rows(part, parts, ptr, rows)
    channels, last = width // heads, ptr[rows] - 1
    for head in range(heads):
        for done in range(0, channels, lanes(tile)):
            column, count = head * channels + done, channels - done
            initial = load_first(bias + column, count, tile) if is_given(bias) else tile
            for i in range(start, stop):
                total = initial
                for e in range(ptr[i], ptr[i + 1]):
                    prefetch(x + (col[min(e + AHEAD, last)] * width + column), tile)
                    total += values[e * heads + head] * load_first(x + (col[e] * width + column), count, tile)
                store_first(out + (i * width + column), count, total)


def maximum(
    part: int, parts: int, ptr: Ints, col: Ints, rows: int, values: Floats,
    x: Floats, width: int, out: Floats, winners: Ints, tile: Vector,
) -> None:  # fmt: skip
    """The winner is the first entry with the largest value, and -1 in an empty row."""
    start, stop = share_of_rows(part, parts, ptr, rows)
    for i in range(start, stop):
        for column in range(0, width, lanes(tile)):
            largest, winner, count = tile, bits_of(-1, tile), width - column
            poison = tile  # NaN wherever a value is
            for e in range(ptr[i], ptr[i + 1]):
                value = values[e] * load_first(x + (col[e] * width + column), count, tile)
                poison += where_greater(1.0, value, 0.0, where_greater(value, 0.0, 0.0, value))
                if e == ptr[i]:
                    largest, winner = value, bits_of(e, tile)
                winner = where_greater(value, largest, bits_of(e, tile), winner)
                largest = where_greater(value, largest, value, largest)
            store_first(out + (i * width + column), count, largest + poison)
            if is_given(winners):
                store_first(winners + (i * width + column), count, winner)


def maximum_gradient(
    part: int, parts: int, col: Ints, rows: int, values: Floats,
    winners: Ints, grad: Floats, width: int, grad_x: Floats,
) -> None:  # fmt: skip
    """Parts take columns, so no two write to one place."""
    start, stop = share(part, parts, width)
    for i in range(rows):
        for column in range(start, stop):
            e = winners[i * width + column]
            if e >= 0:
                grad_x[col[e] * width + column] += values[e] * grad[i * width + column]


def entry_dots(
    part: int, parts: int, row: Ints, col: Ints, entries: int, heads: int,
    left: Floats, right: Floats, width: int, out: Floats, tile: Vector,
) -> None:  # fmt: skip
    start, stop = share(part, parts, entries)
    channels = width // heads
    for e in range(start, stop):
        prefetch(right + col[min(e + AHEAD, entries - 1)] * width, tile)
        for head in range(heads):
            a, b = left + (row[e] * width + head * channels), right + (col[e] * width + head * channels)
            total = tile
            for done in range(0, channels, lanes(tile)):
                count = channels - done
                total += load_first(a + done, count, tile) * load_first(b + done, count, tile)
            out[e * heads + head] = total_of(total)
