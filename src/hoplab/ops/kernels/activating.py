"""What follows a layer, in one pass over its output: batch norm, the skip, the activation and dropout."""

from hoplab.ops.kernels.shares import share
from hoplab.ops.kernels.vectors import (
    Floats,
    Vector,
    exp,
    is_given,
    lanes,
    load_first,
    store_first,
    uniform,
    where_greater,
)

# As `hoplab.ops.activation` numbers them. Any other is the identity.
_RELU, _ELU = 1, 2
_ROWS_PER_BLOCK = 64


def activate(
    part: int, parts: int, x: Floats, size: int, width: int, mean: Floats, scale: Floats, shift: Floats,
    skip: Floats, kind: int, rate: float, seed: int, out: Floats, tile: Vector,
) -> None:  # fmt: skip
    """The last row may be short."""
    start, stop = share(part, parts, (size + width - 1) // width)
    gain = 1.0 / (1.0 - rate)
    for i in range(start, stop):
        length = min(width, size - i * width)
        for column in range(0, length, lanes(tile)):
            at, count = i * width + column, length - column
            value = load_first(x + at, count, tile)
            if is_given(scale):
                value = (value - load_first(mean + column, count, tile)) * load_first(
                    scale + column, count, tile
                )
                value += load_first(shift + column, count, tile)
            if is_given(skip):
                value += load_first(skip + at, count, tile)
            if kind == _RELU:
                value = where_greater(0.0, value, 0.0, value)
            elif kind == _ELU:
                value = where_greater(value, 0.0, value, exp(value) - 1.0)
            if rate:
                value *= where_greater(rate, uniform(seed, at, tile), 0.0, gain)
            store_first(out + at, count, value)


def activate_gradient(
    part: int, parts: int, grad: Floats, out: Floats, size: int, kind: int, rate: float, seed: int,
    grad_x: Floats, tile: Vector,
) -> None:  # fmt: skip
    """Back to the sum before the activation, whose slope follows from its output."""
    start, stop = share(part, parts, (size + lanes(tile) - 1) // lanes(tile))
    gain = 1.0 / (1.0 - rate)
    for at in range(start * lanes(tile), stop * lanes(tile), lanes(tile)):
        slope = tile + gain
        if kind in (_RELU, _ELU):
            value = load_first(out + at, size - at, tile)
            slope = where_greater(value, 0.0, gain, value + gain if kind == _ELU else tile)
        if rate and kind != _RELU:  # there, a dropped value is 0 and so has no slope
            slope = where_greater(rate, uniform(seed, at, tile), 0.0, slope)
        store_first(grad_x + at, size - at, slope * load_first(grad + at, size - at, tile))


def column_sums(
    part: int, parts: int, a: Floats, a_mean: Floats, b: Floats, b_mean: Floats, rows: int, width: int,
    sums: Floats, tile: Vector,
) -> None:  # fmt: skip
    """For each part, the sums of `a - a_mean`, and then those of its product with `b - b_mean`."""
    start, stop = share(part, parts, rows)
    for block in range(start, stop, _ROWS_PER_BLOCK):
        for column in range(0, width, lanes(tile)):
            count, place = width - column, sums + (2 * part * width + column)
            left_mean = load_first(a_mean + column, count, tile) if is_given(a_mean) else tile
            right_mean = load_first(b_mean + column, count, tile) if is_given(b_mean) else tile
            total = product = tile
            for i in range(block, min(block + _ROWS_PER_BLOCK, stop)):
                left = load_first(a + (i * width + column), count, tile) - left_mean
                total += left
                product += left * (load_first(b + (i * width + column), count, tile) - right_mean)
            store_first(place, count, load_first(place, count, tile) + total)
            store_first(place + width, count, load_first(place + width, count, tile) + product)


def norm_gradient(
    part: int, parts: int, grad: Floats, x: Floats, rows: int, width: int, mean: Floats, inverse: Floats,
    scale: Floats, sums: Floats, grad_x: Floats, tile: Vector,
) -> None:  # fmt: skip
    """`inverse` is one over the deviation, and `sums` are the `column_sums` of `grad` and `x - mean`."""
    start, stop = share(part, parts, rows)
    for block in range(start, stop, _ROWS_PER_BLOCK):
        for column in range(0, width, lanes(tile)):
            count = width - column
            centre, factor = load_first(mean + column, count, tile), load_first(scale + column, count, tile)
            offset, spread = load_first(sums + column, count, tile), load_first(inverse + column, count, tile)
            offset, slope = (
                offset / rows,
                load_first(sums + (width + column), count, tile) * spread * spread / rows,
            )
            for i in range(block, min(block + _ROWS_PER_BLOCK, stop)):
                at = i * width + column
                change = load_first(grad + at, count, tile) - offset
                change -= (load_first(x + at, count, tile) - centre) * slope
                store_first(grad_x + at, count, change * factor)
