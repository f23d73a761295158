"""Sums over the neighbours that two nodes have in common."""

import torch
from torch import Tensor

from hoplab.ops.csr import CSR, check_indices, check_shape
from hoplab.ops.kernels import Kernel, has_kernel, parts_for

_SUMS = Kernel("indexing.common_sums")
_PAIRS_PER_CHUNK = 2**16


def common_sums(pattern: CSR, pairs: Tensor, values: Tensor) -> Tensor:
    """For each column `(a, b)` of `pairs`, the sum of `values` over the columns that rows a and b both have.

    A row's columns are distinct and in order. `values` is [columns, width], and gets no gradient.
    """
    check_shape("pairs", pairs, 2, pairs.shape[-1])
    check_shape("values", values, pattern.num_cols, values.shape[-1])
    check_indices(pairs, pattern.num_rows)
    if values.dtype != torch.float32 or not has_kernel(pairs, values):
        keys = pattern.row.long() * pattern.num_cols + pattern.col
        chunks = pairs.long().split(_PAIRS_PER_CHUNK, dim=1)
        return torch.cat([_definition(pattern, keys, chunk, values.detach()) for chunk in chunks])
    count, width = pairs.shape[1], values.shape[1]
    out, given = (
        values.new_zeros(count, width),
        (pairs.long().contiguous(), count, values.contiguous(), width),
    )
    _SUMS(parts_for(64 * count), pattern.ptr, pattern.col, *given, out)
    return out


def _definition(pattern: CSR, keys: Tensor, pairs: Tensor, values: Tensor) -> Tensor:
    """The shorter row of each pair is looked up in the longer one."""
    sizes, order = pattern.ptr.diff()[pairs].sort(dim=0)
    shorter, longer = pairs.gather(0, order)
    pair = torch.repeat_interleave(sizes[0].long())
    first_entries = pattern.ptr[shorter] - (sizes[0].cumsum(0) - sizes[0])
    columns = pattern.col[first_entries[pair] + torch.arange(len(pair), device=pair.device)]
    wanted = longer[pair] * pattern.num_cols + columns
    is_common = keys[torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)] == wanted
    sums = values.new_zeros(pairs.shape[1], values.shape[1])
    return sums.index_add_(0, pair, values[columns] * is_common.unsqueeze(1))
