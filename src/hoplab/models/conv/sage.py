"""Hamilton, Ying and Leskovec (2017), "Inductive representation learning on large graphs"."""

from torch import Tensor

from hoplab.data.graph import Graph
from hoplab.errors import unknown
from hoplab.models.conv.neighbour_lstm import NeighbourLSTM
from hoplab.models.layer import Layer
from hoplab.models.options import whole_number
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features, row_max, to_dense

AGGREGATORS = ("mean", "max", "pool", "lstm")


class SAGE(Layer):
    """Has the outputs and the state dict of PyG's `SAGEConv`, whose `aggr="max", project=True` is `pool`.

    Edge weights make the mean a weighted one. The other aggregators read each neighbour once.
    """

    def __init__(
        self, in_channels: int, out_channels: int, aggr: str = "mean", aggr_channels: int | None = None
    ) -> None:
        super().__init__()
        if aggr not in AGGREGATORS:
            raise unknown("model.aggr", aggr, AGGREGATORS)
        self.aggr = aggr
        width = in_channels if aggr_channels is None else whole_number("model.aggr_channels", aggr_channels)
        self.lin = Projection(in_channels, width) if aggr == "pool" else None
        self.lstm = NeighbourLSTM(in_channels, width) if aggr == "lstm" else None
        self.lin_l = Projection(width if self.lin or self.lstm else in_channels, out_channels)
        self.lin_r = Projection(in_channels, out_channels, bias=False)
        self.is_plain = type(self) is SAGE and aggr == "mean"

    def connect(self, graph: Graph) -> Adjacency:
        adjacency = super().connect(graph)
        if self.aggr != "mean":
            return adjacency.unweighted()
        return adjacency.scale_rows(adjacency.row_sums().reciprocal_().nan_to_num_(posinf=0))

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        return self._from_neighbours(x, adjacency).add_(adjacency.of_targets(x, self.lin_r))

    def _from_neighbours(self, x: Features, adjacency: Adjacency) -> Tensor:
        if self.aggr == "mean":
            return self.lin_l.aggregate(x, adjacency)
        if self.lstm:
            return self.lin_l(self.lstm(x, adjacency))
        return self.lin_l(adjacency.reduce(row_max, self.lin(x).relu_() if self.lin else to_dense(x)))
