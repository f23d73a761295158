"""Velickovic et al. (2018), "Graph attention networks"."""

from functools import partial

import torch
from torch import Tensor, nn

from hoplab.models.conv.attention import AttentionLayer
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features, additive_scores, attend_additively


class GAT(AttentionLayer):
    """Has the arguments, outputs and state dict of PyG's `GATConv`. Edge weights count as repeats."""

    is_plain = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        dropout: float = 0.0,
        negative_slope: float = 0.2,
    ) -> None:
        super().__init__(out_channels, heads, concat, dropout, negative_slope)
        self.lin = Projection(in_channels, heads * out_channels, bias=False, glorot=True)
        self.att_src, self.att_dst = self.new_vectors(), self.new_vectors()
        self.bias = nn.Parameter(torch.zeros(self.width))

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        inputs = adjacency, self.lin(x), torch.cat([self.att_src, self.att_dst]), self.negative_slope
        self.record(adjacency, partial(additive_scores, *inputs))
        return self.combine(partial(attend_additively, *inputs))
