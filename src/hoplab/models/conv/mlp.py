"""The baseline that ignores edges."""

from torch import Tensor

from hoplab.data.graph import Graph
from hoplab.models.layer import Layer
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features


class MLP(Layer):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lin = Projection(in_channels, out_channels)
        self.is_plain = type(self) is MLP

    def connect(self, graph: Graph) -> Adjacency:
        return Adjacency.merged(graph.edge_index[:, :0], None, graph.num_nodes)

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        return adjacency.of_targets(x, self.lin)
