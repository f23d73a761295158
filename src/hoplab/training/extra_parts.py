"""The loss terms and metrics that a config adds to a task."""

from functools import partial
from inspect import signature
from typing import Any

from torchmetrics import Metric

from hoplab.config.keys import Config
from hoplab.config.targets import locate
from hoplab.data.targets import UNLABELLED, Target
from hoplab.errors import HoplabError
from hoplab.signatures import call_with_options
from hoplab.tasks.extras import LossTerm
from hoplab.training.objects import options_of

_TORCHMETRICS_TASKS = {"class": "multiclass", "multilabel": "multilabel"}


def build_losses(entries: Config) -> list[LossTerm]:
    terms = []
    for name, entry in entries.items():
        key = f"task.extra_losses.{name}"
        source, options = _locate(entry, key), options_of(entry, "weight")
        if isinstance(source, type):
            function = _call(source, options, key, {})
        else:
            try:
                signature(source).bind_partial(**options)
            except TypeError as error:
                raise HoplabError(f"Cannot build {key}: {error}.") from None
            function = partial(source, **options)
        terms.append(LossTerm(name, function, entry.get("weight", 1.0)))
    return terms


def build_metrics(entries: Config, target: Target | None) -> dict[str, Metric]:
    """Each is told the kind of task and its number of classes, labels or outputs, if it asks."""
    offered: dict[str, Any] = {"task": "binary"}
    if target and target.kind == "regression":
        offered = {"num_outputs": target.width}
    elif target and not (target.kind == "class" and target.width == 2):
        offered = {"task": _TORCHMETRICS_TASKS[target.kind]}
    if target and target.kind == "class":
        offered["num_classes"] = target.width
    if target and target.kind == "multilabel":
        offered |= {"num_labels": target.width, "ignore_index": UNLABELLED}
    metrics = {}
    for name, entry in entries.items():
        key = f"task.extra_metrics.{name}"
        metric = _call(_locate(entry, key), options_of(entry, "higher_is_better"), key, offered)
        if not isinstance(metric, Metric):
            raise HoplabError(f"{key} is a {type(metric).__name__}. Name a torchmetrics class.")
        metric.sync_on_compute = False  # every rank scores all the items
        if "higher_is_better" in entry:
            vars(metric)["higher_is_better"] = bool(entry["higher_is_better"])
        metrics[name] = metric
    return metrics


def _locate(entry: Any, key: str) -> Any:
    if not isinstance(entry, dict) or "_target_" not in entry:
        raise HoplabError(f"{key} names no class or function. Add +{key}._target_=module.Name.")
    return locate(entry["_target_"])


def _call(source: Any, options: Config, key: str, offered: Config) -> Any:
    try:
        return call_with_options(source, options, key, offered)
    except (TypeError, ValueError) as error:
        raise HoplabError(f"Cannot build {key}: {error}") from None
