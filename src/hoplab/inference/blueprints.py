"""A module as plain data: its class, its constructor's options and its weights."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from inspect import signature
from typing import Any

from torch import Tensor, nn

from hoplab.inference.plain_model import find_class
from hoplab.models.construction import Part, with_synonyms
from hoplab.models.projection import Projection

# The stack settles these for each layer, so the layer knows them better than the config does.
_SETTLED = ("heads", "concat", "dim")
# PNA keeps what it needs of the degrees among its weights, so any histogram builds it.
_ANY_DEGREES = [1, 1]


class NoPlainForm(Exception):
    """The message says why, as a clause."""


@dataclass(frozen=True)
class Blueprint:
    """What `plain_model.build` reads. With no `weights` of its own, it has those of its options."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    weights: Mapping[str, Tensor] | None = None


def blueprint(kind: type[nn.Module], **options: Any) -> Blueprint:
    """For a class of `plain_model`, which keeps each module under the name of its argument."""
    return Blueprint(kind.__name__, options)


def as_data(value: Any) -> Any:
    if isinstance(value, Blueprint):
        return {"class": value.name, "options": as_data(value.options)}
    if isinstance(value, Mapping):
        return {key: as_data(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(entry) for entry in value]
    if not isinstance(value, str | int | float | None):
        raise NoPlainForm(f"one of the model's options is a {type(value).__name__}, and not a plain value")
    return value


def weights_in(value: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    """The state dict of what would be built."""
    if isinstance(value, Blueprint) and value.weights is not None:
        yield from ((prefix + name, weight) for name, weight in value.weights.items())
    elif isinstance(value, Blueprint):
        yield from weights_in(value.options, prefix)
    elif isinstance(value, Mapping | list):
        for key, entry in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from weights_in(entry, f"{prefix}{key}.")


def library_module(
    module: nn.Module, given: Mapping[str, Any] | None = None, sizes: Mapping[str, Any] | None = None
) -> Blueprint:
    """For a module of torch or PyG, built from the `given` options and those of `sizes` that it names."""
    name = library_name(nn.Linear if type(module) is Projection else type(module))
    if isinstance(module, nn.Sequential):
        options = {"modules": [library_module(child) for child in module]}
    elif name.startswith("torch.nn."):
        options = _torch_options(module, find_class(name))
    else:
        options = _pyg_options(module, given or {}, sizes or {})
    return Blueprint(name, options, module.state_dict())


def library_name(kind: type) -> str:
    for home in ("torch.nn", "torch_geometric.nn"):
        with suppress(ValueError):
            if find_class(f"{home}.{kind.__name__}") is kind:
                return f"{home}.{kind.__name__}"
    raise unknown_part(kind)


def unknown_part(kind: type) -> NoPlainForm:
    return NoPlainForm(f"{kind.__name__} has no counterpart in torch or PyG")


def _torch_options(module: nn.Module, kind: type) -> dict[str, Any]:
    """torch's modules keep their options under the same names, except that `bias` is the tensor."""
    names = [name for name in signature(kind).parameters if hasattr(module, name)]
    options = {name: getattr(module, name) for name in names}
    return options | ({"bias": module.bias is not None} if "bias" in options else {})


def _pyg_options(module: nn.Module, given: Mapping[str, Any], sizes: Mapping[str, Any]) -> dict[str, Any]:
    """PyG's modules keep most of their sizes. Loading the weights shows whether the others are right."""
    options, offered = dict(given), {} if "channel_list" in given else with_synonyms(sizes)
    for name, parameter in signature(type(module)).parameters.items():
        kept = getattr(module, name, None)
        is_network = isinstance(kept, nn.Module) and (parameter.default is parameter.empty or "_nn" in name)
        if isinstance(kept, int) and (name in _SETTLED or (name in offered and name not in given)):
            options[name] = kept
        elif is_network:
            options.setdefault(name, Part(type(kept), {}))
        elif name in offered or (name == "edge_dim" and parameter.default is parameter.empty):
            options.setdefault(name, offered.get(name))
    for name, value in options.items():
        if isinstance(value, Part):
            inner = getattr(module, name, getattr(module, f"{name}_in", None))  # DirGNNConv keeps two copies
            if not isinstance(inner, nn.Module):
                raise NoPlainForm(f"the option {name} of {type(module).__name__} is not a plain value")
            options[name] = library_module(inner, value.options, sizes)
    # A cache would keep the first graph's edges.
    replaced = {"cached": False, "deg": _ANY_DEGREES}
    return {name: replaced.get(name, value) for name, value in options.items()}
