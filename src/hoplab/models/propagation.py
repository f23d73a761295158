"""Models that keep an MLP apart from hops that have no weights."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from hoplab.errors import choose
from hoplab.models.conv.appnp import APPNP
from hoplab.models.conv.mlp import MLP
from hoplab.models.conv.multihop import Hop
from hoplab.models.encoder import ACTIVATIONS, NORMS, Encoder, LayerStack
from hoplab.models.factory import LayerFactory
from hoplab.models.layer import run_layer
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features, activate, dropout, to_dense


class _NoEdges(Adjacency):
    """For layers that read no neighbours: every source is a target, however many there are."""

    def of_targets(self, x: Features, function: Callable[[Features], Tensor] = to_dense) -> Tensor:
        return function(x)


_NO_EDGES = _NoEdges.merged(torch.empty(2, 0), None, 0)


class Propagation(LayerStack):
    """Each of `layers` is a hop, which also reads the state that the hops began with."""

    def propagate(self, initial: Tensor, blocks: Sequence[Adjacency]) -> Tensor:
        out = initial
        for hop, adjacency in zip(self.layers, blocks, strict=True):
            out = run_layer(hop, out, adjacency, initial)
        return out


class APPNPEncoder(Propagation):
    """An MLP, which the stack's options shape, and then the steps of personalised PageRank."""

    is_local = True

    def __init__(
        self, make_layer: LayerFactory, in_channels: int, out_channels: int | None, **options: Any
    ) -> None:
        super().__init__()
        self.mlp = Encoder(LayerFactory(MLP), in_channels, out_channels, **options)
        self.out_channels = self.mlp.out_channels
        step = cast(APPNP, make_layer(self.out_channels, self.out_channels, True))
        self.layers = nn.ModuleList([step] * step.steps)

    def forward(self, x: Features, blocks: Sequence[Adjacency]) -> Tensor:
        return self.propagate(self.mlp(*self._without_edges(x)), blocks)

    def embed(self, x: Features, blocks: Sequence[Adjacency]) -> Tensor:
        """The MLP's hidden state, spread as its output is."""
        return self.propagate(self.mlp.embed(*self._without_edges(x)), blocks)

    def _without_edges(self, x: Features) -> tuple[Features, list[Adjacency]]:
        return x.to(next(self.parameters()).device), [_NO_EDGES] * self.mlp.num_layers


class MultiHopEncoder(Propagation):
    """An MLP of the features' mean over the hops. Its first linear map goes first, which is cheaper."""

    is_local = True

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
        super().__init__()
        self.input_dropout, self.dropout = input_dropout, options.get("dropout", 0.0)
        self.act = choose("model.act", options.get("act", "relu"), ACTIVATIONS)()
        self.is_linear = num_layers == 1 and out_channels is not None and not options.get("head")
        width = cast(int, out_channels) if self.is_linear else hidden_channels
        hop = cast(Hop, make_layer(width, width, False))
        self.layers = nn.ModuleList([hop] * hop.steps)
        self.node_dropout = hop.node_dropout
        self.total_weight = sum(hop.hop_weight**k for k in range(hop.steps + 1))
        norm = None if self.is_linear else options.get("norm")
        self.norms = nn.ModuleList([choose("model.norm", norm, NORMS)(width)] if norm else [])
        self.stem = Projection(in_channels, width, bias=False, glorot=True)
        self.bias = nn.Parameter(torch.zeros(width))
        self.mlp: Encoder | None = None
        self.head: nn.Linear | None = None
        self.out_channels = width
        if num_layers > 1:
            self.mlp = Encoder(LayerFactory(MLP), width, out_channels, width, num_layers - 1, **options)
            self.out_channels = self.mlp.out_channels
        elif out_channels is not None and not self.is_linear:
            self.head, self.out_channels = nn.Linear(width, out_channels), out_channels

    def forward(self, x: Features, blocks: Sequence[Adjacency]) -> Tensor:
        state = self._first_state(x, blocks)
        if self.mlp:
            return self.mlp(state, [_NO_EDGES] * self.mlp.num_layers)
        return self.head(state) if self.head else state

    def embed(self, x: Features, blocks: Sequence[Adjacency]) -> Tensor:
        state = self._first_state(x, blocks)
        if self.mlp and self.mlp.num_hidden:
            return self.mlp.embed(state, [_NO_EDGES] * self.mlp.num_layers)
        return state

    def _first_state(self, x: Features, blocks: Sequence[Adjacency]) -> Tensor:
        initial = self.stem(dropout(x.to(self.bias.device), self.input_dropout if self.training else 0))
        if self.training and self.node_dropout:
            initial = initial * dropout(initial.new_ones(len(initial), 1), self.node_dropout)
        total = self.propagate(initial, blocks).to(self.bias.device)
        state = torch.add(self.bias, total, alpha=1 / self.total_weight)
        if self.is_linear:
            return state
        return activate(
            state, self.act, self.dropout if self.training else 0, self.norms[0] if self.norms else None
        )
