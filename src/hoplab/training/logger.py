"""The logger that every run has. What it receives joins the epoch's row of the history and of W&B."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from pytorch_lightning.loggers import Logger
from pytorch_lightning.loggers.logger import DummyLogger


class RunLogger(Logger):
    """Lightning's callbacks and profilers write into `save_dir`, which is the run's folder."""

    def __init__(self) -> None:
        super().__init__()
        self.folder: str | None = None
        self.wandb_run: Any = None
        self._entries: list[Mapping[str, float]] = []

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str | None:
        return self.folder

    @property
    def experiment(self) -> Any:
        """The W&B run. Where there is none, a stand-in that takes any call."""
        return self.wandb_run or DummyLogger().experiment

    def log_hyperparams(self, params: Any, *arguments: Any, **options: Any) -> None:
        """The record has the config."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self._entries.append(metrics)

    def take(self, epoch: int) -> dict[str, float]:
        """The mean of each value that was logged in this epoch."""
        values, entries, self._entries = defaultdict(list), self._entries, []
        for entry in entries:
            if entry.get("epoch", epoch) == epoch:
                for name, value in entry.items():
                    values[name].append(float(value))
        return {name: fmean(logged) for name, logged in values.items()}
