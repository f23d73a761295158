"""Building any module. Its constructor gets the sizes that it names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any

import torch
from torch import nn
from torch_geometric.data import Data

from hoplab.data.dataset import Dataset
from hoplab.data.loaders.subgraphs import example_of
from hoplab.errors import HoplabError, describe
from hoplab.signatures import call_with_options

# Other names under which a constructor may ask for the same size.
_SYNONYMS = {
    "in_channels": ("num_features", "num_node_features", "in_dim", "input_dim", "in_features"),
    "out_channels": ("channels", "num_classes", "out_dim", "output_dim", "out_features"),
    "hidden_channels": ("hidden_dim", "embedding_dim"),
    "edge_dim": ("in_edge_channels", "num_edge_features"),
}


@dataclass(frozen=True)
class Part:
    """An option that is itself an object. Each layer gets its own, with its sizes filled in."""

    factory: Callable[..., Any]
    options: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class DataFacts:
    """What a module may need to know of the data before it is built."""

    dataset: Dataset

    @cached_property
    def example(self) -> Data:
        return example_of(self.dataset)

    @cached_property
    def sizes(self) -> dict[str, Any]:
        data = self.dataset.data
        sizes: dict[str, Any] = {"num_nodes": data.num_nodes}
        sizes["deg"] = data.edge_index[1].bincount(minlength=data.num_nodes).bincount()
        if self.dataset.num_edge_features:
            sizes["edge_dim"] = self.dataset.num_edge_features
        if "edge_type" in data and data.edge_type.numel():
            sizes["num_relations"] = sizes["num_edge_types"] = int(data.edge_type.max()) + 1
        if "node_type" in data:
            sizes["num_node_types"] = int(data.node_type.max()) + 1
        return sizes


def construct(
    factory: Callable[..., Any],
    options: Mapping[str, Any],
    sizes: Mapping[str, Any],
    part_sizes: Callable[[str], Mapping[str, Any]] | None = None,
) -> Any:
    """Call `factory` with `options`, and with those of `sizes` that it names."""
    built = {
        name: construct(value.factory, value.options, part_sizes(name) if part_sizes else sizes)
        if isinstance(value, Part)
        else value
        for name, value in options.items()
    }
    if isinstance(built.get("deg"), list):
        built["deg"] = torch.tensor(built["deg"])
    offered = {} if "channel_list" in options else with_synonyms(sizes)  # that gives all of an MLP's sizes
    if (edge_dim := signature(factory).parameters.get("edge_dim")) and edge_dim.default is edge_dim.empty:
        offered.setdefault("edge_dim", None)
    try:
        return call_with_options(factory, built, "model", offered)
    except (TypeError, ValueError, AssertionError, ImportError, NotImplementedError) as error:
        name = getattr(factory, "__name__", "the model")
        raise HoplabError(
            f"Cannot build {name} ({describe(error)}). Mend its options under model."
        ) from error


def with_synonyms(sizes: Mapping[str, Any]) -> dict[str, Any]:
    others = {other: size for name, size in sizes.items() for other in _SYNONYMS.get(name, ())}
    return others | dict(sizes)


def taken_by(factory: Callable[..., Any], options: Mapping[str, Any]) -> set[str]:
    """The sizes that `construct` would pass on, to the module or to its parts."""
    names = set(signature(factory).parameters)
    names |= {name for name, others in _SYNONYMS.items() if names & set(others)}
    parts = (value for value in options.values() if isinstance(value, Part))
    return names.union(*(taken_by(part.factory, part.options) for part in parts))


def small_mlp(in_channels: int, out_channels: int, hidden_channels: int) -> nn.Sequential:
    layers = nn.Linear(in_channels, hidden_channels), nn.ReLU(), nn.Linear(hidden_channels, out_channels)
    return nn.Sequential(*layers)
