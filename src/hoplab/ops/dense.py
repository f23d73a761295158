"""A linear map of many rows, and sums down their columns."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.ops.kernels import Kernel, has_kernel, new_floats, parts_for, tile_for
from hoplab.ops.kernels.machine_code import has_wide_vectors

_PRODUCT, _COLUMN_SUMS = Kernel("multiplying.product"), Kernel("activating.column_sums")
_TRANSPOSE = Kernel("multiplying.transpose_dense")
# For fewer multiply-adds or rows, or for larger weights, torch's own product is as fast.
_FEWEST_STEPS, _FEWEST_ROWS, _MOST_WEIGHTS = 2**19, 128, 2**20
_STEPS_PER_VALUE = 16  # multiply-adds that take as long as reading one value


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. The kernel is for CPUs with AVX-512, which torch's own product does not use on AMD's."""
    if not _suits_kernel(x, weight) or (bias is not None and not _is_like(bias, x, weight.shape[0])):
        return F.linear(x, weight, bias)
    return _Linear.apply(None, x, weight, bias) if torch.is_grad_enabled() else product(x, weight.T, bias)


def add_linear_(out: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """`out += linear(x, weight)`, with no tensor in between."""
    if _suits_kernel(x, weight) and _is_like(out, x, x.shape[0], weight.shape[0]) and out.is_contiguous():
        return _Linear.apply(out, x, weight, None)
    return out.add_(F.linear(x, weight))


def _suits_kernel(x: Tensor, weight: Tensor) -> bool:
    return (
        x.dim() == weight.dim() == 2
        and x.shape[0] >= _FEWEST_ROWS
        and x.shape[1] == weight.shape[1]
        and _FEWEST_STEPS <= x.shape[0] * weight.numel() <= x.shape[0] * _MOST_WEIGHTS
        and x.dtype == weight.dtype == torch.float32
        and x.layout == weight.layout == torch.strided
        and has_kernel(x, weight)
        and has_wide_vectors()
        and not torch.is_autocast_enabled("cpu")
    )


def _is_like(tensor: Tensor, x: Tensor, *shape: int) -> bool:
    return tensor.shape == shape and tensor.dtype == x.dtype and has_kernel(tensor)


def transposed(x: Tensor) -> Tensor:
    """`x.T.contiguous()`. Sparse features read a weight that way round, and torch is slow to turn it."""
    if x.dtype != torch.float32 or min(x.shape) < 8 or not x.is_contiguous() or not has_kernel(x):
        return x.T.contiguous()
    if torch.is_grad_enabled() and x.requires_grad:
        return _Transposed.apply(x)
    out = x.new_empty(x.shape[::-1])
    _TRANSPOSE(parts_for(x.numel()), x, *x.shape, out)
    return out


def product(a: Tensor, b: Tensor, bias: Tensor | None = None, onto: Tensor | None = None) -> Tensor:
    """The kernel's `a @ b + bias`, or `onto += a @ b`, with no gradient."""
    (rows, steps), width = a.shape, b.shape[1]
    out, bias = (
        new_floats(rows, width) if onto is None else onto,
        bias if bias is None else bias.contiguous(),
    )
    parts, sizes = parts_for(rows * steps * max(width, 16) // _STEPS_PER_VALUE), (rows, steps, width)
    _PRODUCT(parts, a.contiguous(), False, b.contiguous(), bias, *sizes, out is onto, out, tile_for(width))
    return out


def transposed_product(a: Tensor, b: Tensor) -> Tensor:
    """The kernel's `a.T @ b`. The wider side fills the vectors."""
    (steps, rows), width = a.shape, b.shape[1]
    if width < min(rows, 48):
        return transposed_product(b, a).T
    parts = parts_for(steps * rows * width // _STEPS_PER_VALUE, most=max(1, min(32, steps // 1024)))
    out = a.new_empty(parts, rows, width)
    _PRODUCT(
        parts, a.contiguous(), True, b.contiguous(), None, rows, steps, width, False, out, tile_for(width)
    )
    return out.sum(0)


def sum_of_rows(x: Tensor) -> Tensor:
    if torch.is_grad_enabled() or not has_kernel(x):
        return x.sum(0)
    return column_sums(x, None, x, None)[0]


def column_sums(a: Tensor, a_mean: Tensor | None, b: Tensor, b_mean: Tensor | None) -> Tensor:
    """The kernel's sums of `a - a_mean`, above those of its product with `b - b_mean`."""
    rows, width = a.shape
    sums = a.new_zeros(parts_for(rows * width), 2, width)
    _COLUMN_SUMS(len(sums), a, a_mean, b, b_mean, rows, width, sums, tile_for(64))
    return sums.sum(0)


class _Transposed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return transposed(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return transposed(grad)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, onto: Tensor | None, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        if onto is not None:
            ctx.mark_dirty(onto)
        return product(x, weight.T, bias, onto)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), grad = ctx.saved_tensors, grad.contiguous()
        needs_onto, needs_x, needs_weight, needs_bias = ctx.needs_input_grad
        grad_onto, grad_bias = grad if needs_onto else None, sum_of_rows(grad) if needs_bias else None
        if torch.is_grad_enabled():  # for second derivatives
            return grad_onto, grad @ weight, grad.T @ x, grad_bias
        grad_x = product(grad, weight) if needs_x else None
        return grad_onto, grad_x, transposed_product(grad, x) if needs_weight else None, grad_bias
