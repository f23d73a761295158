"""One class for each item, in one label column or in each of several."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.metrics import class_scores, confusion_matrix, mean_over_columns, ranking_scores
from hoplab.data.targets.target import UNLABELLED, Target, constant_columns
from hoplab.errors import HoplabError, unknown
from hoplab.metric_info import FRACTION, MetricInfo

LAST = "last"  # as `task.positive`: the second of two classes, whatever its name


@dataclass(frozen=True, eq=False)
class ClassTarget(Target):
    """A logit for each class of each column, and cross-entropy."""

    kind = "class"
    positives: tuple[int | None, ...] = ()  # of each column
    weights: tuple[Tensor, ...] = ()  # of each column's classes

    @classmethod
    def numbered(cls, count: int) -> Self:
        return cls({"y": [str(label) for label in range(count)]})

    @property
    def width(self) -> int:
        return sum(self.class_counts)

    @property
    def positive_class(self) -> str | None:
        pairs = zip(self.columns.values(), self.positives, strict=False)
        return ", ".join(dict.fromkeys(names[n] for names, n in pairs if n is not None)) or None

    @property
    def metrics(self) -> dict[str, MetricInfo]:
        ranks = ["auroc", "ap"] if self.positive_class else []
        return dict.fromkeys(["acc", "f1", *ranks], FRACTION)

    def fit(self, y: Tensor, train: Tensor, positive: Any, class_weight: Any) -> Self:
        # The rarer class is judged on all labels, so that `ap` means the same in every fold.
        positives = tuple(
            _positive(classes, counts, positive)
            for classes, counts in zip(self.columns.values(), self._counts(y), strict=True)
        )
        counts = self._counts(y[train]) if class_weight else []
        weights = tuple(_weights(n, class_weight) for n in counts)
        return replace(self, constant=constant_columns(y), positives=positives, weights=weights)

    def as_amounts(self, y: Tensor) -> Tensor:
        labels = y.reshape(len(y), len(self.columns)).repeat_interleave(
            torch.tensor(self.class_counts), dim=1
        )
        classes = torch.cat([torch.arange(count) for count in self.class_counts])
        return (labels == classes).float().masked_fill_(labels == UNLABELLED, torch.nan)

    def mean_amounts(self, y: Tensor) -> Tensor:
        return torch.cat([counts / counts.sum().clamp(min=1) for counts in self._counts(y)])

    def outputs_for(self, amounts: Tensor) -> Tensor:
        return amounts.clamp(min=1e-6).log()

    @property
    def output_names(self) -> list[str]:
        return [f"share of {name}" for name in self.class_names]

    def summed_loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        weights: list[Any] = [weight.to(outputs, non_blocking=True) for weight in self.weights] or [
            None
        ] * len(self.columns)
        if y.dim() == 1:
            return F.cross_entropy(outputs, y, weights[0], reduction="sum")
        columns = zip(self.by_column(outputs), y.T, weights, strict=True)
        losses = [F.cross_entropy(*column, ignore_index=UNLABELLED, reduction="sum") for column in columns]
        return torch.stack(losses).mean()

    def scores(self, outputs: Tensor, y: Tensor) -> dict[str, float]:
        if y.dim() == 1:
            return _column_scores(outputs, y, self.positives[0])
        columns = zip(self.by_column(outputs), y.T, y.T != UNLABELLED, self.positives, strict=True)
        return mean_over_columns(
            [
                _column_scores(logits[rows], labels[rows], positive)
                for n, (logits, labels, rows, positive) in enumerate(columns)
                if rows.any() and n not in self.constant
            ]
        )

    def confusion(self, outputs: Tensor, y: Tensor) -> Tensor | None:
        return confusion_matrix(outputs.argmax(1), y, self.width) if y.dim() == 1 else None

    def by_column(self, outputs: Tensor) -> list[Tensor]:
        return list(outputs.split(self.class_counts, dim=-1))

    def for_torchmetrics(self, outputs: Tensor, y: Tensor, is_binary: bool) -> tuple[Tensor, Tensor]:
        if y.dim() > 1:
            raise HoplabError("task.extra_metrics needs one column of classes, or task.target=multilabel.")
        chances, (positive,) = outputs.double().softmax(1), self.positives
        if not is_binary:
            return chances, y
        if positive is None:
            raise HoplabError("A binary metric needs a positive class. Name one with task.positive.")
        return chances[:, positive], (y == positive).long()

    def describe(self) -> str:
        columns = len(self.columns)
        text = f"one of {self.width:,} classes" if columns == 1 else f"a class in each of {columns:,} columns"
        if self.positive_class:
            text += f"; auroc and ap are about '{self.positive_class}' (task.positive)"
        return text

    def _counts(self, y: Tensor) -> list[Tensor]:
        columns = zip(y.reshape(len(y), -1).T, self.class_counts, strict=True)
        return [labels[labels != UNLABELLED].bincount(minlength=count) for labels, count in columns]


def _positive(classes: list[str], counts: Tensor, named: Any) -> int | None:
    if named is None:
        return int(counts[1] <= counts[0]) if len(classes) == 2 else None
    for spelling in (str, str.casefold):
        if spelling(str(named)) in (names := [spelling(name) for name in classes]):
            return names.index(spelling(str(named)))
    if named == LAST:
        return 1 if len(classes) == 2 else None
    raise unknown("task.positive", named, classes[:50])


def _weights(counts: Tensor, given: Any) -> Tensor:
    """Scaled to a mean of 1 over the training items, so that the loss is their weighted mean."""
    if given != "balanced" and len(given) != len(counts):
        raise HoplabError(
            f"task.class_weight has {len(given)} entries, and there are {len(counts)} classes. "
            "Give one for each, in the order that `hoplab inspect` lists them, or write balanced."
        )
    weights = 1 / counts.clamp(min=1) if given == "balanced" else torch.tensor(given).float()
    return weights * counts.sum() / (weights * counts).sum().clamp(min=1e-12)


def _column_scores(logits: Tensor, y: Tensor, positive: int | None) -> dict[str, float]:
    predicted, true = torch.stack([logits.argmax(1), y]).cpu().numpy()
    scores = class_scores(predicted, true, logits.shape[1])
    if positive is None:
        return scores
    return scores | ranking_scores(log_odds(logits.double(), positive), (y == positive).long())


def log_odds(logits: Tensor, chosen: int) -> Tensor:
    """Of one class against the rest. Unlike a probability, it does not flatten where the model is sure."""
    others = torch.cat([logits[:, :chosen], logits[:, chosen + 1 :]], dim=1)
    return logits[:, chosen] - others.logsumexp(1)
