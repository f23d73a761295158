"""Any PyG layer as a layer of the stack."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from inspect import signature
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import DNAConv

from hoplab.data.selection import select_edges
from hoplab.errors import HoplabError
from hoplab.models.calling import arguments_of, call, trying
from hoplab.models.construction import DataFacts, Part, construct, small_mlp
from hoplab.models.layer import Layer
from hoplab.ops import Features, SparseMatrix, as_features
from hoplab.ops.kernels import has_kernel
from hoplab.ops.rerouting import Rerouting, as_tensor


class PyGLayer(Layer):
    """Builds a module by the names of its arguments, and calls it in the same way.

    A linear map comes before a module that keeps its input's width, and after one that misses the width.
    """

    reads_pyg = True

    def __init__(
        self,
        module_type: Callable[..., nn.Module],
        options: Mapping[str, Any],
        facts: DataFacts,
        in_channels: int,
        out_channels: int,
        width: int,
        depth: int | None = None,
    ) -> None:
        """`out_channels` is one head's share of `width`. Only a `HistoryEncoder` gives a `depth`."""
        super().__init__()
        parameters = signature(module_type).parameters
        names = [base.__name__ for base in getattr(module_type, "__mro__", ())]
        networks = _networks(names, parameters, in_channels, out_channels, facts)
        self.resize: nn.Module = nn.Identity()
        if not ({"in_channels", "nn", "local_nn"} & parameters.keys() or depth is not None):
            self.resize, in_channels = nn.Linear(in_channels, width), width
            out_channels = width
        if depth is not None:
            out_channels = width
        sizes = facts.sizes | {
            "in_channels": in_channels,
            "out_channels": out_channels,
            "hidden_channels": width,
        }
        if {"CGConv", "GMMConv", "SplineConv"} & set(names) and "edge_dim" in sizes:
            sizes["dim"] = sizes["edge_dim"]
        if "GCN2Conv" in names and "theta" in options:
            sizes["layer"] = (depth or 0) + 1

        def part_sizes(name: str) -> dict[str, Any]:
            inputs, outputs = networks.get(name, (in_channels, in_channels))
            return sizes | {"in_channels": inputs, "out_channels": outputs, "hidden_channels": width}

        options = dict.fromkeys(networks, Part(small_mlp, {})) | dict(options)
        self.conv = construct(module_type, options, sizes, part_sizes)
        self.arguments = arguments_of(self.conv)
        self.widen: nn.Module = nn.Identity()
        x = torch.zeros(facts.example.num_nodes, getattr(self.resize, "in_features", in_channels))
        with trying(self.conv):
            out = self(x, self.connect(facts.example), [x])
        if out.dim() != 2 or len(out) != len(x):
            raise HoplabError(
                f"{type(self.conv).__name__} gave the shape {list(out.shape)} for {len(x):,} nodes. A layer "
                "needs a row for each node. If it is a whole model, add +model.stack=null."
            )
        self.out_channels = out.shape[1]

    def fitted_to(self, width: int) -> Self:
        if width != self.out_channels:
            self.widen, self.out_channels = nn.Linear(self.out_channels, width), width
        return self

    def connect(self, graph: Data) -> Data:
        """Some aggregations need the edges in the order of their targets."""
        graph = select_edges(graph, graph.edge_index[1].argsort(stable=True))
        x = as_features(graph.x)
        graph.x = x.to_torch() if isinstance(x, SparseMatrix) else x
        return graph

    def forward(self, x: Features, data: Data, history: list[Tensor] | None = None) -> Tensor:
        x = as_tensor(x)
        is_rerouted = has_kernel(data.edge_index) and not torch.is_autocast_enabled("cpu")
        with Rerouting() if is_rerouted else nullcontext():
            return self._call(x, data, history)

    def _call(self, x: Tensor, data: Data, history: list[Tensor] | None) -> Tensor:
        x = self.resize(x)
        initial = history[0] if history else None
        if history and isinstance(self.conv, DNAConv):
            history.append(x)
            x = torch.stack(history[1:], dim=1)
        return self.widen(call(self.conv, "forward", self.arguments, data, x=x, x_0=initial))


def _networks(
    names: list[str], parameters: Mapping[str, Any], inputs: int, outputs: int, facts: DataFacts
) -> dict[str, tuple[int, int]]:
    """The input and output widths of the networks that a layer wraps."""
    pos, edges = facts.example.pos, facts.dataset.num_edge_features
    axes = 3 if pos is None else pos.shape[1]
    known = {
        "EdgeConv": {"nn": (2 * inputs, outputs)},
        "DynamicEdgeConv": {"nn": (2 * inputs, outputs)},
        "NNConv": {"nn": (edges, inputs * outputs)},
        "PointNetConv": {"local_nn": (inputs + axes, outputs)},
        "PPFConv": {"local_nn": (inputs + 4, outputs)},
        "PointGNNConv": {
            "mlp_h": (outputs, axes),
            "mlp_f": (outputs + axes, outputs),
            "mlp_g": (outputs,) * 2,
        },
    }
    usual = {"nn": (inputs, outputs)} if "in_channels" not in parameters else {}
    networks = next((known[name] for name in names if name in known), usual)
    return {name: widths for name, widths in networks.items() if name in parameters}
