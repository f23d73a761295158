"""Validation sees the weights that the next step starts from, so one forward pass can serve both."""

import torch
from torch import Tensor

from hoplab.data.loaders.blocks import Subgraph
from hoplab.models import Encoder
from hoplab.ops import Adjacency


class SharedPass:
    """It applies where both read the same blocks, and the encoder gives the same outputs in both modes."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self._weights = encoder, list(encoder.parameters())
        self._trained_on: list[Adjacency] | None = None
        self._kept: tuple[Tensor, object] | None = None

    def __call__(self, inputs: Subgraph) -> Tensor:
        encoder, kept, self._kept = self._encoder, self._kept, None
        is_same_graph = inputs.blocks is self._trained_on
        if encoder.training:
            self._trained_on = inputs.blocks
            if kept and is_same_graph and kept[1] == self._mark(kept[0]):
                return kept[0]
        elif is_same_graph and encoder.is_pure:
            with torch.enable_grad():
                out = encoder(inputs.x, inputs.blocks)
            self._kept = out, self._mark(out)
            return out.detach()
        return encoder(inputs.x, inputs.blocks)

    def _mark(self, out: Tensor) -> object:
        """A callback may change or freeze weights in between, for example to validate an average of them."""
        marks = [
            (weight._version, weight.requires_grad, weight.detach().sum().item()) for weight in self._weights
        ]
        return out._version, marks
