"""Calling any module on PyG data. Its `forward` gets the arguments that it names."""

import copy
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from inspect import Parameter, signature
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import FAConv

from hoplab.data.selection import transposed_adjacency
from hoplab.errors import HoplabError, describe
from hoplab.ops.matrix import as_columns
from hoplab.signatures import takes_any_keyword

_DATA_NAMES = ("data", "batch", "graph", "graphs", "g", "batched_data")
# In the first two places, any other name stands for `x` and `edge_index`.
_KNOWN_NAMES = ("x", "x_0", "z", "pos", "y", "batch", "edge_index", "pos_edge_index", "adj", "adj_t")
_EDGE_KEYS = ("edge_weight", "edge_attr", "edge_type")
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Argument:
    name: str | None  # None if it goes by position
    source: str  # an attribute of the data, or "data" for all of it
    is_required: bool

    def source_in(self, data: Data) -> str:
        """A name that only stands for `x` or `edge_index` by its place means itself, if the data has it."""
        return (
            self.name
            if self.name and self.name in data and self.source in ("x", "edge_index")
            else self.source
        )


def is_pygs(model: Any) -> bool:
    return (model if isinstance(model, type) else type(model)).__module__.startswith("torch_geometric.")


def uncompiled(model: Any) -> Any:
    return getattr(model, "_orig_mod", model)


def further_arguments(layer_type: type) -> list[str]:
    """What a user's `Layer` names after `x` and `adjacency`."""
    if layer_type.__module__.startswith("hoplab."):
        return []
    return [spec.name for spec in _parameters(layer_type, "forward")[2:] if spec.kind not in _VARIADIC]


def arguments_of(model: Any, method: str = "forward") -> list[Argument]:
    """For a module or its class."""
    model = uncompiled(model)
    parameters = _parameters(model, method)
    named = [spec for spec in parameters if spec.kind not in _VARIADIC]
    required = [spec.name for spec in named if spec.default is spec.empty]
    arguments = [] if named else [Argument(None, "x", True), Argument(None, "edge_index", True)]
    for place, spec in enumerate(named):
        source = spec.name
        if place == 0 and (source in _DATA_NAMES or spec.annotation in (Data, "Data")):
            source = "data"
        elif source not in _KNOWN_NAMES and source in required[:2]:
            source = ("x", "edge_index")[place] if "edge_index" not in required or not place else source
        arguments.append(Argument(spec.name, source, spec.name in required))
    # A wrapper such as GPSConv passes further keywords on to the layer inside.
    if takes_any_keyword(parameters) and isinstance(model, nn.Module):
        inner = next(
            (getattr(model, name) for name in ("conv", "phi", "encoder") if hasattr(model, name)), None
        )
        passed = arguments_of(inner) if isinstance(inner, nn.Module) else []
        arguments += [entry for entry in passed if entry.source in _EDGE_KEYS and entry.name not in required]
    if isinstance(model, FAConv) and model.normalize:  # it names weights, but then refuses them
        arguments = [entry for entry in arguments if entry.source != "edge_weight"]
    return [entry for entry in arguments if getattr(model, f"supports_{entry.source}", True)]


def inputs_of(arguments: list[Argument]) -> set[str] | None:
    """The attributes that are read, or None if the module gets them all."""
    sources = {entry.source for entry in arguments}
    if "data" in sources:
        return None
    names = sources | {entry.name for entry in arguments if entry.name}
    return names | {"edge_weight"} if sources & {"adj", "adj_t"} else names


def call(
    module: nn.Module, method: str, arguments: list[Argument], data: Data, **values: Tensor | None
) -> Tensor:
    """`values` stand in for attributes of `data`. Of several outputs, the first is returned."""
    positional, keywords = [], {}
    for entry in arguments:
        entry = replace(entry, source=entry.source_in(data)) if entry.name != entry.source else entry
        value = values[entry.source] if entry.source in values else _look_up(entry, data, values["x"])
        if value is None:
            if entry.is_required:
                raise HoplabError(
                    f"{type(uncompiled(module)).__name__} needs the input '{entry.name}', and the data has "
                    f"only {', '.join(sorted(data.keys()))}. Add it to the data, or choose another model."
                )
            continue
        if entry.source in ("x", "edge_attr") and _needs_columns(module, value):
            value = as_columns(value).to(next(module.parameters(), value.float()).dtype)
        if entry.name is None:
            positional.append(value)
        else:
            keywords[entry.name] = value
    function: Callable[..., Any] = module if method == "forward" else getattr(module, method)
    out = function(*positional, **keywords)
    out = out[0] if isinstance(out, tuple | list) else out
    return out.x if isinstance(out, Data) else out


@contextmanager
def trying(module: nn.Module) -> Iterator[None]:
    """For a first call, which shows the output's shape and gives lazy weights theirs."""
    modes = {part: part.training for part in module.modules()}
    try:
        with torch.no_grad():
            module.eval()
            yield
    except HoplabError:
        raise
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        raise HoplabError(
            f"{type(uncompiled(module)).__name__} failed on this data, at {where.filename}:{where.lineno}. "
            f"{describe(error)}\nMend its code or its options, or give it the attributes that it needs."
        ) from error
    finally:
        for part, mode in modes.items():
            part.training = mode
    forget_graph(module)


def caches_graph(module: nn.Module) -> bool:
    return any(getattr(part, "cached", False) is True for part in module.modules())


def forget_graph(module: nn.Module) -> None:
    """A PyG layer with `cached=True` would go on using the first graph that it saw."""
    if caches_graph(module):
        weights = copy.deepcopy(module.state_dict())
        with torch.random.fork_rng(devices=[]):
            for part in module.modules():
                if getattr(part, "cached", False) is True:
                    part.reset_parameters()  # type: ignore[operator]
        module.load_state_dict(weights)


def _parameters(model: Any, method: str) -> list[Parameter]:
    if not hasattr(model, method):
        raise HoplabError(f"The model has no method '{method}'. Mend model.method.")
    parameters = list(signature(getattr(model, method)).parameters.values())
    return parameters[1:] if isinstance(model, type) else parameters


def _needs_columns(module: nn.Module, value: Tensor) -> bool:
    """PyG's own classes read numbers. A user's class may want integer codes, so it gets what was given."""
    return is_pygs(uncompiled(module)) and (value.dim() == 1 or not value.is_floating_point())


def _look_up(entry: Argument, data: Data, x: Tensor | None) -> Any:
    source = entry.source
    if source == "data":
        data = copy.copy(data)  # so that a model may assign to it
        data.x = x
        if data.batch is None:
            data.batch = data.edge_index.new_zeros(data.num_nodes)
        return data
    if source in ("adj", "adj_t"):
        if "adj_t" not in data:
            data.adj_t = transposed_adjacency(data).to(
                x.dtype if x is not None and x.is_floating_point() else None
            )
        return data.adj_t
    if source in data:
        return data[source]
    if source in ("batch_size", "num_graphs") and "ptr" in data:
        return len(data.ptr) - 1
    if source == "batch" and entry.is_required:
        return data.edge_index.new_zeros(data.num_nodes)
    if source == "edge_weight" and entry.is_required:
        return torch.ones(data.edge_index.shape[1], device=data.edge_index.device)
    return None
