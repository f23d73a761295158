"""GATv2's attention scores. Its vector for each edge is never kept, and is built again for gradients."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from hoplab.ops.adjacency import Adjacency
from hoplab.ops.csr import CSR, check_shape
from hoplab.ops.kernels import MOST_LANES, Kernel, Lanes, has_kernel, parts_for
from hoplab.ops.product import in_full_precision
from hoplab.ops.rederiving import gradients_by_definition

_SCORES, _GRADIENT = Kernel("attending.dynamic_scores"), Kernel("attending.dynamic_gradient")
_VALUES_PER_CHUNK = 2**25


def dynamic_scores(
    adjacency: Adjacency, source: Tensor, target: Tensor, vectors: Tensor, negative_slope: float = 0.2
) -> Tensor:
    """[entries, heads]: `vectors . leaky_relu(source[j] + target[i])`, for `vectors` of [heads, channels]."""
    check_shape("source", source, adjacency.shape[1], vectors.numel())
    check_shape("target", target, adjacency.shape[0], vectors.numel())
    inputs = in_full_precision(source), in_full_precision(target), in_full_precision(vectors)
    function = _DynamicScores.apply if vectors.numel() <= MOST_LANES and has_kernel(*inputs) else _definition
    return function(*inputs, adjacency.pattern, float(negative_slope))


def _definition(source: Tensor, target: Tensor, vectors: Tensor, pattern: CSR, slope: float) -> Tensor:
    def score(row: Tensor, col: Tensor) -> Tensor:
        hidden = F.leaky_relu(source.index_select(0, col) + target.index_select(0, row), slope)
        return (hidden.unflatten(1, vectors.shape) * vectors).sum(2)

    size = max(1, _VALUES_PER_CHUNK // source.shape[1])
    if pattern.num_entries <= size:
        return score(pattern.row, pattern.col)
    chunks = zip(pattern.row.split(size), pattern.col.split(size), strict=True)
    return torch.cat([checkpoint(score, *chunk, use_reentrant=False) for chunk in chunks])


class _DynamicScores(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, source: Tensor, target: Tensor, vectors: Tensor, pattern: CSR, slope: float
    ) -> Tensor:
        ctx.save_for_backward(source, target, vectors)
        ctx.options, ctx.lanes = (pattern, slope), (Lanes(len(vectors)), Lanes(vectors.numel()))
        ctx.parts = parts_for(pattern.num_entries * vectors.numel())
        scores = source.new_empty(pattern.num_entries, len(vectors))
        inputs = source.contiguous(), target.contiguous(), vectors.contiguous()
        _SCORES(ctx.parts, pattern.ptr, pattern.col, len(target), *inputs, slope, scores, *ctx.lanes)
        return scores

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            return gradients_by_definition(_definition, ctx.saved_tensors, ctx.options, grad)
        source, target, vectors, grad = (part.contiguous() for part in (*ctx.saved_tensors, grad))
        (pattern, slope), shares = ctx.options, grad.new_empty(2, ctx.parts, *vectors.shape)
        grads = torch.empty_like(source), torch.empty_like(target)
        sides: Any = (*pattern.transposed, source, target), (pattern, pattern.positions, target, source)
        for (rows, order, own, other), out, share in zip(sides, grads, shares, strict=True):
            edges = rows.ptr, rows.col, order, len(own)
            _GRADIENT(ctx.parts, *edges, own, other, vectors, slope, grad, out, share, *ctx.lanes)
        return *grads, shares.sum((0, 1)), None, None
