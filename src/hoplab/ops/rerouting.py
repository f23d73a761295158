"""Running a PyG layer's own torch calls on hoplab's operators, with the same results to rounding.

PyG gathers a row for each edge, often scales it, and adds it to its target. Here the gather is deferred, so
that those three calls become one `weighted_sum`. A layer that does anything else gets the real rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from hoplab.ops.csr import CSR, check_indices
from hoplab.ops.deferred import Deferred, recipe_of
from hoplab.ops.dense import linear, transposed
from hoplab.ops.kernels import has_kernel
from hoplab.ops.matrix import Features, SparseMatrix
from hoplab.ops.product import weighted_sum

_FEWEST_VALUES = 2**15  # below this, torch's own calls are as fast
_patterns = WeakIdKeyDictionary()  # by the `edge_index` whose rows they were made from


class Rerouting(TorchFunctionMode):
    """Within it, linear maps, gathers and scatters of float32 rows on the CPU use the kernels."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        route = None if kwargs else _ROUTES.get(function)
        result = route(*args) if route else None
        return function(*args, **(kwargs or {})) if result is None else result


def as_tensor(x: Features) -> Tensor:
    """Sparse features pass for dense ones, and are made so only for something other than a linear map."""
    if isinstance(x, Tensor):
        return x
    return (
        Deferred.of(x.shape, x.dense, x) if has_kernel(x.values) and not x.values.requires_grad else x.dense()
    )


@dataclass(frozen=True, eq=False)
class _Gather:
    """`x[index]`, times `weights` if there are any. Those have a last axis of length 1."""

    x: Tensor
    index: Tensor
    weights: Tensor | None = None

    def compute(self) -> Tensor:
        rows = self.x.index_select(0, self.index)
        return rows if self.weights is None else rows.mul_(self.weights)

    def deferred(self) -> Tensor:
        return _Defer.apply(self.x, self.weights, self)


class _Defer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor | None, gather: _Gather) -> Tensor:
        ctx.save_for_backward(x, gather.index, weights)
        return Deferred.of((len(gather.index), *x.shape[1:]), gather.compute, gather)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None]:
        (x, index, weights), grad_weights = ctx.saved_tensors, None
        if ctx.needs_input_grad[1]:
            grad_weights = (grad * x.index_select(0, index)).sum(-1, keepdim=True)
        return _sum_into(len(x), index, grad, None, weights), grad_weights, None


def _linear(x: Any, weight: Any, bias: Any = None) -> Tensor | None:
    if not has_kernel(weight, bias) or weight.dtype != torch.float32 or weight.dim() != 2:
        return None
    if isinstance(features := recipe_of(x), SparseMatrix):
        return features.times(transposed(weight), bias)
    return linear(_computed(x), weight, bias)


def _index_select(x: Any, dim: Any, index: Any) -> Tensor | None:
    x = _computed(x)
    if not (_are_rows(x, dim) and has_kernel(x, index) and index.dim() == 1 and len(x)):
        return None
    if len(index) * x.numel() < _FEWEST_VALUES * len(x):
        return None
    check_indices(index, len(x))
    return _Gather(x.clone(), index).deferred()  # a copy, as the layer may go on to change `x`


def _multiply(left: Any, right: Any) -> Tensor | None:
    for rows, weights in ((left, right), (right, left)):
        gather = recipe_of(rows)
        is_plain = isinstance(gather, _Gather) and gather.weights is None and isinstance(weights, Tensor)
        if is_plain and weights.shape == (*rows.shape[:-1], 1) and _is_float(weights) and _is_tracked(rows):
            return replace(gather, weights=weights.clone()).deferred()
    return None


def _scatter_add(out: Any, dim: Any, index: Any, rows: Any) -> Tensor | None:
    is_by_row = _are_rows(out, dim) and index.shape == rows.shape and not any(index.stride()[1:])
    if not (
        is_by_row and _is_float(out) and out.shape[1:] == rows.shape[1:] and rows.numel() >= _FEWEST_VALUES
    ):
        return None
    targets, gather = index[(slice(None), *[0] * (index.dim() - 1))], recipe_of(rows)
    if isinstance(gather, _Gather) and _is_tracked(rows):
        return out.add_(_sum_into(len(out), targets, gather.x, gather.index, gather.weights))
    return out.add_(_sum_into(len(out), targets, rows, None, None)) if _is_float(rows) else None


def _new(fill: float, like: Any, *size: Any) -> Tensor | None:
    """It needs no values, though torch would ask for them."""
    return None if recipe_of(like) is None else torch.empty(*size, dtype=like.dtype, device="cpu").fill_(fill)


def _sum_into(
    count: int, targets: Tensor, x: Tensor, sources: Tensor | None, weights: Tensor | None
) -> Tensor:
    """Add `weights[e] * x[sources[e]]` to the row `targets[e]`. With no `sources`, `x` has a row for each."""
    pattern, order = _pattern(targets, sources, (count, len(x)))
    values = x.new_ones(len(order)) if weights is None else weights.flatten(1).index_select(0, order)
    return weighted_sum(pattern, values, x.flatten(1)).view(count, *x.shape[1:])


def _pattern(targets: Tensor, sources: Tensor | None, shape: tuple[int, int]) -> tuple[CSR, Tensor]:
    """It is kept for as long as the `edge_index` that `targets` and `sources` are views of."""
    ends, base = [targets] if sources is None else [targets, sources], targets._base
    kept = _patterns.setdefault(base, {}) if base is not None and ends[-1]._base is base else {}
    key = shape, *((end.storage_offset(), end.stride(), len(end), end._version) for end in ends)
    if key not in kept:
        kept[key] = CSR.from_entries(
            targets, torch.arange(len(targets)) if sources is None else sources, shape
        )
    return kept[key]


def _computed(x: Tensor) -> Tensor:
    """A plain tensor, which a kernel can read. As a view, it keeps the path of the gradient."""
    return x.view_as(x) if type(x) is Deferred else x


def _are_rows(x: Tensor, dim: Any) -> bool:
    return x.dim() > 1 and dim in (0, -x.dim()) and x.dtype == torch.float32 and x.layout == torch.strided


def _is_float(x: Tensor) -> bool:
    return x.dtype == torch.float32 and x.layout == torch.strided and has_kernel(x)


def _is_tracked(rows: Tensor) -> bool:
    """Whether gradients may skip `rows`. Not if it was made without them, or if a hook waits for its own."""
    gather = recipe_of(rows)
    needs_gradient = gather.x.requires_grad or (gather.weights is not None and gather.weights.requires_grad)
    return rows.requires_grad == needs_gradient and not rows._backward_hooks and not rows.retains_grad


_ROUTES: dict[Any, Callable[..., Tensor | None]] = {
    F.linear: _linear,
    Tensor.index_select: _index_select,
    torch.index_select: _index_select,
    Tensor.mul: _multiply,
    torch.mul: _multiply,
    Tensor.scatter_add_: _scatter_add,
    Tensor.new_zeros: partial(_new, 0),
    Tensor.new_ones: partial(_new, 1),
}
