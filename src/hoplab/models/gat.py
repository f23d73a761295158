"""Velickovic et al. (2018), "Graph attention networks"."""

import torch
from torch import Tensor, nn

from hoplab.data.graph import Graph
from hoplab.models.layer import Layer
from hoplab.models.loops import with_one_loop_each
from hoplab.models.projection import Projection
from hoplab.sparse import Adjacency, Features, dropout, edge_softmax, weighted_sum


class GAT(Layer):
    """Has the arguments, outputs and state dict of PyG's `GATConv`. Edge weights count as repeats."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        dropout: float = 0.0,
        negative_slope: float = 0.2,
    ) -> None:
        super().__init__()
        self.heads, self.concat, self.dropout, self.negative_slope = heads, concat, dropout, negative_slope
        self.lin = Projection(in_channels, heads * out_channels, bias=False, glorot=True)
        bound = (6 / (heads + out_channels)) ** 0.5
        self.att_src = nn.Parameter(torch.empty(1, heads, out_channels).uniform_(-bound, bound))
        self.att_dst = nn.Parameter(torch.empty(1, heads, out_channels).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(heads * out_channels if concat else out_channels))

    def connect(self, graph: Graph) -> Adjacency:
        return with_one_loop_each(graph, keep_weights=False)

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        messages = self.lin(x)
        weights = dropout(self.attention(messages, adjacency), self.dropout if self.training else 0)
        out = weighted_sum(adjacency.pattern, weights, messages)
        if not self.concat and self.heads > 1:
            out = out.unflatten(1, (self.heads, -1)).mean(1)
        return out.add_(self.bias)

    def attention(self, messages: Tensor, adjacency: Adjacency) -> Tensor:
        """The weight of each edge in each head."""
        # Laid out block-diagonally, all attention vectors score the nodes in one matrix product.
        identity = torch.eye(self.heads, dtype=self.att_src.dtype, device=messages.device)
        vectors = torch.cat([self.att_src, self.att_dst]).unsqueeze(1) * identity.unsqueeze(2)
        source, target = (messages @ vectors.view(2 * self.heads, -1).T).chunk(2, dim=1)
        return edge_softmax(adjacency, source, target[: adjacency.num_targets], self.negative_slope)
