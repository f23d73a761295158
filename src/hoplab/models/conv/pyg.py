"""Any PyG layer as a layer of the stack."""

from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from typing import Any

from torch import Tensor, nn

from hoplab.data.graph import Graph
from hoplab.errors import HoplabError
from hoplab.models.layer import Layer
from hoplab.ops import Adjacency, Features, to_dense
from hoplab.signatures import call_with_options

_EDGE_INPUTS = ("edge_weight", "edge_attr")


class PyGLayer(Layer):
    """Fills in a module's sizes by the names of its arguments, and calls it on `x, edge_index`."""

    # Such a layer may take degrees or several hops from the edges that it is given.
    is_local = False

    def __init__(
        self,
        module_type: Callable[..., nn.Module],
        in_channels: int,
        out_channels: int,
        edge_channels: int,
        options: Mapping[str, Any],
    ) -> None:
        super().__init__()
        arguments = signature(module_type).parameters
        sizes: dict[str, Any] = {
            "in_channels": in_channels,
            "out_channels": out_channels,
            "channels": out_channels,
            "edge_dim": edge_channels or None,
        }
        self.resize: nn.Module = nn.Identity()
        if "in_channels" not in arguments:
            # The layer keeps its input's width (APPNP), or wraps a network (GINConv).
            if "nn" in arguments:
                sizes["nn"] = nn.Sequential(
                    nn.Linear(in_channels, out_channels), nn.ReLU(), nn.Linear(out_channels, out_channels)
                )
            else:
                self.resize = nn.Linear(in_channels, out_channels)
        self.conv = call_with_options(module_type, options, "model", offered=sizes)

        inputs = signature(self.conv.forward).parameters
        required = [name for name, spec in list(inputs.items())[2:] if _is_required(spec)]
        self.edge_inputs = [name for name in _EDGE_INPUTS if name in inputs]
        if not edge_channels and "edge_attr" in self.edge_inputs:
            self.edge_inputs.remove("edge_attr")
        if missing := [name for name in required if name not in self.edge_inputs]:
            raise HoplabError(
                f"{type(self.conv).__name__} needs the input '{missing[0]}', which this data does not give. "
                "Choose another layer, or wrap it in a module that takes x and edge_index."
            )

    def connect(self, graph: Graph) -> Adjacency:
        edge_attr = graph.edge_attr if "edge_attr" in self.edge_inputs else None
        return Adjacency.listed(graph.edge_index, graph.edge_weight, graph.num_nodes, edge_attr)

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        available = {"edge_weight": adjacency.values, "edge_attr": adjacency.edge_attr}
        edge_inputs = {name: available[name] for name in self.edge_inputs}
        # The copy keeps the stack's in-place steps away from what the layer saved for its gradient.
        return self.conv(self.resize(to_dense(x)), adjacency.edge_index, **edge_inputs).clone()


def _is_required(spec: Parameter) -> bool:
    return spec.default is Parameter.empty and spec.kind not in (spec.VAR_POSITIONAL, spec.VAR_KEYWORD)
