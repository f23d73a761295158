"""The baseline that ignores edges."""

from typing import Any

from torch import Tensor
from torch_geometric.data import Data

from hoplab.models.layer import Layer
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features


class MLP(Layer):
    is_plain = True

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lin = Projection(in_channels, out_channels)

    @classmethod
    def edge_inputs(cls, options: dict[str, Any]) -> set[str]:
        return set()

    def connect(self, graph: Data) -> Adjacency:
        return Adjacency.merged(graph.edge_index[:, :0], None, graph.num_nodes)

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        return adjacency.of_targets(x, self.lin)
