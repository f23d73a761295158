"""What a task asks of a model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import Linear, MessagePassing

from hoplab.models.layer import Layer
from hoplab.ops import Adjacency, Features

_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.SyncBatchNorm)


class Backbone(nn.Module):
    """Maps a graph to a vector for each node. The defaults take no shortcut, so they suit any model.

    Attributes:
        out_channels: The width of the output.
        pools: The output has a row for each graph instead.
        declared_hops: The value of `model.num_hops`.
    """

    out_channels: int
    pools: bool = False
    declared_hops: int | None = None

    @property
    def num_layers(self) -> int:
        """How many blocks `forward` takes."""
        return 1

    @property
    def num_hops(self) -> int | None:
        """How far a node's output reaches. None is the whole graph."""
        return self.declared_hops

    @property
    def sampled_hops(self) -> int | None:
        """How many hops a neighbour sample needs, or None if the model cannot read one."""
        return self.num_hops

    @cached_property
    def has_batch_norm(self) -> bool:
        """If so, every node affects every other in training."""
        return any(isinstance(module, _BATCH_NORMS) for module in self.modules())

    @property
    def is_plain(self) -> bool:
        """Whether a block's targets may lie anywhere among its sources."""
        return False

    @property
    def skips_unused_sources(self) -> bool:
        """Whether sources that no edge names cost nothing, so that all nodes can be passed as sources."""
        return False

    @property
    def reads_sparse(self) -> bool:
        """Whether `x` may be a `SparseMatrix` also where the blocks are PyG data."""
        return False

    @property
    def node_attributes(self) -> list[str]:
        """What an `Adjacency` must carry for the layers."""
        return []

    def connect(self, graph: Data) -> Adjacency | Data:
        """The whole graph in the form that `forward` reads. Each block is cut from it."""
        return graph

    def forward(self, x: Features, blocks: Sequence[Any]) -> Tensor:
        """Compute the outputs.

        Args:
            x: [nodes, in_channels] features of the first block's sources.
            blocks: An `Adjacency` for each layer, or the same PyG `Data` for each.

        Returns:
            [nodes, out_channels], for the last block's targets.
        """
        raise NotImplementedError

    def embed(self, x: Features, blocks: Sequence[Any]) -> Tensor:
        """The last hidden state. By default, that is the input of the last layer that has weights."""
        inputs: list[Any] = []
        handles = [
            layer.register_forward_pre_hook(
                lambda _, args, kwargs: inputs.append(args[0] if args else kwargs.get("x")), with_kwargs=True
            )
            for layer in _outermost_layers(self)
        ]
        try:
            out = self(x, blocks)
        finally:
            for handle in handles:
                handle.remove()
        is_hidden = (
            len(inputs) > 1 and isinstance(inputs[-1], Tensor) and inputs[-1].shape[:-1] == out.shape[:1]
        )
        return inputs[-1] if is_hidden else out


def _outermost_layers(module: nn.Module) -> list[nn.Module]:
    if isinstance(module, nn.Linear | Linear | MessagePassing | Layer):
        return [module] if any(True for _ in module.parameters()) else []
    return [layer for child in module.children() for layer in _outermost_layers(child)]
