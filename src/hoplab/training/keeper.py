"""What happens between epochs: selection, schedule, early stopping and saving."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import Checkpoint as MonitoringCallback
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from hoplab.errors import HoplabError
from hoplab.tasks import Task
from hoplab.training.checkpoints import Checkpoint
from hoplab.training.seeding import seed_globally
from hoplab.training.state import Row, State
from hoplab.training.stopping import StopRequest


@dataclass(eq=False)
class EpochKeeper(MonitoringCallback):
    """Lightning calls callbacks of this kind last, after the task has finished its row of results.

    Every random draw follows from the seed, the epoch and the rank, so a checkpoint needs no generator state.
    """

    task: Task
    state: State
    stop: StopRequest
    patience: int | None
    save_every_seconds: float
    make_schedule: Callable[[Optimizer], LRScheduler] | None = None
    should_prune: Callable[[int, float], bool] | None = None
    listeners: list[Callable[[Row], None]] = field(default_factory=list)
    save: Callable[[Checkpoint], None] | None = None
    start_from: Checkpoint | None = None
    is_pruned: bool = False
    is_interrupted: bool = False
    best_confusion: torch.Tensor | None = None
    schedule: LRScheduler | None = None

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.make_schedule:
            self.schedule = self.make_schedule(trainer.optimizers[0])
        if self.start_from:
            self._restore(trainer, self.start_from)
            trainer.should_stop = self._is_out_of_patience()

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._saved_at = time.perf_counter()
        self._clock_zero = self._saved_at - self.state.seconds

    def on_train_epoch_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        seed_globally(self.task.settings.seed, trainer.current_epoch, trainer.global_rank)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        row = self._make_row(trainer)
        if self.state.observe(row, self.task):
            self.best_confusion = self.task.scores.last_confusion
        self._step_schedule(row)
        for listener in self.listeners:
            listener(row)
        self._agree_on_stopping(trainer, row)
        trainer.should_stop |= self._is_out_of_patience()
        is_halted = self.is_pruned or self.is_interrupted
        if is_halted or time.perf_counter() - self._saved_at >= self.save_every_seconds:
            self._save(trainer)
        if is_halted:
            raise StopIteration  # Lightning's way out of its loop; `should_stop` would wait for min_epochs

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if not (self.is_pruned or self.is_interrupted):
            self._save(trainer)

    def _make_row(self, trainer: pl.Trainer) -> Row:
        results = self.task.results
        if "val/loss" in results and self.state.monitor not in results:
            raise HoplabError(
                f"{self.state.monitor} is undefined, as the validation {self.task.unit} all have one class. "
                "Choose another split, or task.metric=acc."
            )
        rate = float(trainer.optimizers[0].param_groups[0]["lr"])
        seconds = round(time.perf_counter() - self._clock_zero, 6)
        return {"epoch": trainer.current_epoch, **results, "lr": rate, "seconds": seconds}

    def _step_schedule(self, row: Row) -> None:
        if isinstance(self.schedule, ReduceLROnPlateau):
            if self.state.monitor in row:
                self.schedule.step(row[self.state.monitor])
        elif self.schedule:
            self.schedule.step()

    def _agree_on_stopping(self, trainer: pl.Trainer, row: Row) -> None:
        signal, prune = self.stop.signal, False
        if self.should_prune and self.state.best and self.state.monitor in row:
            prune = self.should_prune(trainer.current_epoch, self.state.best[self.state.monitor])
        if trainer.world_size > 1:
            votes = torch.tensor([signal, prune], device=self.task.device)
            signal, prune = trainer.strategy.reduce(votes, reduce_op="max").tolist()
            self.stop.signal = self.stop.signal or signal
        self.is_interrupted, self.is_pruned = bool(signal), bool(prune) and not signal

    def _is_out_of_patience(self) -> bool:
        return self.patience is not None and self.state.stale_validations >= self.patience

    def _save(self, trainer: pl.Trainer) -> None:
        if self.save:
            self.save(
                {
                    "epoch": len(self.state.history) - 1,
                    "global_step": trainer.global_step,
                    "state_dict": self.task.state_dict(),
                    "optimizer": trainer.optimizers[0].state_dict(),
                    "schedule": self.schedule.state_dict() if self.schedule else None,
                    "precision": trainer.precision_plugin.state_dict(),
                    "state": vars(self.state),
                    "best_confusion": self.best_confusion,
                }
            )
        self._saved_at = time.perf_counter()

    def _restore(self, trainer: pl.Trainer, saved: Checkpoint) -> None:
        """Lightning's own restart can skip a validation or add an epoch, so only its counters are set."""
        try:
            self.task.load_state_dict(saved["state_dict"])
        except RuntimeError:
            raise HoplabError(
                "The model's code no longer fits this run's weights. Start a new run."
            ) from None
        trainer.optimizers[0].load_state_dict(saved["optimizer"])
        if self.schedule:
            self.schedule.load_state_dict(saved["schedule"])
        if saved["precision"]:
            trainer.precision_plugin.load_state_dict(saved["precision"])
        vars(self.state).update(saved["state"])
        self.best_confusion = saved["best_confusion"]
        loop: Any = trainer.fit_loop
        for tracker in (loop.epoch_progress.current, loop.epoch_progress.total):
            tracker.ready = tracker.started = tracker.processed = tracker.completed = saved["epoch"] + 1
        loop.epoch_loop.automatic_optimization.optim_progress.optimizer.step.total.completed = saved[
            "global_step"
        ]
