"""What every kind of target provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from torch import Tensor

from hoplab.metric_info import MetricInfo

UNLABELLED = -1


def is_known(y: Tensor) -> Tensor:
    """A missing class is `UNLABELLED`, and a missing number is NaN."""
    return ~y.isnan() if y.is_floating_point() else y != UNLABELLED


def single_valued(y: Tensor) -> tuple[int, ...]:
    """The columns whose known labels are all the same."""
    columns = (column[is_known(column)] for column in y.reshape(len(y), -1).T)
    return tuple(n for n, known in enumerate(columns) if not len(known) or known.min() == known.max())


def constant_columns(y: Tensor) -> tuple[int, ...]:
    """The label columns with one class, if others have more."""
    columns = single_valued(y)
    return columns if len(columns) < y[0].numel() else ()


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """The meaning of a data set's `y`: the width of a model's output, the loss, metrics and predictions.

    `y` is [items, columns], or [items] for one column of classes. `outputs` is [items, width].
    """

    kind: ClassVar[str]
    columns: dict[str, list[str]]  # the classes of each column, or none for numbers
    constant: tuple[int, ...] = ()  # columns with one class in all the data, which any model gets right

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def class_counts(self) -> list[int]:
        return [len(classes) for classes in self.columns.values()]

    @property
    def class_names(self) -> list[str]:
        """With several columns, each class is written COLUMN=CLASS."""
        if len(self.columns) == 1:
            return next(iter(self.columns.values()))
        return [f"{column}={name}" for column, classes in self.columns.items() for name in classes]

    @property
    def positive_class(self) -> str | None:
        """The class that `auroc` and `ap` are about, where there is a choice."""
        return None

    @property
    @abstractmethod
    def metrics(self) -> dict[str, MetricInfo]:
        """The first is the headline, unless the task chooses another."""

    @abstractmethod
    def fit(self, y: Tensor, train: Tensor, positive: Any, class_weight: Any) -> Self:
        """Take scales and class weights from the rows `train` of `y`."""

    def encode(self, y: Tensor) -> Tensor:
        """The labels as the loss reads them. `summed_loss` and `scores` take these."""
        return y

    def as_amounts(self, y: Tensor) -> Tensor:
        """[items, width] values whose mean over some items is a prediction. A missing label is NaN."""
        return self.encode(y)

    def mean_amounts(self, y: Tensor) -> Tensor:
        return self.as_amounts(y).nanmean(0).nan_to_num()

    def outputs_for(self, amounts: Tensor) -> Tensor:
        """The outputs that predict these means."""
        return amounts

    @property
    def output_names(self) -> list[str]:
        return list(self.columns)

    @abstractmethod
    def summed_loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The sum over the items of the mean over the columns. Missing labels add nothing."""

    @abstractmethod
    def scores(self, outputs: Tensor, y: Tensor) -> dict[str, float]:
        """Each metric's mean over the columns, each on the items that have that label."""

    def undefined_metrics(self, y: Tensor) -> list[str]:
        """For items with the labels `y`, what is left out and why, as phrases."""
        names, phrases = list(self.columns), []
        alike = [n for n in single_valued(y) if n not in self.constant]
        lost = [name for name in ("auroc", "ap", "r2") if name in self.metrics]
        if self.constant:
            phrases.append(f"all metrics of {_listed(names, self.constant)}, with one class in all the data")
        if alike and lost:
            where = f" of {_listed(names, alike)}" if len(names) > 1 else ""
            phrases.append(f"{' and '.join(lost)}{where}, as its items all have one value")
        return phrases

    def confusion(self, outputs: Tensor, y: Tensor) -> Tensor | None:
        return None

    @abstractmethod
    def by_column(self, outputs: Tensor) -> list[Tensor]:
        """For each column, [items, classes] logits, or [items, 1] values in the user's units."""

    @abstractmethod
    def for_torchmetrics(self, outputs: Tensor, y: Tensor, is_binary: bool) -> tuple[Tensor, Tensor]:
        """`preds` and `target`. `is_binary` asks for the probability of the positive class alone."""

    @abstractmethod
    def describe(self) -> str: ...

    def decode(self, outputs: Tensor, y: Tensor | None) -> dict[str, Any]:
        """The columns of a table of predictions, with the labels `y` if they are given."""
        table: dict[str, Any] = {}
        parts = self.by_column(outputs.double())
        for n, ((title, classes), part) in enumerate(zip(self.columns.items(), parts, strict=True)):
            suffix = f"_{title}" if len(self.columns) > 1 else ""
            names = np.array([*classes, None], dtype=object)  # UNLABELLED picks the last
            if classes:
                table[f"prediction{suffix}"] = names[part.argmax(1).numpy()]
                for name, chances in zip(classes, part.softmax(1).T.numpy(), strict=True):
                    table[f"p{suffix}_{name}"] = chances
            else:
                table[f"prediction{suffix}"] = part[:, 0].numpy()
            if y is not None:
                labels = y.reshape(len(y), -1)[:, n].numpy()
                table[f"label{suffix}"] = names[labels] if classes else labels
        return table


def _listed(names: Sequence[str], chosen: Sequence[int]) -> str:
    shown = ", ".join(repr(names[n][:60]) for n in chosen[:5])
    return f"{shown} and {len(chosen) - 5:,} more" if len(chosen) > 5 else shown
