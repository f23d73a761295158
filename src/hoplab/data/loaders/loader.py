"""What every loader does: it cuts a backbone's inputs from a data set, and puts them on the device.

`whole` and `around` give inputs that are there. `place` moves the others, a whole batch at once.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from hoplab.data.dataset import Dataset
from hoplab.data.loaders.minibatch import Inputs
from hoplab.ops import CSR, Adjacency, send

# Data stays on a GPU if it takes at most this share of the free memory.
_SHARE_FOR_DATA = 0.25
T = TypeVar("T")


class BackboneTraits(Protocol):
    """What a loader needs to know of a backbone. `hoplab.models.Backbone` explains each."""

    @property
    def num_layers(self) -> int: ...
    @property
    def num_hops(self) -> int | None: ...
    @property
    def sampled_hops(self) -> int | None: ...
    @property
    def has_batch_norm(self) -> bool: ...
    @property
    def is_plain(self) -> bool: ...
    @property
    def skips_unused_sources(self) -> bool: ...
    @property
    def reads_sparse(self) -> bool: ...
    @property
    def node_attributes(self) -> list[str]: ...

    def connect(self, graph: Data) -> Adjacency | Data: ...


@dataclass(frozen=True)
class Sampling:
    batch_size: int
    fanout: list[int]  # for each hop, from the batch's own nodes outward


class Loader(ABC):
    def __init__(
        self, dataset: Dataset, backbone: BackboneTraits, like: Tensor, sampling: Sampling | None = None
    ) -> None:
        """Inputs get the device and the floating dtype of `like`."""
        self.dataset, self.backbone, self.sampling = dataset, backbone, sampling
        self.device, self.dtype = like.device, like.dtype

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # weight averaging copies the task, and needs no second copy of the graph

    @abstractmethod
    def whole(self) -> Inputs:
        """All nodes."""

    @abstractmethod
    def subgraph(self, nodes: Tensor) -> tuple[Tensor, Inputs]:
        """The nodes within the backbone's hops of `nodes`, and their inputs."""

    def k_hop(self, nodes: Tensor, training: bool) -> Inputs | None:
        """The cheapest inputs for a backbone with `num_hops`, or None if the whole graph serves as well."""
        return self.subgraph(nodes)[1]

    @abstractmethod
    def sampled(self, nodes: Tensor, rng: np.random.Generator, hidden: Tensor | None = None) -> Inputs:
        """A sampled neighbourhood of `nodes`, without the links `hidden`."""

    @abstractmethod
    def graphs(self, ids: Tensor) -> tuple[Inputs, CSR]:
        """Some graphs of a collection side by side, and the nodes of each."""

    def around(self, nodes: Tensor, training: bool) -> Inputs:
        """Inputs that give the exact outputs of `nodes`, in that order."""
        is_local = self.backbone.num_hops is not None and not (training and self.backbone.has_batch_norm)
        inputs = self.k_hop(nodes, training) if is_local else None
        return self.place(inputs or replace(self.whole(), rows=nodes))

    def reach(self, nodes: Tensor) -> tuple[Tensor, Inputs]:
        """The nodes that can affect `nodes` in evaluation, and inputs that hold just those, in one piece."""
        if self.backbone.num_hops is not None:
            return self.subgraph(nodes)
        if not self.dataset.is_collection:
            return torch.arange(self.dataset.num_nodes), replace(self.whole(), rows=nodes)
        graph = self.dataset.graph_of(nodes[0])
        return torch.arange(*self.dataset.ptr[graph : graph + 2].tolist()), self.in_graphs(nodes)

    def in_graphs(self, nodes: Tensor) -> Inputs:
        """The graphs of a collection that hold `nodes`, whose outputs are wanted."""
        ids, place = self.dataset.graph_of(nodes).unique(return_inverse=True)
        starts, sizes = self.dataset.ptr[ids], self.dataset.ptr[ids + 1] - self.dataset.ptr[ids]
        rows = nodes + (sizes.cumsum(0) - sizes - starts)[place]
        return replace(self.graphs(ids)[0], rows=rows)

    def place(self, value: T) -> T:
        return send(value, self.device)

    def cast(self, value: Any) -> Any:
        return value.to(self.dtype) if isinstance(value, Tensor) and value.is_floating_point() else value

    def has_room_for(self, size: int) -> bool:
        """Whether that many bytes may stay on the device for the whole run."""
        return self.device.type != "cuda" or size <= _SHARE_FOR_DATA * torch.cuda.mem_get_info(self.device)[0]
