"""For each of some queries, the points that score highest."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.ops.csr import CSR, check_shape
from hoplab.ops.kernels import Kernel, has_kernel, parts_for, tile_for

_TOP_PRODUCTS = Kernel("ranking.top_products")
_VALUES_PER_BLOCK = 2**24
_QUERIES_PER_CALL = 2**13  # Ctrl-C is seen between calls


def top_scores(score: Callable[[Tensor], Tensor], cost: int, excluded: CSR, top: int) -> Tensor:
    """[queries, top] points, best first, and -1 where there are too few. A row of `excluded` is a query's.

    `score` gives [queries, points] for some queries' numbers, and takes `cost` values of memory for each.
    """
    found = torch.empty(excluded.num_rows, top, dtype=torch.long)
    for block in torch.arange(excluded.num_rows).split(max(1, _VALUES_PER_BLOCK // cost)):
        scores, (barred, _) = score(block), excluded.select_rows(block)
        scores[barred.row, barred.col] = -torch.inf
        values, points = scores.topk(top)
        found[block] = points.masked_fill(values == -torch.inf, -1)
    return found


def top_products(queries: Tensor, points: Tensor, excluded: CSR, top: int) -> Tensor:
    """`top_scores` for `queries @ points.T`. The columns of each row of `excluded` are in order."""
    check_shape("queries", queries, excluded.num_rows, points.shape[1])
    if not (queries.dtype == points.dtype == torch.float32 and has_kernel(queries, points)):
        return top_scores(lambda block: queries[block] @ points.T, len(points), excluded, top)
    found, points, tile = torch.empty(len(queries), top, dtype=torch.long), points.contiguous(), tile_for(64)
    for start in range(0, len(queries), _QUERIES_PER_CALL):
        part = queries[start : start + _QUERIES_PER_CALL]
        size, spare = len(part), -len(part) % tile
        tiles = F.pad(part, (0, 0, 0, spare)).unflatten(0, (-1, tile)).transpose(1, 2).contiguous()
        scores, names = points.new_full((size, top), -torch.inf), torch.full((size, top), -1)
        floors = F.pad(scores[:, 0], (0, spare), value=torch.inf).view(-1, 1, tile).repeat(1, 2, 1)
        given = tiles, len(tiles), points, *points.shape, excluded.ptr[start:], excluded.col
        _TOP_PRODUCTS(
            parts_for(points.numel() * size, most=len(tiles) // 4), *given, top, scores, names, floors, tile
        )
        found[start : start + size] = names.gather(1, scores.argsort(dim=1, descending=True, stable=True))
    return found
