"""The sum, mean or maximum of the rows of `x` that each row of a sparse matrix names. Empty rows give 0."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hoplab.ops.csr import check_shape
from hoplab.ops.kernels import Kernel, has_kernel, parts_for, tile_for
from hoplab.ops.matrix import SparseMatrix
from hoplab.ops.rederiving import gradients_by_definition

Reduction = Callable[[SparseMatrix, Tensor], Tensor]
_MAXIMUM, _GRADIENT = Kernel("aggregating.maximum"), Kernel("aggregating.maximum_gradient")
_MAX_MODE = 2
_COLUMNS_PER_PART = 32


def row_sum(groups: SparseMatrix, x: Tensor) -> Tensor:
    return groups @ x


def row_mean(groups: SparseMatrix, x: Tensor) -> Tensor:
    return groups.averaging @ x


def row_max(groups: SparseMatrix, x: Tensor) -> Tensor:
    """Weights scale the rows before they are compared. The gradient of a tie goes to its first row."""
    groups = groups.masked
    check_shape("x", x, groups.shape[1], x.shape[-1])
    if not groups.pattern.num_entries:
        return groups @ x  # zeros that autograd still traces back to `x`
    is_fused = x.dtype == torch.float32 and has_kernel(x, groups.values) and not groups.values.requires_grad
    return _RowMax.apply(x, groups) if is_fused else _definition(x, groups)


def _definition(x: Tensor, groups: SparseMatrix) -> Tensor:
    ptr, col = groups.pattern.ptr, groups.pattern.col
    if groups.scales_messages:
        x, col = x.index_select(0, col) * groups.values.unsqueeze(1), groups.pattern.positions
    winners = torch.embedding_bag(x.detach().contiguous(), col, ptr, False, _MAX_MODE, False, None, True)[3]
    return x.gather(0, winners.long().clamp(min=0)).masked_fill((ptr.diff() == 0).unsqueeze(1), 0)


class _RowMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, groups: SparseMatrix) -> Tensor:
        pattern, rows, width = groups.pattern, groups.shape[0], x.shape[1]
        ctx.groups, out = groups, x.new_empty(rows, width)
        ctx.winners = pattern.col.new_empty(out.shape if ctx.needs_input_grad[0] else 0)
        ctx.save_for_backward(x)
        matrix, parts = (
            (pattern.ptr, pattern.col, rows, groups.values),
            parts_for(pattern.num_entries * width),
        )
        _MAXIMUM(parts, *matrix, x.contiguous(), width, out, ctx.winners, tile_for(width))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            return gradients_by_definition(_definition, ctx.saved_tensors, [ctx.groups], grad)
        groups, (rows, width) = ctx.groups, grad.shape
        grad_x = grad.new_zeros(groups.shape[1], width)
        parts = parts_for(grad.numel(), most=min(torch.get_num_threads(), width // _COLUMNS_PER_PART))
        _GRADIENT(
            parts, groups.pattern.col, rows, groups.values, ctx.winners, grad.contiguous(), width, grad_x
        )
        return grad_x, None


REDUCTIONS: dict[str, Reduction] = {
    "sum": row_sum,
    "mean": row_mean,
    "max": row_max,
}
