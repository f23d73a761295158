"""Kipf and Welling (2017), "Semi-supervised classification with graph convolutional networks"."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from hoplab.models.conv.loops import normalised_with_loops
from hoplab.models.layer import Layer
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features


class GCN(Layer):
    """Has the outputs and the state dict of PyG's `GCNConv`."""

    is_plain = True

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lin = Projection(in_channels, out_channels, bias=False, glorot=True)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def connect(self, graph: Data) -> Adjacency:
        return normalised_with_loops(graph)

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        return self.lin.aggregate(x, adjacency, bias=self.bias)
