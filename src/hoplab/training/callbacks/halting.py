"""Ending a run at once, for a signal or because its search has given it up."""

from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import Checkpoint

from hoplab.training.callbacks.best import BestWeights
from hoplab.training.callbacks.saving import Saving
from hoplab.training.stopping import StopRequest


class Halting(Checkpoint):
    """It comes last. All ranks halt after the same epoch, which is saved."""

    def __init__(self, best: BestWeights, saving: Saving) -> None:
        self.best, self.saving, self.stop = best, saving, StopRequest()
        # Given the epoch and the best score so far.
        self.should_prune: Callable[[int, float], bool] | None = None
        self.is_pruned = self.is_interrupted = False

    def on_sanity_check_start(self, trainer: pl.Trainer, pl_module: Any) -> None:
        self.stop.listen_again()

    on_train_start = on_test_start = on_sanity_check_start

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        signal, prune = self.stop.signal, False
        if self.should_prune and self.best.row and "val/loss" in pl_module.results:
            prune = self.should_prune(trainer.current_epoch, self.best.row[self.best.monitor.name])
        if trainer.world_size > 1:
            votes = torch.tensor([signal, prune], device=pl_module.device)
            signal, prune = trainer.strategy.reduce(votes, reduce_op="max").tolist()
            self.stop.signal = self.stop.signal or signal
        self.is_interrupted, self.is_pruned = bool(signal), bool(prune) and not signal
        if signal or prune:
            self.saving.save(trainer)
            raise StopIteration  # Lightning's way out of its loop; `should_stop` would wait for min_epochs
