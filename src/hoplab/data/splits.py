"""Dividing labelled nodes or graphs into training, validation and test items."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from hoplab.data.dataset import Dataset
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
    note: str = field(default="", kw_only=True)  # how a given split was completed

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


def split_items(dataset: Dataset, plan: SplitPlan) -> Split:
    """Follow the plan, else the given splits, else draw 10 folds of graphs or 60/20/20 of nodes or edges."""
    y, items = dataset.data.y, dataset.labelled
    is_given = _choose_kind(dataset, plan) == "public"
    if is_given or (leaders := _leaders(dataset, items)) is None:
        # Numbers and several label columns give no one class to balance by.
        return _split(
            dataset, items.numpy(), y.numpy() if y.dim() == 1 else np.zeros(len(y), dtype=int), plan
        )
    is_balanced = y.dim() == 1 and not dataset.is_collection
    labels = y.numpy() if is_balanced else np.zeros(len(y), dtype=int)
    drawn = _split(dataset, leaders.unique().numpy(), labels, plan)
    train, val, test = (items[torch.isin(leaders, drawn[stage])] for stage in STAGES)
    return replace(drawn, train=train, val=val, test=test)


def _leaders(dataset: Dataset, items: Tensor) -> Tensor | None:
    """For each item, the first of those that must share its stage, if any must.

    The nodes or edges of a collection are split by graph. An edge stays with its repeats, and with its
    reverse if that is always a copy of it.
    """
    if dataset.is_collection and dataset.level != "graph":
        keys = dataset.owners[items]
    elif dataset.level == "edge":
        (source, target), size = dataset.data.edge_label_index[:, items], dataset.num_nodes
        keys, reverse = source * size + target, target * size + source
        y, order, reverse_order = (
            dataset.data.y[items].nan_to_num(),
            keys.argsort(stable=True),
            reverse.argsort(stable=True),
        )
        if keys[order].equal(reverse[reverse_order]) and y[order].equal(y[reverse_order]):
            keys = keys.minimum(reverse)
    else:
        return None
    _, first, group = np.unique(keys.numpy(), return_index=True, return_inverse=True)
    return items[first[group]]


def _split(dataset: Dataset, items: np.ndarray, labels: np.ndarray, plan: SplitPlan) -> Split:
    kind, folds = _choose_kind(dataset, plan), DEFAULT_FOLDS
    details: object
    note = ""
    if kind == "public":
        assert dataset.public_splits is not None
        folds, details = len(dataset.public_splits), dataset.public_splits
        plan.check_fold(folds)
        masks = dataset.public_splits[plan.fold].numpy()[:, items]
        if (masks.sum(axis=0) > 1).any():
            raise HoplabError("The data's own masks overlap. Mend them, or set data.fractions=[0.6,0.2,0.2].")
        parts = [items[mask] for mask in masks]
        parts, note = _completed(parts, items[~masks.any(axis=0)], labels, plan)
    elif kind == "scaffold":
        assert dataset.groups is not None
        shares = [float(share) for share in plan.fractions or GROUP_FRACTIONS]
        folds = plan.folds or (1 if dataset.has_ordered_groups else DEFAULT_FOLDS)
        details = (plan.folds, shares, dataset.has_ordered_groups)
        plan.check_fold(folds)
        parts = _by_group(items, dataset.groups.numpy()[items], shares, plan, dataset.has_ordered_groups)
    elif kind == "kfold":
        folds = details = plan.folds or DEFAULT_FOLDS
        parts = _k_fold(items, labels, folds, plan)
    elif kind == "per_class":
        details = (plan.labels_per_class, plan.val_per_class)
        parts = _per_class(items, labels, dataset.target.class_names if dataset.target else [], plan)
    else:
        details = fractions = [float(share) for share in plan.fractions or DEFAULT_FRACTIONS]
        parts = cut(_interleave_classes(items, labels, plan.generator()), fractions)
    train, val, test = (torch.from_numpy(np.sort(part)) for part in parts)
    return Split(train, val, test, kind, plan.fold, folds, digest(kind, details), note=note)


def cut(items: np.ndarray, fractions: Sequence[float]) -> list[np.ndarray]:
    """Consecutive parts of the given shares. What the shares leave over is not used."""
    return np.split(items, np.round(np.cumsum(fractions) * len(items)).astype(int))[:-1]


def _choose_kind(dataset: Dataset, plan: SplitPlan) -> str:
    if plan.fractions and plan.folds:
        raise HoplabError("Both data.fractions and data.folds are set. Set one of them to null.")
    is_by_graph = dataset.is_collection and dataset.level != "graph"
    if (
        plan.labels_per_class
        and not (plan.fractions or plan.folds)
        and (dataset.data.y.dim() > 1 or is_by_graph)
    ):
        raise HoplabError(
            "data.labels_per_class needs a single label column of classes, with one for each item that is "
            "split. Use data.fractions."
        )
    for kind, applies in [
        ("scaffold", dataset.groups is not None and not plan.labels_per_class),
        ("fractions", plan.fractions),
        ("kfold", plan.folds),
        ("per_class", plan.labels_per_class),
        ("public", dataset.public_splits is not None),
        ("kfold", dataset.level == "graph"),
    ]:
        if applies:
            return kind
    return "fractions"


def _completed(
    parts: list[np.ndarray], rest: np.ndarray, labels: np.ndarray, plan: SplitPlan
) -> tuple[list[np.ndarray], str]:
    """Fill the stages that a given split lacks, and say how. No item that it holds out is trained on."""
    train, val, test = parts
    if len(val) and len(test):
        return parts, ""
    if len(test):
        note = "The split has no validation part, so a ninth of its training part serves."
        return [*_hold_out_validation(train, labels, plan), test], note
    if not len(val):
        halves = cut(_interleave_classes(rest, labels, np.random.default_rng(plan.seed)), [0.5, 0.5])
        return [
            train,
            *halves,
        ], "The split has only a training part. The rest is halved to validate and test."
    if len(rest):
        return [train, val, rest], "The split has no test part, so the items that it leaves out are tested."
    note = (
        "The split has no test part, so its validation part is tested, and a ninth of its training part "
        "validates."
    )
    return [*_hold_out_validation(train, labels, plan), val], note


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
