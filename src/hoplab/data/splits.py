"""Dividing labelled nodes or graphs into training, validation and test items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hoplab.data.graph import Graph
from hoplab.errors import HoplabError
from hoplab.hashing import digest

STAGES = ("train", "val", "test")
STAGE_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
DEFAULT_FRACTIONS = (0.6, 0.2, 0.2)
GROUP_FRACTIONS = (0.8, 0.1, 0.1)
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
    # Several label columns give no one class to balance by.
    labels = np.zeros(graph.num_items, dtype=int) if graph.label_columns else graph.y.numpy()
    items = graph.labelled.numpy()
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
        if not len(parts[1]):
            parts[:2] = _hold_out_validation(parts[0], labels, plan)
    elif kind == "scaffold":
        assert graph.groups is not None
        shares = [float(share) for share in plan.fractions or GROUP_FRACTIONS]
        folds = plan.folds or (1 if graph.has_ordered_groups else DEFAULT_FOLDS)
        details = (plan.folds, shares, graph.has_ordered_groups)
        plan.check_fold(folds)
        parts = _by_group(items, graph.groups.numpy()[items], shares, plan, graph.has_ordered_groups)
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
    if plan.labels_per_class and graph.label_columns:
        raise HoplabError("data.labels_per_class needs a single label column. Use data.fractions.")
    for kind, applies in [
        ("scaffold", graph.groups is not None and not plan.labels_per_class),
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
    return [*_hold_out_validation(grouped[~is_test], labels, plan), grouped[is_test]]


def _hold_out_validation(items: np.ndarray, labels: np.ndarray, plan: SplitPlan) -> list[np.ndarray]:
    mixed = _interleave_classes(items, labels, np.random.default_rng([plan.seed, plan.fold, 1]))
    return cut(mixed, [1 - _VALIDATION_SHARE, _VALIDATION_SHARE])


def _by_group(
    items: np.ndarray, groups: np.ndarray, shares: Sequence[float], plan: SplitPlan, is_ordered: bool
) -> list[np.ndarray]:
    """Keep each group whole. Groups are dealt in turn, each to the first stage that has room for it."""
    _, first, group, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    if plan.folds:
        fold = _deal_evenly(sizes, plan.folds, np.random.default_rng(plan.seed))[group]
        is_test, is_val = fold == plan.fold, fold == (plan.fold + 1) % plan.folds
        return [items[~is_test & ~is_val], items[is_val], items[is_test]]
    room = np.array(shares) * len(items)
    if is_ordered:  # as MoleculeNet does
        order = np.lexsort((first, sizes))[::-1]
    else:  # a large group would be most of a held-out stage, so those go first
        order = plan.generator().permutation(len(sizes))
        order = order[np.argsort(2 * sizes[order] <= room[1:].min(), kind="stable")]
    stage, filled, limits = np.full(len(sizes), -1), np.zeros(len(STAGES)), room.cumsum() + 1e-6
    for chosen in order:
        fits = filled.cumsum() + sizes[chosen] <= limits
        if fits.any():
            stage[chosen] = fits.argmax()
            filled[stage[chosen]] += sizes[chosen]
    return [items[stage[group] == n] for n in range(len(STAGES))]


def _deal_evenly(sizes: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each group's fold: from the largest group down, the fold that has the fewest items."""
    order = rng.permutation(len(sizes))
    fold, filled = np.empty(len(sizes), dtype=int), np.zeros(folds)
    for chosen in order[np.argsort(-sizes[order], kind="stable")]:
        fold[chosen] = filled.argmin()
        filled[fold[chosen]] += sizes[chosen]
    return fold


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
