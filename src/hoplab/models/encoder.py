"""The stack that every layer type shares."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from hoplab.errors import choose
from hoplab.models.backbone import Backbone
from hoplab.models.calling import further_arguments
from hoplab.models.conv.attention import AttentionLayer
from hoplab.models.layer import Layer, declared, run_layer
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features, activate, dropout, to_dense

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "leaky_relu": nn.LeakyReLU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "identity": nn.Identity,
}
NORMS: dict[str, Callable[[int], nn.Module]] = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
JUMPS: dict[str, Callable[[list[Tensor]], Tensor]] = {
    "cat": lambda states: torch.cat(states, dim=1),
    "max": lambda states: torch.stack(states).amax(0),
    "sum": lambda states: torch.stack(states).sum(0),
}


class LayerStack(Backbone):
    """A backbone that runs `layers` in turn, each on its own block.

    Attributes:
        is_local: Set it in a subclass whose own code treats each node alone. It is not inherited.
    """

    layers: nn.ModuleList
    is_local: bool = False

    @property
    def num_layers(self) -> int:
        return len(self.layers)

    @cached_property
    def num_hops(self) -> int | None:
        are_local = all(
            declared(layer, "num_hops") == 1 or declared(layer, "is_plain") for layer in self.layers
        )
        return self.num_layers if are_local and declared(self, "is_local") else self.declared_hops

    @property
    def sampled_hops(self) -> int | None:
        return self.num_hops if self.layers[0].reads_pyg else self.num_layers

    @property
    def node_attributes(self) -> list[str]:
        return further_arguments(type(self.layers[0]))

    def connect(self, graph: Data) -> Adjacency | Data:
        return cast(Layer, self.layers[0]).connect(graph)


class Encoder(LayerStack):
    """A stack of layers. Each hidden one is followed by a norm, a skip connection, activation and dropout.

    To wire the layers in another way, subclass it and override `embed`.

    Args:
        make_layer: Builds a layer from its input width, its output width and whether it is the output layer.
        in_channels: The number of features.
        out_channels: The width of the output, which comes from the last layer, or from a linear head if
            `head` or `jk` is set. With None, all layers are hidden ones and the output is their state.

    The other arguments are the config's `model` keys of the same names.
    """

    is_local = True

    def __init__(
        self,
        make_layer: Callable[[int, int, bool], Layer],
        in_channels: int,
        out_channels: int | None,
        hidden_channels: int = 64,
        num_layers: int = 2,
        act: str | nn.Module = "relu",
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        norm: str | None = None,
        residual: bool | str = False,
        jk: str | nn.Module | None = None,
        head: bool = False,
    ) -> None:
        super().__init__()
        self.dropout, self.input_dropout = dropout, input_dropout
        self.act = choose("model.act", act, ACTIVATIONS)() if not isinstance(act, nn.Module) else act
        self.jump = jk if jk is None or isinstance(jk, nn.Module) else choose("model.jk", jk, JUMPS)
        make_norm = None if norm is None else choose("model.norm", norm, NORMS)

        ends_in_layer = out_channels is not None and not head and jk is None
        self.num_hidden = num_layers - 1 if ends_in_layer else num_layers
        widths = [in_channels] + [hidden_channels] * self.num_hidden
        self.layers = nn.ModuleList(make_layer(width, hidden_channels, False) for width in widths[:-1])
        self.norms = nn.ModuleList(make_norm(hidden_channels) for _ in widths[:-1] if make_norm)
        self.skips = nn.ModuleList(
            _skip(width, hidden_channels, residual == "linear") for width in widths[:-1] if residual
        )
        states = [torch.zeros(1, hidden_channels)] * num_layers
        self.out_channels = self.jump(states).shape[1] if self.jump else hidden_channels
        self.head: nn.Linear | None = None
        if ends_in_layer:
            self.out_channels = cast(int, out_channels)
            self.layers.append(make_layer(widths[-1], self.out_channels, True))
        else:
            self.end_in(out_channels)

    def end_in(self, out_channels: int | None) -> None:
        """Add the linear head, unless the hidden state itself is wanted."""
        if out_channels is not None:
            self.head, self.out_channels = Projection(self.out_channels, out_channels), out_channels

    @cached_property
    def is_plain(self) -> bool:
        return type(self) is Encoder and all(declared(layer, "is_plain") for layer in self.layers)

    @cached_property
    def _is_plain_sum(self) -> bool:
        """Unlike attention, a sum reads only its edges' sources, and keeps no output for the gradient."""
        return self.is_plain and not isinstance(self.layers[0], AttentionLayer)

    @property
    def reads_sparse(self) -> bool:
        return type(self) is Encoder

    @property
    def skips_unused_sources(self) -> bool:
        return self._is_plain_sum and not self.input_dropout

    def forward(self, x: Features, blocks: Sequence[Any]) -> Tensor:
        if self.num_hidden == self.num_layers:
            return self.output(self.embed(x, blocks))
        state = self.embed(x, blocks) if self.num_hidden else self.drop_inputs(x)
        return run_layer(self.layers[-1], state, blocks[-1])

    def embed(self, x: Features, blocks: Sequence[Any]) -> Tensor:
        """The state after the hidden layers. A lone output layer has none before it, and gives its own."""
        return self.run_layers(self.drop_inputs(x), blocks) if self.num_hidden else self(x, blocks)

    def drop_inputs(self, x: Features) -> Features:
        return dropout(x, self.input_dropout if self.training else 0)

    def run_layers(self, x: Features, blocks: Sequence[Any], *carried: Any) -> Tensor:
        """Run the hidden layers. Each is also given `carried`."""
        states: list[Tensor] = []
        for depth, block in enumerate(blocks[: self.num_hidden]):
            x = out = self._finish_layer(depth, x, run_layer(self.layers[depth], x, block, *carried), block)
            if self.jump:
                states = [*(_of_targets(block, state) for state in states), out]
        return self.jump(states) if self.jump else out

    def output(self, state: Tensor) -> Tensor:
        return state if self.head is None else self.head(state)

    def _finish_layer(self, depth: int, x: Features, out: Tensor, block: Any) -> Tensor:
        skip = _of_targets(block, x.to(out.device), self.skips[depth]) if self.skips else None
        norm = self.norms[depth] if self.norms else None
        rate = self.dropout if self.training else 0
        return activate(out, self.act, rate, norm, skip, inplace=self._is_plain_sum)


def _of_targets(block: Any, x: Features, function: Callable[[Features], Tensor] = to_dense) -> Tensor:
    return block.of_targets(x, function) if isinstance(block, Adjacency) else function(x)


class _Unchanged(nn.Module):
    def forward(self, x: Features) -> Tensor:
        return to_dense(x)


def _skip(in_channels: int, out_channels: int, is_learned: bool) -> nn.Module:
    if in_channels == out_channels and not is_learned:
        return _Unchanged()
    return Projection(in_channels, out_channels)
