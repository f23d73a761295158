"""From a plain config to a task. Below this, code takes typed arguments."""

from functools import partial
from typing import Any

import torch
from torch import nn

from hoplab.config.keys import Config
from hoplab.config.targets import locate
from hoplab.data.datamodule import Setup
from hoplab.data.dataset import Dataset
from hoplab.data.splits import SplitPlan
from hoplab.errors import HoplabError
from hoplab.models.baseline import Baseline
from hoplab.models.spec import ModelSpec, given_in_python, usual_stack
from hoplab.runs.job import Job
from hoplab.signatures import call_with_options
from hoplab.tasks.fitting import with_baseline
from hoplab.tasks.task import Task, TaskSettings
from hoplab.training.extra_parts import build_losses, build_metrics
from hoplab.training.objects import as_part, build_objects
from hoplab.training.optimizers import configure_optimizers
from hoplab.training.seeding import seed_globally
from hoplab.training.sourcing import SETUP_KEYS, SPLIT_KEYS, load_source

# The keys of each section that hoplab reads. The others go to the section's `_target_`.
_MODEL_KEYS = ("name", "_target_", "stack", "layer_args", "num_hops", "method", "compile")
_TASK_KEYS = (
    "name",
    "_target_",
    "metric",
    "target",
    "positive",
    "class_weight",
    "extra_losses",
    "extra_metrics",
)


def build_task(job: Job) -> Task:
    return task_for(job.config, load_source(job), job.model)


def task_for(config: Config, source: Dataset, model: Any = None) -> Task:
    data, section = config["data"], config["task"]
    task_type, spec = locate(section["_target_"]), build_model_spec(config["model"], model)
    if spec.is_baseline:
        _require_level(spec.source, task_type.level)
        task_type, data = with_baseline(task_type), data | {"batch_size": None, "fanout": None}
    # Random transforms belong to the data, so every model and seed meets the same ones.
    seed_globally(data["seed"])
    datamodule = task_type.pose(source, build_setup(config, spec))
    if data.get("split_file") and datamodule.split.kind != "public":
        raise HoplabError(f"data.split_file does not apply to task={section['name']}. Leave it out.")
    seed_globally(config["seed"])
    settings = TaskSettings(
        spec,
        partial(configure_optimizers, config),
        data["batch_size"],
        config["seed"],
        data["fanout"],
        build_losses(section["extra_losses"]),
        build_metrics(section["extra_metrics"], datamodule.target),
    )
    options = {key: _task_option(key, value) for key, value in section.items() if key not in _TASK_KEYS}
    task: Task = call_with_options(partial(task_type, datamodule, settings), options, "task")
    _check_task(task)
    return task


def build_setup(config: Config, model: ModelSpec) -> Setup:
    data, task = config["data"], config["task"]
    plan = SplitPlan(**{key: data[key] for key in SPLIT_KEYS})
    if data.get("split_file"):
        if plan.fractions or plan.folds:
            raise HoplabError("data.split_file gives the split. Leave out data.fractions and data.folds.")
        plan = SplitPlan(plan.fold, plan.seed)
    if model.is_baseline:  # it derives what it needs
        data = data | {"structure": "degree", "derived": []}
    return Setup(
        plan,
        **{key: data[key] for key in SETUP_KEYS},
        pre_transform=_transforms(data["pre_transform"], "data.pre_transform"),
        transform=_transforms(data["transform"], "data.transform"),
        positive=task["positive"],
        class_weight=task["class_weight"],
        reads_labels=model.is_baseline or "labels" in data["derived"],
        model_inputs=model.inputs(),
    )


def build_model_spec(section: Config, given: Any = None) -> ModelSpec:
    source = locate(section["_target_"]) if given is None else given
    if source is given_in_python:
        given_in_python()
    if not callable(source):
        raise HoplabError(f"The model is a {type(source).__name__}. Give a torch module, or its class.")
    stack = section["stack"] and locate(section["stack"]) if "stack" in section else usual_stack(source)
    if stack and isinstance(source, nn.Module):
        raise HoplabError("A stack builds its layers, so it needs the layer's class, and not one layer.")
    options = {
        key: as_part(value, f"model.{key}") for key, value in section.items() if key not in _MODEL_KEYS
    }
    layer_args = {key: as_part(value, f"model.{key}") for key, value in section.get("layer_args", {}).items()}
    compiled = section.get("compile", False)
    compile_options = compiled if isinstance(compiled, dict) else {} if compiled else None
    return ModelSpec(
        source, stack, options, layer_args, section.get("num_hops"), section.get("method"), compile_options
    )


def _require_level(baseline: type[Baseline], level: str) -> None:
    if level not in baseline.levels:
        served = " or ".join(f"task={name}" for name in baseline.levels)
        raise HoplabError(
            f"{baseline.__name__} cannot serve task={level}. Choose another model, or {served}."
        )


def _task_option(key: str, value: Any) -> Any:
    return as_part(value, "task.decoder") if key == "decoder" else build_objects(value, f"task.{key}")


def _check_task(task: Task) -> None:
    if not task.settings.model.is_baseline and not any(True for _ in task.parameters()):
        raise HoplabError("The model has no weights, so there is nothing to train. Choose another.")
    if taken := task.settings.extra_metrics.keys() & {*task.metric_info, "loss"}:
        raise HoplabError(f"The task has a metric '{min(taken)}' already. Give yours another name.")
    if any(map(nn.parameter.is_lazy, task.parameters())):
        # Lazy weights need their shapes before they are counted, or shared between ranks.
        with torch.no_grad():
            task.eval()(next(iter(task.batches("val"))))
        task.train()


def _transforms(value: Any, key: str) -> list[Any]:
    built = build_objects(value, key) or []
    built = built if isinstance(built, list) else [built]
    if not all(map(callable, built)):
        raise HoplabError(f"{key} takes entries like {{_target_:torch_geometric.transforms.ToUndirected}}.")
    return built
