"""The defaults that suit a case. They follow the data, the task's class and the layer's class, not names."""

from dataclasses import dataclass
from inspect import signature

from omegaconf import DictConfig

from hoplab.config.library import SHIPPED, Library
from hoplab.config.targets import locate
from hoplab.machine import load_training_code
from hoplab.signatures import takes_any_keyword


@dataclass(frozen=True)
class Defaults:
    preset: str | None
    parent_task: str | None  # the shipped task whose defaults a user's task starts from
    task_keys: frozenset[str] | None  # those that such a task takes, or None if it takes any


def choose_defaults(chosen: DictConfig, library: Library) -> Defaults:
    """`chosen` is composed from the command line's groups and `_target_`s alone."""
    choices = chosen.hydra.runtime.choices
    level, parent, keys = choices["task"], None, None
    if not (SHIPPED / "task" / f"{level}.yaml").is_file() and "_target_" in chosen.task:
        load_training_code()
        task_type = locate(chosen.task._target_)
        level = parent = getattr(task_type, "level", None)
        parameters = signature(task_type).parameters
        if not takes_any_keyword(parameters.values()):
            keys = frozenset([*parameters, *chosen.task])
    by_name = f"{choices['domain']}/{choices['task']}-{choices['model']}"
    by_class = [
        f"{choices['domain']}/{level}{ending}" for ending in (f"-{_layer(chosen.model._target_)}", "")
    ]
    is_users = not (SHIPPED / "preset" / f"{by_name}.yaml").is_file()
    candidates = [*([by_name] if is_users else []), *by_class]
    preset = next((name for name in candidates if name in library.groups["preset"]), None)
    return Defaults(None if choices.get("preset") else preset, parent, keys)


def _layer(target: str) -> str:
    """`gat` for hoplab's `GAT` and for PyG's `GATConv`."""
    name = str(target).rpartition(".")[2].lower()
    is_known = target.startswith("hoplab.") or (
        target.startswith("torch_geometric.") and name.endswith("conv")
    )
    return name.removesuffix("conv") if is_known else ""
