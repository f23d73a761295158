"""A data set made ready for one task: transformed, split and given features."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from hoplab.data.dataset import MASK_KEYS, Dataset
from hoplab.data.features import (
    encodings,
    holds_weights,
    with_columns,
    with_extra_features,
    with_features,
    with_weights,
)
from hoplab.data.label_inputs import can_spread_labels, label_names, labels_of, with_label_inputs
from hoplab.data.leaks import without_leaks
from hoplab.data.links import split_links
from hoplab.data.splits import STAGES, Split, SplitPlan, split_items
from hoplab.data.structure import STRUCTURE_NAMES, structural_features
from hoplab.data.targets import Target
from hoplab.data.transforms import Transforms, apply_transforms
from hoplab.errors import HoplabError


@dataclass(frozen=True)
class Setup:
    """How to prepare a data set. The fields are the config's keys of the same names."""

    plan: SplitPlan
    normalize: bool = False
    pre_transform: Transforms = ()
    transform: Transforms = ()
    structure: str = "identity"  # what stands in for missing features
    extra_features: Sequence[str] | None = None
    edge_weight: str | bool | None = None
    derived: Collection[str] = ()
    reads_labels: bool = False  # those of training, as derived features or in a baseline
    positive: Any = None
    class_weight: Any = None
    # The attributes that the model reads, or None if it gets them all.
    model_inputs: Collection[str] | None = None

    def settled(self, dataset: Dataset, unsafe: Collection[str] = ()) -> Self:
        """Give the model, as features and weights, the encodings and weights that it would not read."""
        inputs, extra, weight = self.model_inputs, self.extra_features, self.edge_weight
        if extra is None:
            extra = [] if inputs is None else encodings(dataset, {*inputs, *unsafe})
        if weight is None:
            wants_weights = inputs is not None and "edge_weight" in inputs and "edge_attr" not in inputs
            weight = "edge_attr" if wants_weights and holds_weights(dataset) else False
        return replace(self, extra_features=extra, edge_weight=weight)

    def with_extras(self, dataset: Dataset, target: Target | None = None) -> Dataset:
        dataset = with_extra_features(dataset, self.extra_features or [])
        if self.edge_weight:
            dataset = with_weights(dataset, str(self.edge_weight))
        if "structure" in self.derived:
            dataset = with_columns(dataset, structural_features(dataset), STRUCTURE_NAMES)
        return with_label_inputs(dataset, target) if "labels" in self.derived else dataset

    def with_inputs(self, dataset: Dataset, target: Target | None = None) -> Dataset:
        return self.with_extras(with_features(dataset, self.normalize, self.structure), target)


@dataclass(frozen=True, eq=False)
class DataModule:
    """What a task trains on."""

    dataset: Dataset  # what the model sees
    split: Split
    source: Dataset  # as it was loaded
    setup: Setup
    target: Target | None = None  # fitted to the training items, in a task that predicts labels

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it is never changed, and weight averaging copies the task that holds it

    @property
    def num_derived_features(self) -> int:
        """They are the last columns of `x`."""
        names = [*STRUCTURE_NAMES] if "structure" in self.setup.derived else []
        if "labels" in self.setup.derived and self.target:
            names += label_names(self.dataset, self.target)
        return len(names)

    @cached_property
    def labels(self) -> Tensor | None:
        """A row for each item, as the loss reads it."""
        y = self.dataset.data.y
        return None if y is None or self.target is None else self.target.encode(y)


def served_tasks(dataset: Dataset) -> list[str]:
    """The tasks that this data can serve, the most natural first."""
    target = dataset.target
    has_labels = target is not None and (target.kind != "class" or target.width > 1)
    has_links = dataset.num_edges > 0 and not dataset.is_collection
    return [*([dataset.level] if has_labels else []), *(["link"] if has_links else [])]


def natural_task(dataset: Dataset) -> str:
    return dataset.level if dataset.target else next(iter(served_tasks(dataset)), dataset.level)


def require_task(dataset: Dataset, task: str) -> None:
    if task in (served := served_tasks(dataset)):
        return
    if task == "graph" and not dataset.is_collection:
        cause = "it is one graph"
    elif dataset.is_collection and (task == "link" or dataset.level == "graph" != task):
        cause = f"it is a collection of {dataset.num_graphs:,} graphs"
    elif task == "link":
        cause = "it has no edges"
    else:
        cause = f"it does not give each {task} a number, or one of two or more classes"
    fix = "Choose from: " + ", ".join(f"task={name}" for name in served) if served else "Choose other data"
    if dataset.encoding and task != "link" and not dataset.target:
        fix = f"Name a column with data.label. {fix}"
    raise HoplabError(f"This data cannot serve task={task}: {cause}. {fix}.")


def set_up_items(source: Dataset, level: str, setup: Setup) -> DataModule:
    """For a task that predicts the labels of nodes, edges or graphs."""
    source = without_leaks(source, setup.plan, [*setup.pre_transform, *setup.transform])
    dataset = apply_transforms(source, [*setup.pre_transform, *setup.transform])
    require_task(dataset, level)
    assert dataset.target is not None
    split, setup = split_items(dataset, setup.plan), setup.settled(dataset)
    target = dataset.target.fit(dataset.data.y, split.train, setup.positive, setup.class_weight)
    if level == "node":  # a model that reads masks must read those of the split in use
        nothing = torch.zeros(dataset.num_nodes, dtype=torch.bool)
        masks = (nothing.index_fill(0, split[stage], True) for stage in STAGES)
        dataset = dataset.updated(**dict(zip(MASK_KEYS, masks, strict=True)))
    if can_spread_labels(dataset):
        dataset = replace(dataset, known_labels=labels_of(dataset, target, split.train))
    return DataModule(setup.with_inputs(dataset, target), split, source, setup, target)


def set_up_links(source: Dataset, setup: Setup) -> DataModule:
    whole = apply_transforms(source, setup.pre_transform)
    require_task(whole, "link")
    dataset, split = split_links(whole, setup.plan)
    # Transforms and degree features come after the split, so that they cannot see held-out edges.
    dataset = apply_transforms(dataset, setup.transform)
    if dataset.num_nodes < whole.num_nodes:
        raise HoplabError("data.transform removed nodes after the links were split. Use data.pre_transform.")
    setup = setup.settled(dataset, unsafe=whole.further_keys)
    return DataModule(setup.with_inputs(dataset), split, source, setup)
