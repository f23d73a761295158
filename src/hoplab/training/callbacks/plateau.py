"""Lowering the learning rate when the validation score stalls."""

from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from hoplab.training.monitor import Monitor


class Plateau(pl.Callback):
    """Lightning would step it after the epoch's checkpoint, and also in epochs that have no validation."""

    state_key = "hoplab.Plateau"

    def __init__(self, monitor: Monitor, build: Callable[[Optimizer], ReduceLROnPlateau]) -> None:
        self.monitor, self.build = monitor, build
        self._loaded: dict[str, Any] = {}

    def on_fit_start(self, trainer: pl.Trainer, pl_module: Any) -> None:
        self.schedule = self.build(trainer.optimizers[0])
        if self._loaded:
            self.schedule.load_state_dict(self._loaded)

    def on_validation_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        if not trainer.sanity_checking:
            self.schedule.step(self.monitor.read(trainer, pl_module))

    def state_dict(self) -> dict[str, Any]:
        return self.schedule.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._loaded = state_dict
