"""A mean of the features over 0 to K hops, as in Feng et al. (2020), "Graph random neural networks"."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from hoplab.data.graph import Graph
from hoplab.errors import choose
from hoplab.models.conv.appnp import NO_EDGES
from hoplab.models.conv.loops import normalised_with_loops
from hoplab.models.conv.mlp import MLP
from hoplab.models.encoder import NORMS, Encoder, takes_stack_options
from hoplab.models.factory import LayerFactory
from hoplab.models.layer import Layer, run_layer
from hoplab.models.options import number, whole_number
from hoplab.models.projection import Projection, first_rows
from hoplab.ops import Adjacency, Features, dropout


class Hop(Layer):
    """One step of Horner's rule for the sum of `(hop_weight * A)^k x` over k from 0 to `K`."""

    def __init__(self, K: int = 2, hop_weight: float = 1.0, node_dropout: float = 0.0) -> None:
        super().__init__()
        self.steps = whole_number("model.K", K)
        self.hop_weight = number("model.hop_weight", hop_weight, highest=10)
        self.node_dropout = number("model.node_dropout", node_dropout, highest=0.99)

    def connect(self, graph: Graph) -> Adjacency:
        return normalised_with_loops(graph)

    def forward(self, x: Features, adjacency: Adjacency, initial: Tensor | None = None) -> Tensor:
        assert initial is not None, "Hop needs stack: hoplab.models.conv.multihop.MultiHopEncoder"
        spread = adjacency @ cast(Tensor, x)
        return torch.add(first_rows(initial, len(spread)), spread, alpha=self.hop_weight)


class MultiHopEncoder(Encoder):
    """An MLP of the averaged features. Its first linear map comes before the hops, which is cheaper."""

    @takes_stack_options
    def __init__(
        self,
        make_layer: LayerFactory,
        in_channels: int,
        out_channels: int | None,
        hidden_channels: int = 64,
        num_layers: int = 2,
        input_dropout: float = 0.0,
        **options: Any,
    ) -> None:
        act, norm = options.get("act", "relu"), options.get("norm")
        super().__init__(make_layer, in_channels, None, num_layers=0, act=act, input_dropout=input_dropout)
        self.dropout = options.get("dropout", 0.0)
        self.is_linear = num_layers == 1 and out_channels is not None and not options.get("head")
        width = cast(int, out_channels) if self.is_linear else hidden_channels

        self.stem = Projection(in_channels, width, bias=False, glorot=True)
        self.bias = nn.Parameter(torch.zeros(width))
        hop = cast(Hop, make_layer(width, width, False))
        self.layers.extend([hop] * hop.steps)
        self.node_dropout = hop.node_dropout
        self.total_weight = sum(hop.hop_weight**k for k in range(hop.steps + 1))

        if norm and not self.is_linear:
            self.norms.append(choose("model.norm", norm, NORMS)(width))
        self.mlp: Encoder | None = None
        self.out_channels = width
        if num_layers == 1:
            self.end_in(None if self.is_linear else out_channels)
        else:
            self.mlp = Encoder(LayerFactory(MLP), width, out_channels, width, num_layers - 1, **options)
            self.out_channels = self.mlp.out_channels

    def forward(self, x: Features, blocks: Sequence[Adjacency]) -> Tensor:
        x = x.to(self.bias.device)
        initial = self.stem(dropout(x, self.input_dropout if self.training else 0))
        if self.training and self.node_dropout:
            initial = initial * dropout(initial.new_ones(len(initial), 1), self.node_dropout)
        out = initial
        for hop, adjacency in zip(self.layers, blocks, strict=True):
            out = run_layer(hop, out, adjacency, initial)
        out = torch.add(self.bias, out.to(self.bias.device), alpha=1 / self.total_weight)
        if self.is_linear:
            return out
        out = self._finish_hidden_layer(0, x, out, blocks[-1])
        return self.mlp(out, [NO_EDGES] * self.mlp.num_layers) if self.mlp else self.output(out)
