"""A linear map of many rows. On AMD CPUs, oneDNN uses AVX-512 and torch's own product does not."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_HAS_WIDE_KERNELS = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
# In multiply-adds. oneDNN compiles a kernel for each new shape, which a smaller product does not repay.
_WORTH_A_KERNEL, _WORTH_A_REUSED_KERNEL = 2**27, 2**24
_ROWS_PER_IMAGE_BATCH = 256
_smallest_product = ContextVar("smallest_product", default=_WORTH_A_KERNEL)


@contextmanager
def recurring_shapes() -> Iterator[None]:
    """For code that multiplies the same shapes in every epoch."""
    token = _smallest_product.set(_WORTH_A_REUSED_KERNEL)
    try:
        yield
    finally:
        _smallest_product.reset(token)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, in float32 throughout, for a matrix `x`."""
    rows = x.shape[0]
    is_large = rows >= _ROWS_PER_IMAGE_BATCH and rows * weight.numel() >= _smallest_product.get()
    is_plain = x.is_cpu and x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if is_large and is_plain and _HAS_WIDE_KERNELS:
        return _Linear.apply(x, weight, bias)
    return F.linear(x, weight, bias)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight.contiguous(), bias, "none", [], "")


def _weight_gradient(x: Tensor, grad: Tensor, weight: Tensor) -> Tensor:
    """`grad.T @ x`, as the gradient of a 1 x 1 convolution, the one form that oneDNN takes without a copy."""
    whole = x.shape[0] // _ROWS_PER_IMAGE_BATCH * _ROWS_PER_IMAGE_BATCH
    images = [part[:whole].reshape(16, -1, 16, part.shape[1]).permute(0, 3, 1, 2) for part in (grad, x)]
    _, result, _ = torch.ops.aten.convolution_backward.default(
        *images,
        weight[:, :, None, None],
        None,
        [1, 1],
        [0, 0],
        [1, 1],
        False,
        [0, 0],
        1,
        [False, True, False],
    )
    return result.reshape(weight.shape).addmm_(grad[whole:].T, x[whole:])


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        x, weight = ctx.saved_tensors
        needs_x, needs_weight, needs_bias = ctx.needs_input_grad
        if torch.is_grad_enabled():  # for second derivatives
            return grad @ weight, grad.T @ x, grad.sum(0) if needs_bias else None
        return (
            _product(grad, weight.T, None) if needs_x else None,
            _weight_gradient(x, grad, weight) if needs_weight else None,
            grad.sum(0) if needs_bias else None,
        )
