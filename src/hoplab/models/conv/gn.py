"""Battaglia et al. (2018), "Relational inductive biases, deep learning, and graph networks"."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from hoplab.errors import HoplabError, choose
from hoplab.models.layer import Layer
from hoplab.models.projection import Projection, first_rows
from hoplab.ops import REDUCTIONS, Adjacency, Features, Reduction, activate, linear, to_dense
from hoplab.ops.dense import add_linear_
from hoplab.ops.matrix import as_columns

_RELU = nn.ReLU()


@dataclass
class GraphState:
    """What a block reads and replaces besides the nodes: a row per edge, and a row per graph."""

    edges: Tensor | None = None
    graphs: Tensor | None = None


class Update(nn.Module):
    """An MLP on inputs side by side. Each can pass its share of the first layer before it is copied."""

    def __init__(self, inputs: dict[str, int], out_channels: int, num_layers: int) -> None:
        super().__init__()
        self.inputs = {name: width for name, width in inputs.items() if width}
        self.first = nn.Linear(sum(self.inputs.values()), out_channels)
        rest = [
            (nn.ReLU(inplace=True), Projection(out_channels, out_channels)) for _ in range(num_layers - 1)
        ]
        self.rest = nn.Sequential(*sum(rest, ()))

    def weights(self) -> dict[str, Tensor]:
        """The first layer's columns for each input."""
        return dict(zip(self.inputs, self.first.weight.split(list(self.inputs.values()), dim=1), strict=True))


class GN(Layer):
    """The graph network block: it updates edges, then nodes, then each graph's global state.

    An update of 0 layers or an aggregation of `None` is left out. The block at `depth` 0 reads the data's
    `edge_dim` edge features and no global state.
    """

    def __init__(
        self,
        out_channels: int,
        edge_dim: int = 0,
        depth: int = 0,
        edge_layers: int = 1,
        node_layers: int = 1,
        global_layers: int = 1,
        edge_to_node: str | None = "mean",
        edge_to_global: str | None = "mean",
        node_to_global: str | None = "mean",
        edge_channels: int | None = None,
    ) -> None:
        super().__init__()
        width = out_channels
        edge_channels = width if edge_channels is None else edge_channels
        edges_out = edge_channels if edge_layers else edge_dim
        edges_in = edges_out if depth else edge_dim
        graphs_in = width if depth and global_layers else 0
        self.edge_to_node = _reduction("edge_to_node", edge_to_node, bool(edges_out and node_layers))
        self.edge_to_global = _reduction("edge_to_global", edge_to_global, bool(edges_out and global_layers))
        self.node_to_global = _reduction("node_to_global", node_to_global, bool(global_layers))
        self._check_wiring(edge_layers, node_layers, global_layers)

        self.edge_update = self.node_update = self.global_update = None
        if edge_layers:
            inputs = {"edges": edges_in, "sources": width, "targets": width, "graphs": graphs_in}
            self.edge_update = Update(inputs, edges_out, edge_layers)
        if node_layers:
            inputs = {"edges": edges_out if self.edge_to_node else 0, "nodes": width, "graphs": graphs_in}
            self.node_update = Update(inputs, width, node_layers)
        if global_layers:
            edges, nodes = edges_out if self.edge_to_global else 0, width if self.node_to_global else 0
            self.global_update = Update(
                {"edges": edges, "nodes": nodes, "graphs": graphs_in}, width, global_layers
            )

    @property
    def num_hops(self) -> int | None:  # type: ignore[override]
        return None if self.global_update else 1

    @classmethod
    def edge_inputs(cls, options: dict[str, Any]) -> set[str]:
        return {"edge_weight", "edge_attr"}

    def connect(self, graph: Data) -> Adjacency:
        edge_attr = None if graph.edge_attr is None else as_columns(graph.edge_attr)
        adjacency = Adjacency.listed(graph.edge_index, graph.edge_weight, graph.num_nodes, edge_attr)
        adjacency.node_ptr = graph.ptr.int() if "ptr" in graph else None
        return adjacency

    def forward(self, x: Features, adjacency: Adjacency, state: GraphState | None = None) -> Tensor:
        """Return the new nodes, and put the new edges and global states into `state`."""
        assert state is not None, "GN needs stack: hoplab.models.GNEncoder"
        sources = to_dense(x)
        targets = adjacency.of_targets(sources)
        if state.edges is not None:
            # The targets are the first ones of the block before, so their edges are its first edges.
            state.edges = first_rows(state.edges, len(adjacency.values))
        if self.edge_update:
            state.edges = self._new_edges(self.edge_update, sources, targets, adjacency, state)
        nodes = self._new_nodes(self.node_update, targets, adjacency, state) if self.node_update else targets
        if self.global_update:
            state.graphs = self._new_graphs(self.global_update, nodes, adjacency, state)
        return nodes.clone() if nodes is targets else nodes

    def _new_edges(
        self, update: Update, sources: Tensor, targets: Tensor, adjacency: Adjacency, state: GraphState
    ) -> Tensor:
        weights = update.weights()
        by_target = linear(targets, weights["targets"], update.first.bias)
        if state.graphs is not None:
            by_target += adjacency.per_node(linear(state.graphs, weights["graphs"]))
        out = adjacency.ends @ torch.cat([linear(sources, weights["sources"]), by_target])
        if state.edges is not None:
            out = add_linear_(out, state.edges, weights["edges"])
        return activate(update.rest(out), _RELU, inplace=True)

    def _new_nodes(self, update: Update, nodes: Tensor, adjacency: Adjacency, state: GraphState) -> Tensor:
        weights = update.weights()
        out = linear(nodes, weights["nodes"], update.first.bias)
        if self.edge_to_node and state.edges is not None:
            incoming = self.edge_to_node(adjacency.edges_by_target, adjacency.with_mask(state.edges))
            out = add_linear_(out, incoming, weights["edges"])
        if state.graphs is not None:
            out += adjacency.per_node(linear(state.graphs, weights["graphs"]))
        return update.rest(out)

    def _new_graphs(self, update: Update, nodes: Tensor, adjacency: Adjacency, state: GraphState) -> Tensor:
        inputs = []
        if self.edge_to_global and state.edges is not None:
            inputs.append(self.edge_to_global(adjacency.edges_by_graph, adjacency.with_mask(state.edges)))
        if self.node_to_global:
            inputs.append(self.node_to_global(adjacency.nodes_by_graph, nodes))
        if state.graphs is not None:
            inputs.append(state.graphs)
        return update.rest(update.first(torch.cat(inputs, dim=1))).relu_()

    def _check_wiring(self, edge_layers: int, node_layers: int, global_layers: int) -> None:
        if not node_layers and not global_layers:
            raise HoplabError("The block has no output. Set model.node_layers or model.global_layers to 1.")
        if edge_layers and not (self.edge_to_node or self.edge_to_global):
            raise HoplabError(
                "No update reads the new edges. Set model.edge_layers=0, or give model.edge_to_node or "
                "model.edge_to_global an aggregation and its update a layer."
            )
        if global_layers and not (self.edge_to_global or self.node_to_global):
            raise HoplabError(
                "The global update has no input. Set model.node_to_global=mean, or model.global_layers=0."
            )


def _reduction(key: str, name: str | None, is_read: bool) -> Reduction | None:
    reduction = None if name is None else choose(f"model.{key}", name, REDUCTIONS)
    return reduction if is_read else None
