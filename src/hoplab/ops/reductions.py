"""The sum, mean or maximum of the rows of `x` that each row of a sparse matrix names. Empty rows give 0."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hoplab.ops.csr import CSR, Segments
from hoplab.ops.matrix import SparseMatrix

Reduction = Callable[[SparseMatrix, Tensor], Tensor]
_MAX_MODE = 2


def row_sum(groups: SparseMatrix, x: Tensor) -> Tensor:
    return groups @ x


def row_mean(groups: SparseMatrix, x: Tensor) -> Tensor:
    totals = groups.row_sums()
    return (groups @ x) / totals.masked_fill(totals == 0, 1).unsqueeze(1)


def row_max(groups: SparseMatrix, x: Tensor) -> Tensor:
    """Weights scale the rows before they are compared. The gradient of a tie goes to its first row."""
    groups = groups.masked
    pattern = groups.pattern
    if not len(pattern.col):
        return groups @ x  # zeros that autograd still traces back to `x`
    if groups.scales_messages:
        x, pattern = (
            x.index_select(0, pattern.col) * groups.values.unsqueeze(1),
            Segments.between(pattern.ptr),
        )
    return _RowMax.apply(pattern, x)


class _RowMax(torch.autograd.Function):
    """The kernel's own backward pass visits one column at a time."""

    @staticmethod
    def forward(ctx: Any, pattern: CSR, x: Tensor) -> Tensor:
        largest, _, _, ctx.winners = torch.embedding_bag(
            x.contiguous(), pattern.col, pattern.ptr, False, _MAX_MODE, False, None, True
        )
        ctx.pattern = pattern
        return largest

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        pattern = ctx.pattern
        # Empty rows have no winner, so their gradient goes to a spare row.
        winners = ctx.winners.long().index_fill_(
            0, (pattern.ptr.diff() == 0).nonzero().squeeze(1), pattern.num_cols
        )
        return None, grad.new_zeros(pattern.num_cols + 1, grad.shape[1]).scatter_add_(0, winners, grad)[:-1]


REDUCTIONS: dict[str, Reduction] = {
    "sum": row_sum,
    "mean": row_mean,
    "max": row_max,
}
