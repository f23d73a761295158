"""Brody, Alon and Yahav (2022), "How attentive are graph attention networks?"."""

from functools import partial

import torch
from torch import Tensor, nn

from hoplab.models.conv.attention import AttentionLayer
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features, attend, dynamic_scores


class GATv2(AttentionLayer):
    """Has the arguments, outputs and state dict of PyG's `GATv2Conv`. Edge weights count as repeats."""

    is_plain = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        dropout: float = 0.0,
        negative_slope: float = 0.2,
        share_weights: bool = False,
    ) -> None:
        super().__init__(out_channels, heads, concat, dropout, negative_slope)
        self.lin_l = self.lin_r = Projection(in_channels, heads * out_channels, glorot=True)
        if not share_weights:
            self.lin_r = Projection(in_channels, heads * out_channels, glorot=True)
        self.att = self.new_vectors()
        self.bias = nn.Parameter(torch.zeros(self.width))

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        messages = self.lin_l(x)
        is_shared = self.lin_r is self.lin_l
        queries = adjacency.of_targets(messages) if is_shared else adjacency.of_targets(x, self.lin_r)
        scores = dynamic_scores(adjacency, messages, queries, self.att[0], self.negative_slope)
        self.record(adjacency, lambda: scores)
        return self.combine(partial(attend, adjacency, messages, scores))
