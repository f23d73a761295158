"""Gasteiger, Bojchevski and Günnemann (2019), "Predict then propagate"."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor

from hoplab.data.graph import Graph
from hoplab.models.conv.loops import normalised_with_loops
from hoplab.models.conv.mlp import MLP
from hoplab.models.encoder import Encoder, takes_stack_options
from hoplab.models.factory import LayerFactory
from hoplab.models.layer import Layer, run_layer
from hoplab.models.options import number, whole_number
from hoplab.models.projection import first_rows
from hoplab.ops import Adjacency, Features, to_dense


class _NoEdges(Adjacency):
    """For layers that read no neighbours: every source is a target, however many there are."""

    def of_targets(self, x: Features, function: Callable[[Features], Tensor] = to_dense) -> Tensor:
        return function(x)


NO_EDGES = _NoEdges.merged(torch.empty(2, 0), None, 0)


def propagate_with_restart(x: Features, initial: Tensor, adjacency: Adjacency, alpha: float) -> Tensor:
    """One step of personalised PageRank."""
    spread = adjacency @ cast(Tensor, x)
    return spread.mul_(1 - alpha).add_(first_rows(initial, len(spread)), alpha=alpha)


class APPNP(Layer):
    """One of the `K` steps of PyG's `APPNP`. It has no weights."""

    def __init__(self, K: int = 10, alpha: float = 0.1) -> None:
        super().__init__()
        self.steps, self.alpha = whole_number("model.K", K), number("model.alpha", alpha, highest=1)

    def connect(self, graph: Graph) -> Adjacency:
        return normalised_with_loops(graph)

    def forward(self, x: Features, adjacency: Adjacency, initial: Tensor | None = None) -> Tensor:
        assert initial is not None, "APPNP needs stack: hoplab.models.APPNPEncoder"
        return propagate_with_restart(x, initial, adjacency, self.alpha)


class APPNPEncoder(Encoder):
    """An MLP, which the stack's options shape, and then one layer for each step of propagation."""

    @takes_stack_options
    def __init__(
        self, make_layer: LayerFactory, in_channels: int, out_channels: int | None, **options: Any
    ) -> None:
        super().__init__(make_layer, in_channels, None, num_layers=0)
        self.mlp = Encoder(LayerFactory(MLP), in_channels, out_channels, **options)
        self.out_channels = self.mlp.out_channels
        step = cast(APPNP, make_layer(self.out_channels, self.out_channels, True))
        self.layers.extend([step] * step.steps)

    def forward(self, x: Features, blocks: Sequence[Adjacency]) -> Tensor:
        out = initial = self.mlp(x.to(next(self.parameters()).device), [NO_EDGES] * self.mlp.num_layers)
        for step, adjacency in zip(self.layers, blocks, strict=True):
            out = run_layer(step, out, adjacency, initial)
        return out
