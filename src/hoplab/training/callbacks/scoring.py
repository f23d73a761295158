"""Turning the steps' outputs into `task.results`, for every other callback and logger."""

import math
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from hoplab.errors import HoplabError
from hoplab.runs.record import Row
from hoplab.training.logger import RunLogger


class Scoring(pl.Callback):
    """It comes first. `self.log` would cost more than a small model's epoch, so it does that call's work."""

    def __init__(self) -> None:
        self._losses: list[Tensor] = []
        self._sizes: list[int] = []
        self._on_host: list[Tensor] = []

    def on_train_epoch_start(self, trainer: pl.Trainer, pl_module: Any) -> None:
        pl_module.results, self._losses, self._sizes, self._on_host = {}, [], [], []

    def on_train_batch_end(
        self, trainer: pl.Trainer, pl_module: Any, outputs: Any, batch: Any, index: int
    ) -> None:
        if outputs and "loss" in outputs:
            self._losses.append(outputs["loss"])
            self._sizes.append(getattr(batch, "total", 1))

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        self._collect(trainer, must_wait=True)
        if self._on_host:
            losses = [loss for part in self._on_host for loss in part.tolist()]
            total = sum(loss * size for loss, size in zip(losses, self._sizes, strict=True))
            # Lightning has divided each by the number of batches that it accumulates.
            results = {"train/loss": total * trainer.accumulate_grad_batches / sum(self._sizes)}
            pl_module.results = results | pl_module.results
            _publish(trainer, results)
        for name in ("train/loss", "val/loss"):
            if not math.isfinite(value := pl_module.results.get(name, 0)):
                raise HoplabError(
                    f"{name} became {value} in epoch {trainer.current_epoch}. "
                    "Lower optimizer.lr, set trainer.gradient_clip_val=1, or scale the features."
                )

    def on_validation_epoch_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        self._collect(trainer, must_wait=False)  # the scores' one wait covers the losses too
        pl_module.results = pl_module.finish_evaluation("val")
        if not trainer.sanity_checking:
            _publish(trainer, pl_module.results)

    def on_test_epoch_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        pl_module.results = pl_module.finish_evaluation("test")
        _publish(trainer, pl_module.results)

    def _collect(self, trainer: pl.Trainer, must_wait: bool) -> None:
        if self._losses:
            losses, self._losses = trainer.strategy.reduce(torch.stack(self._losses), reduce_op="mean"), []
            self._on_host.append(losses.to("cpu", non_blocking=not must_wait))


def _publish(trainer: pl.Trainer, results: Row) -> None:
    values = torch.tensor(list(results.values()), dtype=torch.float64).unbind()
    trainer.callback_metrics.update(zip(results, values, strict=True))
    for logger in trainer.loggers:
        if not isinstance(logger, RunLogger):
            logger.log_metrics(results | {"epoch": trainer.current_epoch}, trainer.global_step)
