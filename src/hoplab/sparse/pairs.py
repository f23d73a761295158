"""Dot products of node pairs."""

from typing import Any

import torch
from torch import Tensor

from hoplab.sparse.pattern import Pattern
from hoplab.sparse.product import multiply

# Gathered rows stay in the cache, and memory does not grow with the number of pairs.
_VALUES_PER_CHUNK = 2**20


def pair_dot(z: Tensor, pairs: Tensor) -> Tensor:
    """`z[a] . z[b]` for each column `(a, b)` of `pairs`."""
    return _PairDot.apply(z.to(torch.promote_types(z.dtype, torch.float32)), pairs)


class _PairDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, pairs: Tensor) -> Tensor:
        ctx.save_for_backward(z, pairs)
        chunks = pairs.split(max(1, _VALUES_PER_CHUNK // z.shape[1]), dim=1)
        return torch.cat([z.index_select(0, a).mul_(z.index_select(0, b)).sum(1) for a, b in chunks])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        z, pairs = ctx.saved_tensors
        partners, order = Pattern.from_entries(pairs.reshape(-1), pairs.flip(0).reshape(-1), (len(z), len(z)))
        return multiply(partners, grad.repeat(2).index_select(0, order), z), None
