"""What follows a layer: a norm, a skip connection, the activation and dropout."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hoplab.ops.dense import column_sums
from hoplab.ops.kernels import Kernel, Lanes, has_kernel, new_floats, parts_for, tile_for
from hoplab.ops.matrix import SparseMatrix, as_features

_ACTIVATE, _GRADIENT = Kernel("activating.activate"), Kernel("activating.activate_gradient")
_NORM_GRADIENT = Kernel("activating.norm_gradient")
_IDENTITY, _RELU, _ELU = range(3)
_KINDS: dict[type, int] = {type(None): _IDENTITY, nn.Identity: _IDENTITY, nn.ReLU: _RELU, nn.ELU: _ELU}
_TILE, _FLAT_WIDTH = Lanes(16), 1024
_ROWS_FOR_GUESS = 16
T = TypeVar("T", bound=Tensor | SparseMatrix)


@dataclass(frozen=True)
class Mask:
    """One draw of dropout. On the CPU it follows from the seed and the position, so it is never stored."""

    rate: float = 0.0
    seed: int = 0

    @classmethod
    def draw(cls, rate: float) -> Self:
        """The seed comes from torch's generator."""
        if not 0 <= rate <= 1:
            raise ValueError(f"A dropout rate lies between 0 and 1, and this one is {rate}.")
        return cls(min(float(rate), 1 - 2**-24), int(torch.randint(2**62, ())) if rate else 0)

    def apply(self, x: Tensor) -> Tensor:
        if not self.rate:
            return x
        if not x.is_cpu or torch.compiler.is_compiling():
            return F.dropout(x, self.rate)
        return x * _activate(torch.ones(x.shape, dtype=torch.float32), None, _IDENTITY, self, None, True).to(
            x.dtype
        )


class _Scaling(NamedTuple):
    """Batch norm, as `(x - mean) * scale + shift`."""

    mean: Tensor
    scale: Tensor
    shift: Tensor


def dropout(x: T, rate: float) -> T:
    """Zero each value with probability `rate` and rescale the rest. Sparse input stays sparse."""
    if rate == 0:
        return x
    if isinstance(x, SparseMatrix):
        return SparseMatrix(x.pattern, dropout(x.values, rate))  # type: ignore[return-value]
    if x.layout == torch.sparse_csr:
        return dropout(as_features(x), rate).to_torch()  # type: ignore[return-value, union-attr]
    return activate(x, None, rate)  # type: ignore[return-value]


def activate(
    x: Tensor,
    act: nn.Module | None,
    rate: float = 0,
    norm: nn.Module | None = None,
    skip: Tensor | None = None,
    inplace: bool = False,
) -> Tensor:
    """`dropout(act(norm(x) + skip), rate)`. Batch norm, ReLU and ELU need no pass of their own on the CPU.

    With `inplace`, the result may take the place of `x`.
    """
    kind = _KINDS.get(type(act)) if getattr(act, "alpha", 1) == 1 and not has_hooks(act) else None
    is_plain = x.dtype == torch.float32 and has_kernel(x, skip)
    if not is_plain or (skip is not None and (skip.shape != x.shape or skip.dtype != x.dtype)):
        x = x if norm is None else norm(x)
        x = x if skip is None else x + skip
        return Mask.draw(rate).apply(x if act is None else act(x))
    if kind is None:
        assert act is not None
        return dropout(act(activate(x, None, 0, norm, skip)), rate)
    if norm is not None and not _is_plain_batch_norm(norm, x):
        return activate(norm(x), act, rate, None, skip, inplace=type(norm) is nn.LayerNorm)
    if norm is None and skip is None and kind == _IDENTITY and not rate:
        return x
    weights = (None, None) if norm is None else (norm.weight, norm.bias)
    inplace = inplace and norm is None and x.is_contiguous() and x._base is None
    return _Activate.apply(x, skip, *weights, norm, kind, Mask.draw(rate), inplace)


def has_hooks(module: nn.Module | None) -> bool:
    """Whether the module itself must be called, as pruning and `spectral_norm` need."""
    return module is not None and bool(
        module._forward_hooks or module._forward_pre_hooks or module._backward_hooks
    )


def _is_plain_batch_norm(norm: nn.Module, x: Tensor) -> bool:
    return (
        type(norm) is nn.BatchNorm1d
        and norm.affine
        and norm.track_running_stats
        and norm.momentum is not None
        and x.shape[1:] == norm.weight.shape
        and x.dtype == norm.weight.dtype
        and (len(x) > 1 if norm.training else not torch.is_grad_enabled())
        and not has_hooks(norm)
    )


def _activate(
    x: Tensor, skip: Tensor | None, kind: int, mask: Mask, scaling: _Scaling | None, inplace: bool
) -> Tensor:
    out, size, width = (
        x if inplace else new_floats(*x.shape),
        x.numel(),
        x.shape[1] if scaling else _FLAT_WIDTH,
    )
    columns = scaling or (None, None, None)
    _ACTIVATE(parts_for(size), x, size, width, *columns, skip, kind, mask.rate, mask.seed, out, _TILE)
    return out


def _batch_statistics(norm: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the variance to use. In training, the running ones are updated."""
    if not norm.training:
        return norm.running_mean, norm.running_var
    # Distances from a guess at the mean give both in one pass, and lose no digits to a large mean.
    rows, guess = len(x), x[:: len(x) // _ROWS_FOR_GUESS + 1].mean(0)
    offset, square = column_sums(x, guess, x, guess).div_(rows)
    mean, variance = guess + offset, square.addcmul(offset, offset, value=-1).clamp_(min=0)
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance * (rows / (rows - 1)), norm.momentum)
    norm.num_batches_tracked.add_(1)
    return mean, variance


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        skip: Tensor | None,
        weight: Any,
        bias: Any,
        norm: Any,
        kind: int,
        mask: Mask,
        inplace: bool,
    ) -> Tensor:
        if inplace:
            ctx.mark_dirty(x)
        given, x, skip, ctx.scaling = x, x.contiguous(), skip if skip is None else skip.contiguous(), None
        if norm is not None:
            mean, variance = _batch_statistics(norm, x)
            ctx.eps, ctx.inverse = norm.eps, variance.add(norm.eps).rsqrt_()
            ctx.scaling = _Scaling(mean, ctx.inverse * weight, bias)
        ctx.kind, ctx.mask, out = kind, mask, _activate(x, skip, kind, mask, ctx.scaling, inplace)
        ctx.save_for_backward(out if kind else None, None if norm is None else given, weight)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (out, x, weight), mask, size = ctx.saved_tensors, ctx.mask, grad.numel()
        if torch.is_grad_enabled():  # for second derivatives
            summed = mask.apply(grad)
            if ctx.kind:
                summed = summed * torch.where(
                    out > 0, 1, out * (1 - mask.rate) + 1 if ctx.kind == _ELU else 0
                )
        else:
            summed = new_floats(*grad.shape)
            _GRADIENT(
                parts_for(size), grad.contiguous(), out, size, ctx.kind, mask.rate, mask.seed, summed, _TILE
            )
        grad_x, *others = (summed, None, None) if x is None else _norm_gradients(ctx, summed, x, weight)
        return grad_x, summed if ctx.needs_input_grad[1] else None, *others, None, None, None, None


def _norm_gradients(ctx: Any, grad: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    mean, scale, _ = ctx.scaling
    if torch.is_grad_enabled():
        statistics = None, None, mean, ctx.inverse
        return torch.ops.aten.native_batch_norm_backward(
            grad, x, weight, *statistics, True, ctx.eps, [True] * 3
        )
    x, grad_x = x.contiguous(), new_floats(*grad.shape)
    sums = column_sums(grad, None, x, mean)
    _NORM_GRADIENT(
        parts_for(x.numel()), grad, x, *x.shape, mean, ctx.inverse, scale, sums, grad_x, tile_for(64)
    )
    return grad_x, sums[1] * ctx.inverse, sums[0]
