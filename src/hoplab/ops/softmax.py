"""Attention over each target's edges: the softmax, its dropout and the weighted sum, as one operator."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.ops.activation import Mask
from hoplab.ops.adjacency import Adjacency
from hoplab.ops.csr import check_shape
from hoplab.ops.kernels import MOST_LANES, Kernel, Lanes, has_kernel, new_floats, parts_for
from hoplab.ops.product import in_full_precision, weighted_sum
from hoplab.ops.rederiving import gradients_by_definition

_SCORE_ENDS, _ENDS_GRADIENT = Kernel("attending.score_ends"), Kernel("attending.ends_gradient")
_ATTEND, _START_GRADIENT = Kernel("attending.attend"), Kernel("attending.start_gradient")
_GRADIENT = Kernel("attending.attend_gradient")
_NO_ROWS = torch.empty(0, dtype=torch.int32)
_MOST_COPIES = 16  # of the targets' gradient, of which each thread needs its own


def edge_softmax(adjacency: Adjacency, scores: Tensor) -> Tensor:
    """The softmax of [entries, heads] `scores` over each target. An edge of weight `w` counts `w` times."""
    pattern, scores = adjacency.pattern, in_full_precision(scores)
    if adjacency.log_weights is not None:
        scores = scores + adjacency.log_weights.unsqueeze(1)
    top = torch.segment_reduce(scores.detach(), "max", offsets=pattern.ptr, unsafe=True, initial=-3e38)
    weights = (scores - top.index_select(0, pattern.row)).exp()
    totals = torch.zeros_like(top).index_add(0, pattern.row, weights)
    return weights / totals.clamp(min=0.5).index_select(0, pattern.row)  # a total is 0, or at least 1


def additive_scores(adjacency: Adjacency, x: Tensor, vectors: Tensor, negative_slope: float = 0.2) -> Tensor:
    """GAT's [entries, heads] scores: `leaky_relu(vectors[0] . x[source] + vectors[1] . x[target])`.

    `vectors` is [2, heads, channels], and each head reads its own slice of `x`'s columns.
    """
    pattern, by_head = adjacency.pattern, in_full_precision(x).unflatten(1, vectors.shape[1:])
    source, target = (by_head * vectors.unsqueeze(1)).sum(3)
    summed = source.index_select(0, pattern.col) + adjacency.of_targets(target).index_select(0, pattern.row)
    return F.leaky_relu(summed, negative_slope)


def attend(
    adjacency: Adjacency, x: Tensor, scores: Tensor, dropout: float = 0, bias: Tensor | None = None
) -> Tensor:
    """Sum each target's neighbours in `x`, weighted by the `edge_softmax` of `scores` after `dropout`.

    Args:
        x: [sources, heads * channels]. Each head weighs its own slice of the columns.
        scores: [entries, heads].
        bias: [heads * channels], added to the result.
    """
    check_shape("scores", scores, adjacency.pattern.num_entries, scores.shape[-1])
    return _attend(adjacency, x, in_full_precision(scores), None, 0.0, dropout, bias)


def attend_additively(
    adjacency: Adjacency,
    x: Tensor,
    vectors: Tensor,
    negative_slope: float = 0.2,
    dropout: float = 0,
    bias: Tensor | None = None,
) -> Tensor:
    """`attend` with the `additive_scores` of `x`, which the kernel does not store."""
    check_shape("vectors", vectors, 2, vectors.shape[1], x.shape[1] // vectors.shape[1])
    return _attend(adjacency, x, None, vectors, float(negative_slope), dropout, bias)


def _attend(
    adjacency: Adjacency, x: Tensor, scores: Any, vectors: Any, slope: float, rate: float, bias: Tensor | None
) -> Tensor:
    x, heads = in_full_precision(x), (scores if vectors is None else vectors).shape[1]
    check_shape("x", x, adjacency.shape[1], x.shape[1] // heads * heads)
    if bias is not None:
        check_shape("bias", bias, x.shape[1])
    is_plain = adjacency.mask is None and not adjacency.values.requires_grad
    is_fused = is_plain and adjacency.pattern.num_entries and x.shape[1] <= MOST_LANES
    function = _Attend.apply if is_fused and has_kernel(x, scores, vectors, bias) else _definition
    return function(x, scores, vectors, bias, adjacency, slope, Mask.draw(rate))


def _definition(
    x: Tensor, scores: Any, vectors: Any, bias: Tensor | None, adjacency: Adjacency, slope: float, mask: Mask
) -> Tensor:
    scores = scores if vectors is None else additive_scores(adjacency, x, vectors, slope)
    weights = mask.apply(edge_softmax(adjacency, scores))
    return weighted_sum(adjacency.pattern, adjacency.with_mask(weights), x, bias)


def _dense(*tensors: Tensor | None) -> list[Any]:
    return [None if tensor is None else tensor.contiguous() for tensor in tensors]


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        scores: Any,
        vectors: Any,
        bias: Any,
        adjacency: Adjacency,
        slope: float,
        mask: Mask,
    ) -> Tensor:
        inputs, pattern, (targets, sources) = (x, scores, vectors, bias), adjacency.pattern, adjacency.shape
        x, scores, vectors, bias = _dense(*inputs)
        heads, width = (scores if vectors is None else vectors).shape[1], x.shape[1]
        ctx.lanes, ctx.options, ends = (Lanes(heads), Lanes(width)), (adjacency, slope, mask), None
        if vectors is not None:
            ends = x.new_empty(2, sources, heads)
            _SCORE_ENDS(parts_for(x.numel()), x, sources, vectors, ends, *ctx.lanes)
        ctx.logits = ends, slope, adjacency.log_weights, mask.rate, mask.seed
        ctx.stats = x.new_empty(targets, 4, heads) if any(ctx.needs_input_grad) else None
        ctx.parts = parts_for((pattern.num_entries + 2 * targets) * max(width, 64))
        own_rows = _NO_ROWS if adjacency.own_rows is None else adjacency.own_rows.int()
        out, edges = new_floats(targets, width), (pattern.ptr, pattern.col, targets, sources, own_rows)
        _ATTEND(ctx.parts, *edges, x, scores, *ctx.logits, bias, out, ctx.stats, *ctx.lanes)
        ctx.save_for_backward(*inputs, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, out = ctx.saved_tensors
        if torch.is_grad_enabled():
            return gradients_by_definition(_definition, inputs, ctx.options, grad)
        (x, scores, vectors, bias, grad), adjacency = _dense(*inputs, grad), ctx.options[0]
        (targets, sources), (heads, width) = adjacency.shape, ctx.lanes
        grad_bias = x.new_empty(parts_for(grad.numel()), width)
        _START_GRADIENT(len(grad_bias), targets, grad, out, bias, ctx.stats, grad_bias, *ctx.lanes)

        transposed, order = adjacency.pattern.transposed
        edges, grad_x = (transposed.ptr, transposed.col, order, targets, sources), new_floats(*x.shape)
        given = *edges, x, scores, *ctx.logits, ctx.stats, grad, grad_x
        grad_scores = grad_vectors = None
        if vectors is None:
            grad_scores = torch.empty_like(scores)
            _GRADIENT(ctx.parts, *given, grad_scores, None, *ctx.lanes)
        else:
            parts = min(ctx.parts, torch.get_num_threads(), _MOST_COPIES)
            grad_ends = x.new_zeros(sources + parts * targets, heads)
            _GRADIENT(parts, *given, None, grad_ends, *ctx.lanes)
            by_target = grad_ends[sources:].view(parts, targets, heads)
            grad_vectors = _through_ends(x, vectors, grad_ends, by_target, adjacency.own_rows, grad_x)
        return grad_x, grad_scores, grad_vectors, None if bias is None else grad_bias.sum(0), None, None, None


def _through_ends(
    x: Tensor, vectors: Tensor, by_source: Tensor, by_target: Tensor, own_rows: Tensor | None, grad_x: Tensor
) -> Tensor:
    """Carry the gradient of each node's two scores on to `grad_x`, and return that of `vectors`."""
    (sources, width), heads = x.shape, vectors.shape[1]
    if own_rows is not None:
        by_target = x.new_zeros(1, sources, heads).index_add_(1, own_rows, by_target.sum(0, keepdim=True))
    shares, (copies, targets, _) = x.new_empty(parts_for(x.numel()), *vectors.shape), by_target.shape
    given = x, sources, vectors, by_source, by_target, targets, copies
    _ENDS_GRADIENT(len(shares), *given, grad_x, shares, Lanes(heads), Lanes(width))
    return shares.sum(0)
