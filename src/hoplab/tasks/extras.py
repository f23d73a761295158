"""A user's own loss terms and torchmetrics metrics."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn
from torchmetrics import Metric

from hoplab.errors import HoplabError, describe
from hoplab.metric_info import MetricInfo

# What a loss term may name, with the names that torch's own losses have for the first two.
_LOSS_ARGUMENTS = {"input": "outputs", "logits": "outputs", "preds": "outputs", "target": "y"} | {
    name: name for name in ("outputs", "y", "batch", "model", "task")
}


class LossTerm(nn.Module):
    """`weight` times a function or module, which gets the arguments that it names and returns a mean."""

    def __init__(self, name: str, function: Callable[..., Tensor], weight: float = 1.0) -> None:
        super().__init__()
        self.name, self.function, self.weight = name, function, weight
        bound = function.keywords if isinstance(function, partial) else {}
        parameters = signature(function.forward if isinstance(function, nn.Module) else function).parameters
        self.arguments = [key for key in parameters if key in _LOSS_ARGUMENTS and key not in bound]
        for key, spec in parameters.items():
            if key not in self.arguments and spec.default is spec.empty and spec.kind < spec.VAR_POSITIONAL:
                raise HoplabError(
                    f"The loss term '{name}' needs '{key}'. Add +task.extra_losses.{name}.{key}=VALUE, "
                    "or name its arguments from: outputs, y, batch, model, task."
                )

    def forward(self, **available: Any) -> Tensor:
        value = self.function(**{key: available[_LOSS_ARGUMENTS[key]] for key in self.arguments})
        if not isinstance(value, Tensor) or value.numel() != 1:
            raise HoplabError(
                f"The loss term '{self.name}' must return a tensor with one value, such as a mean."
            )
        return value.reshape(())


def is_binary(metric: Metric) -> bool:
    return type(metric).__name__.startswith("Binary")


def info_of(name: str, metric: Metric) -> MetricInfo:
    if metric.higher_is_better is None:
        raise HoplabError(
            f"The metric '{name}' does not say which way is better. Add "
            f"+task.extra_metrics.{name}.higher_is_better=true or false."
        )
    bounds = getattr(metric, "plot_lower_bound", None), getattr(metric, "plot_upper_bound", None)
    return MetricInfo(metric.higher_is_better, bounds == (0, 1))


def score_with(name: str, metric: Metric, preds: Tensor, target: Tensor) -> float:
    """On all the items at once, which every rank has."""
    try:
        metric.update(preds.cpu(), target.cpu())
        value = metric.compute()
    except (ValueError, RuntimeError, IndexError) as error:
        raise HoplabError(
            f"The metric '{name}' cannot read predictions of the shape {list(preds.shape)} with labels "
            f"of the shape {list(target.shape)} ({describe(error)}). Mend task.extra_metrics.{name}."
        ) from error
    finally:
        metric.reset()
    if not torch.is_tensor(value) or value.numel() != 1:
        raise HoplabError(f"The metric '{name}' gives several values. Choose an average in its options.")
    return float(value)
