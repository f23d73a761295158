"""From a layer class and its options to the layers of a stack."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from typing import Any

from hoplab.errors import HoplabError
from hoplab.models.construction import DataFacts, construct
from hoplab.models.conv.pyg import PyGLayer
from hoplab.models.layer import Layer


@dataclass(frozen=True)
class LayerFactory:
    """Builds one of our layers or one of PyG's. Heads are concatenated inside, and averaged at the output."""

    layer_type: Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    facts: DataFacts | None = None
    hidden_channels: int | None = None

    def __call__(self, in_channels: int, width: int, is_output: bool, depth: int | None = None) -> Layer:
        options, out_channels = dict(self.options), width
        output_heads = options.pop("output_heads", None)
        # `dropout` is the stack's own option, so the layer's goes by another name.
        if "attention_dropout" in options:
            options["dropout"] = options.pop("attention_dropout")
        if "heads" in options and _concatenates_heads(self.layer_type):
            if is_output:
                options.update(heads=output_heads or options["heads"], concat=False)
            else:
                out_channels = _width_per_head(width, options["heads"])
        if not is_own_layer(self.layer_type):
            assert self.facts is not None
            build = partial(PyGLayer, self.layer_type, options, self.facts, in_channels, depth=depth)
            try:
                return build(out_channels, width).fitted_to(width)
            except HoplabError:
                # Some layers need a width that their heads divide, which the number of classes seldom is.
                if not is_output or self.hidden_channels is None:
                    raise
                return build(self.hidden_channels, self.hidden_channels).fitted_to(width)
        edge_dim = self.facts.dataset.num_edge_features if self.facts else 0
        sizes = {"in_channels": in_channels, "out_channels": out_channels, "edge_dim": edge_dim}
        return construct(self.layer_type, options, sizes | {"depth": depth or 0})


def is_own_layer(layer_type: object) -> bool:
    return isinstance(layer_type, type) and issubclass(layer_type, Layer)


def _concatenates_heads(layer_type: Callable[..., Any]) -> bool:
    """Others, such as `GPSConv`, divide their width among the heads themselves."""
    parameters = signature(layer_type).parameters
    return "concat" in parameters or "heads" not in parameters


def _width_per_head(width: int, heads: int) -> int:
    if width % heads:
        divisors = ", ".join(str(count) for count in range(1, width + 1) if width % count == 0)
        raise HoplabError(
            f"model.heads={heads} does not divide model.hidden_channels={width}. Choose from: {divisors}; "
            f"or set model.hidden_channels={(width // heads + 1) * heads}."
        )
    return width // heads
