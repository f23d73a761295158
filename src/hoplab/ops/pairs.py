"""Dot products of node pairs, with no vector per pair, and drawing pairs that are not links."""

from typing import Any

import torch
from torch import Tensor

from hoplab.ops.csr import CSR, check_indices, check_shape
from hoplab.ops.kernels import Kernel, has_kernel, parts_for
from hoplab.ops.product import in_full_precision, row_dots, weighted_sum

_FREE_PAIRS = Kernel("indexing.free_pairs")


def pair_dot(z: Tensor, pairs: Tensor) -> Tensor:
    """`z[a] . z[b]` for each column `(a, b)` of `pairs`."""
    check_shape("pairs", pairs, 2, pairs.shape[-1])
    check_indices(pairs, len(z))
    return _PairDot.apply(in_full_precision(z), pairs.int().contiguous())


def count_free_before(taken: Tensor) -> Tensor:
    """For distinct `taken` pairs of a lower and a higher node, what `free_pairs` needs to know of them."""
    low, high = taken
    numbers = (high * (high - 1) // 2 + low).sort().values
    return numbers - torch.arange(len(numbers), device=numbers.device)


def free_pairs(ranks: Tensor, free_before: Tensor) -> Tensor:
    """Of the pairs (0, 1), (0, 2), (1, 2), (0, 3), ... that are not taken, those at `ranks`.

    So uniform ranks give uniform pairs, with none to reject and no count to wait for.
    """
    if has_kernel(ranks, free_before):
        pairs = ranks.new_empty(2, len(ranks))
        _FREE_PAIRS(parts_for(32 * len(ranks)), ranks, len(ranks), free_before, len(free_before), pairs)
        return pairs
    numbers = ranks + torch.searchsorted(free_before, ranks, right=True)
    high = ((1 + (8 * numbers.double() + 1).sqrt()) / 2).long()
    high = high - (high * (high - 1) // 2 > numbers).long() + (high * (high + 1) // 2 <= numbers).long()
    return torch.stack([numbers - high * (high - 1) // 2, high])


class _PairDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, pairs: Tensor) -> Tensor:
        ctx.save_for_backward(z, pairs)
        return row_dots(pairs[0], pairs[1], z, z, 1).view(-1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        z, pairs = ctx.saved_tensors
        by_node, order = CSR.one_per_row(pairs.view(-1), len(z)).transposed
        partners = CSR(by_node.ptr, pairs.flip(0).view(-1).index_select(0, order), len(z))
        return weighted_sum(partners, torch.cat([grad, grad]).index_select(0, order), z), None
