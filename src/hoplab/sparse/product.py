"""Sparse times dense, with gradients for both sides and any number of heads."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hoplab.sparse.pattern import Pattern

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta state")


def weighted_sum(
    pattern: Pattern, values: Tensor, x: Tensor, transposed_values: Callable[[], Tensor] | None = None
) -> Tensor:
    """Row `i` of the result is the sum of `values[e] * x[col[e]]` over the entries `e` of row `i`.

    With `values` of shape [entries, heads], each head weighs its own slice of `x`'s columns. Values that
    need a gradient need a pattern without repeated entries. Constant ones can pass a cached transpose.
    """
    # Long sums lose too much in half precision.
    dtype = torch.promote_types(x.dtype, torch.float32)
    values, x = values.to(dtype), x.to(dtype)
    if torch.is_grad_enabled() and (x.requires_grad or values.requires_grad):
        return _WeightedSum.apply(pattern, values, x, transposed_values)
    return multiply(pattern, values, x)


def sum_rows(ptr: Tensor, index: Tensor, x: Tensor, weights: Tensor | None = None) -> Tensor:
    """Sum `x[index]` within each range of `ptr`, without building `x[index]`. It has no gradient."""
    # Detached inputs select the kernel that keeps nothing for a backward pass.
    weights = None if weights is None else weights.detach()
    return torch.embedding_bag(x.detach().contiguous(), index, ptr, False, 0, False, weights, True)[0]


def multiply(pattern: Pattern, values: Tensor, x: Tensor) -> Tensor:
    heads = _count_heads(values)
    if heads == 1:
        return sum_rows(pattern.ptr, pattern.col, x, values.reshape(-1))
    width = x.shape[1] // heads
    stacked = pattern.stacked(heads)
    sums = sum_rows(stacked.ptr, stacked.col, x.reshape(-1, width), _transposed(values).view(-1))
    del stacked
    result = x.new_empty(pattern.num_rows, heads * width)
    result.view(-1, heads, width).copy_(sums.view(heads, -1, width).transpose(0, 1))
    return result


def entry_dots(pattern: Pattern, heads: int, left: Tensor, right: Tensor) -> Tensor:
    """For each entry (i, j) and head, the dot product of that head's slices of `left[i]` and `right[j]`."""
    width = left.shape[1] // heads
    stacked = pattern.stacked(heads)
    shape = (stacked.num_rows, stacked.num_cols)
    dots = torch.sparse_csr_tensor(
        stacked.ptr, stacked.col, left.new_zeros(len(stacked.col)), shape, check_invariants=False
    )
    left = left.reshape(-1, heads, width).transpose(0, 1).reshape(-1, width)
    torch.sparse.sampled_addmm(dots, left, right.reshape(-1, width).T, beta=0, out=dots)
    return _transposed(dots.values().view(heads, len(pattern.col)))


def _transposed(matrix: Tensor) -> Tensor:
    # With a third dimension, torch copies in parallel and not by its slower special case for matrices.
    return matrix.unsqueeze(0).transpose(1, 2).contiguous()[0]


def _count_heads(values: Tensor) -> int:
    return 1 if values.dim() == 1 else values.shape[1]


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, pattern: Pattern, values: Tensor, x: Tensor, transposed_values: Callable[[], Tensor] | None
    ) -> Tensor:
        ctx.pattern, ctx.transposed_values = pattern, transposed_values
        ctx.save_for_backward(values, x if values.requires_grad else None)
        return multiply(pattern, values, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None, None]:
        values, x = ctx.saved_tensors
        grad_values = grad_x = None
        if ctx.needs_input_grad[1]:
            grad_values = entry_dots(ctx.pattern, _count_heads(values), grad, x).view_as(values)
        if ctx.needs_input_grad[2]:
            transposed, order = ctx.pattern.transposed
            reordered = ctx.transposed_values() if ctx.transposed_values else values.index_select(0, order)
            grad_x = multiply(transposed, reordered.to(grad.dtype), grad)
        return None, grad_values, grad_x, None
