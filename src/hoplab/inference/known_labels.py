"""A data set's label columns, and the choice among them."""

from dataclasses import dataclass

import numpy as np

from hoplab.data.graph import UNLABELLED, Graph
from hoplab.errors import HoplabError, choose


@dataclass(frozen=True, eq=False)
class LabelColumn:
    name: str  # empty where there is only one
    classes: list[str]
    logits: slice  # its share of a classifier's outputs
    y: np.ndarray  # each item's class, or UNLABELLED


def label_columns(trained_on: Graph, graph: Graph) -> list[LabelColumn]:
    """The classes are those of training, and the labels those of `graph`, if it has any."""
    named = trained_on.label_columns or {"": trained_on.class_names}
    y = np.full((graph.num_items, len(named)), UNLABELLED) if graph.y is None else graph.y.numpy()
    ends = np.cumsum(trained_on.class_counts).tolist()
    return [
        LabelColumn(name, classes, slice(end - len(classes), end), labels)
        for (name, classes), end, labels in zip(named.items(), ends, y.reshape(len(y), -1).T, strict=True)
    ]


def label_column(trained_on: Graph, graph: Graph, name: str | None) -> LabelColumn:
    """The column of that name, or the first."""
    columns = label_columns(trained_on, graph)
    if name is None:
        return columns[0]
    if len(columns) == 1:
        raise HoplabError("The data has no label columns to choose among. Leave out --label.")
    return choose("label column", name, {column.name: column for column in columns})
