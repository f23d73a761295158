"""Validation sees the weights that the next step starts from, so one forward pass can serve both."""

import torch
from torch import Tensor

from hoplab.data.batches import Subgraph
from hoplab.models import Encoder


class SharedPass:
    """It applies where both read the same blocks, and the encoder gives the same outputs in both modes."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._trained_on: object = None
        self._kept: tuple[Tensor, object] | None = None

    def __call__(self, inputs: Subgraph) -> Tensor:
        encoder, kept, self._kept = self._encoder, self._kept, None
        is_same_graph = inputs.blocks is self._trained_on
        if encoder.training:
            self._trained_on = inputs.blocks
            if kept and is_same_graph and kept[1] == self._mark_of_weights():
                return kept[0]
        elif is_same_graph and encoder.is_pure:
            with torch.enable_grad():
                self._kept = encoder(inputs.x, inputs.blocks), self._mark_of_weights()
            return self._kept[0].detach().clone()
        return encoder(inputs.x, inputs.blocks)

    def _mark_of_weights(self) -> object:
        """A callback may change or freeze weights in between, for example to validate an average of them."""
        weights = list(self._encoder.parameters())
        return [(weight._version, weight.requires_grad, weight.detach().sum().item()) for weight in weights]
