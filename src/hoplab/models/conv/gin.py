"""Xu et al. (2019), "How powerful are graph neural networks?"."""

from typing import cast

import torch
from torch import Tensor, nn

from hoplab.models.layer import Layer
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features, activate


class GIN(Layer):
    """Has the outputs and state dict of PyG's `GINConv` around `Sequential(Linear, ReLU, Linear)`."""

    eps: Tensor

    is_plain = True

    def __init__(self, in_channels: int, out_channels: int, train_eps: bool = False) -> None:
        super().__init__()
        holder = nn.Parameter if train_eps else nn.Buffer
        self.eps = holder(torch.zeros(1))
        self.nn = nn.Sequential(
            Projection(in_channels, out_channels),
            nn.ReLU(),
            Projection(out_channels, out_channels),
        )

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        first, relu, second = self.nn
        return second(
            activate(
                cast(Projection, first).aggregate(x, adjacency, own_weight=1 + self.eps), relu, inplace=True
            )
        )
