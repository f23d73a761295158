"""Running PyG transforms on each graph of a data set, once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch_geometric.data import Data

from hoplab.data.convert import join_graphs
from hoplab.data.dataset import LABEL_KEYS, MASK_KEYS, Dataset
from hoplab.data.selection import Collator
from hoplab.data.targets.guessing import read_tensor
from hoplab.errors import HoplabError

Transforms = Sequence[Callable[[Any], Any]]


def apply_transforms(dataset: Dataset, transforms: Transforms) -> Dataset:
    if not transforms:
        return dataset
    members = to_pyg(dataset)
    for transform in transforms:
        members = [transform(member) for member in members]
    result = join_graphs(members, dataset.is_collection)
    has_same_nodes = result.ptr.equal(dataset.ptr)
    if dataset.level == "edge":
        if not has_same_nodes:
            raise HoplabError(
                "A transform changed the nodes under labelled edges. Apply it to the data first."
            )
        labels = {key: getattr(dataset.data, key, None) for key in LABEL_KEYS}
        result = replace(result.updated(**labels), level="edge")
    elif dataset.data.y is None:
        result = replace(result, level=dataset.level)
    changed: dict[str, Any] = {"data": result.data, "level": result.level, "slices": result.slices}
    changed["has_adj_t"] = dataset.has_adj_t or result.has_adj_t
    if dataset.level == "node" and (result.public_splits is not None or not has_same_nodes):
        changed["public_splits"] = result.public_splits
    if not has_same_nodes and not dataset.is_collection:
        changed["packed_ids"] = None  # they would name the wrong nodes
    if result.num_features != dataset.num_features:
        changed["feature_names"] = []
    return _with_target(replace(dataset, **changed).noting(*result.notes), dataset)


def to_pyg(dataset: Dataset) -> list[Data]:
    """A copy of each graph, with dense features. Nodes keep their labels and the masks of given splits."""
    if dataset.data.x is not None:
        dataset = dataset.updated(x=dataset.data.x.to_dense())
    if dataset.level == "edge":
        dataset = replace(dataset.updated(**dict.fromkeys(LABEL_KEYS)), level="node", public_splits=None)
    if dataset.level == "node" and dataset.public_splits is not None:
        masks = dataset.public_splits.permute(1, 2, 0).squeeze(2)
        dataset = dataset.updated(**dict(zip(MASK_KEYS, masks, strict=True)))
    for key, (_, _, inc) in dataset.slices.items():
        if inc is not None and not (("index" in key or key == "face") and inc.equal(dataset.ptr)):
            raise HoplabError(
                f"The graphs batch {key} in a way of their own. Transform them before passing them."
            )
    members = [dataset.data]
    if dataset.is_collection:
        members = Collator(dataset)(torch.arange(dataset.num_graphs)).to_data_list()
    members = [member.clone() for member in members]
    for member in members:
        if member.x is not None:
            member.num_nodes = None  # or a transform that adds nodes would have to know of it
    return members


def _with_target(dataset: Dataset, before: Dataset) -> Dataset:
    """Keep the meaning of the labels, unless a transform has replaced them."""
    y, old = dataset.data.y, before.data.y
    if y is None:
        return replace(dataset, target=None)
    is_alike = old is not None and (y.dtype, y.shape[1:]) == (old.dtype, old.shape[1:])
    if is_alike and before.target and (y.is_floating_point() or y.max() < max(before.target.class_counts)):
        return dataset
    notes: list[str] = []
    y, target = read_tensor(y, None, notes)
    return replace(dataset.updated(y=y).noting(*notes), target=target)
