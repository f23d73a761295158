"""GATv2's attention weights. Its vector per edge exists one chunk at a time, and is rebuilt for gradients."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.ops.adjacency import Adjacency
from hoplab.ops.csr import CSR
from hoplab.ops.edge_softmax import softmax_gradient, softmax_per_target

# Small enough to stay in the cache.
_VALUES_PER_CHUNK = 2**18


def dynamic_softmax(
    adjacency: Adjacency, source: Tensor, target: Tensor, vectors: Tensor, negative_slope: float
) -> Tensor:
    """Softmax over each target's edges of `vectors @ leaky_relu(source[j] + target[i])`, as [edges, heads].

    An edge of weight `w` counts as `w` copies of itself.
    """
    dtype = torch.promote_types(source.dtype, torch.float32)
    with torch.autocast(source.device.type, enabled=False):
        return _DynamicSoftmax.apply(
            adjacency, source.to(dtype), target.to(dtype), vectors.to(dtype), negative_slope
        )


def _hidden_chunks(
    pattern: CSR, source: Tensor, target: Tensor, slope: float
) -> Iterator[tuple[slice, Tensor]]:
    size = max(1, _VALUES_PER_CHUNK // source.shape[1])
    for start in range(0, len(pattern.col), size):
        edges = slice(start, start + size)
        summed = source.index_select(0, pattern.col[edges]).add_(target.index_select(0, pattern.row[edges]))
        yield edges, F.leaky_relu_(summed, slope)


class _DynamicSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, adjacency: Adjacency, source: Tensor, target: Tensor, vectors: Tensor, slope: float
    ) -> Tensor:
        scores = source.new_empty(len(adjacency.values), len(vectors))
        for edges, hidden in _hidden_chunks(adjacency.pattern, source, target, slope):
            torch.mm(hidden, vectors.T, out=scores[edges])
        weights = softmax_per_target(adjacency, scores)
        ctx.adjacency, ctx.slope = adjacency, slope
        ctx.save_for_backward(source, target, vectors, weights)
        return weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor, Tensor, None]:
        source, target, vectors, weights = ctx.saved_tensors
        pattern = ctx.adjacency.pattern
        grad = softmax_gradient(ctx.adjacency, weights, grad)
        grad_source, grad_target, grad_vectors = map(torch.zeros_like, (source, target, vectors))
        for edges, hidden in _hidden_chunks(pattern, source, target, ctx.slope):
            grad_vectors.addmm_(grad[edges].T, hidden)
            grad_sum = torch.ops.aten.leaky_relu_backward(grad[edges] @ vectors, hidden, ctx.slope, True)
            grad_source.index_add_(0, pattern.col[edges].long(), grad_sum)
            grad_target.index_add_(0, pattern.row[edges].long(), grad_sum)
        return None, grad_source, grad_target, grad_vectors, None
