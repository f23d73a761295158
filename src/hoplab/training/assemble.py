"""From a plain config to a task. Hydra's `_target_` convention ends here."""

import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from functools import lru_cache, partial
from inspect import signature
from pathlib import Path
from typing import Any

import torch
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from hoplab.config.keys import Config, without
from hoplab.data.datamodule import Setup
from hoplab.data.datasets.sources import as_graph, load_graph
from hoplab.data.features import STRUCTURES
from hoplab.data.graph import Graph
from hoplab.data.splits import SplitPlan
from hoplab.errors import HoplabError, unknown
from hoplab.models import Encoder
from hoplab.models.factory import LayerFactory
from hoplab.runs.job import Job
from hoplab.signatures import call_with_options
from hoplab.tasks.task import Task, Training
from hoplab.training.seeding import seed_globally

_NAMING = ("name", "_target_")
_SPLIT_KEYS = tuple(entry.name for entry in fields(SplitPlan))
_PREPARATION_KEYS = (
    *_SPLIT_KEYS,
    "split_file",
    "batch_size",
    "fanout",
    "normalize",
    "structure",
    "pre_transform",
    "transform",
)


def build_task(job: Job) -> Task:
    return task_for(job.config, load_source(job))


def task_for(config: Config, source: Graph) -> Task:
    task_type = locate(config["task"]["_target_"])
    # Random transforms belong to the data, so every model and seed meets the same ones.
    seed_globally(config["data"]["seed"])
    problem = task_type.pose(source, build_preparation(config["data"]))
    if config["data"].get("split_file") and problem.split.kind != "public":
        raise HoplabError(f"data.split_file does not apply to task={config['task']['name']}. Leave it out.")
    data = config["data"]
    training = Training(partial(build_optimizer, config), data["batch_size"], config["seed"], data["fanout"])
    parts = {
        "problem": problem,
        "training": training,
        "make_encoder": partial(build_encoder, config["model"], problem.graph),
    }
    seed_globally(config["seed"])
    task: Task = call_with_options(task_type, _options(config["task"], "metric"), "task", offered=parts)
    if (part := config["optimizer"].get("decay_only")) is not None:
        make_optimizer = partial(build_optimizer, config, decayed=_parameters_under(task, str(part)))
        task.settings = replace(task.settings, make_optimizer=make_optimizer)
    return task


def load_source(job: Job) -> Graph:
    source = {key: value for key, value in job.config["data"].items() if key not in _PREPARATION_KEYS}
    if job.data is not None:
        graph = as_graph(job.data, _options(source) if source["_target_"].endswith("in_python") else None)
        graph.check()
    else:
        # Only a sweep keeps data in memory: a notebook must see a file that was edited between two runs.
        graph = _load_once(json.dumps(source)) if job.in_sweep else _load(source)
    if split_file := job.config["data"].get("split_file"):
        from hoplab.data.tables.folds import with_folds

        return with_folds(graph, Path(str(split_file)).expanduser())
    return graph


def build_preparation(data: Config) -> Setup:
    def transforms(key: str) -> list[Any]:
        built = build_objects(data[key], f"data.{key}") or []
        built = built if isinstance(built, list) else [built]
        if not all(map(callable, built)):
            raise HoplabError(
                f"data.{key} takes entries like {{_target_:torch_geometric.transforms.ToUndirected}}."
            )
        return built

    plan = SplitPlan(**{key: data[key] for key in _SPLIT_KEYS})
    if data.get("split_file"):
        if plan.fractions or plan.folds:
            raise HoplabError("data.split_file gives the split. Leave out data.fractions and data.folds.")
        plan = SplitPlan(plan.fold, plan.seed)
    if (structure := data.get("structure", STRUCTURES[0])) not in STRUCTURES:
        raise unknown("data.structure", structure, STRUCTURES)
    return Setup(plan, data["normalize"], transforms("pre_transform"), transforms("transform"), structure)


def build_encoder(model: Config, graph: Graph, out_channels: int | None) -> Encoder:
    """Keys that the stack has an argument for go to it, and the others to the layer."""
    stack_type = locate(model["stack"]) if "stack" in model else Encoder
    stack = {key: value for key, value in model.items() if key in signature(stack_type).parameters}
    layer_options = _options(model, "stack", *stack)
    make_layer = LayerFactory(locate(model["_target_"]), layer_options, graph.num_edge_features)
    return stack_type(make_layer, graph.num_features, out_channels, **stack)


def build_optimizer(
    config: Config, parameters: Iterable[torch.nn.Parameter], decayed: set[torch.nn.Parameter] | None = None
) -> Optimizer:
    """Weight decay applies to the parameters `decayed`, or else to all."""
    groups: Iterable[Any] = parameters
    if decayed is not None:
        listed = list(parameters)
        groups = [
            {"params": [entry for entry in listed if entry in decayed]},
            {"params": [entry for entry in listed if entry not in decayed], "weight_decay": 0.0},
        ]
    trainer = config["trainer"]
    # In mixed precision, Lightning cannot clip the gradients of a fused optimizer.
    fused = not (trainer["gradient_clip_val"] and "16" in str(trainer["precision"]))
    section = without(config["optimizer"], ("decay_only",))
    return _build_checked(section, "optimizer", params=groups, fused=fused)


def build_schedule(scheduler: Config, optimizer: Optimizer, maximize: bool) -> LRScheduler:
    return _build_checked(scheduler, "scheduler", optimizer=optimizer, mode="max" if maximize else "min")


def build_objects(value: Any, key: str) -> Any:
    """Instantiate every `_target_` inside `value`."""
    if not isinstance(value, dict | list):
        return value
    _allow_local_imports()
    try:
        return instantiate({"value": value}, _convert_="all")["value"]
    except InstantiationException as error:
        raise HoplabError(f"Cannot build {key}: {' '.join(str(error).splitlines()[:2])}") from None


def locate(target: str) -> Any:
    from hydra.utils import get_object

    _allow_local_imports()
    try:
        return get_object(target)
    except (ImportError, ValueError) as error:
        raise HoplabError(
            f"Cannot import _target_ {target} ({error.__cause__ or error}). "
            "Write it as module.Name, with the module installed or in the current folder."
        ) from None


def _parameters_under(task: Task, part: str) -> set[torch.nn.Parameter]:
    named = dict(task.named_parameters())
    if found := {entry for name, entry in named.items() if f"{name}.".startswith(f"{part}.")}:
        return found
    raise unknown(
        "optimizer.decay_only", part, list(dict.fromkeys(name.rpartition(".")[0] for name in named))
    )


def _allow_local_imports() -> None:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _options(section: Mapping[str, Any], *taken: str) -> Config:
    """The keys of a config section that go to its `_target_`."""
    return {key: build_objects(value, key) for key, value in section.items() if key not in (*_NAMING, *taken)}


def _build_checked(section: Config, group: str, **offered: Any) -> Any:
    try:
        return call_with_options(locate(section["_target_"]), _options(section), group, offered)
    except (ValueError, TypeError) as error:
        raise HoplabError(f"Cannot build the {group}: {error}") from None


def _load(source: Config) -> Graph:
    return load_graph(locate(source["_target_"]), source["name"], _options(source))


@lru_cache(maxsize=4)
def _load_once(source: str) -> Graph:
    return _load(json.loads(source))
