"""Sparse times dense, with gradients for both sides and any number of heads."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hoplab.ops.csr import CSR

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta state")

_MAX_STACKED_ENTRIES = 2**21
_VALUES_PER_CHUNK = 2**25


def weighted_sum(
    pattern: CSR, values: Tensor, x: Tensor, transposed_values: Callable[[], Tensor] | None = None
) -> Tensor:
    """Row `i` of the result is the sum of `values[e] * x[col[e]]` over the entries `e` of row `i`.

    With `values` of shape [entries, heads], each head weighs its own slice of `x`'s columns. Values that
    need a gradient need a pattern without repeated entries. Constant ones can pass a cached transpose.
    """
    # Long sums lose too much in half precision.
    if not values.dtype == x.dtype == torch.float32:
        dtype = torch.promote_types(x.dtype, torch.float32)
        values, x = values.to(dtype), x.to(dtype)
    if torch.is_grad_enabled() and (x.requires_grad or values.requires_grad):
        return _WeightedSum.apply(pattern, values, x, transposed_values)
    return multiply(pattern, _transposed(values), x)


def sum_rows(ptr: Tensor, index: Tensor, x: Tensor, weights: Tensor | None = None) -> Tensor:
    """Sum `x[index]` within each range of `ptr`, without building `x[index]`. It has no gradient."""
    weights = None if weights is None else weights.detach()
    return torch.embedding_bag(x.detach().contiguous(), index, ptr, False, 0, False, weights, True)[0]


def multiply(pattern: CSR, values: Tensor, x: Tensor) -> Tensor:
    """`values` has a row for each head, or is the one row."""
    if values.dim() == 1 or len(values) == 1:
        return sum_rows(pattern.ptr, pattern.col, x, values.ravel())
    width, size = x.shape[1] // len(values), _heads_per_call(pattern, len(values))
    stacked = pattern.stacked(size)
    sums: list[Tensor] = []
    for weights, part in zip(values.split(size), x.split(size * width, dim=1), strict=True):
        summed = sum_rows(stacked.ptr, stacked.col, part.reshape(-1, width), weights.reshape(-1))
        sums += summed.view(size, pattern.num_rows, width).unbind()
    return torch.cat(sums, dim=1)


def entry_dots(pattern: CSR, heads: int, left: Tensor, right: Tensor) -> Tensor:
    """For each head and entry (i, j), the dot product of that head's slices of `left[i]` and `right[j]`."""
    if torch.is_grad_enabled():  # for second derivatives
        return _dots(pattern.row, pattern.col, heads, left, right)
    if not left.is_cpu:
        return _entry_dots_in_chunks(pattern, heads, left, right)
    width, size = left.shape[1] // heads, _heads_per_call(pattern, heads)
    stacked, dots = pattern.stacked(size), left.new_zeros(heads, len(pattern.col))
    shape = (stacked.num_rows, stacked.num_cols)
    for out, rows, columns in zip(
        dots.split(size), left.split(size * width, dim=1), right.split(size * width, dim=1), strict=True
    ):
        matrix = torch.sparse_csr_tensor(
            stacked.ptr, stacked.col, out.view(-1), shape, check_invariants=False
        )
        rows = rows.reshape(-1, size, width).transpose(0, 1).contiguous().view(-1, width)
        torch.sparse.sampled_addmm(matrix, rows, columns.contiguous().view(-1, width).T, beta=0, out=matrix)
    return dots


def _dots(row: Tensor, col: Tensor, heads: int, left: Tensor, right: Tensor) -> Tensor:
    return (left.index_select(0, row) * right.index_select(0, col)).unflatten(1, (heads, -1)).sum(2).T


def _entry_dots_in_chunks(pattern: CSR, heads: int, left: Tensor, right: Tensor) -> Tensor:
    """On CUDA, `sampled_addmm` needs sorted columns and no repeats, which samples and pairs do not have."""
    size = max(1, _VALUES_PER_CHUNK // left.shape[1])
    chunks = zip(pattern.row.split(size), pattern.col.split(size), strict=True)
    return torch.cat([_dots(row, col, heads, left, right) for row, col in chunks], dim=1)


def _heads_per_call(pattern: CSR, heads: int) -> int:
    """On a large graph, one head's features stay in the cache where all together would not."""
    return heads if max(len(pattern.col), pattern.num_cols) * heads <= _MAX_STACKED_ENTRIES else 1


def _transposed(values: Tensor) -> Tensor:
    if values.dim() == 1:
        return values
    # With a third dimension, torch copies in parallel and not by its slower special case for matrices.
    return values.T.unsqueeze(0).contiguous()[0]


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, pattern: CSR, values: Tensor, x: Tensor, transposed_values: Callable[[], Tensor] | None
    ) -> Tensor:
        ctx.pattern, ctx.transposed_values = pattern, transposed_values
        ctx.save_for_backward(values, x if values.requires_grad else None)
        return multiply(pattern, _transposed(values), x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None, None]:
        values, x = ctx.saved_tensors
        grad_values = grad_x = None
        if ctx.needs_input_grad[1]:
            heads = 1 if values.dim() == 1 else values.shape[1]
            grad_values = _transposed(entry_dots(ctx.pattern, heads, grad, x)).reshape(values.shape)
        if ctx.needs_input_grad[2]:
            transposed, order = ctx.pattern.transposed
            is_constant = ctx.transposed_values and not values.requires_grad
            reordered = ctx.transposed_values() if is_constant else values.index_select(0, order)
            grad_x = weighted_sum(transposed, reordered, grad)
        return None, grad_values, grad_x, None
