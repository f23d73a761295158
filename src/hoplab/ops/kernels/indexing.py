"""Index work: transposing, cutting ranges, sampling neighbours and drawing pairs."""

import math

from hoplab.ops.kernels.shares import share
from hoplab.ops.kernels.vectors import Floats, Ints, is_given


def transpose(
    part: int,
    parts: int,
    ptr: Ints,
    col: Ints,
    rows: int,
    columns: int,
    new_ptr: Ints,
    new_col: Ints,
    order: Ints,
) -> None:
    """A counting sort, in one part. `new_ptr` begins as zeros, and has a spare place at its end."""
    for e in range(ptr[rows]):
        new_ptr[col[e] + 2] += 1
    for j in range(columns):
        new_ptr[j + 2] += new_ptr[j + 1]
    for i in range(rows):
        for e in range(ptr[i], ptr[i + 1]):
            place = new_ptr[col[e] + 1]
            new_ptr[col[e] + 1], new_col[place], order[place] = place + 1, i, e


def take_ranges(
    part: int,
    parts: int,
    starts: Ints,
    ptr: Ints,
    count: int,
    values: Ints,
    width: int,
    shifts: Ints,
    out: Ints,
) -> None:
    """Rows are `width` words of 32 bits. With no `values`, a word is its own position."""
    first, last = share(part, parts, count)
    for n in range(first, last):
        start, place, length = starts[n] * width, out + ptr[n] * width, (ptr[n + 1] - ptr[n]) * width
        shift = shifts[n] if is_given(shifts) else 0
        if is_given(values):
            for k in range(length):
                place[k] = values[start + k] + shift
        else:
            for k in range(length):
                place[k] = start + k + shift


def sample_entries(
    part: int, parts: int, starts: Ints, degrees: Ints, loops: Ints, ptr: Ints,
    sampled_so_far: Ints, rows: int, draws: Floats, count: int, sampled: int, entries: Ints,
) -> None:  # fmt: skip
    first, last = share(part, parts, rows)
    for i in range(first, last):
        picks, degree, loop = entries + ptr[i], degrees[i], loops[i]
        if degree <= count:
            for k in range(ptr[i + 1] - ptr[i]):
                picks[k] = starts[i] + k
            continue
        for step in range(count):
            highest = degree - count + step
            drawn = int(draws[step * sampled + sampled_so_far[i] - 1] * (highest + 1))
            is_taken = False
            for k in range(step):
                is_taken |= picks[k] == drawn
            picks[step] = highest if is_taken else drawn
        for step in range(count):
            picks[step] += starts[i] + (0 <= loop <= starts[i] + picks[step])
        if loop >= 0:
            picks[count] = loop


def free_pairs(
    part: int, parts: int, ranks: Ints, count: int, free_before: Ints, taken: int, pairs: Ints
) -> None:
    first, last = share(part, parts, count)
    for n in range(first, last):
        below, length = 0, taken
        while length > 0:  # a binary search with no branch to mispredict
            half = (length + 1) >> 1
            below += half * (free_before[below + half - 1] <= ranks[n])
            length -= half
        number = ranks[n] + below
        high = int((1 + math.sqrt(8.0 * number + 1)) / 2)
        high -= high * (high - 1) >> 1 > number
        high += high * (high + 1) >> 1 <= number
        pairs[n], pairs[count + n] = number - (high * (high - 1) >> 1), high


def common_sums(
    part: int, parts: int, ptr: Ints, col: Ints, pairs: Ints, count: int,
    values: Floats, width: int, out: Floats,
) -> None:  # fmt: skip
    """The shorter row is sought in the longer, so that a hub costs little. `out` begins as zeros."""
    first, last = share(part, parts, count)
    for n in range(first, last):
        a, b = pairs[n], pairs[count + n]
        if ptr[a + 1] - ptr[a] > ptr[b + 1] - ptr[b]:
            a, b = b, a
        below, end = ptr[b] + 0, ptr[b + 1]
        for e in range(ptr[a], ptr[a + 1]):
            length = end - below
            while length > 0:
                half = (length + 1) >> 1
                below += half * (col[below + half - 1] < col[e])
                length -= half
            if below < end and col[below] == col[e]:
                for k in range(width):
                    out[n * width + k] += values[col[e] * width + k]
