"""A run's config names code to build. One that came from elsewhere may name only parts that do no harm."""

from collections.abc import Iterator
from typing import Any

import torch
from pytorch_lightning.callbacks import BasePredictionWriter, Callback, Checkpoint
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from hoplab.config.keys import Config, without
from hoplab.config.targets import locate, same_lightning
from hoplab.errors import HoplabError

# Importing a module runs it, so a name is checked before it is looked up.
_IMPORTABLE = (
    *("hoplab.models.", "hoplab.tasks.", "torch.nn.", "torch.optim.", "torchmetrics."),
    *("torch_geometric.nn.", "torch_geometric.transforms.", "pytorch_lightning.callbacks."),
)
# Where torch modules may come from. Not all of PyG's: its `Sequential` compiles code from its arguments.
_MODULE_HOMES = (
    "hoplab.models.",
    "hoplab.tasks.",
    "torch.nn.modules.",
    *(f"torch_geometric.nn.{part}" for part in ("conv.", "aggr.", "norm.", "dense.", "models.")),
    *(f"torchmetrics.{part}." for part in ("classification", "regression")),
)
_NAMING = ("_target_", "stack")
_METHODS = (None, "forward", "encode", "embed", "get_embedding")


def require_harmless(config: Config, has_model: bool = False, to_train: bool = False) -> None:
    if named := _first_unsafe(config, has_model, to_train):
        raise HoplabError(
            f"The run's config names {named!r}, which is not among the harmless parts of hoplab, PyG, torch "
            "and Lightning. If you trust whoever made the run, add --trust (in Python, trust=True)."
        )


def is_safe_to_resume(config: Config) -> bool:
    return _first_unsafe(config, False, to_train=True) is None


def _first_unsafe(config: Config, has_model: bool, to_train: bool) -> str | None:
    data = config["data"]
    is_given = has_model or config["model"]["_target_"] == "hoplab.models.spec.given_in_python"
    model = without(config["model"], ("_target_",) if is_given else ())
    built = [model, config["task"], data["pre_transform"], data["transform"]]
    if model.get("method") not in _METHODS and not is_given:
        return f"the method {model['method']}"
    if to_train:
        built += [config["optimizer"], config["scheduler"], config["trainer"]]
        built.append(without(data, ("_target_",)))
        if data.get("text_model"):  # reading the files again would fetch and run it
            return f"the text model {data['text_model']}"
        if config["trainer"].get("default_root_dir"):
            return "trainer.default_root_dir"
    # Hydra would expand an interpolation, and could find a target in it.
    unsafe = (
        text for key, text in _texts(built) if "${" in text or (key in _NAMING and not _is_harmless(text))
    )
    return next(unsafe, None)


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
    if "._" in target or not same_lightning(target).startswith(_IMPORTABLE):
        return False
    if not isinstance(found := locate(target), type):
        return False
    if issubclass(found, torch.nn.Module) and found.__module__.startswith(_MODULE_HOMES):
        return True
    if issubclass(found, Callback):  # those that save write and delete wherever their options say
        return not issubclass(found, Checkpoint | BasePredictionWriter)
    return issubclass(found, Optimizer | LRScheduler) or found.__module__.startswith(
        "torch_geometric.transforms."
    )
