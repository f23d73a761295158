"""Sparse times dense, and dot products at a sparse matrix's entries. Each is the other's gradient."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hoplab.ops.csr import CSR, check_shape
from hoplab.ops.dense import sum_of_rows
from hoplab.ops.kernels import Kernel, has_kernel, new_floats, parts_for, tile_for

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta state")

_SUM, _DOTS = Kernel("aggregating.weighted_sum"), Kernel("aggregating.entry_dots")
_VALUES_PER_CHUNK = 2**25


def weighted_sum(
    pattern: CSR,
    values: Tensor,
    x: Tensor,
    bias: Tensor | None = None,
    transposed_values: Callable[[], Tensor] | None = None,
) -> Tensor:
    """Row `i` of the result is `bias` plus the sum of `values[e] * x[col[e]]` over the entries of row `i`.

    With `values` of shape [entries, heads], each head weighs its own slice of `x`'s columns. Constant values
    can pass a cached transpose.
    """
    if not values.dtype == x.dtype == torch.float32:
        x = in_full_precision(x)
        values, bias = values.to(x.dtype), bias if bias is None else bias.to(x.dtype)
    if torch.is_grad_enabled() and (x.requires_grad or values.requires_grad or bias is not None):
        return _WeightedSum.apply(pattern, values, x, bias, transposed_values)
    return _multiply(pattern, values, x, bias)


def entry_dots(pattern: CSR, left: Tensor, right: Tensor, heads: int = 1) -> Tensor:
    """[entries, heads]: for the entry (i, j), each head's dot product of `left[i]` and `right[j]`."""
    check_shape("left", left, pattern.num_rows, right.shape[1])
    check_shape("right", right, pattern.num_cols, left.shape[1] // heads * heads)
    return _EntryDots.apply(pattern, in_full_precision(left), in_full_precision(right), heads)


def in_full_precision(x: Tensor) -> Tensor:
    """Long sums lose too much in half precision."""
    return x if x.dtype == torch.float32 else x.to(torch.promote_types(x.dtype, torch.float32))


def row_dots(row: Tensor, col: Tensor, left: Tensor, right: Tensor, heads: int) -> Tensor:
    """The forward pass of `entry_dots`, for int32 entries in any order."""
    width = left.shape[1]
    if has_kernel(left, right):
        out, parts = left.new_empty(len(row), heads), parts_for(len(row) * width)
        sides = left.contiguous(), right.contiguous()
        _DOTS(parts, row, col, len(row), heads, *sides, width, out, tile_for(width // heads))
        return out
    size = max(1, _VALUES_PER_CHUNK // width)
    chunks = zip(row.split(size), col.split(size), strict=True)
    products = (left.index_select(0, rows) * right.index_select(0, cols) for rows, cols in chunks)
    return torch.cat([part.unflatten(1, (heads, -1)).sum(2) for part in products])


def _multiply(pattern: CSR, values: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
    rows, entries, width = pattern.num_rows, pattern.num_entries, x.shape[-1]
    heads = 1 if values.dim() == 1 else values.shape[1]
    check_shape("x", x, pattern.num_cols, width // heads * heads)
    check_shape("values", values, entries, *values.shape[1:2])
    if bias is not None:
        check_shape("bias", bias, width)
    if has_kernel(values, x, bias):
        out, parts = new_floats(rows, width), parts_for((entries + 2 * rows) * max(width, 32))
        matrix, tile = (pattern.ptr, pattern.col, rows, values.contiguous()), tile_for(width // heads, 256)
        _SUM(
            parts,
            *matrix,
            heads,
            x.contiguous(),
            width,
            bias if bias is None else bias.contiguous(),
            out,
            tile,
        )
        return out
    if heads > 1:
        by_head = _multiply(pattern.stacked(heads), values.T.reshape(-1), x.reshape(-1, width // heads), None)
        out = by_head.view(heads, rows, width // heads).transpose(0, 1).reshape(rows, width)
    else:
        x, weights = x.detach().contiguous(), values.detach().reshape(-1)
        out = torch.embedding_bag(x, pattern.col, pattern.ptr, False, 0, False, weights, True)[0]
    return out if bias is None else out + bias


def _transposed_sum(pattern: CSR, values: Tensor, x: Tensor) -> Tensor:
    transposed, order = pattern.transposed
    return weighted_sum(transposed, values.index_select(0, order), x)


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        pattern: CSR,
        values: Tensor,
        x: Tensor,
        bias: Tensor | None,
        transposed_values: Callable[[], Tensor] | None,
    ) -> Tensor:
        ctx.pattern, ctx.transposed_values = pattern, transposed_values
        ctx.save_for_backward(values, x if values.requires_grad else None)
        return _multiply(pattern, values, x, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (values, x), pattern, grad = ctx.saved_tensors, ctx.pattern, grad.contiguous()
        _, needs_values, needs_x, needs_bias, _ = ctx.needs_input_grad
        grad_values = grad_x = None
        if needs_values:
            grad_values = entry_dots(pattern, grad, x, values.shape[1:].numel()).view(values.shape)
        if needs_x and ctx.transposed_values and not needs_values:
            grad_x = weighted_sum(pattern.transposed[0], ctx.transposed_values(), grad)
        elif needs_x:
            grad_x = _transposed_sum(pattern, values, grad)
        return None, grad_values, grad_x, sum_of_rows(grad) if needs_bias else None, None


class _EntryDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: CSR, left: Tensor, right: Tensor, heads: int) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(left, right)
        return row_dots(pattern.row, pattern.col, left, right, heads)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor, None]:
        left, right = ctx.saved_tensors
        return None, weighted_sum(ctx.pattern, grad, right), _transposed_sum(ctx.pattern, grad, left), None
