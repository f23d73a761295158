"""Dropout from raw random bits, several times cheaper than drawing a float per element."""

from collections.abc import Iterable
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.ops.matrix import SparseMatrix, as_features

_VALUES_PER_SLICE = 2**19
T = TypeVar("T", bound=Tensor | SparseMatrix)


def dropout(x: T, rate: float) -> T:
    """Zero each value with probability `rate` and rescale the rest. Sparse input stays sparse."""
    if rate == 0:
        return x
    if isinstance(x, SparseMatrix):
        return SparseMatrix(x.pattern, dropout(x.values, rate))  # type: ignore[return-value]
    if x.layout == torch.sparse_csr:
        return dropout(as_features(x), rate).to_torch()  # type: ignore[return-value, union-attr]
    keep, scale = _draw_mask(x, rate)
    factors = keep.to(x.dtype).mul_(scale)
    return x * factors if x.requires_grad else factors.mul_(x)  # type: ignore[return-value]


def relu_dropout_(x: Tensor, rate: float) -> Tensor:
    """ReLU, then dropout, in place and without storing a mask."""
    return x.relu_() if rate == 0 else _ReluDropout.apply(x, rate)


def elu_dropout_(x: Tensor, rate: float) -> Tensor:
    """ELU, then dropout, in place."""
    return F.elu_(x) if rate == 0 else _EluDropout.apply(x, rate)


def _draw_mask(like: Tensor, rate: float) -> tuple[Tensor, float]:
    """Return 0 or 1 for each element, and the scale that keeps the mean. The rate is met within 2^-16."""
    dtype = torch.int8 if (rate * 256) % 1 == 0 else torch.int16
    levels = 256**dtype.itemsize
    dropped = min(round(rate * levels), levels - 1)
    words = torch.empty(like.numel() * dtype.itemsize // 8 + 1, dtype=torch.int64, device=like.device)
    draws = words.random_(-(2**63), None).view(dtype)[: like.numel()].view(like.shape)
    return draws.ge_(dropped - levels // 2), levels / (levels - dropped)


def _in_slices(x: Tensor, keep: Tensor) -> Iterable[tuple[Tensor, Tensor]]:
    """On a CPU, a slice stays in the cache between steps, as does torch's float copy of its mask."""
    if not x.is_cpu or x.numel() <= _VALUES_PER_SLICE:
        return [(x, keep)]
    rows = max(1, _VALUES_PER_SLICE // x[0].numel())
    return zip(x.split(rows), keep.split(rows), strict=True)


class _ReluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float) -> Tensor:
        keep, ctx.scale = _draw_mask(x, rate)
        for part, mask in _in_slices(x, keep):
            part.mul_(mask).relu_().mul_(ctx.scale)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        # The output is positive exactly where the value passed both the ReLU and the mask. So this is
        # an ELU with no negative part, whose kernel also scales.
        (output,) = ctx.saved_tensors
        return torch.ops.aten.elu_backward(grad, 0, ctx.scale, 1, True, output), None


class _EluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float) -> Tensor:
        ctx.keep, ctx.scale = _draw_mask(x, rate)
        for part, mask in _in_slices(x, ctx.keep):
            torch.ops.aten.elu_(part, 1, ctx.scale).mul_(mask)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (output,) = ctx.saved_tensors
        grad = torch.ops.aten.elu_backward(grad, 1, ctx.scale, 1, True, output)
        if torch.is_grad_enabled():
            return grad * ctx.keep, None
        for part, mask in _in_slices(grad, ctx.keep):
            part.mul_(mask)
        return grad, None
