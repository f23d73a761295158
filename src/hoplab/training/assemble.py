"""From a plain config to a task. Below this, code takes typed arguments."""

import json
from dataclasses import fields
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from hoplab.config.keys import Config
from hoplab.config.targets import locate
from hoplab.data.datamodule import Setup
from hoplab.data.dataset import Dataset
from hoplab.data.datasets.sources import as_dataset, load_dataset
from hoplab.data.splits import SplitPlan
from hoplab.data.stored import read_stored_dataset
from hoplab.errors import HoplabError
from hoplab.hashing import digest, file_sha256
from hoplab.models.spec import ModelSpec, given_in_python, usual_stack
from hoplab.runs.identity import fingerprints
from hoplab.runs.job import Job
from hoplab.runs.record import BEST_CHECKPOINT
from hoplab.signatures import call_with_options
from hoplab.tasks.task import Task, TaskSettings
from hoplab.training.extra_parts import build_losses, build_metrics
from hoplab.training.objects import as_part, build_objects, options_of
from hoplab.training.optimizers import configure_optimizers
from hoplab.training.seeding import seed_globally

# The keys of each section that hoplab reads. The others go to the section's `_target_`.
_SPLIT_KEYS = tuple(entry.name for entry in fields(SplitPlan))
_SETUP_KEYS = ("normalize", "structure", "extra_features", "edge_weight")
_TRANSFORM_KEYS = ("pre_transform", "transform")
_DATA_KEYS = (
    *_SPLIT_KEYS,
    *_SETUP_KEYS,
    *_TRANSFORM_KEYS,
    "split_file",
    "batch_size",
    "fanout",
    "use_stored",
)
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


def load_source(job: Job) -> Dataset:
    data, kind = job.config["data"], job.config["task"]["target"]
    if data.get("use_stored") and (stored := read_stored_dataset(Path(job.config["resume"] or ""))):
        return stored.noting("The run goes on with the copy of the data that it stored.")
    source = {key: value for key, value in data.items() if key not in _DATA_KEYS}
    if job.data is not None:
        options = options_of(source) if source["_target_"].endswith("in_python") else None
        dataset = as_dataset(job.data, options, kind)
    else:
        # Only a sweep keeps data in memory: a notebook must see a file that was edited between two runs.
        dataset = _load_once(json.dumps(source), kind) if job.in_sweep else _load(source, kind)
    if split_file := data.get("split_file"):
        from hoplab.data.tables.folds import with_folds  # DuckDB and pandas take a second to import

        return with_folds(dataset, Path(str(split_file)).expanduser())
    return dataset


def build_setup(config: Config, model: ModelSpec) -> Setup:
    data, task = config["data"], config["task"]
    plan = SplitPlan(**{key: data[key] for key in _SPLIT_KEYS})
    if data.get("split_file"):
        if plan.fractions or plan.folds:
            raise HoplabError("data.split_file gives the split. Leave out data.fractions and data.folds.")
        plan = SplitPlan(plan.fold, plan.seed)
    return Setup(
        plan,
        **{key: data[key] for key in _SETUP_KEYS},
        pre_transform=_transforms(data["pre_transform"], "data.pre_transform"),
        transform=_transforms(data["transform"], "data.transform"),
        positive=task["positive"],
        class_weight=task["class_weight"],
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


def identify_job(job: Job, task: Task) -> dict[str, str]:
    source, split = task.datamodule.source, task.datamodule.split
    of_data = {"data": source.fingerprint, "protocol": split.protocol, "split": split.fingerprint}
    weights: list[Any] = []
    if isinstance(job.model, nn.Module):
        weights += [entry.detach().cpu().double() for entry in job.model.parameters()]
    if (
        job.config["init_from"]
        and (path := Path(job.config["init_from"]).expanduser() / BEST_CHECKPOINT).exists()
    ):
        weights.append(file_sha256(path))
    return fingerprints(job, of_data, digest(*weights))


def _task_option(key: str, value: Any) -> Any:
    return as_part(value, "task.decoder") if key == "decoder" else build_objects(value, f"task.{key}")


def _check_task(task: Task) -> None:
    if not any(True for _ in task.parameters()):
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


def _load(source: Config, kind: str | None) -> Dataset:
    return load_dataset(locate(source["_target_"]), source["name"], options_of(source), kind)


@lru_cache(maxsize=4)
def _load_once(source: str, kind: str | None) -> Dataset:
    return _load(json.loads(source), kind)
