"""The one form that all data takes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from hoplab.errors import HoplabError
from hoplab.hashing import digest
from hoplab.ops import Features, SparseMatrix

UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class Graph:
    """One graph, or a collection stored as one graph with no edges between its members.

    Its items are the nodes of one graph, or the graphs of a collection.
    """

    num_nodes: int
    edge_index: Tensor  # [2, edges]: sources, then targets
    x: Features | None = None
    edge_weight: Tensor | None = None
    edge_attr: Tensor | None = None
    y: Tensor | None = None  # a class or UNLABELLED for each item, or [items, label columns]
    class_names: list[str] = field(default_factory=list)
    node_ptr: Tensor | None = None  # in a collection, graph g has the nodes node_ptr[g]:node_ptr[g + 1]
    public_splits: Tensor | None = None  # [folds, 3, items]: masks for training, validation and test
    # With several label columns, the classes of each. `class_names` then has them all, in this order.
    label_columns: dict[str, list[str]] = field(default_factory=dict)
    groups: Tensor | None = None  # items of one group, such as a scaffold, stay together in a split
    has_ordered_groups: bool = False  # they are split from the largest down, with no draw
    feature_names: list[str] = field(default_factory=list)
    has_identities: bool = False  # `x` marks single nodes, for want of features
    packed_ids: Tensor | None = None
    encoding: dict[str, Any] | None = None  # how the user's columns became this graph, as plain values
    notes: list[str] = field(default_factory=list)  # what the reader has to tell the user
    is_shipped: bool = False  # hoplab can load it again by name

    @cached_property
    def ids(self) -> list[str]:
        """Each item's id as the user typed it, or else its position."""
        if self.packed_ids is None:
            return [str(item) for item in range(self.num_items)]
        return json.loads(self.packed_ids.numpy().tobytes())

    def places(self, ids: Sequence[str]) -> Tensor:
        """The item that has each id, or -1."""
        return torch.tensor([self._place_by_id.get(name, -1) for name in ids], dtype=torch.long)

    def find(self, ids: Sequence[str]) -> Tensor:
        """The item that has each id, all of which must be there."""
        places = self.places(ids)
        if (places < 0).any():
            raise HoplabError(
                f"The id {ids[int(places.argmin())][:60]!r} is not in the data, whose {self.num_items:,} ids "
                f"look like {self.ids[0][:60]!r}. Mend it, or give data that has it."
            )
        return places

    @cached_property
    def _place_by_id(self) -> dict[str, int]:
        return {name: item for item, name in enumerate(self.ids)}

    @property
    def class_counts(self) -> list[int]:
        """How many classes each label column has."""
        return [len(classes) for classes in self.label_columns.values()] or [self.num_classes]

    @property
    def labelled(self) -> Tensor:
        """The items that have any label."""
        if self.y is None:
            return torch.empty(0, dtype=torch.long)
        return (self.y.reshape(self.num_items, -1) != UNLABELLED).any(1).nonzero()[:, 0]

    @property
    def num_edges(self) -> int:
        return self.edge_index.shape[1]

    @property
    def num_features(self) -> int:
        return 0 if self.x is None else self.x.shape[1]

    @property
    def num_edge_features(self) -> int:
        return 0 if self.edge_attr is None else self.edge_attr.shape[1]

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def is_collection(self) -> bool:
        return self.node_ptr is not None

    @property
    def num_items(self) -> int:
        return self.num_nodes if self.node_ptr is None else len(self.node_ptr) - 1

    @property
    def num_bytes(self) -> int:
        x = self.x.values if isinstance(self.x, SparseMatrix) else self.x
        return sum(part.nbytes for part in (x, self.edge_index, self.edge_attr) if part is not None)

    @cached_property
    def fingerprint(self) -> str:
        x = self.x
        features = (x.pattern.ptr, x.pattern.col, x.values) if isinstance(x, SparseMatrix) else (x,)
        edges = (self.edge_index, self.edge_weight, self.edge_attr)
        return digest(self.num_nodes, *edges, *features, self.y, self.node_ptr)

    def check(self) -> None:
        """Refuse a graph that would train wrongly or crash."""
        if self.num_nodes == 0:
            raise HoplabError("The data has no nodes. Check the data options.")
        if self.num_edges and not 0 <= self.edge_index.min() <= self.edge_index.max() < self.num_nodes:
            raise HoplabError(f"An edge names a node outside 0 to {self.num_nodes - 1}. Mend edge_index.")
        for name, part, expected in [
            ("x", self.x, self.num_nodes),
            ("y", self.y, self.num_items),
            ("edge_weight", self.edge_weight, self.num_edges),
            ("edge_attr", self.edge_attr, self.num_edges),
        ]:
            if part is None:
                continue
            if part.shape[0] != expected:
                raise HoplabError(f"The data's {name} has {part.shape[0]:,} rows. It needs {expected:,}.")
            values = part.values if isinstance(part, SparseMatrix) else part
            # The extremes show NaN and infinity without a mask as large as the features.
            if name != "y" and values.numel() and not torch.stack(values.aminmax()).isfinite().all():
                raise HoplabError(f"The data's {name} holds NaN or infinite values. Fill or remove them.")
        if self.edge_weight is not None and (self.edge_weight < 0).any():
            raise HoplabError("The data has negative edge weights. Make them zero or more.")

    def describe(self) -> str:
        counts = {
            "graphs": self.num_items if self.is_collection else 0,
            "nodes": self.num_nodes,
            "edges": self.num_edges,
            "features": self.num_features,
            "label columns": len(self.label_columns),
            "classes": 0 if self.label_columns else self.num_classes,
        }
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "edges")


def pack_ids(ids: Sequence[str]) -> Tensor:
    """As bytes, a million ids load and travel between processes at no cost until they are used."""
    return torch.frombuffer(bytearray(json.dumps(ids, separators=(",", ":")).encode()), dtype=torch.uint8)


def label_fields(y: Tensor, classes: Mapping[str, list[str]]) -> dict[str, Any]:
    """The fields of a graph whose labels `y` have one column for each entry of `classes`."""
    if len(classes) == 1:
        return {"y": y.reshape(-1), "class_names": next(iter(classes.values()))}
    names = [f"{column}={name}" for column, names in classes.items() for name in names]
    return {"y": y, "class_names": names, "label_columns": dict(classes)}
