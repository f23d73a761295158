"""The headline metric, and the validation score that picks the best epoch."""

from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl

from hoplab.config.keys import Config
from hoplab.errors import HoplabError, unknown
from hoplab.tasks import Task


@dataclass(frozen=True)
class Monitor:
    name: str
    sign: int  # 1 if higher is better, and -1 if lower is
    headline: str | None = None  # the validation metric that runs are ranked by, which must exist too

    def read(self, trainer: pl.Trainer, task: Any) -> float:
        """Its value in the validation that has just ended."""
        for name in (self.name, self.headline):
            if name not in task.results and name in task.monitors:
                other = next(iter(task.results)).removeprefix("val/")
                raise HoplabError(
                    f"{name} is undefined. {' '.join(task.undefined_metrics('val'))} "
                    f"Choose another split, or task.metric={other}."
                )
        if self.name in task.results:
            return task.results[self.name]
        if self.name not in trainer.callback_metrics:
            raise unknown("early_stopping.monitor", self.name, list(trainer.callback_metrics))
        return float(trainer.strategy.reduce(trainer.callback_metrics[self.name].clone()))


def choose_metric(config: Config, task: Task) -> str:
    metric = config["task"]["metric"] or next(iter(task.metrics))
    if metric not in task.metrics:
        raise unknown("task.metric", metric, task.metrics)
    return metric


def choose_monitor(config: Config, task: Task) -> Monitor:
    """Test metrics are not among the choices. With a mode, anything is that the user logs in validation."""
    mode = config["early_stopping"]["mode"]
    name = config["early_stopping"]["monitor"] or task.default_monitor or f"val/{choose_metric(config, task)}"
    if name in task.monitors:
        sign = task.metrics[name.removeprefix("val/")].sign
    elif mode is None or name.startswith("test"):
        hint = "For a value that you log yourself, add early_stopping.mode=min or max."
        raise HoplabError(f"{unknown('early_stopping.monitor', name, task.monitors)} {hint}")
    return Monitor(
        name, sign if mode is None else 1 if mode == "max" else -1, f"val/{choose_metric(config, task)}"
    )
