"""The best validation so far, and the weights that it was made with."""

import copy
import math
from typing import Any

import pytorch_lightning as pl
from torch import Tensor

from hoplab.runs.record import Row
from hoplab.training.monitor import Monitor


class BestWeights(pl.Callback):
    """Among equal scores, the lowest validation loss wins."""

    state_key = "hoplab.BestWeights"

    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor
        self.row: Row | None = None
        self.weights: dict[str, Any] = {}
        self.confusion: Tensor | None = None
        self._validated: dict[str, Any] = {}

    @property
    def epoch(self) -> int | None:
        return None if self.row is None else int(self.row["epoch"])

    @property
    def metrics(self) -> Row:
        row = self.row or {}
        return {name: row[name] for name in row if name.startswith("val/") or name == self.monitor.name}

    def on_validation_batch_start(
        self, trainer: pl.Trainer, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        # Before and after validation, a callback such as EMA may have other weights in place.
        if batch_idx == 0:
            self._validated = {
                name: value.clone() if isinstance(value, Tensor) else copy.deepcopy(value)
                for name, value in pl_module.state_dict().items()
            }

    def on_validation_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        weights, self._validated = self._validated, {}
        if trainer.sanity_checking:
            return
        row = pl_module.results | {self.monitor.name: self.monitor.read(trainer, pl_module)}
        merit = self._merit(row)
        if not all(map(math.isfinite, merit)) or (self.row and merit <= self._merit(self.row)):
            return
        logged = {
            name: float(value) for name, value in trainer.callback_metrics.items() if name[:4] == "val/"
        }
        # Once training has ended, Lightning's counter is at the next epoch.
        epoch = trainer.current_epoch - (trainer.state.fn != "fit")
        self.row = {"epoch": epoch} | row | logged | row
        self.weights, self.confusion = weights, pl_module.confusion

    def state_dict(self) -> dict[str, Any]:
        return {"row": self.row, "weights": self.weights, "confusion": self.confusion}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.row, self.weights, self.confusion = (state_dict[key] for key in ("row", "weights", "confusion"))

    def _merit(self, row: Row) -> tuple[float, float]:
        return row[self.monitor.name] * self.monitor.sign, -row["val/loss"]
