"""A stack whose layers all keep the hidden width, after a linear map of the features."""

from itertools import count
from typing import Any

from torch import Tensor

from hoplab.models.encoder import Encoder
from hoplab.models.factory import LayerFactory
from hoplab.models.projection import Projection
from hoplab.ops import Features, dropout


class StemEncoder(Encoder):
    """Its layers are told their `depth`, from 0. A subclass adds the output."""

    def __init__(
        self, make_layer: LayerFactory, in_channels: int, hidden_channels: int = 64, **options: Any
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

    def start(self, x: Features) -> tuple[Tensor, Tensor]:
        """The first hidden state, without and with dropout."""
        x = x.to(self.stem.weight.device)
        initial = self.act(self.stem(dropout(x, self.input_dropout if self.training else 0)))
        return initial, dropout(initial, self.dropout if self.training else 0)
