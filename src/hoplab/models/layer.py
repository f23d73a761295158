"""What the encoder stack asks of a layer."""

from typing import Any

from torch import Tensor, nn

from hoplab.data.graph import Graph
from hoplab.ops import Adjacency, Features, LayerwiseBlock


class Layer(nn.Module):
    """One round of message passing. It gets `in_channels`, `out_channels` and `edge_dim` if it takes them."""

    # A target's output depends only on its row of the adjacency, so other rows can be left out.
    is_local: bool = True
    # It reads neighbours only through weighted sums, and its own row only through `adjacency.of_targets`.
    # A layer says so for its exact type, as a subclass may do otherwise or draw random numbers.
    is_plain: bool = False

    def connect(self, graph: Graph) -> Adjacency:
        """Build the whole graph's adjacency as this layer reads it. It is called once per run."""
        return Adjacency.merged(graph.edge_index, graph.edge_weight, graph.num_nodes)

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        """Map the sources' features to the targets' outputs. The stack changes the result in place."""
        raise NotImplementedError


def run_layer(layer: nn.Module, x: Features, adjacency: Adjacency, *carried: Any) -> Tensor:
    """Call a layer on its whole adjacency, or on one piece of it at a time."""
    if isinstance(adjacency, LayerwiseBlock):
        return adjacency.apply(layer, x, *carried)
    return layer(x, adjacency, *carried)
