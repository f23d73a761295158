"""Several labels, each of which an item has or lacks."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.metrics import f1_score, mean_over_columns, ranking_scores
from hoplab.data.targets.target import UNLABELLED, Target, constant_columns
from hoplab.errors import HoplabError
from hoplab.metric_info import FRACTION, MetricInfo


@dataclass(frozen=True, eq=False)
class MultiLabelTarget(Target):
    """A logit for each column, and binary cross-entropy. A column's second class means "has the label"."""

    kind = "multilabel"
    weights: Tensor | None = None  # of each column's positives

    @property
    def metrics(self) -> dict[str, MetricInfo]:
        return dict.fromkeys(["auroc", "ap", "micro_f1", "f1", "acc"], FRACTION)

    def fit(self, y: Tensor, train: Tensor, positive: Any, class_weight: Any) -> Self:
        if positive is not None:
            raise HoplabError("task.positive chooses among classes. Leave it out, or set task.target=class.")
        fitted = replace(self, constant=constant_columns(y))
        if class_weight == "balanced":
            lacking, having = ((y[train] == label).sum(0).clamp(min=1) for label in (0, 1))
            return replace(fitted, weights=lacking / having)
        if class_weight and len(class_weight) != self.width:
            raise HoplabError(
                f"task.class_weight has {len(class_weight)} entries, and there are {self.width} labels. "
                "Give one for each, or write balanced."
            )
        return replace(fitted, weights=torch.tensor(class_weight).float()) if class_weight else fitted

    def encode(self, y: Tensor) -> Tensor:
        return y.float().masked_fill(y == UNLABELLED, torch.nan)

    def outputs_for(self, amounts: Tensor) -> Tensor:
        return amounts.logit(1e-6)

    def summed_loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        weights = None if self.weights is None else self.weights.to(y)
        losses = F.binary_cross_entropy_with_logits(
            outputs.to(y), y.nan_to_num(), pos_weight=weights, reduction="none"
        )
        return losses.masked_fill(y.isnan(), 0).sum() / self.width

    def scores(self, outputs: Tensor, y: Tensor) -> dict[str, float]:
        known, columns = ~y.isnan(), []
        known[:, list(self.constant)] = False
        for logits, labels, rows in zip(outputs.T, y.T, known.T, strict=True):
            if rows.any():
                predicted, true = logits[rows] > 0, labels[rows] == 1
                scores = ranking_scores(logits[rows], labels[rows])
                if (f1 := f1_score(predicted, true)) is not None:
                    scores["f1"] = f1
                columns.append(scores | {"acc": float((predicted == true).double().mean())})
        micro_f1 = f1_score(outputs[known] > 0, y[known] == 1)
        return mean_over_columns(columns) | ({} if micro_f1 is None else {"micro_f1": micro_f1})

    def by_column(self, outputs: Tensor) -> list[Tensor]:
        return [F.pad(logit, (1, 0)) for logit in outputs.split(1, dim=-1)]

    def for_torchmetrics(self, outputs: Tensor, y: Tensor, is_binary: bool) -> tuple[Tensor, Tensor]:
        """A missing label is -1, which the metrics are built to ignore."""
        return outputs.double().sigmoid(), y.nan_to_num(UNLABELLED).long()

    def describe(self) -> str:
        return f"{self.width:,} labels, each of which may apply"
