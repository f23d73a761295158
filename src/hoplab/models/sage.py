"""Hamilton, Ying and Leskovec (2017), "Inductive representation learning on large graphs"."""

from torch import Tensor

from hoplab.data.graph import Graph
from hoplab.models.layer import Layer
from hoplab.models.projection import Projection, first_rows
from hoplab.sparse import Adjacency, Features


class SAGE(Layer):
    """Has the outputs and the state dict of PyG's `SAGEConv`. Edge weights make its mean a weighted one."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lin_l = Projection(in_channels, out_channels)
        self.lin_r = Projection(in_channels, out_channels, bias=False)

    def connect(self, graph: Graph) -> Adjacency:
        adjacency = super().connect(graph)
        return adjacency.scale_rows(adjacency.row_sums().reciprocal_().nan_to_num_(posinf=0))

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        return self.lin_l.aggregate(x, adjacency).add_(self.lin_r(first_rows(x, adjacency.num_targets)))
