"""What GAT and GATv2 share: heads, and messages that are summed by their attention weights."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from hoplab.models.conv.loops import with_one_loop_each
from hoplab.models.layer import Layer
from hoplab.ops import Adjacency, edge_softmax


class AttentionLayer(Layer):
    bias: Tensor
    # While it is a list, each call appends its attention weights, [entries, heads].
    recorded: list[Tensor] | None = None

    def __init__(
        self, head_channels: int, heads: int, concat: bool, dropout: float, negative_slope: float
    ) -> None:
        super().__init__()
        self.head_channels, self.heads, self.concat, self.dropout = head_channels, heads, concat, dropout
        self.negative_slope = negative_slope
        self.width = heads * head_channels if concat else head_channels

    def connect(self, graph: Data) -> Adjacency:
        return with_one_loop_each(graph, keep_weights=False)

    def new_vectors(self) -> nn.Parameter:
        """An attention vector for each head."""
        bound = (6 / (self.heads + self.head_channels)) ** 0.5
        return nn.Parameter(torch.empty(1, self.heads, self.head_channels).uniform_(-bound, bound))

    def combine(self, attend: Callable[[float, Tensor | None], Tensor]) -> Tensor:
        """Join the heads that `attend` gives for a rate of dropout and a bias."""
        rate = self.dropout if self.training else 0
        if self.concat or self.heads == 1:
            return attend(rate, self.bias)
        return attend(rate, None).unflatten(1, (self.heads, -1)).mean(1) + self.bias

    def record(self, adjacency: Adjacency, scores: Callable[[], Tensor]) -> None:
        if self.recorded is not None:
            self.recorded.append(edge_softmax(adjacency, scores().detach()))
