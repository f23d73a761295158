"""Products of a tall matrix with a small one. Six rows of a tile of columns are summed in registers."""

from hoplab.ops.kernels.shares import share
from hoplab.ops.kernels.vectors import (
    Floats,
    Vector,
    helper,
    is_given,
    lanes,
    load_first,
    prefetch_line,
    store_first,
    transpose_block,
)

# A block's inputs stay in the cache while all its tiles are computed.
_ROWS_PER_BLOCK, _STEPS_PER_BLOCK = 96, 128


def product(
    part: int, parts: int, a: Floats, is_transposed: bool, b: Floats, bias: Floats,
    rows: int, steps: int, width: int, adds: bool, out: Floats, tile: Vector,
) -> None:  # fmt: skip
    """`a @ b + bias`, or `a.T @ b`. There the parts share the sum, and each has its own `out`.

    With `adds`, the product is added to `out`, and there is no bias.
    """
    first_row, end_row, first_step, end_step = 0, rows, 0, steps
    if is_transposed:
        first_step, end_step = share(part, parts, steps)
        row_stride, step_stride, out = 1, rows, out + part * rows * width
    else:
        first_row, end_row = share(part, parts, rows)
        row_stride, step_stride = steps, 1
    calls = (width + lanes(tile) - 1) // lanes(tile) * ((min(rows, _ROWS_PER_BLOCK) + 5) // 6)
    for block in range(first_row, end_row, _ROWS_PER_BLOCK):
        last = min(block + _ROWS_PER_BLOCK, end_row) - 1
        # While one block is computed, the tall matrices' next one is fetched, a little at each step.
        next_a, next_b = a + (last + 1) * steps, out + (last + 1) * width
        a_pace, b_pace = _ROWS_PER_BLOCK // calls + 1, _ROWS_PER_BLOCK * width // (calls * steps) + 1
        for step in range(first_step, end_step, _STEPS_PER_BLOCK):
            length = min(_STEPS_PER_BLOCK, end_step - step)
            if is_transposed:
                next_a, next_b = a + (step + length) * rows, b + (step + length) * width
                a_pace, b_pace = rows // calls + 1, width // calls + 1
            for column in range(0, width, lanes(tile)):
                count, factors = width - column, b + (step * width + column)
                initial = load_first(bias + column, count, tile) if is_given(bias) else tile
                for i in range(block, last + 1, 6):
                    left, spare = a + (i * row_stride + step * step_stride), last - i
                    a1, a2 = left + min(1, spare) * row_stride, left + min(2, spare) * row_stride
                    a3, a4 = left + min(3, spare) * row_stride, left + min(4, spare) * row_stride
                    a5 = left + min(5, spare) * row_stride
                    s0 = s1 = s2 = s3 = s4 = s5 = tile
                    for k in range(length):
                        prefetch_line(next_a)
                        prefetch_line(next_b)
                        next_a, next_b = next_a + a_pace, next_b + b_pace
                        row, at = load_first(factors + k * width, count, tile), k * step_stride
                        s0, s1, s2 = s0 + left[at] * row, s1 + a1[at] * row, s2 + a2[at] * row
                        s3, s4, s5 = s3 + a3[at] * row, s4 + a4[at] * row, s5 + a5[at] * row
                    place, is_first = out + (i * width + column), step == first_step and not adds
                    _put(place, width, count, 0, spare, s0, is_first, initial)
                    _put(place, width, count, 1, spare, s1, is_first, initial)
                    _put(place, width, count, 2, spare, s2, is_first, initial)
                    _put(place, width, count, 3, spare, s3, is_first, initial)
                    _put(place, width, count, 4, spare, s4, is_first, initial)
                    _put(place, width, count, 5, spare, s5, is_first, initial)


@helper
def _put(
    out: Floats, width: int, count: int, row: int, last: int, total: Vector, is_first: bool, initial: Vector
) -> None:
    if row <= last:
        before = initial if is_first else load_first(out + row * width, count, total)
        store_first(out + row * width, count, before + total)


def transpose_dense(part: int, parts: int, x: Floats, rows: int, width: int, out: Floats) -> None:
    """Both sides are at least 8. The last blocks overlap those before them."""
    start, stop = share(part, parts, (max(rows, width) + 7) // 8)
    for long in range(start, stop):
        for short in range((min(rows, width) + 7) // 8):
            i, j = (long, short) if rows > width else (short, long)
            i, j = min(8 * i, rows - 8), min(8 * j, width - 8)
            transpose_block(x + (i * width + j), width, out + (j * rows + i), rows)
