"""A trained encoder whose edges and features can be turned down, in the form that PyG's explainers take."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import MessagePassing

from hoplab.models import GN, Encoder
from hoplab.models.conv.attention import AttentionLayer
from hoplab.models.conv.pyg import PyGLayer
from hoplab.ops import Adjacency, Features, Reduction, SparseMatrix


@dataclass(frozen=True, eq=False)
class Field:
    """All that one prediction depends on."""

    nodes: Tensor  # the number in the whole graph of each row of `x`
    x: Features
    blocks: list[Adjacency]
    focus: Tensor  # the rows that the prediction is about; none for a whole graph
    logits: Callable[[Tensor], Tensor]  # from the encoder's output to one row


class MaskedModel(nn.Module):
    """Called with a gate for each feature, as `x`, and with `edge_index`, whose masks PyG sets.

    A gate scales the messages along its edge after they are normalised, as in PyG's own layers. The two
    directions of an undirected edge share one. Self-loops have none. Gates stand in for the features
    themselves so that sparse ones stay sparse.
    """

    def __init__(self, encoder: Encoder, field: Field, is_undirected: bool) -> None:
        super().__init__()
        self.field, self.masks = field, _EdgeMasks()
        self.edge_index, self._edge_of_entry = _distinct_edges(field, is_undirected)
        self.attention: list[Tensor] = []  # of the last call: [entries, heads] for each layer
        self._gates = torch.ones(0)
        encoder = copy.deepcopy(encoder).requires_grad_(False)
        for layer in set(encoder.layers):
            layer.register_forward_pre_hook(self._gate_layer)
        # It is no submodule, or PyG would put its masks straight on any PyG layer inside.
        self._encode = encoder.forward

    @property
    def open_features(self) -> Tensor:
        return torch.ones(1, self.field.x.shape[1])

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        self.attention = []
        self._gates = torch.cat([self.masks(edge_index), torch.ones(1)])
        return self.field.logits(self._encode(_scale_columns(self.field.x, x[0]), self.field.blocks))

    def _gate_layer(self, layer: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        x, adjacency, *carried = arguments
        gates = self._gates.index_select(0, self._edge_of_entry[adjacency])
        if isinstance(layer, AttentionLayer):
            vars(layer)["combine"] = partial(self._combine, layer, gates)
        elif isinstance(layer, GN):
            for name in ("edge_to_node", "edge_to_global"):
                if reduction := getattr(layer, name):
                    setattr(layer, name, _GatedReduction(getattr(reduction, "plain", reduction), gates))
        elif isinstance(layer, PyGLayer):
            set_masks(layer.conv, gates, adjacency.edge_index, apply_sigmoid=False)
        else:
            adjacency = replace(adjacency, values=adjacency.values * gates)
        return x, adjacency, *carried

    def _combine(
        self, layer: AttentionLayer, gates: Tensor, messages: Tensor, weights: Tensor, adjacency: Adjacency
    ) -> Tensor:
        self.attention.append(weights.detach())
        return type(layer).combine(layer, messages, weights * gates.unsqueeze(1), adjacency)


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


@dataclass(frozen=True)
class _GatedReduction:
    plain: Reduction
    gates: Tensor

    def __call__(self, groups: SparseMatrix, edges: Tensor) -> Tensor:
        return self.plain(groups, edges * self.gates.unsqueeze(1))


def _distinct_edges(field: Field, is_undirected: bool) -> tuple[Tensor, dict[Adjacency, Tensor]]:
    """The edges that any layer reads, and which of them each entry is. Loops get the place after the last."""
    blocks, size = list(dict.fromkeys(field.blocks)), len(field.nodes)
    source, target = torch.cat([block.edge_index for block in blocks], dim=1)
    if is_undirected:
        source, target = source.minimum(target), source.maximum(target)
    keys, places = (
        (source * size + target).masked_fill_(source == target, size**2).unique(return_inverse=True)
    )
    keys = keys[keys < size**2]
    by_block = places.split([len(block.values) for block in blocks])
    return torch.stack([keys // size, keys % size]), dict(zip(blocks, by_block, strict=True))


def _scale_columns(x: Features, factors: Tensor) -> Features:
    if not factors.requires_grad and (factors == 1).all():
        return x
    if isinstance(x, Tensor):
        return x * factors
    return SparseMatrix(x.pattern, x.values * factors.index_select(0, x.pattern.col))
