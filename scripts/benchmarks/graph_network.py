"""`model=gn` as one would write it with PyG, which has no such layer: each update reads its inputs joined."""

from typing import Any

import torch
from torch import Tensor, nn


class GNNetwork(nn.Module):
    """It has hoplab's state dict, for data with no edge features."""

    def __init__(self, peer: Any) -> None:
        super().__init__()
        width, self.is_pooled = peer.case.hidden, peer.case.task == "graph"
        self.stem = nn.Linear(peer.data.x.shape[1], width)
        self.layers = nn.ModuleList(Block(width, is_first=depth == 0) for depth in range(peer.case.layers))
        self.head = nn.Linear(2 * width, int(peer.data.y.max()) + 1)

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        edge_index, batch, count = graph if self.is_pooled else (graph, graph.new_zeros(len(x)), 1)
        x, edges, graphs = self.stem(x).relu(), [], []
        for block in self.layers:
            x, edges, graphs = block(x, edges, graphs, edge_index, batch, count)
        x = torch.cat([x, graphs[0][batch]], dim=1)
        return x if self.is_pooled else self.head(x)


class Block(nn.Module):
    """The first block has no earlier edge states or global states, so those come as lists of none or one."""

    def __init__(self, width: int, is_first: bool) -> None:
        super().__init__()
        for name, inputs in {
            "edge": 2 if is_first else 4,
            "node": 3 - is_first,
            "global": 3 - is_first,
        }.items():
            self.add_module(f"{name}_update", nn.ModuleDict({"first": nn.Linear(inputs * width, width)}))

    def forward(
        self,
        x: Tensor,
        edges: list[Tensor],
        graphs: list[Tensor],
        edge_index: Tensor,
        batch: Tensor,
        count: int,
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        from torch_geometric.utils import scatter  # DGL's side shares the loop, and must not import PyG

        source, target = edge_index
        owners = batch[target]
        ends = [x.index_select(0, source), x.index_select(0, target)]
        inputs = [*edges, *ends, *(state.index_select(0, owners) for state in graphs)]
        new = self.edge_update.first(torch.cat(inputs, dim=1)).relu()
        inputs = [
            scatter(new, target, 0, len(x), "mean"),
            x,
            *(state.index_select(0, batch) for state in graphs),
        ]
        x = self.node_update.first(torch.cat(inputs, dim=1))
        inputs = [scatter(new, owners, 0, count, "mean"), scatter(x, batch, 0, count, "mean"), *graphs]
        return x.relu(), [new], [self.global_update.first(torch.cat(inputs, dim=1)).relu()]
