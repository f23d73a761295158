"""The GCN layer of Luo, Shi and Wu (2024), "Classic GNNs are strong baselines"."""

from torch import Tensor

from hoplab.models.conv.gcn import GCN
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features


class SkipGCN(GCN):
    """Adds a linear map of a node's own state before the stack's norm, where the stack's skip comes after."""

    is_plain = True

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels)
        self.skip = Projection(in_channels, out_channels, bias=False)

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        return self.skip.add_for_targets_(super().forward(x, adjacency), x, adjacency)
