"""Hamilton, Ying and Leskovec (2017), "Inductive representation learning on large graphs"."""

from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Data

from hoplab.errors import unknown
from hoplab.models.conv.neighbour_lstm import NeighbourLSTM
from hoplab.models.layer import Layer
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features, SparseMatrix, activate, as_features, compact, row_max, to_dense

AGGREGATORS = ("mean", "max", "pool", "lstm")
_RELU = nn.ReLU()


class SAGE(Layer):
    """Has the outputs and the state dict of PyG's `SAGEConv`, whose `aggr="max", project=True` is `pool`.

    Edge weights make the mean a weighted one. The other aggregators read each neighbour once.
    """

    num_hops = 1

    def __init__(
        self, in_channels: int, out_channels: int, aggr: str = "mean", aggr_channels: int | None = None
    ) -> None:
        super().__init__()
        if aggr not in AGGREGATORS:
            raise unknown("model.aggr", aggr, AGGREGATORS)
        self.aggr = aggr
        width = in_channels if aggr_channels is None else aggr_channels
        self.lin = Projection(in_channels, width) if aggr == "pool" else None
        self.lstm = NeighbourLSTM(in_channels, width) if aggr == "lstm" else None
        self.lin_l = Projection(width if self.lin or self.lstm else in_channels, out_channels)
        self.lin_r = Projection(in_channels, out_channels, bias=False)

    @property
    def is_plain(self) -> bool:  # type: ignore[override]
        return self.aggr == "mean"

    @classmethod
    def edge_inputs(cls, options: dict[str, Any]) -> set[str]:
        return {"edge_weight"} if options.get("aggr", "mean") == "mean" else set()

    def connect(self, graph: Data) -> Adjacency:
        adjacency = super().connect(graph)
        if self.aggr != "mean":
            return adjacency.unweighted()
        return adjacency.scale_rows(adjacency.row_sums().reciprocal_().nan_to_num_(posinf=0))

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        return self.lin_r.add_for_targets_(self._from_neighbours(x, adjacency), x, adjacency)

    def _from_neighbours(self, x: Features, adjacency: Adjacency) -> Tensor:
        if self.aggr == "mean":
            return self.lin_l.aggregate(x, adjacency)
        if self.lstm:
            return self.lin_l(self.lstm(x, adjacency))
        if self.lin:
            return self.lin_l(row_max(adjacency, activate(self.lin(x), _RELU, inplace=True)))
        if x is not adjacency.constant_input:
            return self.lin_l(row_max(adjacency, to_dense(x)))
        return self.lin_l(adjacency.once(row_max, lambda: _compacted(row_max(adjacency, to_dense(x)), x)))


def _compacted(largest: Tensor, x: Features) -> Features:
    """The maximum of a few sparse rows is sparse too."""
    return as_features(compact(largest)) if isinstance(x, SparseMatrix) and largest.is_cpu else largest
