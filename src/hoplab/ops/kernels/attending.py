"""Attention with nothing stored for each edge.

`heads` has a lane for each head, and `row` one for each channel. A logit is `scores[e]` if those are given,
and otherwise `leaky_relu(source[j] + target[i])`. For each target and head, `stats` keeps its own score, its
top logit, one over its total, and the gradient's mean.
"""

from hoplab.ops.kernels.shares import AHEAD, share, share_of_rows
from hoplab.ops.kernels.vectors import (
    Floats,
    Ints,
    Vector,
    exp,
    helper,
    is_given,
    lanes,
    load,
    prefetch,
    repeat,
    store,
    sum_groups,
    uniform,
    where_greater,
)

_LOWEST = -3e38


def score_ends(
    part: int, parts: int, x: Floats, nodes: int, vectors: Floats, ends: Floats, heads: Vector, row: Vector
) -> None:
    """Each node's score as a source, and then each one's as a target."""
    start, stop = share(part, parts, nodes)
    for j in range(start, stop):
        message = load(x + j * lanes(row), row)
        for end in range(2):
            score = sum_groups(message * load(vectors + end * lanes(row), row), heads)
            store(ends + (end * nodes + j) * lanes(heads), score)


def attend(
    part: int, parts: int, ptr: Ints, col: Ints, targets: int, sources: int, own_rows: Ints,
    x: Floats, scores: Floats, ends: Floats, slope: float, log_weights: Floats, rate: float, seed: int,
    bias: Floats, out: Floats, stats: Floats, heads: Vector, row: Vector,
) -> None:  # fmt: skip
    start, stop = share_of_rows(part, parts, ptr, targets)
    h, width, last = lanes(heads), lanes(row), ptr[targets] - 1
    for i in range(start, stop):
        own, top, total, summed = heads, heads + _LOWEST, heads, row
        if is_given(ends):
            own = load(ends + (sources + (own_rows[i] if is_given(own_rows) else i)) * h, heads)
        for e in range(ptr[i], ptr[i + 1]):
            prefetch(ends + col[min(e + 2 * AHEAD, last)] * h, heads)
            logit, _ = _logit(e, col[e], own, scores, ends, slope, log_weights)
            top = where_greater(logit, top, logit, top)
        for e in range(ptr[i], ptr[i + 1]):
            prefetch(x + col[min(e + AHEAD, last)] * width, row)
            logit, _ = _logit(e, col[e], own, scores, ends, slope, log_weights)
            weight = exp(logit - top)
            total += weight
            summed += repeat(_dropped(weight, e, rate, seed), row) * load(x + col[e] * width, row)
        inverse = where_greater(0.5, total, 0.0, 1.0 / total)  # a total is 0, or at least the top's 1
        summed *= repeat(inverse / (1.0 - rate), row)
        store(out + i * width, summed + load(bias, row) if is_given(bias) else summed)
        if is_given(stats):
            store(stats + 4 * i * h, own)
            store(stats + (4 * i + 1) * h, top)
            store(stats + (4 * i + 2) * h, inverse)


def start_gradient(
    part: int, parts: int, targets: int, grad: Floats, out: Floats, bias: Floats,
    stats: Floats, grad_bias: Floats, heads: Vector, row: Vector,
) -> None:  # fmt: skip
    start, stop = share(part, parts, targets)
    offset, total = load(bias, row) if is_given(bias) else row, row
    for i in range(start, stop):
        incoming = load(grad + i * lanes(row), row)
        mean = sum_groups(incoming * (load(out + i * lanes(row), row) - offset), heads)
        store(stats + (4 * i + 3) * lanes(heads), mean)
        total += incoming
    store(grad_bias + part * lanes(row), total)


def attend_gradient(
    part: int, parts: int, ptr: Ints, col: Ints, order: Ints, targets: int, sources: int,
    x: Floats, scores: Floats, ends: Floats, slope: float, log_weights: Floats, rate: float, seed: int,
    stats: Floats, grad: Floats, grad_x: Floats, grad_scores: Floats, grad_ends: Floats,
    heads: Vector, row: Vector,
) -> None:  # fmt: skip
    """It walks the transpose. `grad_ends` has the sources' rows, and then each part's own for the targets."""
    start, stop = share_of_rows(part, parts, ptr, sources)
    h, width, last, scale = lanes(heads), lanes(row), ptr[sources] - 1, 1.0 / (1.0 - rate)
    by_target = grad_ends + (sources + part * targets) * h
    for j in range(start, stop):
        message, summed, total = load(x + j * width, row), row, heads
        for place in range(ptr[j], ptr[j + 1]):
            i, e, later = col[place], order[place], col[min(place + AHEAD, last)]
            prefetch(grad + later * width, row)
            prefetch(stats + 4 * later * h, heads)
            prefetch(by_target + later * h, heads)
            own, incoming = stats + 4 * i * h, load(grad + i * width, row)
            logit, derivative = _logit(e, j, load(own, heads), scores, ends, slope, log_weights)
            weight = exp(logit - load(own + h, heads)) * load(own + 2 * h, heads)
            kept = _dropped(weight, e, rate, seed) * scale
            summed += repeat(kept, row) * incoming
            change = kept * sum_groups(incoming * message, heads) - weight * load(own + 3 * h, heads)
            if is_given(scores):
                store(grad_scores + e * h, change)
            else:
                total += change * derivative
                store(by_target + i * h, load(by_target + i * h, heads) + change * derivative)
        store(grad_x + j * width, summed)
        if is_given(ends):
            store(grad_ends + j * h, total)


def ends_gradient(
    part: int, parts: int, x: Floats, nodes: int, vectors: Floats, by_source: Floats,
    by_target: Floats, targets: int, copies: int, grad_x: Floats, grad_vectors: Floats,
    heads: Vector, row: Vector,
) -> None:  # fmt: skip
    """The gradient of `score_ends`. It adds to `grad_x`."""
    start, stop = share(part, parts, nodes)
    h, width, for_sources, for_targets = lanes(heads), lanes(row), row, row
    for j in range(start, stop):
        summed = heads
        for copy in range(copies if j < targets else 0):
            summed += load(by_target + (copy * targets + j) * h, heads)
        as_source, as_target = repeat(load(by_source + j * h, heads), row), repeat(summed, row)
        change = as_source * load(vectors, row) + as_target * load(vectors + width, row)
        store(grad_x + j * width, load(grad_x + j * width, row) + change)
        message = load(x + j * width, row)
        for_sources, for_targets = for_sources + as_source * message, for_targets + as_target * message
    store(grad_vectors + 2 * part * width, for_sources)
    store(grad_vectors + (2 * part + 1) * width, for_targets)


def dynamic_scores(
    part: int, parts: int, ptr: Ints, col: Ints, targets: int, source: Floats, target: Floats,
    vectors: Floats, slope: float, scores: Floats, heads: Vector, row: Vector,
) -> None:  # fmt: skip
    start, stop = share_of_rows(part, parts, ptr, targets)
    width, last, vector = lanes(row), ptr[targets] - 1, load(vectors, row)
    for i in range(start, stop):
        own = load(target + i * width, row)
        for e in range(ptr[i], ptr[i + 1]):
            prefetch(source + col[min(e + AHEAD, last)] * width, row)
            hidden = own + load(source + col[e] * width, row)
            hidden = where_greater(hidden, 0.0, hidden, hidden * slope)
            store(scores + e * lanes(heads), sum_groups(hidden * vector, heads))


def dynamic_gradient(
    part: int, parts: int, ptr: Ints, col: Ints, order: Ints, rows: int, own: Floats, other: Floats,
    vectors: Floats, slope: float, grad: Floats, grad_own: Floats, grad_vectors: Floats,
    heads: Vector, row: Vector,
) -> None:  # fmt: skip
    """For the end that the rows stand for, with that end's share of the vectors' gradient."""
    start, stop = share_of_rows(part, parts, ptr, rows)
    width, last, total = lanes(row), ptr[rows] - 1, row
    for i in range(start, stop):
        state, summed = load(own + i * width, row), row
        for place in range(ptr[i], ptr[i + 1]):
            prefetch(other + col[min(place + AHEAD, last)] * width, row)
            change = repeat(load(grad + order[place] * lanes(heads), heads), row)
            summed += where_greater(
                state + load(other + col[place] * width, row), 0.0, change, change * slope
            )
        store(grad_own + i * width, summed * load(vectors, row))
        total += summed * state
    store(grad_vectors + part * width, total)


@helper
def _logit(
    e: int, j: int, own: Vector, scores: Floats, ends: Floats, slope: float, log_weights: Floats
) -> tuple[Vector, Vector]:
    """With its derivative by the sum of the two ends."""
    if is_given(scores):
        logit, derivative = load(scores + e * lanes(own), own), own
    else:
        summed = own + load(ends + j * lanes(own), own)
        derivative = where_greater(summed, 0.0, 1.0, slope)
        logit = summed * derivative
    return logit + log_weights[e] if is_given(log_weights) else logit, derivative


@helper
def _dropped(weight: Vector, e: int, rate: float, seed: int) -> Vector:
    return where_greater(rate, uniform(seed, e * lanes(weight), weight), 0.0, weight) if rate else weight
