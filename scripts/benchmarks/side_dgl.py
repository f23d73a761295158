"""DGL on its fused kernels, called directly, so that degrees are counted once and features can be sparse."""

from collections.abc import Iterable, Iterator
from typing import Any

import dgl
import torch
import torch.nn.functional as F
from dgl import ops
from torch import Tensor, nn

from benchmarks.peer import Member, Peer


class DGL(Peer):
    def make_layer(self, in_channels: int, out_channels: int, heads: int) -> nn.Module:
        if self.model == "gat":
            return GAT(in_channels, out_channels // heads, heads, self.case.attention_dropout)
        return {"gcn": GCN, "sage": SAGE}[self.model](in_channels, out_channels)

    def make_graph(self, edge_index: Tensor, num_nodes: int) -> Any:
        graph = dgl.graph(tuple(edge_index.int()), num_nodes=num_nodes)
        graph = graph if self.model == "sage" else graph.add_self_loop()
        if self.model == "gcn":
            graph.ndata["scale"] = graph.in_degrees().float().rsqrt().unsqueeze(1)
        return graph

    def make_loader(self, graphs: list[Member], shuffle: bool) -> Iterable[Any]:
        members = [(self.make_graph(edge_index, len(x)), y) for x, edge_index, _, y in graphs]
        for (member, _), (x, *_) in zip(members, graphs, strict=True):
            member.ndata["x"] = x
        return dgl.dataloading.GraphDataLoader(members, batch_size=self.case.batch_size, shuffle=shuffle)

    def classify_graphs(self, batch: Any) -> tuple[Tensor, Tensor]:
        graph, y = (part.to(self.device) for part in batch)
        states = self.network(graph.ndata["x"], graph)
        return self.network.head(ops.segment_reduce(graph.batch_num_nodes(), states, "mean")), y

    def sampled_epochs(self) -> Iterator[float]:
        """Validation is one exact pass over the whole graph, which is the fastest way while it fits."""
        data = self.data
        graph = self.make_graph(data.edge_index, len(data.x)).long()  # its sampler crashes on int32
        sampler = dgl.dataloading.NeighborSampler(self.case.fanout[::-1])
        x, y, whole = data.x.to(self.device), data.y.to(self.device), graph.to(self.device)
        while True:
            self.network.train()
            for seeds in data.train[torch.randperm(len(data.train))].split(self.case.batch_size):
                sources, _, blocks = sampler.sample(graph, seeds)
                blocks = [block.to(self.device) for block in blocks]
                self.step(
                    F.cross_entropy(
                        self.network(x.index_select(0, sources.to(self.device)), blocks), y[seeds]
                    )
                )
            with torch.no_grad():
                loss = F.cross_entropy(self.network.eval()(x, whole)[data.val], y[data.val]).item()
            yield loss


class GCN(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lin = nn.Linear(in_channels, out_channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        scale = graph.ndata["scale"]
        if self.lin.in_features > self.lin.out_features:
            return torch.addcmul(self.bias, ops.copy_u_sum(graph, self.lin(x) * scale), scale)
        return torch.addcmul(self.bias, self.lin(ops.copy_u_sum(graph, x * scale)), scale)


class SAGE(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lin_l = nn.Linear(in_channels, out_channels)
        self.lin_r = nn.Linear(in_channels, out_channels, bias=False)

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        own = self.lin_r(x[: graph.num_dst_nodes()] if graph.is_block else x)
        if self.lin_l.in_features > self.lin_l.out_features and not graph.is_block:
            return ops.copy_u_mean(graph, x @ self.lin_l.weight.T) + self.lin_l.bias + own
        return self.lin_l(ops.copy_u_mean(graph, x)) + own


class GAT(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.lin = nn.Linear(in_channels, heads * out_channels, bias=False)
        self.att_src = nn.Parameter(torch.zeros(1, heads, out_channels))
        self.att_dst = nn.Parameter(torch.zeros(1, heads, out_channels))
        self.bias = nn.Parameter(torch.zeros(heads * out_channels))

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        messages = self.lin(x).unflatten(1, self.att_src.shape[1:])
        source, target = ((messages * vector).sum(2, keepdim=True) for vector in (self.att_src, self.att_dst))
        weights = ops.edge_softmax(graph, F.leaky_relu(ops.u_add_v(graph, source, target), 0.2))
        return (
            ops.u_mul_e_sum(graph, messages, F.dropout(weights, self.dropout, self.training)).flatten(1)
            + self.bias
        )
