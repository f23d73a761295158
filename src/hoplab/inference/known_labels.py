"""The labels of the nodes or graphs that a run embeds, column by column, as classes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from torch import Tensor

from hoplab.data.targets import UNLABELLED, Target
from hoplab.errors import HoplabError, choose
from hoplab.inference.applied import Applied

_RANGES = 5


@dataclass(frozen=True, eq=False)
class LabelColumn:
    name: str  # empty where there is only one
    classes: list[str]
    y: np.ndarray  # each item's class, or UNLABELLED
    position: int = 0
    bounds: np.ndarray | None = None  # for numbers, between the ranges that serve as classes

    def predicted(self, outputs: list[Tensor]) -> np.ndarray:
        """The classes that `Target.by_column` of a model's outputs stands for."""
        own = outputs[self.position].numpy()
        return own.argmax(1) if self.bounds is None else np.digitize(own[:, 0], self.bounds)


def label_columns(run: Applied) -> list[LabelColumn]:
    """The classes are those of training, and the labels those of the run's present data, if it has any."""
    trained_on, embedded = run.training.dataset, run.embedded
    target, unlabelled = trained_on.target, np.full(embedded.num_items, UNLABELLED)
    if target is None or trained_on.level == "edge":
        return [LabelColumn("", [], unlabelled)]
    columns = []
    for position, (name, classes) in enumerate(target.columns.items()):
        y, bounds = unlabelled if embedded.data.y is None else _column(embedded.data.y, position), None
        if not classes:
            classes, bounds = _ranges(_column(trained_on.data.y, position))
            y = y if y is unlabelled else np.where(np.isnan(y), UNLABELLED, np.digitize(y, bounds))
        columns.append(LabelColumn(name if len(target.columns) > 1 else "", classes, y, position, bounds))
    return columns


def label_column(run: Applied, name: str | None) -> LabelColumn:
    columns = label_columns(run)
    return columns[min(column_position(run.training.dataset.target, name), len(columns) - 1)]


def column_position(target: Target | None, name: str | None) -> int:
    """Of the column of that name, or of the first."""
    if name is None:
        return 0
    if target is None or len(target.columns) == 1:
        raise HoplabError("The data has no label columns to choose among. Leave out --label.")
    return choose("label column", name, {column: n for n, column in enumerate(target.columns)})


def _column(y: Tensor, position: int) -> np.ndarray:
    return y.reshape(len(y), -1)[:, position].numpy()


def _ranges(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Names and inner bounds of ranges that hold about as many values each."""
    ends = np.unique(np.nanquantile(values, np.linspace(0, 1, _RANGES + 1)))
    return [f"{low:.3g} to {high:.3g}" for low, high in pairwise(ends)] or [f"{ends[0]:.3g}"], ends[1:-1]
