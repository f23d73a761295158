"""One or several numbers for each item."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from hoplab.data.metrics import mean_over_columns, regression_scores
from hoplab.data.targets.target import Target
from hoplab.errors import HoplabError
from hoplab.metric_info import ERROR, MetricInfo


@dataclass(frozen=True, eq=False)
class RegressionTarget(Target):
    """The model predicts standardised values, under a squared loss. Metrics are in the user's units."""

    kind = "regression"
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    @property
    def metrics(self) -> dict[str, MetricInfo]:
        return {"rmse": ERROR, "mae": ERROR, "r2": MetricInfo()}

    def fit(self, y: Tensor, train: Tensor, positive: Any, class_weight: Any) -> Self:
        if positive is not None or class_weight is not None:
            raise HoplabError(
                "task.positive and task.class_weight are about classes, and these labels are numbers. "
                "Leave them out, or set task.target=class."
            )
        columns = [column[~column.isnan()] for column in y[train].double().T]
        for name, column in zip(self.columns, columns, strict=True):
            if not len(column):
                raise HoplabError(f"No training item has a value for {name!r}. Leave that label out.")
        return replace(
            self,
            mean=tuple(float(column.mean()) for column in columns),
            scale=tuple(float(column.std(correction=0)) or 1.0 for column in columns),
        )

    def encode(self, y: Tensor) -> Tensor:
        y = y.double()
        return ((y - y.new_tensor(self.mean)) / y.new_tensor(self.scale)).float()

    @property
    def output_names(self) -> list[str]:
        return [f"mean {name}" for name in self.columns]

    def summed_loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return (outputs - y.nan_to_num()).masked_fill(y.isnan(), 0).square().sum() / self.width

    def scores(self, outputs: Tensor, y: Tensor) -> dict[str, float]:
        columns = zip(self._in_units(outputs).T, self._in_units(y).T, ~y.isnan().T, strict=True)
        return mean_over_columns(
            [
                regression_scores(predicted[rows], true[rows])
                for predicted, true, rows in columns
                if rows.any()
            ]
        )

    def by_column(self, outputs: Tensor) -> list[Tensor]:
        return list(self._in_units(outputs).split(1, dim=-1))

    def for_torchmetrics(self, outputs: Tensor, y: Tensor, is_binary: bool) -> tuple[Tensor, Tensor]:
        """The items that have every value."""
        rows = ~y.isnan().any(1)
        return self._in_units(outputs[rows]).squeeze(1), self._in_units(y[rows]).squeeze(1)

    def describe(self) -> str:
        return "a number" if self.width == 1 else f"{self.width:,} numbers"

    def _in_units(self, scaled: Tensor) -> Tensor:
        mean, scale = torch.tensor([self.mean, self.scale], dtype=torch.float64, device=scaled.device)
        return scaled.double() * scale + mean
