"""Gasteiger, Bojchevski and Günnemann (2019), "Predict then propagate"."""

from typing import cast

from torch import Tensor
from torch_geometric.data import Data

from hoplab.models.conv.loops import normalised_with_loops
from hoplab.models.layer import Layer
from hoplab.models.projection import first_rows
from hoplab.ops import Adjacency, Features


def propagate_with_restart(x: Features, initial: Tensor, adjacency: Adjacency, alpha: float) -> Tensor:
    """One step of personalised PageRank."""
    spread = adjacency @ cast(Tensor, x)
    return spread.mul_(1 - alpha).add_(first_rows(initial, len(spread)), alpha=alpha)


class APPNP(Layer):
    """One of the `K` steps of PyG's `APPNP`. It has no weights."""

    num_hops = 1

    def __init__(self, K: int = 10, alpha: float = 0.1) -> None:
        super().__init__()
        self.steps, self.alpha = K, alpha

    def connect(self, graph: Data) -> Adjacency:
        return normalised_with_loops(graph)

    def forward(self, x: Features, adjacency: Adjacency, initial: Tensor | None = None) -> Tensor:
        assert initial is not None, "APPNP needs stack: hoplab.models.APPNPEncoder"
        return propagate_with_restart(x, initial, adjacency, self.alpha)
