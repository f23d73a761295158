"""A trained backbone whose edges and features can be turned down, in the form that PyG's explainers take."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import MessagePassing

from hoplab.models import Backbone
from hoplab.models.calling import forget_graph
from hoplab.models.conv.attention import AttentionLayer
from hoplab.ops import Adjacency, Features, SparseMatrix


@dataclass(frozen=True, eq=False)
class ReceptiveField:
    """All that one prediction depends on."""

    nodes: Tensor  # the number in the whole graph of each row of `x`
    x: Features
    blocks: list[Any]
    focus: Tensor  # the rows that the prediction is about; none for a whole graph
    outputs: Callable[[Tensor], Tensor]  # from the backbone's output to one row of logits, or one value


class MaskedModel(nn.Module):
    """Called with a mask for each feature, as `x`, and with `edge_index`, whose masks PyG sets.

    A mask scales the messages along its edge after they are normalised, as in PyG's own layers. The two
    directions of an undirected edge share one. Self-loops have none. Masks stand in for the features
    themselves so that sparse ones stay sparse.
    """

    def __init__(self, backbone: Backbone, field: ReceptiveField, is_undirected: bool) -> None:
        super().__init__()
        self.field, self.masks = field, _EdgeMasks()
        self.edge_index, self._edge_of_entry = _distinct_edges(field, is_undirected)
        self.attention: list[Tensor] = []  # of the last call: [entries, heads] for each layer
        backbone = copy.deepcopy(backbone)
        forget_graph(backbone)
        for layer in backbone.requires_grad_(False).modules():
            if isinstance(layer, AttentionLayer):
                layer.recorded = self.attention
        # It is no submodule, or PyG would put its masks straight on any PyG layer inside.
        self._backbone = (backbone,)

    @property
    def open_features(self) -> Tensor:
        return torch.ones(1, self.field.x.shape[-1])

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        self.attention.clear()
        (backbone,), masks, blocks = self._backbone, torch.cat([self.masks(edge_index), torch.ones(1)]), []
        for block in self.field.blocks:
            mask = masks.index_select(0, self._edge_of_entry[id(block)])
            if isinstance(block, Adjacency):
                block = replace(block, mask=mask)
            else:
                set_masks(backbone, mask, block.edge_index, apply_sigmoid=False)
            blocks.append(block)
        return self.field.outputs(backbone(_scale_columns(self.field.x, x[0]), blocks))


class _EdgeMasks(MessagePassing):
    """Sends a 1 along each edge and returns what arrives, which is the mask that an explainer has set."""

    def __init__(self) -> None:
        super().__init__(aggr=None, node_dim=0)

    def forward(self, edge_index: Tensor) -> Tensor:
        return self.propagate(edge_index, ones=torch.ones(edge_index.shape[1]))

    def message(self, ones: Tensor) -> Tensor:
        return ones

    def aggregate(self, inputs: Tensor) -> Tensor:
        return inputs


def has_maskable_features(x: Features) -> bool:
    """Integer codes cannot be turned down."""
    return isinstance(x, SparseMatrix) or (
        x.is_floating_point() and x.dim() == 2 and x.layout == torch.strided
    )


def _distinct_edges(field: ReceptiveField, is_undirected: bool) -> tuple[Tensor, dict[int, Tensor]]:
    """The edges that any layer reads, and which of them each entry is. Loops get the place after the last."""
    edges, size = {id(block): block.edge_index for block in field.blocks}, len(field.nodes)
    source, target = torch.cat(list(edges.values()), dim=1)
    if is_undirected:
        source, target = source.minimum(target), source.maximum(target)
    keys, places = (
        (source * size + target).masked_fill_(source == target, size**2).unique(return_inverse=True)
    )
    keys = keys[keys < size**2]
    by_block = places.split([ends.shape[1] for ends in edges.values()])
    return torch.stack([keys // size, keys % size]), dict(zip(edges, by_block, strict=True))


def _scale_columns(x: Features, factors: Tensor) -> Features:
    if not has_maskable_features(x) or (not factors.requires_grad and (factors == 1).all()):
        return x
    if isinstance(x, Tensor):
        return x * factors
    return SparseMatrix(x.pattern, x.values * factors.index_select(0, x.pattern.col))
