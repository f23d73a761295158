"""Dividing labelled nodes or graphs into training, validation and test items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hoplab.data.graph import UNLABELLED, Graph
from hoplab.errors import HoplabError
from hoplab.hashing import digest

STAGES = ("train", "val", "test")
DEFAULT_FRACTIONS = (0.6, 0.2, 0.2)
DEFAULT_FOLDS = 10
# With 10 folds, this leaves 80% to train on and 10% each for validation and test.
_VALIDATION_SHARE = 1 / 9


@dataclass(frozen=True)
class SplitPlan:
    """The first of `fractions`, `folds` and `labels_per_class` that is set decides how to split."""

    fold: int = 0
    seed: int = 0
    fractions: Sequence[float] | None = None
    folds: int | None = None
    labels_per_class: int | None = None
    val_per_class: int = 30

    def generator(self) -> np.random.Generator:
        """Each fold of a drawn split is another draw."""
        self.check_fold(DEFAULT_FOLDS)
        return np.random.default_rng([self.seed, self.fold])

    def check_fold(self, folds: int) -> None:
        if not 0 <= self.fold < folds:
            choices = (
                "The only choice is 0; data.folds=10 draws ten"
                if folds == 1
                else f"Choose from 0 to {folds - 1}"
            )
            raise HoplabError(f"data.fold={self.fold} is out of range. {choices}.")


@dataclass(frozen=True, eq=False)
class Split:
    """Item ids for each stage. For links, they are pairs of nodes, as columns."""

    train: Tensor
    val: Tensor
    test: Tensor
    kind: str
    fold: int
    folds: int
    protocol: str  # a fingerprint that all folds and draws of this way of splitting share

    def __post_init__(self) -> None:
        for stage, size in self.sizes.items():
            if size == 0:
                raise HoplabError(
                    f"The {self.kind} split leaves nothing for '{stage}'. "
                    "Choose another split, such as data.fractions=[0.6,0.2,0.2], or give more data."
                )

    def __getitem__(self, stage: str) -> Tensor:
        return getattr(self, stage)

    @property
    def sizes(self) -> dict[str, int]:
        return {stage: self[stage].shape[-1] for stage in STAGES}

    @property
    def fingerprint(self) -> str:
        return digest(self.train, self.val, self.test)


def split_items(graph: Graph, plan: SplitPlan) -> Split:
    """Follow the plan, else the public splits, else draw 10 folds of graphs or 60/20/20 of nodes."""
    assert graph.y is not None
    labels = graph.y.numpy()
    items = np.flatnonzero(labels != UNLABELLED)
    kind, folds = _choose_kind(graph, plan), DEFAULT_FOLDS
    details: object
    if kind == "public":
        assert graph.public_splits is not None
        folds, details = len(graph.public_splits), graph.public_splits
        plan.check_fold(folds)
        masks = graph.public_splits[plan.fold].numpy()[:, items]
        if (masks.sum(axis=0) > 1).any():
            raise HoplabError("The data's own masks overlap. Mend them, or set data.fractions=[0.6,0.2,0.2].")
        parts = [items[mask] for mask in masks]
    elif kind == "kfold":
        folds = details = plan.folds or DEFAULT_FOLDS
        parts = _k_fold(items, labels, folds, plan)
    elif kind == "per_class":
        details = (plan.labels_per_class, plan.val_per_class)
        parts = _per_class(items, labels, graph.class_names, plan)
    else:
        details = fractions = [float(share) for share in plan.fractions or DEFAULT_FRACTIONS]
        parts = cut(_interleave_classes(items, labels, plan.generator()), fractions)
    train, val, test = (torch.from_numpy(np.sort(part)) for part in parts)
    return Split(train, val, test, kind, plan.fold, folds, digest(kind, details))


def cut(items: np.ndarray, fractions: Sequence[float]) -> list[np.ndarray]:
    """Consecutive parts of the given shares. What the shares leave over is not used."""
    return np.split(items, np.round(np.cumsum(fractions) * len(items)).astype(int))[:-1]


def _choose_kind(graph: Graph, plan: SplitPlan) -> str:
    if plan.fractions and plan.folds:
        raise HoplabError("Both data.fractions and data.folds are set. Set one of them to null.")
    for kind, applies in [
        ("fractions", plan.fractions),
        ("kfold", plan.folds),
        ("per_class", plan.labels_per_class),
        ("public", graph.public_splits is not None),
        ("kfold", graph.is_collection),
    ]:
        if applies:
            return kind
    return "fractions"


def _group_by_class(items: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shuffled = rng.permutation(items)
    return shuffled[labels[shuffled].argsort(kind="stable")]


def _rank_in_class(grouped_labels: np.ndarray) -> np.ndarray:
    return np.arange(len(grouped_labels)) - np.searchsorted(grouped_labels, grouped_labels)


def _interleave_classes(items: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle so that any stretch has each class in proportion, even a class with a single member."""
    grouped = _group_by_class(items, labels, rng)
    classes = labels[grouped]
    sizes = np.bincount(classes)
    position = (_rank_in_class(classes) + rng.random(len(sizes))[classes]) / sizes[classes]
    return grouped[position.argsort(kind="stable")]


def _k_fold(items: np.ndarray, labels: np.ndarray, folds: int, plan: SplitPlan) -> list[np.ndarray]:
    plan.check_fold(folds)
    grouped = _group_by_class(items, labels, np.random.default_rng(plan.seed))
    is_test = np.arange(len(grouped)) % folds == plan.fold
    rest = _interleave_classes(grouped[~is_test], labels, np.random.default_rng([plan.seed, plan.fold, 1]))
    return [*cut(rest, [1 - _VALIDATION_SHARE, _VALIDATION_SHARE]), grouped[is_test]]


def _per_class(items: np.ndarray, labels: np.ndarray, names: list[str], plan: SplitPlan) -> list[np.ndarray]:
    assert plan.labels_per_class is not None
    grouped = _group_by_class(items, labels, plan.generator())
    classes = labels[grouped]
    spare = np.bincount(classes)[classes] - plan.labels_per_class
    if (spare < 0).any():
        smallest = classes[spare.argmin()]
        raise HoplabError(
            f"data.labels_per_class={plan.labels_per_class} is more than the {(classes == smallest).sum()} "
            f"in class '{names[smallest]}'. Lower it, or set data.fractions=[0.6,0.2,0.2]."
        )
    rank = _rank_in_class(classes) - plan.labels_per_class
    val_size = np.minimum(plan.val_per_class, spare // 2)
    return [grouped[rank < 0], grouped[(rank >= 0) & (rank < val_size)], grouped[rank >= val_size]]
