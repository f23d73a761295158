"""The base class of layers that run on hoplab's sparse operators."""

from typing import Any, ClassVar

from torch import Tensor, nn
from torch_geometric.data import Data

from hoplab.ops import Adjacency, Features, LayerwiseBlock


class Layer(nn.Module):
    """One round of message passing in the `Encoder` stack.

    The constructor is given `in_channels`, `out_channels` and `edge_dim` if it names them. `forward` is
    also given each node attribute that it names, such as `pos` or `batch`, with a row for each source.

    Two shortcuts are off until a class declares them. A subclass does not inherit a declaration.

    Attributes:
        num_hops: Set it to 1 if a target's output depends only on itself and its neighbours. A step then
            computes only the nodes that its loss depends on.
        is_plain: Set it if, in addition, the layer draws no random numbers, reads neighbours only through
            `adjacency @ x` and a target's own row only through `adjacency.of_targets`. Features are then
            read where they lie, with no copy.
    """

    num_hops: int | None = None
    is_plain: bool = False
    reads_pyg: ClassVar[bool] = False  # `connect` gives PyG data, and not an `Adjacency`

    @classmethod
    def edge_inputs(cls, options: dict[str, Any]) -> set[str]:
        """The edge attributes that the layer reads, given its constructor's `options`."""
        return {"edge_weight"}

    def connect(self, graph: Data) -> Adjacency:
        """Build the whole graph's adjacency as this layer reads it. It is called once in a run."""
        return Adjacency.merged(graph.edge_index, graph.edge_weight, graph.num_nodes)

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        """Map the sources' features to the targets' outputs.

        Args:
            x: [sources, in_channels]. In the first layer it may be sparse, which `Projection` can read.
            adjacency: [targets, sources]. The targets are the first sources.

        Returns:
            [targets, out_channels]. If the layer `is_plain`, the stack changes it in place.
        """
        raise NotImplementedError


def declared(module: nn.Module, name: str) -> Any:
    """An attribute that the module or its own class sets. What a base class says of itself does not count."""
    return getattr(module, name) if name in vars(module) or name in vars(type(module)) else None


def run_layer(layer: nn.Module, x: Features, block: Adjacency | Data, *carried: Any) -> Tensor:
    """Call a layer on its whole block, or on one chunk of it at a time."""
    if isinstance(block, LayerwiseBlock):
        return block.apply(layer, x, *carried)
    return layer(x, block, *carried, **(block.attributes if isinstance(block, Adjacency) else {}))
