"""A linear map of many rows. On AMD CPUs, oneDNN uses AVX-512 and torch's own product does not."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_HAS_WIDE_KERNELS = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
# Sizes of a product, in multiply-adds. oneDNN compiles a kernel for each new shape, which only a large
# product repays. Smaller ones are brought to a few common shapes.
_WORTH_PADDING, _WORTH_ITS_OWN_KERNEL = 2**24, 2**27
_MIN_ROWS = 256
_NARROW = 32  # torch takes about as long for fewer output columns


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, in float32 throughout, for a matrix `x`."""
    (rows, width), columns = x.shape, weight.shape[0]
    if (
        _HAS_WIDE_KERNELS
        and rows >= _MIN_ROWS
        and rows * width * max(columns, _NARROW) >= _WORTH_PADDING
        and x.is_cpu
        and x.dtype == weight.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
    ):
        return _Linear.apply(x, weight, bias)
    return F.linear(x, weight, bias)


def _row_step(rows: int) -> int:
    """Multiples of this give eight shapes from one power of two to the next."""
    return 1 << (rows.bit_length() - 4)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    rows = x.shape[0]
    if rows * weight.numel() < _WORTH_ITS_OWN_KERNEL and (spare := -rows % _row_step(rows)):
        x = torch.cat([x, x.new_zeros(spare, x.shape[1])])
    out = torch.ops.mkldnn._linear_pointwise.default(x, weight.contiguous(), bias, "none", [], "")
    return out.resize_(rows, weight.shape[0])


def _weight_gradient(x: Tensor, grad: Tensor, weight: Tensor) -> Tensor:
    """`grad.T @ x`, as the gradient of a 1 x 1 convolution, the one form that oneDNN takes without a copy."""
    rows = x.shape[0]
    if rows * weight.numel() < _WORTH_PADDING:  # so the output is narrow, which suits this order
        return grad.T @ x
    is_large = rows * weight.numel() >= _WORTH_ITS_OWN_KERNEL
    whole = rows - rows % (_MIN_ROWS if is_large else max(_MIN_ROWS, _row_step(rows)))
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
        return (
            _product(grad, weight.T, None) if needs_x else None,
            _weight_gradient(x, grad, weight) if needs_weight else None,
            grad.sum(0) if needs_bias else None,
        )
