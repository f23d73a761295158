"""PyG as its examples are written, and PyG as an expert tunes it."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import (
    GATConv,
    GATv2Conv,
    GCNConv,
    GINConv,
    GINEConv,
    SAGEConv,
    TransformerConv,
    global_mean_pool,
)
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, degree, negative_sampling, spmm, to_torch_csr_tensor

from benchmarks.peer import Member, Peer


class PyG(Peer):
    is_tuned = has_sparse_features = False

    def make_layer(self, in_channels: int, out_channels: int, heads: int) -> nn.Module:
        if self.model == "gatv2":
            return GATv2Conv(in_channels, out_channels // heads, heads, dropout=self.case.attention_dropout)
        if self.model == "TransformerConv":
            return TransformerConv(in_channels, out_channels // heads, heads)
        if self.model in ("sage-max", "sage-pool"):
            return SAGEConv(in_channels, out_channels, "max", project=self.model == "sage-pool")
        if self.model in ("gin", "GINEConv"):
            mlp = nn.Sequential(
                nn.Linear(in_channels, out_channels), nn.ReLU(), nn.Linear(out_channels, out_channels)
            )
            return (
                GINConv(mlp)
                if self.model == "gin"
                else PairedGINEConv(mlp, edge_dim=self.data.edge_attr.shape[1])
            )
        if self.model == "gat":
            options = {"dropout": self.case.attention_dropout, "add_self_loops": not self.is_tuned}
            return GATConv(in_channels, out_channels // heads, heads, **options)
        if self.model in ("gcn", "GCNConv"):
            return GCNConv(
                in_channels, out_channels, cached=self.case.task != "graph", normalize=not self.is_tuned
            )
        return (ProjectingSAGEConv if self.is_tuned else SAGEConv)(in_channels, out_channels)

    def make_graph(self, edge_index: Tensor, num_nodes: int) -> Any:
        return edge_index

    def make_loader(self, graphs: list[Member], shuffle: bool) -> Iterable[Any]:
        members = [Data(*parts, y=y.view(1)) for *parts, y in graphs]
        return DataLoader(members, self.case.batch_size, shuffle)

    def classify_graphs(self, batch: Any) -> tuple[Tensor, Tensor]:
        batch = batch.to(self.device)
        graph = self.make_graph(batch.edge_index, batch.num_nodes)
        graph = {"GINEConv": (graph, batch.edge_attr), "gn": (graph, batch.batch, batch.num_graphs)}.get(
            self.model, graph
        )
        states = self.network(batch.x, graph)
        return self.network.head(global_mean_pool(states, batch.batch)), batch.y

    def draw_negatives(self, count: int) -> Tensor:
        if self.is_tuned:
            return super().draw_negatives(count)
        return negative_sampling(self.data.edge_index.to(self.device), len(self.data.x), count)


class DensePyG(PyG):
    """A tuned loop on dense features and `edge_index`, for layers that take no other form."""

    is_tuned = True


class TunedPyG(PyG):
    """The adjacency is a CSR matrix that is normalised once. GATConv has no fused form, so it keeps edges."""

    is_tuned = has_sparse_features = True

    def make_graph(self, edge_index: Tensor, num_nodes: int) -> Any:
        if self.model == "gat":
            return add_self_loops(edge_index, num_nodes=num_nodes)[0]
        if self.model in ("GINEConv", "TransformerConv"):
            return edge_index
        if self.model in ("gcn", "GCNConv"):
            edge_index, weight = gcn_norm(edge_index, num_nodes=num_nodes)
        else:
            weight = 1 / degree(edge_index[1], num_nodes)[edge_index[1]]
        return to_torch_csr_tensor(edge_index.flip(0), weight, num_nodes)


class PairedGINEConv(GINEConv):
    def forward(self, x: Tensor, graph: tuple[Tensor, Tensor]) -> Tensor:
        return super().forward(x, *graph)


class ProjectingSAGEConv(SAGEConv):
    """Aggregates on the narrow side of its projection."""

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        if self.in_channels <= self.out_channels:
            return self.lin_l(spmm(adjacency, x)) + self.lin_r(x)
        return spmm(adjacency, x @ self.lin_l.weight.T) + self.lin_l.bias + self.lin_r(x)
