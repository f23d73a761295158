"""PyG data, with what PyG has no place for: ids, the meaning of the labels, and given splits."""

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from hoplab.data.targets import Target, is_known
from hoplab.errors import HoplabError
from hoplab.hashing import digest

Level = Literal["node", "edge", "graph"]
# Attributes with a fixed meaning. All others are passed to the model as they are.
STANDARD_KEYS = ("edge_index", "edge_weight", "edge_attr", "x", "y", "ptr")
MASK_KEYS = ("train_mask", "val_mask", "test_mask")
# The edges that have labels, and their own features.
LABELLED_EDGE_KEYS = ("edge_label_index", "edge_label_attr")
LABEL_KEYS = ("y", *LABELLED_EDGE_KEYS)


class Slices(NamedTuple):
    """Graph `g` has the part `ptr[g]:ptr[g + 1]` of an attribute along `dim`, with `inc[g]` added to it.

    Like `ptr`, `inc` ends in the total.
    """

    dim: int
    ptr: Tensor
    inc: Tensor | None = None


@dataclass(frozen=True, eq=False)
class KnownLabels:
    """The labels that a model may read: those of the training items, or else of other data itself."""

    ends: Tensor  # [1, items] nodes, or [2, items] for edges
    deviations: Tensor  # [items, target.width]: their amounts less the prior, and 0 for a missing one
    prior: Tensor
    items: Tensor | None = None  # in other data, those that they belong to


@dataclass(frozen=True, eq=False)
class Dataset:
    """One graph, or a collection of graphs that lie side by side in one `Data`, with their bounds in `ptr`.

    Its items are what `y` has a row for: nodes, graphs, or the edges in `edge_label_index`.
    """

    data: Data
    target: Target | None = None
    level: Level = "node"
    slices: dict[str, Slices] = field(default_factory=dict)  # in a collection, of the further attributes
    has_adj_t: bool = False  # the edges came as a sparse matrix, which a model may expect
    public_splits: Tensor | None = None  # [folds, 3, items]: masks for training, validation and test
    groups: Tensor | None = None  # items of one group, such as a scaffold, stay together in a split
    has_ordered_groups: bool = False  # they are split from the largest down, with no draw
    non_links: Tensor | None = None  # [2, pairs] that are known not to be linked, each once
    feature_names: list[str] = field(default_factory=list)
    has_identities: bool = False  # `x` marks single nodes, for want of features
    packed_ids: Tensor | None = None
    encoding: dict[str, Any] | None = None  # how the user's columns became this data, as plain values
    notes: list[str] = field(default_factory=list)  # what the user must be told about it
    is_shipped: bool = False  # hoplab can load it again by name
    known_labels: KnownLabels | None = None  # once it is split

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it is never changed, and weight averaging copies the task that holds it

    def updated(self, **attributes: Any) -> Self:
        """With other attributes in `data`. None removes one."""
        data = copy.copy(self.data)
        for key, value in attributes.items():
            setattr(data, key, value)
        return replace(self, data=data)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=[*self.notes, *notes])

    @cached_property
    def ids(self) -> list[str]:
        """The id of each node, or in a collection of each graph: as the user typed it, or its position."""
        if self.packed_ids is None:
            return [str(n) for n in range(self.num_graphs if self.is_collection else self.num_nodes)]
        return json.loads(self.packed_ids.numpy().tobytes())

    def places(self, ids: Sequence[str]) -> Tensor:
        """The position of each id, or -1."""
        return torch.tensor([self._place_by_id.get(name, -1) for name in ids], dtype=torch.long)

    def find(self, ids: Sequence[str]) -> Tensor:
        """The position of each id, all of which must be there."""
        places = self.places(ids)
        if (places < 0).any():
            raise HoplabError(
                f"The id {ids[int(places.argmin())][:60]!r} is not in the data, whose {len(self.ids):,} ids "
                f"look like {self.ids[0][:60]!r}. Mend it, or give data that has it."
            )
        return places

    @cached_property
    def _place_by_id(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.ids)}

    @cached_property
    def ptr(self) -> Tensor:
        """Graph `g` has the nodes `ptr[g]:ptr[g + 1]`."""
        return self.data.ptr if self.is_collection else torch.tensor([0, self.num_nodes])

    def graph_of(self, nodes: Tensor) -> Tensor:
        return torch.bucketize(nodes.contiguous(), self.ptr[1:], right=True)

    @cached_property
    def owners(self) -> Tensor:
        """The graph that each item is in."""
        if self.level == "graph":
            return torch.arange(self.num_graphs)
        is_edge = self.level == "edge"
        return self.graph_of(self.data.edge_label_index[0] if is_edge else torch.arange(self.num_nodes))

    @property
    def labelled(self) -> Tensor:
        """The items that have any label."""
        if self.data.y is None:
            return torch.empty(0, dtype=torch.long)
        return is_known(self.data.y.reshape(self.num_items, -1)).any(1).nonzero()[:, 0]

    @cached_property
    def is_collection(self) -> bool:
        return "ptr" in self.data

    @cached_property
    def num_nodes(self) -> int:
        return self.data.num_nodes

    @property
    def num_edges(self) -> int:
        return self.data.edge_index.shape[1]

    @property
    def num_graphs(self) -> int:
        return len(self.ptr) - 1

    @property
    def num_items(self) -> int:
        if self.level == "edge":
            return self.data.edge_label_index.shape[1]
        return self.num_graphs if self.level == "graph" else self.num_nodes

    @property
    def num_features(self) -> int:
        return _width(self.data.x)

    @property
    def num_edge_features(self) -> int:
        return _width(self.data.edge_attr)

    @property
    def num_bytes(self) -> int:
        parts = (part for _, value in self.data for part in dense_parts(value))
        return sum(part.nbytes for part in parts if isinstance(part, Tensor))

    @property
    def further_keys(self) -> list[str]:
        own = (*STANDARD_KEYS, *MASK_KEYS, *LABELLED_EDGE_KEYS, "num_nodes")
        return sorted(key for key, _ in self.data if key not in own)

    @cached_property
    def fingerprint(self) -> str:
        data = self.data
        standard = [part for key in STANDARD_KEYS for part in dense_parts(getattr(data, key, None))]
        others = [key for key in (*LABELLED_EDGE_KEYS, *self.further_keys) if key in data]
        standard += [] if self.non_links is None else [self.non_links]
        return digest(self.num_nodes, *standard, *(part for key in others for part in (key, data[key])))

    @cached_property
    def names_fingerprint(self) -> str:
        """Of what the numbers stand for: ids, classes, columns, and how new files become features."""
        target = self.target and [self.target.kind, list(self.target.columns.items())]
        return digest(self.packed_ids, target, self.level, self.feature_names, self.encoding)

    def item_names(self, level: Level | None = None) -> dict[str, Any]:
        """The columns that name each item, or each node or graph if that `level` is given."""
        ids, level = np.array(self.ids, dtype=object), level or self.level
        if level == "graph" or (level == "node" and not self.is_collection):
            return {"id": ids}
        if level == "node":
            ends = {"node": torch.arange(self.num_nodes)}
        else:
            ends = dict(zip(("source", "target"), self.data.edge_label_index, strict=True))
        if not self.is_collection:
            return {name: ids[nodes.numpy()] for name, nodes in ends.items()}
        graphs = self.graph_of(next(iter(ends.values())))
        places = {name: (nodes - self.ptr[graphs]).numpy() for name, nodes in ends.items()}
        return {"graph": ids[graphs.numpy()], **places}

    def describe(self) -> str:
        columns = self.target.class_counts if self.target else []
        counts = {
            "graphs": self.num_graphs if self.is_collection else 0,
            "nodes": self.num_nodes,
            "edges": self.num_edges,
            "features": self.num_features,
            "label columns": len(columns) if len(columns) > 1 else 0,
            "classes": columns[0] if len(columns) == 1 else 0,
        }
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "edges")


def pack_ids(ids: Sequence[str]) -> Tensor:
    """As bytes, a million ids load and travel between processes at no cost until they are used."""
    return torch.frombuffer(bytearray(json.dumps(ids, separators=(",", ":")).encode()), dtype=torch.uint8)


def dense_parts(value: Any) -> tuple[Any, ...]:
    """A CSR tensor's three arrays, or else the value itself."""
    if isinstance(value, Tensor) and value.layout == torch.sparse_csr:
        return value.crow_indices(), value.col_indices(), value.values()
    return (value,)


def _width(values: Tensor | None) -> int:
    return 0 if values is None else values.shape[1:].numel()
