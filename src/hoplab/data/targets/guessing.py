"""Telling from the labels which kind of target they are, and reading them as another kind."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from hoplab.data.targets.classes import ClassTarget
from hoplab.data.targets.multilabel import MultiLabelTarget
from hoplab.data.targets.regression import RegressionTarget
from hoplab.data.targets.target import UNLABELLED, Target
from hoplab.errors import HoplabError

MAX_CLASSES = 5_000
_FEW_VALUES = 20
_FLAGS = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]

Labels = tuple[Tensor, Target]


def as_number(text: str) -> float | None:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def is_measure(values: np.ndarray) -> bool:
    """Whether a column of numbers holds amounts, and not the codes of classes. NaN is a missing value."""
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if len(distinct) <= 2:
        return False
    if (distinct % 1).any():
        return True
    if len(distinct) <= _FEW_VALUES:
        return bool(distinct[0] < -1 and len(distinct) > _FEW_VALUES / 2)  # a signed scale
    counts_up = abs(distinct[0]) <= 1 and len(distinct) > 0.9 * distinct[-1]
    return not (counts_up and 2 * len(distinct) <= len(values) and len(distinct) <= MAX_CLASSES)


def with_classes(y: Tensor, columns: Mapping[str, list[str]], kind: str | None = None) -> Labels:
    """`y` holds class numbers. Several columns that all say yes or no are multi-label by default."""
    are_flags = all(_is_flag(classes) for classes in columns.values())
    if kind == "multilabel" and not are_flags:
        raise HoplabError(
            "task.target=multilabel needs label columns of 0 and 1, or of no and yes. Use task.target=class."
        )
    if kind == "multilabel" or (kind is None and are_flags and len(columns) > 1):
        return y.reshape(len(y), -1), MultiLabelTarget(dict(columns))
    return y.reshape(-1) if len(columns) == 1 else y, ClassTarget(dict(columns))


def with_numbers(y: Tensor, names: Sequence[str]) -> Labels:
    if y.isinf().any():
        raise HoplabError("The labels hold infinite values. Mend them, or mark them as missing with NaN.")
    return y.reshape(len(y), -1), RegressionTarget({name: [] for name in names})


def read_tensor(y: Tensor, kind: str | None, notes: list[str]) -> Labels:
    """Labels as PyG data has them. Class numbers start at 0, and a negative one or NaN is missing."""
    given, y = y, y.reshape(len(y), -1).double()
    names = ["y"] if y.shape[1] == 1 else [f"y{n}" for n in range(y.shape[1])]
    if kind == "regression" or (kind is None and _holds_amounts(y, given.is_floating_point())):
        return with_numbers(given if given.is_floating_point() else y, names)
    known = y[~y.isnan()]
    is_signed = set(known.unique().tolist()) == {-1, 1} or len(known[known < 0].unique()) > 1
    if is_signed or (known % 1).any():
        return _classes_by_value(y, names, kind)
    if kind != "multilabel" and _is_one_hot(y):
        notes.append(
            "y is one-hot, so each row is read as one class. For labels, add task.target=multilabel."
        )
        y, names, fewest = y.argmax(1, keepdim=True), ["y"], y.shape[1]
    else:
        fewest = 2 if y.shape[1] > 1 else 0
    y = y.nan_to_num(UNLABELLED).long().clamp(min=UNLABELLED)
    counts = (y.amax(0) + 1).clamp(min=fewest).tolist()
    return with_classes(y, {name: [*map(str, range(n))] for name, n in zip(names, counts, strict=True)}, kind)


def read_like(y: Tensor, target: Target) -> Tensor:
    """New labels, in the form of those that `target` was made for."""
    y = y.reshape(len(y), -1).double()
    if len(target.columns) == 1 < y.shape[1] == target.width and _is_one_hot(y):
        y = y.argmax(1, keepdim=True).double()
    if y.shape[1] != len(target.columns):
        raise HoplabError(f"The data's y has {y.shape[1]} columns, and the run's had {len(target.columns)}.")
    if target.kind == "regression":
        return with_numbers(y, list(target.columns))[0]
    codes = torch.full(y.shape, UNLABELLED)
    for values, column, classes in zip(y.T, codes.T, target.columns.values(), strict=True):
        numbers = [as_number(name) for name in classes]
        for code, number in enumerate(range(len(classes)) if None in numbers else numbers):
            column[values.float() == number] = code
    if ((codes == UNLABELLED) & (y >= 0)).any():
        raise HoplabError(
            "The data's y has labels that the run does not know. Use the classes of its training."
        )
    return with_classes(codes, target.columns, target.kind)[0]


def retarget(y: Tensor, target: Target, kind: str) -> Labels:
    """The same labels as another kind of target."""
    y, names = y.reshape(len(y), -1), list(target.columns)
    if target.kind == "regression":
        return _classes_by_value(y, names, kind)
    if kind != "regression":
        return with_classes(y, target.columns, kind)
    columns = []
    for codes, (name, classes) in zip(y.T, target.columns.items(), strict=True):
        numbers = [as_number(text) for text in classes]
        if None in numbers:
            raise HoplabError(
                f"task.target=regression needs numbers, and {name!r} has "
                f"{classes[numbers.index(None)][:40]!r}. Mend that label, or leave task.target out."
            )
        columns.append(torch.tensor([*numbers, torch.nan], dtype=torch.float64)[codes])
    return with_numbers(torch.stack(columns, dim=1), names)


def _is_flag(classes: list[str]) -> bool:
    return tuple(name.casefold().removesuffix(".0") for name in classes) in _FLAGS


def _is_one_hot(y: Tensor) -> bool:
    return y.shape[1] > 1 and bool(((y == 0) | (y == 1)).all() and (y.sum(1) == 1).all())


def _holds_amounts(y: Tensor, is_float: bool) -> bool:
    """Integers are classes, as in PyG, unless they could not index a list of classes."""
    known = y[~y.isnan()]
    if len(known[known < 0].unique()) > 1 or (known >= max(MAX_CLASSES, len(y))).any():
        return True
    return is_float and (bool((known % 1).any()) or any(map(is_measure, y.T.numpy())))


def _classes_by_value(y: Tensor, names: Sequence[str], kind: str | None) -> Labels:
    codes, columns = torch.full(y.shape, UNLABELLED), {}
    for name, values, column in zip(names, y.T, codes.T, strict=True):
        known = ~values.isnan()
        distinct, column[known] = values[known].unique(return_inverse=True)
        if len(distinct) > MAX_CLASSES:
            raise HoplabError(
                f"{name!r} has {len(distinct):,} different values, and the limit for classes is "
                f"{MAX_CLASSES:,}. Group them, or use task.target=regression."
            )
        columns[name] = [f"{value:.0f}" if value % 1 == 0 else f"{value:.7g}" for value in distinct.tolist()]
    return with_classes(codes, columns, kind)
