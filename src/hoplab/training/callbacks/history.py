"""One row for each epoch."""

import time
from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Checkpoint
from torch import Tensor

from hoplab.runs.record import Row
from hoplab.training.logger import RunLogger


class History(Checkpoint):
    """Lightning calls a `Checkpoint` after all other hooks, so the row has whatever they logged."""

    state_key = "hoplab.History"

    def __init__(self, logger: RunLogger) -> None:
        self.logger = logger
        self.rows: list[Row] = []
        self.listeners: list[Callable[[Row], None]] = []
        self._seen: dict[str, Tensor] = {}

    @property
    def seconds(self) -> float:
        return self.rows[-1]["seconds"] if self.rows else 0.0

    def on_train_start(self, trainer: pl.Trainer, pl_module: Any) -> None:
        self._clock_zero = time.perf_counter() - self.seconds

    def on_train_epoch_start(self, trainer: pl.Trainer, pl_module: Any) -> None:
        groups = [group for optimizer in trainer.optimizers for group in optimizer.param_groups]
        self._rate = {"lr": float(groups[0]["lr"])} if groups else {}

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        epoch, latest = trainer.current_epoch, dict(trainer.callback_metrics)
        # Lightning keeps a value until it is logged again, which makes a new tensor.
        fresh = {name: value for name, value in latest.items() if value is not self._seen.get(name)}
        logged = {name: float(value) for name, value in fresh.items()} | self.logger.take(epoch)
        self._seen = latest
        own = {"epoch": epoch, **pl_module.results, **self._rate}
        own["seconds"] = round(time.perf_counter() - self._clock_zero, 6)
        self.rows.append(own | logged | own)
        self._tell(self.rows[-1])

    def complete_last_row(self, results: Row) -> None:
        """Add a validation that came after training."""
        self.rows[-1] = self.rows[-1] | results
        self._tell({"epoch": self.rows[-1]["epoch"], **results})

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = list(state_dict["rows"])

    def _tell(self, row: Row) -> None:
        for listener in self.listeners:
            listener(row)
