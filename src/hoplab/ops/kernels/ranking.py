"""The largest dot products of some queries with all points, with no matrix of scores."""

from hoplab.ops.kernels.shares import share
from hoplab.ops.kernels.vectors import (
    Floats,
    Ints,
    Vector,
    any_greater,
    helper,
    lanes,
    load,
    store,
    where_greater,
)

_POINTS_PER_BLOCK = 1536  # they stay in the cache while each tile of queries meets them


def top_products(
    part: int, parts: int, queries: Floats, tiles: int, points: Floats, count: int, width: int,
    ptr: Ints, excluded: Ints, top: int, scores: Floats, found: Ints, floors: Floats, tile: Vector,
) -> None:  # fmt: skip
    """`queries` is [tiles, width, lanes]. `floors` has each tile's lowest kept scores, and a spare row."""
    start, stop = share(part, parts, tiles)
    size = lanes(tile)
    for block in range(0, count, _POINTS_PER_BLOCK):
        last = min(block + _POINTS_PER_BLOCK, count) - 1
        for n in range(start, stop):
            factors, floor, first = queries + n * width * size, floors + 2 * n * size, n * size
            kept = (ptr + first, excluded, top, scores + first * top, found + first * top, floor)
            for i in range(block, last + 1, 6):
                a0, a1, a2 = (
                    points + i * width,
                    points + min(i + 1, last) * width,
                    points + min(i + 2, last) * width,
                )
                a3, a4 = points + min(i + 3, last) * width, points + min(i + 4, last) * width
                a5 = points + min(i + 5, last) * width
                s0 = s1 = s2 = s3 = s4 = s5 = tile
                for k in range(width):
                    row = load(factors + k * size, tile)
                    s0, s1, s2 = s0 + a0[k] * row, s1 + a1[k] * row, s2 + a2[k] * row
                    s3, s4, s5 = s3 + a3[k] * row, s4 + a4[k] * row, s5 + a5[k] * row
                best = _larger(_larger(_larger(s0, s1), _larger(s2, s3)), _larger(s4, s5))
                if any_greater(best, load(floor, tile)):
                    for offset, products in enumerate((s0, s1, s2, s3, s4, s5)):
                        if any_greater(products, load(floor, tile)) and i + offset <= last:
                            store(floor + size, products)
                            _keep(i + offset, size, *kept)


@helper
def _larger(a: Vector, b: Vector) -> Vector:
    return where_greater(a, b, a, b)


@helper
def _keep(
    point: int, size: int, ptr: Ints, excluded: Ints, top: int, scores: Floats, found: Ints, floor: Floats
) -> None:
    """Each query's list is a heap, with the lowest score first."""
    for query in range(size):
        score, heap, names = floor[size + query], scores + query * top, found + query * top
        if score > floor[query] and not _contains(excluded, ptr[query], ptr[query + 1], point):
            place, child = 0, 1
            while child < top:
                child += child + 1 < top and heap[child + 1] < heap[child]
                if heap[child] >= score:
                    break
                heap[place], names[place], place, child = heap[child], names[child], child, 2 * child + 1
            heap[place], names[place] = score, point
            floor[query] = heap[0]


@helper
def _contains(ordered: Ints, low: int, high: int, value: int) -> bool:
    while low < high:
        middle = (low + high) >> 1
        if ordered[middle] == value:
            return True
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return False
