"""The one stack that every layer type shares."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

from hoplab.data.graph import Graph
from hoplab.errors import choose
from hoplab.models.conv.attention import AttentionLayer
from hoplab.models.layer import Layer, run_layer
from hoplab.models.projection import Projection
from hoplab.ops import Adjacency, Features, dropout, elu_dropout_, relu_dropout_, to_dense

Constructor = TypeVar("Constructor", bound=Callable[..., None])

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "leaky_relu": nn.LeakyReLU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "identity": nn.Identity,
}
_WITH_DROPOUT: dict[type, Callable[[Tensor, float], Tensor]] = {nn.ReLU: relu_dropout_, nn.ELU: elu_dropout_}
NORMS: dict[str, Callable[[int], nn.Module]] = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
JUMPS: dict[str, Callable[[list[Tensor]], Tensor]] = {
    "cat": lambda states: torch.cat(states, dim=1),
    "max": lambda states: torch.stack(states).amax(0),
    "sum": lambda states: torch.stack(states).sum(0),
}


class Encoder(nn.Module):
    """Maps node features to one vector per node.

    A hidden layer is followed by norm, skip connection, activation and dropout. The output comes from the
    last layer, or from a linear head if `head` or `jk` is set. With `out_channels=None` all layers are
    hidden ones and the output is their state.
    """

    def __init__(
        self,
        make_layer: Callable[[int, int, bool], Layer],
        in_channels: int,
        out_channels: int | None,
        hidden_channels: int = 64,
        num_layers: int = 2,
        act: str = "relu",
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        norm: str | None = None,
        residual: bool | str = False,
        jk: str | None = None,
        head: bool = False,
    ) -> None:
        super().__init__()
        self.dropout, self.input_dropout = dropout, input_dropout
        self.act = choose("model.act", act, ACTIVATIONS)()
        self.jump = None if jk is None else choose("model.jk", jk, JUMPS)
        make_norm = None if norm is None else choose("model.norm", norm, NORMS)

        ends_in_layer = out_channels is not None and not head and jk is None
        self.num_hidden = num_layers - 1 if ends_in_layer else num_layers
        widths = [in_channels] + [hidden_channels] * self.num_hidden
        self.layers = nn.ModuleList(make_layer(width, hidden_channels, False) for width in widths[:-1])
        self.norms = nn.ModuleList(make_norm(hidden_channels) for _ in widths[:-1] if make_norm)
        self.skips = nn.ModuleList(
            _skip(width, hidden_channels, residual == "linear") for width in widths[:-1] if residual
        )

        self.out_channels = hidden_channels * (num_layers if jk == "cat" else 1)
        self.head: nn.Linear | None = None
        if ends_in_layer:
            self.out_channels = cast(int, out_channels)
            self.layers.append(make_layer(widths[-1], self.out_channels, True))
        else:
            self.end_in(out_channels)

    def end_in(self, out_channels: int | None) -> None:
        """Add the linear head, unless the hidden state itself is wanted."""
        if out_channels is not None:
            self.head, self.out_channels = nn.Linear(self.out_channels, out_channels), out_channels

    @property
    def num_layers(self) -> int:
        return len(self.layers)

    def connect(self, graph: Graph) -> Adjacency:
        return cast(Layer, self.layers[0]).connect(graph)

    @property
    def can_sample(self) -> bool:
        """Whether each layer can read any selection of its edges."""
        return self.is_local(training=False)

    def is_local(self, training: bool) -> bool:
        """Whether a node's output depends only on its receptive field."""
        mixes_nodes = training and any(isinstance(norm, nn.BatchNorm1d) for norm in self.modules())
        return cast(Layer, self.layers[0]).is_local and not mixes_nodes

    @property
    def is_plain(self) -> bool:
        """Whether a block's targets may lie anywhere among its sources."""
        return type(self) is Encoder and all(layer.is_plain for layer in self.layers)

    @property
    def is_pure(self) -> bool:
        """Whether training and evaluation give the same outputs, which are equal for nodes of one kind."""
        attention_rates = [layer.dropout for layer in self.layers if isinstance(layer, AttentionLayer)]
        is_random = any([self.dropout, self.input_dropout, *attention_rates])
        return self.is_plain and not is_random and self.is_local(training=True)

    @property
    def skips_unused_sources(self) -> bool:
        """Whether sources that no edge names cost nothing, so that all nodes can be passed as sources."""
        return self.is_plain and not self.input_dropout and not isinstance(self.layers[0], AttentionLayer)

    def forward(self, x: Features, blocks: Sequence[Adjacency]) -> Tensor:
        """`blocks` has one adjacency per layer. The result has a row for each target of the last."""
        return self.output(self.run_layers(dropout(x, self.input_dropout if self.training else 0), blocks))

    def run_layers(self, x: Features, blocks: Sequence[Adjacency], *carried: Any) -> Tensor:
        """Everything between the input's dropout and the head. Each layer is also given `carried`."""
        states: list[Tensor] = []
        for depth, (layer, adjacency) in enumerate(zip(self.layers, blocks, strict=True)):
            out = run_layer(layer, x, adjacency, *carried)
            if depth == self.num_hidden:
                return out
            x = out = self._finish_hidden_layer(depth, x, out, adjacency)
            if self.jump:
                states = [*map(adjacency.of_targets, states), out]
        return self.jump(states) if self.jump else out

    def output(self, state: Tensor) -> Tensor:
        return state if self.head is None else self.head(state)

    def _finish_hidden_layer(self, depth: int, x: Features, out: Tensor, adjacency: Adjacency) -> Tensor:
        if self.norms:
            out = self.norms[depth](out)
        if self.skips:
            out = out.add_(adjacency.of_targets(x.to(out.device), self.skips[depth]))
        rate = self.dropout if self.training else 0
        fused = _WITH_DROPOUT.get(type(self.act))
        return fused(out, rate) if fused else dropout(self.act(out), rate)


def takes_stack_options(constructor: Constructor) -> Constructor:
    """Give a subclass's constructor the stack's signature, which tells its keys from those of the layer."""
    return cast(Constructor, wraps(Encoder.__init__, assigned=())(constructor))


class _Unchanged(nn.Module):
    def forward(self, x: Features) -> Tensor:
        return to_dense(x)


def _skip(in_channels: int, out_channels: int, is_learned: bool) -> nn.Module:
    return (
        _Unchanged()
        if in_channels == out_channels and not is_learned
        else Projection(in_channels, out_channels)
    )
