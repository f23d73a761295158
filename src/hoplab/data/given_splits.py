"""The splits that come with PyG data, in each usual form."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from hoplab.data.splits import STAGE_NAMES, STAGES
from hoplab.errors import HoplabError, unknown

_ENDINGS = ("mask", "masks", "idx", "index", "indices", "ids")


def stage_of(key: str) -> str | None:
    """The stage that an attribute such as `train_mask`, `valid_idx` or `idx_test` is about."""
    first, _, second = key.lower().partition("_")
    if second in _ENDINGS:
        return STAGE_NAMES.get(first)
    return STAGE_NAMES.get(second) if first in _ENDINGS else None


def by_stage(parts: Mapping[str, Any]) -> dict[str, Any]:
    """Rename keys such as `valid` and `train_mask` to the three stages."""
    named: dict[str, Any] = {}
    for key, part in parts.items():
        stage = stage_of(str(key)) or STAGE_NAMES.get(str(key).lower())
        if stage is None:
            raise unknown("part of a split", key, STAGES)
        if stage in named:
            raise HoplabError(f"The data gives its {stage} part twice, once as {key}. Keep one.")
        named[stage] = part
    if "train" not in named:
        raise HoplabError(f"The data has {', '.join(parts)}, but no training part. Add train_mask.")
    return named


def split_masks(parts: Mapping[str, Any], count: int, unit: str) -> Tensor:
    """[folds, 3, count] masks, from masks or lists of numbers. A part with one fold serves every fold."""
    masks = {stage: _as_masks(f"{stage} part", part, count, unit) for stage, part in by_stage(parts).items()}
    if len({len(mask) for mask in masks.values()} - {1}) > 1:
        raise HoplabError("The data's masks differ in their number of folds. Give each the same, or one.")
    nothing = torch.zeros(1, count, dtype=torch.bool)
    return torch.stack(torch.broadcast_tensors(*(masks.get(stage, nothing) for stage in STAGES)), dim=1)


def _as_masks(name: str, part: Any, count: int, unit: str) -> Tensor:
    if isinstance(part, list | tuple) and part and hasattr(part[0], "__len__"):  # a list of folds
        return torch.cat([_as_masks(name, fold, count, unit) for fold in part])
    values = torch.atleast_1d(torch.as_tensor(part))
    is_mask = values.dtype == torch.bool or (count in values.shape and ((values == 0) | (values == 1)).all())
    if is_mask:
        if count not in values.shape or values.dim() > 2:
            raise HoplabError(
                f"The mask of the {name} has the shape {list(values.shape)}. "
                f"It needs an entry for each of the {count:,} {unit}s."
            )
        return (values.reshape(count, -1).T if len(values) == count else values).bool()
    if values.numel() and not (0 <= values.min() <= values.max() < count and (values % 1 == 0).all()):
        raise HoplabError(f"The {name} lists a {unit} outside 0 to {count - 1}. Mend it.")
    if values.dim() == 2 and values.shape[1] == 1:
        values = values.T
    folds = torch.atleast_2d(values).long()
    return torch.zeros(len(folds), count, dtype=torch.bool).scatter_(1, folds, True)
