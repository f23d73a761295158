"""From a layer class and its options to the layers of a stack."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hoplab.errors import HoplabError
from hoplab.models.conv.pyg import PyGLayer
from hoplab.models.layer import Layer
from hoplab.signatures import call_with_options


@dataclass(frozen=True)
class LayerFactory:
    """Builds one of our layers or one of PyG's. Heads are concatenated inside, and averaged at the output."""

    layer_type: Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    edge_channels: int = 0

    def __call__(self, in_channels: int, out_channels: int, is_output: bool, depth: int = 0) -> Layer:
        options = dict(self.options)
        output_heads = options.pop("output_heads", None)
        # `dropout` is the stack's own option, so the layer's goes by another name.
        if "attention_dropout" in options:
            options["dropout"] = options.pop("attention_dropout")
        if "heads" in options:
            if is_output:
                options.update(heads=output_heads or options["heads"], concat=False)
            else:
                out_channels = _width_per_head(out_channels, options["heads"])
        if is_own_layer(self.layer_type):
            sizes = {"in_channels": in_channels, "out_channels": out_channels, "edge_dim": self.edge_channels}
            return call_with_options(self.layer_type, options, "model", offered=sizes | {"depth": depth})
        return PyGLayer(self.layer_type, in_channels, out_channels, self.edge_channels, options)


def is_own_layer(layer_type: object) -> bool:
    return isinstance(layer_type, type) and issubclass(layer_type, Layer)


def _width_per_head(width: int, heads: int) -> int:
    if width % heads:
        divisors = ", ".join(str(count) for count in range(1, width + 1) if width % count == 0)
        raise HoplabError(
            f"model.heads={heads} does not divide model.hidden_channels={width}. Choose from: {divisors}; "
            f"or set model.hidden_channels={(width // heads + 1) * heads}."
        )
    return width // heads
