"""The one form that all data takes."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from hoplab.errors import HoplabError
from hoplab.hashing import digest
from hoplab.sparse import Features, SparseMatrix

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
    y: Tensor | None = None  # a class or UNLABELLED for each item
    class_names: list[str] = field(default_factory=list)
    node_ptr: Tensor | None = None  # in a collection, graph g has the nodes node_ptr[g]:node_ptr[g + 1]
    public_splits: Tensor | None = None  # [folds, 3, items]: masks for training, validation and test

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
            "classes": self.num_classes,
        }
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "edges")
