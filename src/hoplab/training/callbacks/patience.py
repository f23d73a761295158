"""Early stopping."""

from typing import Any

import pytorch_lightning as pl

from hoplab.training.monitor import Monitor


class Patience(pl.Callback):
    """Stops after `limit` validations without a better score. A resumed run may have another limit."""

    state_key = "hoplab.Patience"

    def __init__(self, monitor: Monitor, limit: int | None) -> None:
        self.monitor, self.limit = monitor, limit
        self.best: float | None = None
        self.stale = 0

    def on_validation_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking:
            return
        score = self.monitor.read(trainer, pl_module)
        if self.best is None or (score - self.best) * self.monitor.sign > 0:
            self.best, self.stale = score, 0
        else:
            self.stale += 1

    def on_train_start(self, trainer: pl.Trainer, pl_module: Any) -> None:
        self._stop_if_spent(trainer, trainer.current_epoch)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        self._stop_if_spent(trainer, trainer.current_epoch + 1)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "stale": self.stale}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best, self.stale = state_dict["best"], state_dict["stale"]

    def _stop_if_spent(self, trainer: pl.Trainer, epochs: int) -> None:
        # Lightning would remember a request from before the minimum, though the score has risen since.
        may_stop = epochs >= (trainer.min_epochs or 0) and trainer.global_step >= (trainer.min_steps or 0)
        if may_stop and self.limit is not None and self.stale >= self.limit:
            trainer.should_stop = True
