"""The counterpart in `plain_model` of each backbone, layer and decoder.

Classes are matched exactly. Any other, also a subclass, has no plain form until it gets a case here.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch_geometric.nn as pyg
from torch import nn

from hoplab import models
from hoplab.data.dataset import Dataset
from hoplab.inference import plain_model as plain
from hoplab.inference.blueprints import (
    Blueprint,
    NoPlainForm,
    blueprint,
    library_module,
    library_name,
    unknown_part,
)
from hoplab.models import decoders
from hoplab.models.construction import DataFacts, Part
from hoplab.models.conv.pyg import PyGLayer
from hoplab.models.encoder import JUMPS
from hoplab.models.readout import POOLINGS
from hoplab.models.spec import STACK_KEYS, ModelSpec
from hoplab.models.stem import HistoryEncoder
from hoplab.models.whole import WholeModel
from hoplab.ops import REDUCTIONS

_STACKS = (models.Encoder, models.GCNIIEncoder, models.GNEncoder, HistoryEncoder)
_WEIGHTED = {name: name for name in ("x", "edge_index", "edge_weight")}
# What the plain module can give a PyG module, whatever the training data had.
DERIVED_INPUTS = ("x", "x_0", "edge_index", "edge_weight", "batch", "adj_t")


def plain_encoder(encoder: Any, spec: ModelSpec, dataset: Dataset) -> Blueprint:
    kind = type(encoder)
    if kind in _STACKS:
        return _stack(encoder, spec, dataset)
    if kind is WholeModel:
        return _whole_model(encoder, spec, dataset)
    if kind is models.APPNPEncoder and type(step := encoder.layers[0]) is models.APPNP:
        hops = _call(Blueprint(library_name(pyg.APPNP), {"K": step.steps, "alpha": step.alpha}))
        return _chain(_stack(encoder.mlp, spec, dataset), hops)
    if kind is models.MultiHopEncoder and type(hop := encoder.layers[0]) is models.Hop:
        options = {"channels": len(encoder.bias), "K": hop.steps, "hop_weight": hop.hop_weight}
        hops = Blueprint(plain.PlainHops.__name__, options, {"bias": encoder.bias})
        finish = [] if encoder.is_linear else [*encoder.norms, encoder.act]
        last = _by_node(encoder.head) if encoder.mlp is None else _stack(encoder.mlp, spec, dataset)
        return _chain(_by_node(encoder.stem), hops, *map(_by_node, finish), last)
    raise unknown_part(kind)


def plain_readout(pool: Any, mlp: nn.Module) -> Blueprint:
    return blueprint(plain.PlainReadout, pooling=_name_of(pool, POOLINGS), mlp=library_module(mlp))


def plain_decoder(decoder: Any) -> Blueprint:
    kind = type(decoder.module if type(decoder) is decoders.ModuleDecoder else decoder)
    if kind in (decoders.DotDecoder, pyg.InnerProductDecoder):
        return blueprint(plain.PlainLinkDecoder)
    if kind is decoders.CosineDecoder:
        scale, offset = decoder.log_scale.exp().item(), decoder.offset.item()
        return blueprint(plain.PlainLinkDecoder, cosine=True, scale=scale, offset=offset)
    if kind is decoders.MLPDecoder:
        return blueprint(plain.PlainLinkDecoder, mlp=library_module(decoder.mlp))
    if kind is decoders.EdgeDecoder:
        return blueprint(plain.PlainEdgeDecoder, mlp=library_module(decoder.mlp))
    raise NoPlainForm(f"the decoder {kind.__name__} has no plain form")


def _stack(encoder: Any, spec: ModelSpec, dataset: Dataset) -> Blueprint:
    stem, hidden = getattr(encoder, "stem", None), spec.options["hidden_channels"]
    widths = [dataset.num_features if stem is None else hidden] + [hidden] * encoder.num_layers
    layers = [
        _pyg_layer(layer, depth, widths[depth], spec, dataset) if type(layer) is PyGLayer else _layer(layer)
        for depth, layer in enumerate(encoder.layers)
    ]

    def part(key: str, module: nn.Module) -> Blueprint:
        given = spec.options.get(key)
        sizes = {"in_channels": hidden, "out_channels": hidden, "num_layers": spec.options["num_layers"]}
        return library_module(module, given.options if isinstance(given, Part) else {}, sizes)

    jump = encoder.jump
    return blueprint(
        plain.PlainStack,
        layers=layers,
        num_hidden=encoder.num_hidden,
        act=part("act", encoder.act),
        norms=[library_module(norm) for norm in encoder.norms],
        skips=[
            library_module(skip if isinstance(skip, nn.Linear) else nn.Identity()) for skip in encoder.skips
        ],
        stem=_optional(stem),
        jk=part("jk", jump) if isinstance(jump, nn.Module) else jump and _name_of(jump, JUMPS),
        head=_optional(encoder.head),
    )


def _layer(layer: Any) -> Blueprint | None:
    kind = type(layer)
    if kind is models.MLP:
        return _by_node(layer.lin)
    if kind is models.GCN:
        return _gcn(layer)
    if kind is models.SkipGCN:
        return blueprint(plain.PlainSkipGCN, conv=_gcn(layer), skip=library_module(layer.skip))
    if kind is models.SAGE:
        if layer.aggr == "lstm":
            raise NoPlainForm("model.aggr=lstm has no counterpart in PyG")
        maps = {name: _optional(getattr(layer, name)) for name in ("lin", "lin_l", "lin_r")}
        return blueprint(plain.PlainSAGE, aggr=layer.aggr, **maps)
    if kind is models.GIN:
        first, _, second = map(library_module, layer.nn)
        return blueprint(plain.PlainGIN, eps=layer.eps.item(), first=first, second=second)
    if kind in (models.GAT, models.GATv2):
        return _attention(layer)
    if kind is models.GCNII:
        options = {"channels": len(layer.weight1), "alpha": layer.alpha}
        options |= {"theta": math.expm1(layer.beta), "layer": 1}  # these give the same `beta`
        return _call(Blueprint(library_name(pyg.GCN2Conv), options, layer.state_dict()), x_0="x_0")
    if kind is models.GN:
        return _graph_network(layer)
    raise unknown_part(kind)


def _gcn(layer: models.GCN) -> Blueprint:
    sizes = {"in_channels": layer.lin.in_features, "out_channels": layer.lin.out_features}
    conv = Blueprint(library_name(pyg.GCNConv), sizes, {"lin.weight": layer.lin.weight, "bias": layer.bias})
    return blueprint(plain.PlainCall, module=conv, arguments=_WEIGHTED, reads_sparse=True)


def _attention(layer: models.GAT | models.GATv2) -> Blueprint:
    options = {name: getattr(layer, name) for name in ("heads", "concat", "negative_slope")}
    if isinstance(layer, models.GAT):
        kind, projection = pyg.GATConv, layer.lin
    else:
        kind, projection = pyg.GATv2Conv, layer.lin_l
        options["share_weights"] = layer.lin_l is layer.lin_r
    sizes = {"in_channels": projection.in_features, "out_channels": layer.head_channels}
    conv = Blueprint(library_name(kind), sizes | options, layer.state_dict())
    return blueprint(plain.PlainAttention, conv=conv)


def _graph_network(layer: models.GN) -> Blueprint:
    updates = {
        name: (update := getattr(layer, name)) and library_module(nn.Sequential(update.first, *update.rest))
        for name in ("edge_update", "node_update", "global_update")
    }
    reductions = {
        name: _name_of(reduction, REDUCTIONS)
        for name in ("edge_to_node", "edge_to_global", "node_to_global")
        if (reduction := getattr(layer, name))
    }
    return blueprint(plain.PlainGN, **updates, reductions=reductions)


def _pyg_layer(layer: PyGLayer, depth: int, width: int, spec: ModelSpec, dataset: Dataset) -> Blueprint:
    given = _given_options(layer.conv, spec)
    given.pop("output_heads", None)
    if "attention_dropout" in given:
        given["dropout"] = given.pop("attention_dropout")
    sizes = DataFacts(dataset).sizes | {
        "in_channels": getattr(layer.resize, "out_features", width),
        "out_channels": getattr(layer.widen, "in_features", layer.out_channels),
        "hidden_channels": layer.out_channels,
    }
    if isinstance(layer.conv, pyg.GCN2Conv) and "theta" in given:
        sizes["layer"] = depth + 1
    conv = library_module(layer.conv, given, sizes)
    call = blueprint(plain.PlainCall, module=conv, arguments=_arguments(layer, dataset), sorts_edges=True)
    return _chain(_by_node(layer.resize), call, _by_node(layer.widen))


def _whole_model(encoder: WholeModel, spec: ModelSpec, dataset: Dataset) -> Blueprint:
    given = _given_options(encoder.model, spec)
    sizes = DataFacts(dataset).sizes | {
        "in_channels": dataset.num_features,
        "out_channels": getattr(encoder.head, "in_features", encoder.out_channels),
    }
    sizes |= {key: spec.options[key] for key in STACK_KEYS if key in spec.options and key != "input_dropout"}
    # These two go on to the layers without being named.
    if getattr(spec.source, "supports_edge_attr", False) and "edge_dim" in sizes:
        given.setdefault("edge_dim", sizes["edge_dim"])
    if spec.source is pyg.PNA:
        given.setdefault("deg", sizes["deg"])
    model, arguments = library_module(encoder.model, given, sizes), _arguments(encoder, dataset)
    call = blueprint(plain.PlainCall, module=model, arguments=arguments, method=encoder.method)
    return _chain(call, _by_node(encoder.head))


def _given_options(module: nn.Module, spec: ModelSpec) -> dict[str, Any]:
    library_name(type(module))
    if type(module) is not spec.source:
        raise NoPlainForm(f"{type(module).__name__} was built by your code, so its options are not known")
    return {key: value for key, value in spec.options.items() if key not in STACK_KEYS} | dict(
        spec.layer_args
    )


def _arguments(caller: PyGLayer | WholeModel, dataset: Dataset) -> dict[str, str]:
    arguments = {}
    for entry in caller.arguments:
        source = "adj_t" if entry.source == "adj" else entry.source_in(dataset.data)
        if source == "data":
            raise NoPlainForm("the model reads a whole Data object")
        if source in DERIVED_INPUTS or (source in dataset.data and source != "ptr"):
            arguments[entry.name or source] = source
    return arguments


def _call(module: Blueprint, **arguments: str) -> Blueprint:
    return blueprint(plain.PlainCall, module=module, arguments=_WEIGHTED | arguments)


def _by_node(module: nn.Module | None) -> Blueprint | None:
    """A step for one of torch's modules, which reads no edges."""
    if module is None or isinstance(module, nn.Identity):
        return None
    return blueprint(
        plain.PlainCall, module=library_module(module), arguments={"input": "x"}, reads_sparse=True
    )


def _chain(*steps: Blueprint | None) -> Blueprint:
    present = [step for step in steps if step]
    return present[0] if len(present) == 1 else blueprint(plain.PlainChain, steps=present)


def _optional(module: nn.Module | None) -> Blueprint | None:
    return None if module is None else library_module(module)


def _name_of(function: Any, choices: Mapping[str, Any]) -> str:
    for name, choice in choices.items():
        if choice is function:
            return name
    raise NoPlainForm(f"the model aggregates by a function other than {', '.join(choices)}")
