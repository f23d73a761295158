"""Dot products of node pairs, with no vector per pair."""

from typing import Any

import torch
from torch import Tensor

from hoplab.ops.csr import CSR
from hoplab.ops.product import entry_dots, weighted_sum


def pair_dot(z: Tensor, pairs: Tensor) -> Tensor:
    """`z[a] . z[b]` for each column `(a, b)` of `pairs`."""
    z = z.to(torch.promote_types(z.dtype, torch.float32))
    if pairs.shape[1] > len(z) ** 2:  # more than a sparse matrix can hold, so the graph is tiny
        return (z @ z.T)[pairs[0], pairs[1]]
    return _PairDot.apply(z, pairs)


class _PairDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, pairs: Tensor) -> Tensor:
        ctx.pattern, ctx.order = CSR.from_entries(pairs[0], pairs[1], (len(z), len(z)))
        ctx.save_for_backward(z)
        dots = entry_dots(ctx.pattern, 1, z, z).view(-1)
        return torch.empty_like(dots).index_copy_(0, ctx.order.long(), dots)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (z,) = ctx.saved_tensors
        grad = grad.index_select(0, ctx.order)
        transposed, order = ctx.pattern.transposed
        by_first = weighted_sum(ctx.pattern, grad, z)
        return by_first + weighted_sum(transposed, grad.index_select(0, order), z), None
