"""A mean of the features over 0 to K hops, as in Feng et al. (2020), "Graph random neural networks"."""

from typing import cast

import torch
from torch import Tensor
from torch_geometric.data import Data

from hoplab.models.conv.loops import normalised_with_loops
from hoplab.models.layer import Layer
from hoplab.models.projection import first_rows
from hoplab.ops import Adjacency, Features


class Hop(Layer):
    """One step of Horner's rule for the sum of `(hop_weight * A)^k x` over k from 0 to `K`."""

    num_hops = 1

    def __init__(self, K: int = 2, hop_weight: float = 1.0, node_dropout: float = 0.0) -> None:
        super().__init__()
        self.steps = K
        self.hop_weight = hop_weight
        self.node_dropout = node_dropout

    def connect(self, graph: Data) -> Adjacency:
        return normalised_with_loops(graph)

    def forward(self, x: Features, adjacency: Adjacency, initial: Tensor | None = None) -> Tensor:
        assert initial is not None, "Hop needs stack: hoplab.models.MultiHopEncoder"
        spread = adjacency @ cast(Tensor, x)
        return torch.add(first_rows(initial, len(spread)), spread, alpha=self.hop_weight)
