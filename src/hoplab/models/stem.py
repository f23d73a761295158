"""Stacks whose layers all keep the hidden width, after a linear map of the features."""

from collections.abc import Sequence
from itertools import count
from typing import Any, cast

import torch
from torch import Tensor

from hoplab.models.conv.gn import GN, GraphState
from hoplab.models.encoder import Encoder
from hoplab.models.factory import LayerFactory
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features, dropout


class StemEncoder(Encoder):
    """Its layers are told their `depth`, from 0, and a linear head gives the output."""

    def __init__(
        self,
        make_layer: LayerFactory,
        in_channels: int,
        out_channels: int | None,
        hidden_channels: int = 64,
        **options: Any,
    ) -> None:
        depths = count()
        super().__init__(
            lambda inputs, outputs, is_output: make_layer(inputs, outputs, is_output, next(depths)),
            in_channels=hidden_channels,
            out_channels=None,
            hidden_channels=hidden_channels,
            **options,
        )
        self.stem = Projection(in_channels, hidden_channels)
        self.end_in(out_channels)

    def start(self, x: Features) -> tuple[Tensor, Tensor]:
        """The first hidden state, without and with dropout."""
        initial = self.act(self.stem(self.drop_inputs(x.to(self.stem.weight.device))))
        return initial, dropout(initial, self.dropout if self.training else 0)


class GCNIIEncoder(StemEncoder):
    """Every layer also reads the first hidden state."""

    is_local = True

    def embed(self, x: Features, blocks: Sequence[Any]) -> Tensor:
        initial, x = self.start(x)
        return self.run_layers(x, blocks, initial)


class HistoryEncoder(StemEncoder):
    """For PyG's layers that read earlier states: the first as `x_0`, or all of them."""

    def embed(self, x: Features, blocks: Sequence[Any]) -> Tensor:
        initial, x = self.start(x)
        return self.run_layers(x, blocks, [initial])


class GNEncoder(StemEncoder):
    """Carries edges and global states from block to block. A node's last state ends in its graph's."""

    is_local = True

    @property
    def sampled_hops(self) -> None:
        return None  # an edge's state has to reach the next block

    def end_in(self, out_channels: int | None) -> None:
        if hasattr(self, "stem") and cast(GN, self.layers[-1]).global_update:
            self.out_channels += self.stem.out_features
        super().end_in(out_channels)

    def embed(self, x: Features, blocks: Sequence[Adjacency]) -> Tensor:
        _, x = self.start(x)
        edge_attr = blocks[0].edge_attr
        state = GraphState(None if edge_attr is None else edge_attr.to(self.stem.weight.dtype))
        out = self.run_layers(x, blocks, state)
        return out if state.graphs is None else torch.cat([out, blocks[-1].per_node(state.graphs)], dim=1)
