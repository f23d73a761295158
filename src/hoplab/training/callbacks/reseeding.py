"""Seeding each epoch."""

from typing import Any

import pytorch_lightning as pl

from hoplab.training.seeding import seed_globally


class Reseeding(pl.Callback):
    """Every draw follows from the seed, the epoch and the rank, so a checkpoint needs no generator state."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: pl.Trainer, pl_module: Any) -> None:
        seed_globally(self.seed, trainer.current_epoch, trainer.global_rank)
