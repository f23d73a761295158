"""Saving the run by the clock, and when training ends."""

import time
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Checkpoint

from hoplab.training.checkpoints import OWN_CHECKPOINT


class Saving(Checkpoint):
    """It saves only at the end of an epoch. After the last, a callback may replace the weights."""

    def __init__(self, every_seconds: float) -> None:
        self.every_seconds = every_seconds

    def on_train_start(self, trainer: pl.Trainer, pl_module: Any) -> None:
        self._saved_at = time.perf_counter()

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        is_last = (
            trainer.current_epoch + 1 == trainer.max_epochs or 0 < trainer.max_steps <= trainer.global_step
        )
        is_due = is_last or trainer.should_stop or time.perf_counter() - self._saved_at >= self.every_seconds
        if trainer.strategy.reduce_boolean_decision(is_due, all=False):
            self.save(trainer)

    def save(self, trainer: pl.Trainer) -> None:
        trainer.save_checkpoint(OWN_CHECKPOINT, weights_only=False)
        self._saved_at = time.perf_counter()
