"""Chen et al. (2020), "Simple and deep graph convolutional networks"."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hoplab.data.graph import Graph
from hoplab.models.conv.appnp import propagate_with_restart
from hoplab.models.conv.loops import normalised_with_loops
from hoplab.models.encoder import takes_stack_options
from hoplab.models.factory import LayerFactory
from hoplab.models.layer import Layer
from hoplab.models.options import number
from hoplab.models.stem import StemEncoder
from hoplab.ops import Adjacency, Features


class GCNII(Layer):
    """Has the outputs and the state dict of PyG's `GCN2Conv(channels, alpha, theta, layer=depth + 1)`."""

    def __init__(self, out_channels: int, alpha: float = 0.1, theta: float = 0.5, depth: int = 0) -> None:
        super().__init__()
        self.alpha = number("model.alpha", alpha, highest=1)
        self.beta = math.log1p(number("model.theta", theta) / (depth + 1))
        self.weight1 = nn.Parameter(nn.init.xavier_uniform_(torch.empty(out_channels, out_channels)))

    def connect(self, graph: Graph) -> Adjacency:
        return normalised_with_loops(graph)

    def forward(self, x: Features, adjacency: Adjacency, initial: Tensor | None = None) -> Tensor:
        assert initial is not None, "GCNII needs stack: hoplab.models.GCNIIEncoder"
        mixed = propagate_with_restart(x, initial, adjacency, self.alpha)
        return torch.addmm(mixed, mixed, self.weight1, beta=1 - self.beta, alpha=self.beta)


class GCNIIEncoder(StemEncoder):
    """Every layer also reads the first hidden state."""

    @takes_stack_options
    def __init__(
        self, make_layer: LayerFactory, in_channels: int, out_channels: int | None, **options: Any
    ) -> None:
        super().__init__(make_layer, in_channels, **options)
        self.end_in(out_channels)

    def forward(self, x: Features, blocks: Sequence[Adjacency]) -> Tensor:
        initial, x = self.start(x)
        return self.output(self.run_layers(x, blocks, initial))
