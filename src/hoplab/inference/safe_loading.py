"""A run's config names code to build. One that came from elsewhere may name only layers and transforms."""

from collections.abc import Iterator
from typing import Any

import torch

from hoplab.config.keys import Config, without
from hoplab.config.targets import locate
from hoplab.errors import HoplabError

# Importing a module runs it, so a name is checked before it is looked up.
_IMPORTABLE = (
    "hoplab.models.",
    "hoplab.tasks.",
    "torch.nn.",
    "torch_geometric.nn.",
    "torch_geometric.transforms.",
    "torchmetrics.",
)
# Not all of PyG's: its `Sequential` compiles code from its arguments.
_HOMES = (
    "hoplab.models.",
    "hoplab.tasks.",
    "torch.nn.modules.",
    "torch_geometric.transforms.",
    *(f"torch_geometric.nn.{part}" for part in ("conv.", "aggr.", "norm.", "dense.", "models.")),
    *(f"torchmetrics.{part}." for part in ("classification", "regression")),
)
_METHODS = (None, "forward", "encode", "embed", "get_embedding")


def require_harmless(config: Config, has_model: bool = False) -> None:
    data = config["data"]
    is_given = has_model or config["model"]["_target_"] == "hoplab.models.spec.given_in_python"
    model = without(config["model"], ("_target_",) if is_given else ())
    built = [model, config["task"], data["pre_transform"], data["transform"]]
    if model.get("method") not in _METHODS and not is_given:
        built.append({"_target_": f"the method {model['method']}"})
    for key, text in _texts(built):
        # Hydra would expand an interpolation, and could find a target in it.
        if "${" in text or (key in ("_target_", "stack") and not _is_harmless(text)):
            raise HoplabError(
                f"The run's config names {text!r}, which is no layer or transform of hoplab, PyG or torch. "
                "If you trust whoever made the run, add --trust (in Python, trust=True)."
            )


def _texts(value: Any, key: object = None) -> Iterator[tuple[object, str]]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _texts(part, name)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _texts(part, key)
    elif value is not None:
        yield key, str(value)


def _is_harmless(target: str) -> bool:
    if not target.startswith(_IMPORTABLE) or "._" in target:
        return False
    found = locate(target)
    if not isinstance(found, type) or not found.__module__.startswith(_HOMES):
        return False
    return issubclass(found, torch.nn.Module) or found.__module__.startswith("torch_geometric.transforms.")
