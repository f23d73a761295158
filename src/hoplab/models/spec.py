"""From a class or a module, and its options, to a backbone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import signature
from typing import Any

from torch import nn
from torch_geometric import nn as pyg

from hoplab.data.dataset import Dataset
from hoplab.data.loaders.subgraphs import example_of
from hoplab.errors import HoplabError
from hoplab.models.backbone import Backbone
from hoplab.models.baseline import Baseline
from hoplab.models.calling import arguments_of, further_arguments, inputs_of, is_pygs
from hoplab.models.construction import DataFacts, Part, construct, taken_by
from hoplab.models.conv.pyg import PyGLayer
from hoplab.models.encoder import Encoder
from hoplab.models.factory import LayerFactory, is_own_layer
from hoplab.models.layer import Layer
from hoplab.models.stem import HistoryEncoder
from hoplab.models.whole import WholeModel
from hoplab.signatures import call_with_options, takes_any_keyword

STACK_KEYS = tuple(signature(Encoder).parameters)[3:]
# PyG files these under models, but each is one layer.
_BLOCKS = (pyg.DeepGCNLayer, pyg.GroupAddRev, pyg.MetaLayer)


def given_in_python(**options: Any) -> nn.Module:
    """The `_target_` that stands for a model that was passed to `hoplab.train`."""
    raise HoplabError(
        "This run's model was given in Python, so only Python can use it. Pass it again: "
        "hoplab.load(RUN, model=model), or hoplab.train(..., model=model)."
    )


def usual_stack(source: Any) -> type[Backbone] | None:
    """The stack for a layer class, or None for a whole model."""
    if not isinstance(source, type):
        return None
    if is_own_layer(source):
        return Encoder
    is_model = source.__module__.startswith("torch_geometric.nn.models") and source not in _BLOCKS
    if is_model or not (is_pygs(source) or issubclass(source, pyg.MessagePassing)):
        return None
    reads_history = issubclass(source, pyg.DNAConv) or "x_0" in (inputs_of(arguments_of(source)) or ())
    return HistoryEncoder if reads_history else Encoder


@dataclass(frozen=True, eq=False)
class ModelSpec:
    source: Any  # a class, a function that builds a module, or a module
    stack: Callable[..., Backbone] | None
    options: Mapping[str, Any] = field(default_factory=dict)
    layer_args: Mapping[str, Any] = field(default_factory=dict)  # for names that the stack has too
    num_hops: int | None = None
    method: str | None = None
    compile: Mapping[str, Any] | None = None

    @property
    def is_baseline(self) -> bool:
        return isinstance(self.source, type) and issubclass(self.source, Baseline)

    def inputs(self, backbone: Backbone | None = None) -> set[str] | None:
        """The attributes that the model reads. None is all of them, or that only the `backbone` can tell."""
        if self.is_baseline:
            return set(self.source.edge_inputs)
        if is_own_layer(self.source):
            has_own_edges = not self.source.connect.__module__.startswith("hoplab.")
            edges = self.source.edge_inputs(dict(self.options))
            return None if has_own_edges else {*edges, *further_arguments(self.source)}
        if backbone is not None:
            callers = (part for part in backbone.modules() if isinstance(part, PyGLayer | WholeModel))
            return inputs_of(next(callers).arguments)
        return inputs_of(arguments_of(self.source, self._method)) if hasattr(self.source, "forward") else None

    def build(self, dataset: Dataset, out_channels: int, pooled: bool = False) -> Backbone:
        """With `pooled`, `out_channels` is for a model that pools graphs itself. Others give node states."""
        if self.is_baseline:
            options = {key: value for key, value in self.options.items() if key not in STACK_KEYS}
            return call_with_options(self.source, options, "model")
        facts = DataFacts(dataset)
        if self.stack is None:
            backbone: Backbone = self._whole_model(facts, out_channels, pooled)
        else:
            backbone = self._stack(self.stack, facts, None if pooled else out_channels)
        backbone.declared_hops = self.num_hops
        if is_own_layer(self.source) and self.num_hops not in (None, backbone.num_layers):
            raise HoplabError(f"model.num_hops must be the number of layers, {backbone.num_layers}.")
        if self.compile is not None:
            (backbone.model if isinstance(backbone, WholeModel) else backbone).compile(**self.compile)
        return backbone

    def describe(self, backbone: Backbone) -> list[str]:
        """How a class that is not one of hoplab's layers is used."""
        if self.is_baseline:
            return [f"{self.source.__name__} is fitted in one pass. The keys for networks are not used."]
        if isinstance(backbone, WholeModel):
            taken = set() if isinstance(self.source, nn.Module) else taken_by(self.source, self.options)
            unused = [key for key in STACK_KEYS if key not in {*taken, "input_dropout"}]
            line = f"{backbone.name} is the whole model"
            if backbone.input_dropout:
                line += f", after model.input_dropout={backbone.input_dropout}"
            if isinstance(backbone.head, nn.Linear):
                line += f". A linear head follows its {backbone.head.in_features:,} outputs"
            return [f"{line}." + (f" These keys do not reach it: {', '.join(unused)}." if unused else "")]
        if is_own_layer(self.source):
            return []
        return [f"{self.source.__name__} is the layer, in a stack of {backbone.num_layers}."]

    @property
    def _method(self) -> str:
        source = self.source if isinstance(self.source, type) else type(self.source)
        return self.method or ("get_embedding" if issubclass(source, pyg.LightGCN) else "forward")

    def _stack(self, stack: Callable[..., Backbone], facts: DataFacts, out_channels: int | None) -> Backbone:
        """Keys that the stack has an argument for go to it, and the others to the layer."""
        keys = taken_by(stack, {})
        if takes_any_keyword(signature(stack).parameters.values()):
            keys |= set(STACK_KEYS)
        own = {key: value for key, value in self.options.items() if key in keys}
        layer_options = {key: value for key, value in self.options.items() if key not in own}
        make_layer = LayerFactory(
            self.source, layer_options | dict(self.layer_args), facts, own.get("hidden_channels")
        )
        sizes = dict.fromkeys(["in_channels", "out_channels"], own.get("hidden_channels"))
        for key, value in own.items():
            if isinstance(value, Part):
                own[key] = construct(value.factory, value.options, sizes | {"num_layers": own["num_layers"]})
        return stack(make_layer, facts.dataset.num_features, out_channels, **own)

    def _whole_model(self, facts: DataFacts, out_channels: int, pooled: bool) -> WholeModel:
        is_local = self.num_hops or getattr(self.source, "num_hops", None)
        # A model may have a weight for each node.
        example = facts.example if is_local else example_of(facts.dataset, whole=True)
        rate = self.options.get("input_dropout", 0)
        backbone = WholeModel(self._module(facts, out_channels), example, self._method, rate)
        if backbone.pools and not pooled:
            raise HoplabError(f"{backbone.name} gives a row for each graph, so it can serve only task=graph.")
        if backbone.pools or not pooled:
            backbone.end_in(out_channels)
        elif not isinstance(self.source, nn.Module):
            backbone = WholeModel(
                self._module(facts, self.options["hidden_channels"]), example, self._method, rate
            )
        return backbone

    def _module(self, facts: DataFacts, out_channels: int) -> nn.Module:
        options = {key: value for key, value in self.options.items() if key not in STACK_KEYS} | dict(
            self.layer_args
        )
        if isinstance(self.source, nn.Module):
            if options:
                raise HoplabError(
                    f"The model is already built, so model.{min(options)} cannot apply. Leave it out."
                )
            return self.source
        sizes = facts.sizes | {"in_channels": facts.dataset.num_features, "out_channels": out_channels}
        sizes |= {
            key: self.options[key] for key in STACK_KEYS if key in self.options and key != "input_dropout"
        }
        # PyG's GAT and PNA pass these on to their layers without naming them.
        if getattr(self.source, "supports_edge_attr", False) and is_pygs(self.source) and "edge_dim" in sizes:
            options.setdefault("edge_dim", sizes["edge_dim"])
        if self.source is pyg.PNA:
            options.setdefault("deg", sizes["deg"])
        module = construct(self.source, options, sizes)
        if not isinstance(module, nn.Module) or isinstance(module, Layer):
            raise HoplabError(
                f"model._target_ gave a {type(module).__name__}. Name a torch module or a layer."
            )
        return module
