"""The bare training loop and the network that all peers share. Each peer brings its layers and graphs."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.cases import LEARNING_RATE, LINK_CHANNELS, Case
from benchmarks.graph_network import GNNetwork

Member = tuple[Tensor, Tensor, Tensor | None, Tensor]  # of a collection: x, edge_index, edge_attr and y


class Peer:
    is_tuned = True  # sparse features, fused Adam, cheap negatives, and validation batches made once
    has_sparse_features = True

    def __init__(self, case: Case, model: str, folder: Path, device: str) -> None:
        self.case, self.model, self.device = case, model, device
        self.data = SimpleNamespace(**torch.load(folder / "data.pt"))
        self.network = (GNNetwork if model == "gn" else Network)(self)
        self.network.load_state_dict(
            {_own_name(name): value for name, value in torch.load(folder / f"{model}.pt").items()}
        )
        self.network.to(device)
        self.optimizer = torch.optim.Adam(self.network.parameters(), LEARNING_RATE, fused=self.is_tuned)

    def make_layer(self, in_channels: int, out_channels: int, heads: int) -> nn.Module:
        """A module with the state dict of PyG's layer, called on `x, graph`."""
        raise NotImplementedError

    def make_graph(self, edge_index: Tensor, num_nodes: int) -> Any:
        raise NotImplementedError

    def make_loader(self, graphs: list[Member], shuffle: bool) -> Iterable[Any]:
        raise NotImplementedError

    def classify_graphs(self, batch: Any) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def sampled_epochs(self) -> Iterator[float]:
        raise NotImplementedError

    def draw_negatives(self, count: int) -> Tensor:
        return torch.randint(len(self.data.x), (2, count), device=self.device)

    def measure(self) -> tuple[list[float], float]:
        """Seconds for each epoch, and the lowest validation loss."""
        by_task = {"node": self._node_epochs, "link": self._link_epochs, "graph": self._graph_epochs}
        epochs, seconds = self.sampled_epochs() if self.case.fanout else by_task[self.case.task](), []
        loss = float("inf")
        for _ in range(self.case.epochs):
            start = time.perf_counter()
            loss = min(loss, next(epochs))  # a float, so a GPU has finished too
            seconds.append(time.perf_counter() - start)
        return seconds, loss

    def step(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()

    def _whole_graph(self) -> tuple[Tensor, Any]:
        x = self.data.x.to(self.device)
        if self.has_sparse_features and x.count_nonzero() < 0.05 * x.numel() * (
            3 if self.case.input_dropout else 1
        ):
            x = x.to_sparse_csr()
        return x, self.make_graph(self.data.edge_index.to(self.device), len(x))

    def _node_epochs(self) -> Iterator[float]:
        x, graph = self._whole_graph()
        y, train, val = (part.to(self.device) for part in (self.data.y, self.data.train, self.data.val))
        while True:
            self.step(F.cross_entropy(self.network.train()(x, graph)[train], y[train]))
            with torch.no_grad():
                loss = F.cross_entropy(self.network.eval()(x, graph)[val], y[val]).item()
            yield loss

    def _link_epochs(self) -> Iterator[float]:
        def loss_of(z: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
            a, b = torch.cat([positives, negatives], dim=1)
            y = (torch.arange(len(a), device=self.device) < positives.shape[1]).float()
            ends = (z.index_select(0, a), z.index_select(0, b)) if self.is_tuned else (z[a], z[b])
            return F.binary_cross_entropy_with_logits((ends[0] * ends[1]).sum(1), y)

        x, graph = self._whole_graph()
        train, *val = (
            part.to(self.device) for part in (self.data.train, self.data.val, self.data.val_negatives)
        )
        while True:
            self.step(loss_of(self.network.train()(x, graph), train, self.draw_negatives(train.shape[1])))
            with torch.no_grad():
                loss = loss_of(self.network.eval()(x, graph), *val).item()
            yield loss

    def _graph_epochs(self) -> Iterator[float]:
        data, bounds = self.data, self.data.node_ptr.tolist()
        owner = torch.bucketize(data.edge_index[0], data.node_ptr[1:], right=True)
        edges = owner.argsort(stable=True).split(owner.bincount(minlength=len(data.y)).tolist())
        graphs = [
            (
                data.x[bounds[g] : bounds[g + 1]],
                data.edge_index[:, edges[g]] - bounds[g],
                None if data.edge_attr is None else data.edge_attr[edges[g]],
                data.y[g],
            )
            for g in range(len(data.y))
        ]
        train = self.make_loader([graphs[g] for g in data.train], shuffle=True)
        val = self.make_loader([graphs[g] for g in data.val], shuffle=False)
        val = list(val) if self.is_tuned else val
        while True:
            self.network.train()
            for batch in train:
                self.step(F.cross_entropy(*self.classify_graphs(batch)))
            self.network.eval()
            with torch.no_grad():
                total = sum(F.cross_entropy(*self.classify_graphs(batch), reduction="sum") for batch in val)
            yield total.item() / len(data.val)


def _own_name(name: str) -> str:
    return name.removeprefix("encoder.").replace("readout.classifier.0", "head").replace(".conv.", ".")


class Network(nn.Module):
    def __init__(self, peer: Peer) -> None:
        super().__init__()
        case = self.case = peer.case
        self.act = F.elu if peer.model in ("gat", "gatv2") else F.relu
        out_channels = LINK_CHANNELS if case.task == "link" else int(peer.data.y.max()) + 1
        ends_in_layer = case.task != "graph" and not case.is_deep
        self.num_hidden = case.layers - ends_in_layer
        widths = [peer.data.x.shape[1]] + [case.hidden] * self.num_hidden
        self.layers = nn.ModuleList(peer.make_layer(width, case.hidden, case.heads) for width in widths[:-1])
        if ends_in_layer:
            self.layers.append(peer.make_layer(case.hidden, out_channels, 1))
        else:
            self.head = nn.Linear(case.hidden, out_channels)
        if case.is_deep:
            self.norms = nn.ModuleList(nn.BatchNorm1d(case.hidden) for _ in self.layers)
            self.skips = nn.ModuleList(
                [nn.Linear(widths[0], case.hidden), *(nn.Identity() for _ in widths[2:])]
            )

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        """`graph` may be a list with one graph for each layer."""
        x = self._drop(x, self.case.input_dropout)
        for depth, layer in enumerate(self.layers):
            out = layer(x, graph[depth] if isinstance(graph, list) else graph)
            if depth == self.num_hidden:
                return out
            if self.case.is_deep:
                out = self.norms[depth](out) + self.skips[depth](x)
            x = self._drop(self.act(out), self.case.dropout)
        return x if self.case.task == "graph" else self.head(x)

    def _drop(self, x: Tensor, rate: float) -> Tensor:
        if not rate or not self.training:
            return x
        if x.layout == torch.sparse_csr:
            return torch.sparse_csr_tensor(
                x.crow_indices(), x.col_indices(), F.dropout(x.values(), rate), x.shape
            )
        return F.dropout(x, rate)
