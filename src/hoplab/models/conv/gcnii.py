"""Chen et al. (2020), "Simple and deep graph convolutional networks"."""

import math

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from hoplab.models.conv.appnp import propagate_with_restart
from hoplab.models.conv.loops import normalised_with_loops
from hoplab.models.layer import Layer
from hoplab.ops import Adjacency, Features


class GCNII(Layer):
    """Has the outputs and the state dict of PyG's `GCN2Conv(channels, alpha, theta, layer=depth + 1)`."""

    num_hops = 1

    def __init__(self, out_channels: int, alpha: float = 0.1, theta: float = 0.5, depth: int = 0) -> None:
        super().__init__()
        self.alpha = alpha
        self.beta = math.log1p(theta / (depth + 1))
        self.weight1 = nn.Parameter(nn.init.xavier_uniform_(torch.empty(out_channels, out_channels)))

    def connect(self, graph: Data) -> Adjacency:
        return normalised_with_loops(graph)

    def forward(self, x: Features, adjacency: Adjacency, initial: Tensor | None = None) -> Tensor:
        assert initial is not None, "GCNII needs stack: hoplab.models.GCNIIEncoder"
        mixed = propagate_with_restart(x, initial, adjacency, self.alpha)
        return torch.addmm(mixed, mixed, self.weight1, beta=1 - self.beta, alpha=self.beta)
