"""GAT's attention weights, in one step that keeps a weight and a sign per edge and head."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.ops.adjacency import Adjacency
from hoplab.ops.csr import CSR
from hoplab.ops.product import sum_rows, weighted_sum

# While the sums of exponentials stay this far inside float32, no maximum has to be subtracted first.
_SAFE_TOTAL = 1e30


def edge_softmax(adjacency: Adjacency, source: Tensor, target: Tensor, negative_slope: float) -> Tensor:
    """Softmax over each target's edges of `leaky_relu(source[j] + target[i])`, as [edges, heads].

    An edge of weight `w` counts as `w` copies of itself.
    """
    dtype = torch.promote_types(source.dtype, torch.float32)
    return _EdgeSoftmax.apply(adjacency, source.to(dtype), target.to(dtype), negative_slope)


class _EdgeSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, source: Tensor, target: Tensor, slope: float) -> Tensor:
        pattern = adjacency.pattern
        scores = source.contiguous().index_select(0, pattern.col)
        scores += target.contiguous().index_select(0, pattern.row)
        weights = softmax_per_target(adjacency, F.leaky_relu_(scores, slope))
        ctx.adjacency, ctx.slope = adjacency, slope
        ctx.save_for_backward(scores > 0, weights)
        return weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor, None]:
        is_positive, weights = ctx.saved_tensors
        pattern = ctx.adjacency.pattern
        grad = softmax_gradient(ctx.adjacency, weights, grad)
        signs = is_positive.view(torch.uint8).to(grad.dtype)
        grad = torch.ops.aten.leaky_relu_backward(grad, signs, ctx.slope, False)
        by_source, order = pattern.transposed
        return None, _sum(by_source.ptr, order, grad), _sum_per_target(ctx.adjacency, grad), None


def softmax_per_target(adjacency: Adjacency, scores: Tensor) -> Tensor:
    """The forward pass alone. `softmax_gradient` is its backward pass."""
    pattern, repeats = adjacency.pattern, adjacency.corrected
    logits = scores + repeats.values.log().unsqueeze(1) if repeats.is_weighted else scores
    weights, totals = _exponentials(adjacency, logits)
    if len(scores) and not all(1 / _SAFE_TOTAL < float(end) < _SAFE_TOTAL for end in totals.aminmax()):
        largest = torch.segment_reduce(logits, "max", offsets=pattern.ptr, unsafe=True)
        weights, totals = _exponentials(adjacency, logits - largest.index_select(0, pattern.row))
    return weights.div_(totals.index_select(0, pattern.row))


def _exponentials(adjacency: Adjacency, logits: Tensor) -> tuple[Tensor, Tensor]:
    weights = logits.mul(1 / math.log(2)).exp2_()  # twice as fast as `exp` on a CPU
    return weights, _sum_per_target(adjacency, weights)


def softmax_gradient(adjacency: Adjacency, weights: Tensor, grad: Tensor) -> Tensor:
    grad = grad * weights
    totals = _sum_per_target(adjacency, grad).index_select(0, adjacency.pattern.row)
    return grad.addcmul(weights, totals, value=-1)


def _sum_per_target(adjacency: Adjacency, per_edge: Tensor) -> Tensor:
    return _sum(adjacency.pattern.ptr, adjacency.pattern.positions, per_edge)


def _sum(ptr: Tensor, edges: Tensor, per_edge: Tensor) -> Tensor:
    if torch.is_grad_enabled():  # for second derivatives
        return weighted_sum(CSR(ptr, edges, len(per_edge)), per_edge.new_ones(len(edges)), per_edge)
    return sum_rows(ptr, edges, per_edge)
