"""A whole model as a backbone: one of PyG's, or the user's own module."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Data

from hoplab.errors import HoplabError
from hoplab.models.backbone import Backbone
from hoplab.models.calling import arguments_of, call, trying, uncompiled
from hoplab.ops import dropout


class WholeModel(Backbone):
    """Calls `model` on PyG data. A call on `example` shows whether it gives a row for each node or graph."""

    def __init__(
        self, model: nn.Module, example: Data, method: str = "forward", input_dropout: float = 0
    ) -> None:
        super().__init__()
        self.model, self.method, self.input_dropout = model, method, input_dropout
        self.arguments = arguments_of(model, method)
        self.head: nn.Module = nn.Identity()
        self.training = False
        with trying(model):
            out = self(example.x, [example])
        self.training = True
        self.pools = len(out) != example.num_nodes
        if out.dim() != 2 or len(out) not in (
            example.num_nodes,
            len(example.ptr) - 1 if "ptr" in example else -1,
        ):
            raise HoplabError(
                f"{self.name} gave the shape {list(out.shape)} for {example.num_nodes:,} nodes. "
                "A model needs one row for each node, or in a collection one for each graph."
            )
        self.out_channels = out.shape[1]

    @property
    def name(self) -> str:
        return type(uncompiled(self.model)).__name__

    @property
    def num_hops(self) -> int | None:
        return self.declared_hops or getattr(uncompiled(self.model), "num_hops", None)

    def end_in(self, out_channels: int) -> None:
        """Add a linear head, unless the output has that width."""
        if out_channels != self.out_channels:
            self.head, self.out_channels = nn.Linear(self.out_channels, out_channels), out_channels

    def forward(self, x: Any, blocks: Sequence[Data]) -> Tensor:
        if self.training and x.is_floating_point():
            x = dropout(x, self.input_dropout)
        out = call(self.model, self.method, self.arguments, blocks[0], x=x)
        return self.head(out.reshape(-1, 1) if out.dim() < 2 else out)
