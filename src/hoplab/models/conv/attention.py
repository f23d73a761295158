"""What GAT and GATv2 share: heads, and messages that are summed by their attention weights."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from hoplab.models.conv.loops import with_one_loop_each
from hoplab.models.layer import Layer
from hoplab.ops import Adjacency, dropout, weighted_sum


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

    def by_head(self, vectors: Tensor) -> Tensor:
        """Lay attention vectors out block-diagonally, so that one matrix product scores all heads."""
        identity = torch.eye(self.heads, dtype=vectors.dtype, device=vectors.device)
        return (vectors.unsqueeze(1) * identity.unsqueeze(2)).view(len(vectors) * self.heads, -1)

    def combine(self, messages: Tensor, weights: Tensor, adjacency: Adjacency) -> Tensor:
        if self.recorded is not None:
            self.recorded.append(weights.detach())
        weights = dropout(weights, self.dropout if self.training else 0)
        out = weighted_sum(adjacency.pattern, adjacency.with_mask(weights), messages)
        if not self.concat and self.heads > 1:
            out = out.unflatten(1, (self.heads, -1)).mean(1)
        return out.add_(self.bias)
