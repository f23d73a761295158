"""From PyG's objects to a `Dataset`: one graph, a list or data set of them, or one list for each stage."""

import copy
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.data.collate import collate

from hoplab.data.dataset import LABELLED_EDGE_KEYS, STANDARD_KEYS, Dataset, Level, Slices
from hoplab.data.given_splits import by_stage, split_masks, stage_of
from hoplab.data.splits import STAGES
from hoplab.data.targets.guessing import read_tensor
from hoplab.data.validation import check_dataset, check_edge_index
from hoplab.errors import HoplabError
from hoplab.ops import compact

_EDGE_VALUES = ("edge_weight", "edge_attr")


def from_pyg(source: Any, kind: str | None = None) -> Dataset:
    """`kind` is the kind of target, which by default is read from the labels."""
    dataset = join_graphs(source)
    if dataset.data.y is not None:
        notes: list[str] = []
        y, target = read_tensor(dataset.data.y, kind, notes)
        dataset = replace(dataset.updated(y=y).noting(*notes), target=target)
    return dataset


def join_graphs(source: Any, is_collection: bool = False) -> Dataset:
    """As `from_pyg`, but `y` is left as it was given. More than one graph makes a collection."""
    members, stages = _members(source)
    notes: list[str] = []
    has_adj_t = "adj_t" in members[0]
    members = [_cleaned(member, notes) for member in members]
    if is_collection or len(members) > 1:
        data, slices = _collated(members)
    else:
        data, slices = members[0], {}
    given = {key: data.pop(key) for key in data.keys() if stage_of(key)}  # noqa: SIM118
    level = _place_labels(data, slices, notes)
    if data.x is not None:
        data.x = _stored_features(data.x)
    own = (*STANDARD_KEYS, *LABELLED_EDGE_KEYS)
    kept = {key: part for key, part in slices.items() if key in data and key not in own}
    dataset = Dataset(data, None, level, kept, has_adj_t, notes=list(dict.fromkeys(notes)))
    check_dataset(dataset)
    return replace(dataset, public_splits=_public_splits(dataset, source, stages, given, slices))


def _members(source: Any) -> tuple[list[Data], Tensor | None]:
    """The graphs, and the stage of each if they came in parts."""
    if isinstance(source, Mapping) or _is_parts(source):
        names = STAGES if len(source) == len(STAGES) else ("train", "test")
        parts = by_stage(source if isinstance(source, Mapping) else dict(zip(names, source, strict=True)))
        lists = {stage: _members(parts[stage])[0] for stage in STAGES if stage in parts}
        stages = [STAGES.index(stage) for stage, members in lists.items() for _ in members]
        return [member for members in lists.values() for member in members], torch.tensor(stages)
    if isinstance(source, Batch):
        source = source.to_data_list()
    is_single = isinstance(source, Data | HeteroData | str) or not hasattr(source, "__getitem__")
    members = [source] if is_single else [source[index] for index in range(len(source))]
    strangers = [type(member).__name__ for member in members if not isinstance(member, Data)]
    if strangers or not members:
        raise HoplabError(
            f"The data source gave {next(iter(strangers), 'nothing')}. "
            "It must give one or more homogeneous PyG Data objects."
        )
    return members, None


def _is_parts(source: Any) -> bool:
    return (
        isinstance(source, list | tuple)
        and len(source) in (2, 3)
        and all(hasattr(part, "__len__") and not isinstance(part, Data | HeteroData) for part in source)
    )


def _cleaned(given: Data, notes: list[str]) -> Data:
    """A copy with plain CPU tensors, its edges in `edge_index`, and `num_nodes` set."""
    data = copy.copy(given)
    if "adj_t" in data:
        _read_adj_t(data)
    for key, value in list(data):
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            value = torch.as_tensor(value)
        elif isinstance(value, list | tuple) and key in STANDARD_KEYS:
            with suppress(ValueError, TypeError):
                value = torch.as_tensor(value)
        if isinstance(value, Tensor) and (value.layout == torch.strided or key == "x"):
            data[key] = (value.as_tensor() if hasattr(value, "as_tensor") else value).detach().cpu()
        elif key in STANDARD_KEYS and isinstance(value, Tensor | int | float):
            data[key] = value.to_dense() if isinstance(value, Tensor) else torch.tensor([value])
        elif key in STANDARD_KEYS:
            raise HoplabError(f"The data's {key} is a {type(value).__name__}. Give a tensor of numbers.")
        elif not stage_of(key) and not _is_plain_value(value):
            notes.append(f"Left out {key}: only dense tensors, numbers, text and lists of those are kept.")
            del data[key]
    if "ptr" in data or "batch" in data:
        raise HoplabError("The data has a batch or ptr of its own. Pass the list of its graphs.")
    if data.edge_index is None:
        data.edge_index = torch.empty(2, 0, dtype=torch.long)
    for key in ("edge_index", "edge_label_index"):
        if key in data:
            data[key] = check_edge_index(key, data[key])
    if data.edge_weight is not None:
        data.edge_weight = data.edge_weight.float().reshape(-1)
    data.num_nodes = int(data.num_nodes or 0)
    return data


def _is_plain_value(value: Any) -> bool:
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return not isinstance(value, dict)


def _read_adj_t(data: Data) -> None:
    """The loaders build it again for each batch, so that it never holds an edge that was held out."""
    adj_t = data.pop("adj_t")
    if data.edge_index is not None:
        return
    entries = adj_t.to_sparse_coo() if isinstance(adj_t, Tensor) else adj_t.to_torch_sparse_coo_tensor()
    entries = entries.coalesce()
    data.edge_index, data.num_nodes, values = entries.indices().flip(0), entries.shape[0], entries.values()
    if values.dim() > 1:
        data.edge_attr = values
    elif (values != 1).any():
        data.edge_weight = values


def _collated(members: Sequence[Data]) -> tuple[Data, dict[str, Slices]]:
    keys = set(members[0].keys())
    for position, member in enumerate(members):
        if odd := sorted(keys.symmetric_difference(member.keys())):
            raise HoplabError(
                f"Only one of the graphs 0 and {position} has {odd[0]}. Give all graphs the same attributes; "
                "a missing label is -1 or NaN."
            )
        for key in keys & {"edge_index", "edge_label_index"}:
            if member[key].numel() and not 0 <= member[key].min() <= member[key].max() < member.num_nodes:
                raise HoplabError(
                    f"An edge of graph {position} names a node outside its 0 to {member.num_nodes - 1}. "
                    f"Mend its {key}."
                )
        if member.x is not None and member.x.layout != torch.strided:
            member.x = member.x.to_dense()
    try:
        joined, bounds, increments = collate(type(members[0]), list(members), increment=True, add_batch=False)
    except (RuntimeError, TypeError) as error:
        raise HoplabError(
            f"The graphs' attributes differ in width or type ({error}). Give all of them the same columns."
        ) from None
    sizes = torch.tensor([0, *(member.num_nodes for member in members)])
    data = Data(ptr=sizes.cumsum(0), num_nodes=int(sizes.sum()), **{key: joined[key] for key in bounds})
    slices = {key: _slices(key, joined[key], bounds[key], increments[key], members[-1]) for key in bounds}
    for key, counts in [("x", sizes[1:]), *((key, bounds["edge_index"].diff()) for key in _EDGE_VALUES)]:
        if key in bounds and (wrong := (bounds[key].diff() != counts).nonzero()).numel():
            unit = "node" if key == "x" else "edge"
            raise HoplabError(f"The {key} of graph {int(wrong[0])} needs one row for each {unit}. Mend it.")
    return data, slices


def _slices(key: str, value: Any, bounds: Tensor, increments: Tensor | None, last: Data) -> Slices:
    if not isinstance(value, Tensor):
        return Slices(0, bounds)
    dim = (last.__cat_dim__(key, last[key]) or 0) % value.dim()
    step = torch.as_tensor(last.__inc__(key, last[key]))
    if increments is None or not (increments.any() or step.any()):
        return Slices(dim, bounds)
    return Slices(dim, bounds, torch.cat([increments, increments[-1:] + step]))


def _place_labels(data: Data, slices: dict[str, Slices], notes: list[str]) -> Level:
    """Say what the labels are about. Labels of edges move to `y`, beside their `edge_label_index`."""
    is_collection = "ptr" in data
    if data.y is None and "edge_label" in data:
        data.y, key = data.pop("edge_label"), "edge_label"
    else:
        key = "y"
    if data.y is None or not data.y.numel():
        data.y = None
        return "graph" if is_collection else "node"
    data.y = torch.atleast_1d(data.y)

    def sizes(name: str, whole: int) -> Tensor:
        return slices[name].ptr.diff() if is_collection else torch.tensor([whole])

    rows = sizes(key, len(data.y))
    nodes = data.ptr.diff() if is_collection else torch.tensor([data.num_nodes])
    ends = "edge_label_index" if "edge_label_index" in data else "edge_index"
    if key == "y" and is_collection and (rows == 1).all():
        level: Level = "graph"
    elif key == "y" and rows.equal(nodes):
        level = "node"
    elif rows.equal(sizes(ends, data[ends].shape[1])):
        if ends == "edge_index":
            data.edge_label_index, data.edge_label_attr = data.edge_index, data.edge_attr
        return "edge"
    elif key == "y" and is_collection and data.y.dim() == 1 and (rows == rows[0]).all():
        data.y, level = data.y.view(len(rows), -1), "graph"
    elif key == "y" and not is_collection and len(data.y) == 1:
        notes.append(
            "y is a label of the whole graph, and one graph is too few to learn from. It is not used."
        )
        data.y, level = None, "node"
    else:
        raise HoplabError(
            f"The data's {key} has {len(data.y):,} rows. It needs one for each of the {data.num_nodes:,} "
            f"nodes, the {data[ends].shape[1]:,} edges or the {len(rows):,} graphs."
        )
    if data.pop("edge_label_index", None) is not None:
        notes.append("y is the label, so edge_label_index is not used. To predict edge_label, remove y.")
    return level


def _stored_features(x: Tensor) -> Tensor | None:
    if x.layout != torch.strided:
        x = x.to_sparse_coo().coalesce()
        entries = (x.values().float().numpy(), tuple(x.indices().numpy()))
        return compact(scipy.sparse.coo_array(entries, tuple(x.shape)))
    if not x.numel():
        return None
    return compact(x.contiguous()) if x.dtype == torch.float32 and x.dim() == 2 else x


def _public_splits(
    dataset: Dataset, source: Any, stages: Tensor | None, given: dict[str, Any], slices: dict[str, Slices]
) -> Tensor | None:
    """Parts and `get_idx_split` divide a collection by graphs. Masks divide the items."""
    if stages is not None:
        return (stages[dataset.owners] == torch.arange(len(STAGES)).unsqueeze(1)).unsqueeze(0)
    if hasattr(source, "get_idx_split"):
        if not dataset.is_collection:
            return split_masks(source.get_idx_split(), dataset.num_items, dataset.level)
        return split_masks(source.get_idx_split(), dataset.num_graphs, "graph")[:, :, dataset.owners]
    if not given or dataset.data.y is None:
        return None
    for key, part in given.items():
        if dataset.is_collection and slices[key].inc is None and part.dtype != torch.bool and part.max() > 1:
            raise HoplabError(f"In a list of graphs, {key} must be a mask. Give one entry for each item.")
    return split_masks(given, dataset.num_items, dataset.level)
