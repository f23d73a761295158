"""A trained graph neural network that needs only torch and PyTorch Geometric.

    from model import load
    outputs = load()(x, edge_index)

`model.json` lists its parts, features and classes, and `model.pt` holds its weights.
"""

import json
import warnings
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import (
    add_self_loops,
    remove_self_loops,
    scatter,
    softmax,
    to_torch_csr_tensor,
    to_undirected,
)

DESCRIPTION_FILE, WEIGHTS_FILE = "model.json", "model.pt"
# `edge_index`, `batch`, the other inputs that were given, and what one layer leaves for the next.
Graph = dict[str, Any]
_MAX_DENSE_VALUES = 2**29  # larger features stay sparse, which linear layers can read


def load(folder: str | Path | None = None) -> "PlainModel":
    """The model in `folder`, or beside this file, on the CPU and in evaluation mode."""
    folder = Path(__file__).parent if folder is None else Path(folder)
    description = json.loads((folder / DESCRIPTION_FILE).read_text(encoding="utf-8"))
    return restore(description, torch.load(folder / WEIGHTS_FILE, map_location="cpu", weights_only=True))


def restore(description: dict[str, Any], weights: dict[str, Tensor]) -> "PlainModel":
    model = PlainModel(description)
    if any(weight.dtype == torch.float64 for weight in weights.values()):
        model.double()
    model.load_state_dict(weights)
    return model.eval()


class PlainModel(nn.Module):
    """An encoder of nodes, then a readout for graphs or a decoder for pairs, if the task has one.

    Attributes:
        task: `node`, `graph`, `edge`, `link` or `embed`.
        feature_names: A name for each column of `x`.
        output_names: A name for each column of the logits or amounts.
        class_names: The classes of each label column.
    """

    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__()
        self.description, self.task = description, description["task"]
        self.feature_names, self.output_names = description["feature_names"], description["output_names"]
        self.class_names = description["class_names"]
        self.encoder, self.readout, self.decoder, self.bonus = (
            build(description.get(part)) for part in ("encoder", "readout", "decoder", "bonus")
        )

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        batch: Tensor | None = None,
        **others: Tensor,
    ) -> Tensor:
        """Logits or amounts for each node or graph. The tasks `edge`, `link` and `embed` give embeddings.

        Args:
            x: [nodes, features], dense or sparse.
            edge_index: [2, edges] sources and targets. An undirected edge is listed in both directions.
            edge_weight: [edges], by default ones.
            edge_attr: [edges, edge features], if the model was trained on some.
            batch: [nodes], the graph of each node. By default all are in one.
            others: Further attributes that the model reads, such as `edge_type` or `pos`.
        """
        out = self.node_outputs(x, edge_index, edge_weight, edge_attr, batch, **others)
        if self.readout is not None:
            out = self.readout(out, edge_index.new_zeros(len(out)) if batch is None else batch)
        return self._in_units(out) if self.decoder is None else out

    def node_outputs(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        batch: Tensor | None = None,
        **others: Tensor,
    ) -> Tensor:
        """What the encoder gives, before any readout or change of units."""
        x, graph = self._features(x), self._inputs(edge_weight=edge_weight, edge_attr=edge_attr, **others)
        graph["edge_index"] = edge_index.long()
        graph["batch"] = graph["edge_index"].new_zeros(len(x)) if batch is None else batch
        return self.encoder(x, graph)

    def score(
        self, z: Tensor, pairs: Tensor, pair_attr: Tensor | None = None, edge_index: Tensor | None = None
    ) -> Tensor:
        """From node embeddings `z`, a logit for each of [2, pairs] links, or a row for each labelled edge.

        `pair_attr` is [pairs, features], for an edge task whose edges have features of their own. A link
        model that reads common neighbours finds them in `edge_index`.
        """
        if self.decoder is None:
            raise ValueError(f"A {self.task} model scores no pairs. Call the model itself.")
        own = [] if pair_attr is None else [_columns(pair_attr).to(z.dtype)]
        if sum(part.shape[1] for part in own) != (width := self.description["pair_features"]):
            raise ValueError(f"The model was trained on {width} features of a pair. Match that in pair_attr.")
        out = self.decoder(z[pairs[0]], z[pairs[1]], *own)
        if self.bonus is None:
            return self._in_units(out)
        if edge_index is None:
            raise ValueError("The model reads common neighbours. Pass edge_index=... too.")
        return out + self.bonus(pairs, edge_index, len(z))

    def probabilities(self, logits: Tensor) -> Tensor:
        """Of each class within its label column, of each label that may apply, or of each link."""
        if self.description["target"] == "regression":
            raise ValueError("The model predicts amounts, which have no probabilities. Use them as they are.")
        if self.description["target"] != "class":
            return logits.sigmoid()
        columns = logits.split([len(names) for names in self.class_names.values()], dim=1)
        return torch.cat([column.softmax(1) for column in columns], dim=1)

    def _features(self, x: Tensor) -> Tensor:
        x = _columns(x).to(next(self.parameters(), x).dtype)
        if x.shape[1] != len(self.feature_names):
            raise ValueError(
                f"x has {x.shape[1]} columns. Give it the {len(self.feature_names)} feature_names."
            )
        if width := self.description["normalized_columns"]:  # rows that sum to 1 already stay as they are
            x = x.to_dense()
            x = torch.cat([F.normalize(x[:, :width], p=1, dim=1), x[:, width:]], dim=1)
        return x

    def _inputs(self, **given: Tensor | None) -> Graph:
        graph = {name: value for name, value in given.items() if value is not None}
        required, optional = self.description["required_inputs"], self.description["optional_inputs"]
        if missing := [name for name in required if name not in graph]:
            raise ValueError(f"The model was trained with {missing[0]}. Pass {missing[0]}=... too.")
        for name in graph.keys() - {*required, *optional}:
            warnings.warn(f"The model does not read {name}.", stacklevel=2)
            del graph[name]
        for name, value in graph.items():
            if value.is_floating_point() or name in ("edge_weight", "edge_attr"):
                graph[name] = value.to(next(self.parameters(), value).dtype)
        return graph | ({"edge_attr": _columns(graph["edge_attr"])} if "edge_attr" in graph else {})

    def _in_units(self, out: Tensor) -> Tensor:
        if self.description["target"] != "regression":
            return out
        out = out.double()  # a large mean would swallow the digits of a float32
        return out * out.new_tensor(self.description["scale"]) + out.new_tensor(self.description["mean"])


class PlainStack(nn.Module):
    """Layers in turn. Each hidden one is followed by its norm, its skip connection and the activation."""

    def __init__(
        self,
        layers: list[nn.Module],
        num_hidden: int,
        act: nn.Module,
        norms: list[nn.Module],
        skips: list[nn.Module],
        stem: nn.Module | None,
        jk: str | nn.Module | None,
        head: nn.Module | None,
    ) -> None:
        super().__init__()
        self.stem, self.layers = stem, nn.ModuleList(layers)
        self.norms, self.skips = nn.ModuleList(norms), nn.ModuleList(skips)
        self.num_hidden, self.act, self.jk, self.head = num_hidden, act, jk, head

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        if self.stem is not None:
            x = graph["x_0"] = self.act(self.stem(x))
        states = []
        for depth, layer in enumerate(self.layers):
            out = layer(x, graph)
            if depth == self.num_hidden:
                return out
            out = self.norms[depth](out) if self.norms else out
            x = self.act(out + self.skips[depth](x).to_dense() if self.skips else out)
            states.append(x)
        if isinstance(self.jk, nn.Module):
            x = self.jk(states)
        elif self.jk == "cat":
            x = torch.cat(states, dim=1)
        elif self.jk:
            x = torch.stack(states).amax(0) if self.jk == "max" else torch.stack(states).sum(0)
        if "global_state" in graph:
            x = torch.cat([x, graph["global_state"][graph["batch"]]], dim=1)
        return x if self.head is None else self.head(x)


class PlainChain(nn.Module):
    """Steps that each read the graph, one after another."""

    def __init__(self, steps: list[nn.Module]) -> None:
        super().__init__()
        self.steps = nn.ModuleList(steps)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        for step in self.steps:
            x = step(x, graph)
        return x


class PlainCall(nn.Module):
    """Calls a module of torch or PyG. `arguments` names the input that goes to each of its keywords."""

    def __init__(
        self,
        module: nn.Module,
        arguments: dict[str, str],
        method: str = "forward",
        sorts_edges: bool = False,
        reads_sparse: bool = False,
    ) -> None:
        super().__init__()
        self.module, self.arguments, self.method = module, arguments, method
        self.sorts_edges, self.reads_sparse = sorts_edges, reads_sparse

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        inputs = graph | {"x": x if self.reads_sparse or x.numel() > _MAX_DENSE_VALUES else x.to_dense()}
        if self.sorts_edges:  # some aggregations need them in the order of their targets
            order = graph["edge_index"][1].argsort(stable=True)
            for name in (name for name in graph if name.startswith("edge_")):
                inputs[name] = graph[name][:, order] if name == "edge_index" else graph[name][order]
        if "adj_t" in self.arguments.values():
            inputs["adj_t"] = to_torch_csr_tensor(graph["edge_index"].flip(0), _weights(graph, x), len(x))
        function = self.module if self.method == "forward" else getattr(self.module, self.method)
        out = function(
            **{name: inputs[source] for name, source in self.arguments.items() if source in inputs}
        )
        return _columns(out[0] if isinstance(out, tuple | list) else out)


class PlainSkipGCN(nn.Module):
    """`GCNConv`, plus a linear map of the node itself."""

    def __init__(self, conv: nn.Module, skip: nn.Module) -> None:
        super().__init__()
        self.conv, self.skip = conv, skip

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        return self.conv(x, graph) + self.skip(x)


class PlainSAGE(nn.Module):
    """`SAGEConv` with edge weights. They weigh the mean, and a maximum leaves out edges of weight 0."""

    def __init__(self, aggr: str, lin_l: nn.Linear, lin_r: nn.Linear, lin: nn.Linear | None) -> None:
        super().__init__()
        self.aggr, self.lin, self.lin_l, self.lin_r = aggr, lin, lin_l, lin_r

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        edge_index, weight = graph["edge_index"], _weights(graph, x)
        if self.aggr == "mean":
            shares = _shares(weight, edge_index[1], len(x))
            neighbours = _sum_neighbours(x @ self.lin_l.weight.T, edge_index, shares) + self.lin_l.bias
        else:
            source, target = edge_index[:, weight != 0]
            messages = x.to_dense() if self.lin is None else self.lin(x).relu()
            neighbours = self.lin_l(scatter(messages[source], target, dim_size=len(x), reduce="max"))
        return neighbours + self.lin_r(x)


class PlainGIN(nn.Module):
    """`GINConv` around an MLP of two layers, with edge weights."""

    def __init__(self, eps: float, first: nn.Linear, second: nn.Linear) -> None:
        super().__init__()
        self.eps, self.first, self.second = eps, first, second

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        x = x @ self.first.weight.T
        summed = _sum_neighbours(x, graph["edge_index"], _weights(graph, x)) + (1 + self.eps) * x
        return self.second((summed + self.first.bias).relu())


class PlainAttention(nn.Module):
    """A `GATConv` or `GATv2Conv`, in which an edge counts as often as it weighs."""

    def __init__(self, conv: Any) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        edges, weight = remove_self_loops(graph["edge_index"], _weights(graph, x))
        edges, weight = add_self_loops(edges, weight, 1.0, len(x))
        conv, (source, target), shape = self.conv, edges, (len(x), self.conv.heads, -1)
        if isinstance(conv, pyg.GATConv):
            messages = conv.lin(x).view(shape)
            scores = (messages * conv.att_src).sum(2)[source] + (messages * conv.att_dst).sum(2)[target]
            scores = F.leaky_relu(scores, conv.negative_slope)
        else:
            messages, queries = conv.lin_l(x).view(shape), conv.lin_r(x).view(shape)
            scores = (F.leaky_relu(messages[source] + queries[target], conv.negative_slope) * conv.att).sum(2)
        shares = softmax(scores + weight.log().unsqueeze(1), target, num_nodes=len(x))
        out = scatter(messages[source] * shares.unsqueeze(2), target, dim_size=len(x))
        return (out.flatten(1) if conv.concat else out.mean(1)) + conv.bias


class PlainHops(nn.Module):
    """The weighted mean of `A^k x` over k from 0 to `K`, with GCN's adjacency, plus a bias."""

    def __init__(self, channels: int, K: int, hop_weight: float) -> None:
        super().__init__()
        self.K, self.hop_weight, self.bias = K, hop_weight, nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        edge_index, weight = gcn_norm(graph["edge_index"], _weights(graph, x), len(x))
        total = x
        for _ in range(self.K):
            total = x + self.hop_weight * _sum_neighbours(total, edge_index, weight)
        return total / sum(self.hop_weight**k for k in range(self.K + 1)) + self.bias


class PlainGN(nn.Module):
    """A graph network block. It returns the nodes, and leaves the edges and global states in `graph`."""

    def __init__(
        self,
        edge_update: nn.Module | None,
        node_update: nn.Module | None,
        global_update: nn.Module | None,
        reductions: dict[str, str],
    ) -> None:
        super().__init__()
        self.edge_update, self.node_update, self.global_update = edge_update, node_update, global_update
        self.reductions = reductions

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        (source, target), batch, weight = graph["edge_index"], graph["batch"], _weights(graph, x)
        edges, state, count = graph.get("edge_attr"), graph.get("global_state"), int(batch.max()) + 1
        by_node = None if state is None else state[batch]
        if self.edge_update is not None:
            by_edge = None if by_node is None else by_node[target]
            edges = graph["edge_attr"] = self.edge_update(_join(edges, x[source], x[target], by_edge)).relu()
        if self.node_update is not None:
            x = self.node_update(
                _join(self._reduce("edge_to_node", edges, weight, target, len(x)), x, by_node)
            )
        if self.global_update is not None:
            of_edges = self._reduce("edge_to_global", edges, weight, batch[target], count)
            of_nodes = self._reduce("node_to_global", x, x.new_ones(len(x)), batch, count)
            graph["global_state"] = self.global_update(_join(of_edges, of_nodes, state)).relu()
        return x

    def _reduce(self, name: str, rows: Any, weight: Tensor, groups: Tensor, count: int) -> Tensor | None:
        if not (reduce := self.reductions.get(name)):
            return None
        if reduce == "mean":
            weight, reduce = _shares(weight, groups, count), "sum"
        return scatter(rows * weight.unsqueeze(1), groups, dim_size=count, reduce=reduce)


class PlainReadout(nn.Module):
    """Pools each graph's nodes, then applies an MLP."""

    def __init__(self, pooling: str, mlp: nn.Module) -> None:
        super().__init__()
        self.pooling, self.mlp = pooling, mlp

    def forward(self, x: Tensor, batch: Tensor) -> Tensor:
        return self.mlp(scatter(x, batch, reduce=self.pooling))


class PlainLinkDecoder(nn.Module):
    """The dot product of two embeddings, their scaled cosine, or an MLP of their elementwise product."""

    def __init__(
        self, cosine: bool = False, scale: float = 1.0, offset: float = 0.0, mlp: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.cosine, self.scale, self.offset, self.mlp = cosine, scale, offset, mlp

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        product = F.normalize(source) * F.normalize(target) if self.cosine else source * target
        return (product if self.mlp is None else self.mlp(product)).sum(1) * self.scale + self.offset


class PlainOverlap(nn.Module):
    """What common neighbours add to a logit, by their count, Adamic-Adar and resource allocation."""

    def __init__(self, weights: list[float], scales: list[float]) -> None:
        super().__init__()
        self.weights, self.scales = weights, scales

    def forward(self, pairs: Tensor, edge_index: Tensor, num_nodes: int) -> Tensor:
        edges = to_undirected(remove_self_loops(edge_index.long())[0], num_nodes=num_nodes)
        ones = torch.ones_like(edges[0], dtype=torch.float32)
        links = torch.sparse_coo_tensor(edges, ones, (num_nodes, num_nodes), check_invariants=False)
        degree = edges[0].bincount(minlength=num_nodes).clamp(min=2).float()
        common = links.index_select(0, pairs[0]) * links.index_select(0, pairs[1])
        sums = common @ torch.stack([torch.ones_like(degree), 1 / degree.log(), 1 / degree], dim=1)
        return (sums * sums.new_tensor(self.scales)).log1p() @ sums.new_tensor(self.weights)


class PlainEdgeDecoder(nn.Module):
    """An MLP of an edge's source, its target, their product and its own features."""

    def __init__(self, mlp: nn.Module) -> None:
        super().__init__()
        self.mlp = mlp

    def forward(self, source: Tensor, target: Tensor, features: Tensor | None = None) -> Tensor:
        return self.mlp(_join(source, target, source * target, features))


def build(part: Any) -> Any:
    """Turn each `{"class": ..., "options": ...}` within `part` into a module."""
    if isinstance(part, list):
        return [build(entry) for entry in part]
    if not isinstance(part, dict) or part.keys() != {"class", "options"}:
        return part
    options = {name: build(value) for name, value in part["options"].items()}
    if "deg" in options:  # PNA's histogram of degrees
        options["deg"] = torch.tensor(options["deg"])
    kind = find_class(part["class"])
    return kind(*options["modules"]) if kind is nn.Sequential else kind(**options)


def find_class(name: str) -> type[nn.Module]:
    """A module class of this file, of `torch.nn` or of `torch_geometric.nn`."""
    home, _, title = name.rpartition(".")
    homes = {"": globals(), "torch.nn": vars(nn), "torch_geometric.nn": vars(pyg.models) | vars(pyg)}
    kind = homes.get(home, {}).get(title)
    # PyG's Sequential would compile its arguments as code.
    if not isinstance(kind, type) or not issubclass(kind, nn.Module) or kind is pyg.Sequential:
        raise ValueError(f"Cannot build {name}. Use the versions of torch and PyG in {DESCRIPTION_FILE}.")
    return kind


def _weights(graph: Graph, x: Tensor) -> Tensor:
    if "edge_weight" in graph:
        return graph["edge_weight"]
    return torch.ones(graph["edge_index"].shape[1], dtype=x.dtype, device=x.device)


def _shares(weight: Tensor, groups: Tensor, count: int) -> Tensor:
    """Each weight over the sum of its group."""
    totals = scatter(weight, groups, dim_size=count)
    return weight / totals.masked_fill(totals == 0, 1)[groups]


def _sum_neighbours(x: Tensor, edge_index: Tensor, weight: Tensor) -> Tensor:
    return scatter(x[edge_index[0]] * weight.unsqueeze(1), edge_index[1], dim_size=len(x))


def _join(*parts: Tensor | None) -> Tensor:
    return torch.cat([part for part in parts if part is not None], dim=1)


def _columns(values: Tensor) -> Tensor:
    return values if values.dim() == 2 else values.reshape(len(values), values.shape[1:].numel())
