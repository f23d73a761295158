"""What a run has learned about itself so far: its history and its best epoch."""

from dataclasses import dataclass, field

from torch import Tensor, nn

Row = dict[str, float]


@dataclass
class State:
    monitor: str
    history: list[Row] = field(default_factory=list)
    best: Row | None = None
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    stale_validations: int = 0

    @property
    def maximize(self) -> bool:
        return not self.monitor.endswith("loss")

    @property
    def best_epoch(self) -> int | None:
        return None if self.best is None else int(self.best["epoch"])

    @property
    def best_metrics(self) -> Row:
        return {name: value for name, value in (self.best or {}).items() if name.startswith("val/")}

    @property
    def seconds(self) -> float:
        return self.history[-1]["seconds"] if self.history else 0.0

    def observe(self, row: Row, model: nn.Module) -> bool:
        """Add an epoch, and say whether it is the best so far."""
        self.history.append(row)
        if self.monitor not in row:
            return False
        if self.best is not None and self._merit(row) <= self._merit(self.best):
            self.stale_validations += 1
            return False
        # A lower loss at the same score wins the weights, but earns no more patience.
        is_tie = self.best is not None and row[self.monitor] == self.best[self.monitor]
        self.stale_validations = self.stale_validations + 1 if is_tie else 0
        self.best = row
        self.best_weights = {name: value.clone() for name, value in model.state_dict().items()}
        return True

    def _merit(self, row: Row) -> tuple[float, float]:
        return row[self.monitor] * (1 if self.maximize else -1), -row["val/loss"]
