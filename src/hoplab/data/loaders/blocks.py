"""Inputs for hoplab's layers: features, and one rectangular adjacency for each layer."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from hoplab.data.dataset import Dataset
from hoplab.data.loaders.loader import BackboneTraits, Loader, Sampling
from hoplab.data.loaders.minibatch import Inputs
from hoplab.ops import (
    CSR,
    Adjacency,
    Features,
    IndexedAdjacency,
    NeighbourSampler,
    Ranges,
    Segments,
    as_features,
    k_hop_blocks,
    layerwise_blocks,
)
from hoplab.ops.matrix import select_rows
from hoplab.ops.ranges import host

_NEARLY_ALL = 0.85
_LARGE_COPY_BYTES = 2**24
_BYTES_PER_ENTRY = 8


class BlockLoader(Loader):
    """Every block is cut from the whole graph's `adjacency`, which is built once."""

    def __init__(
        self,
        dataset: Dataset,
        backbone: BackboneTraits,
        like: Tensor,
        sampling: Sampling | None,
        adjacency: Adjacency,
    ) -> None:
        super().__init__(dataset, backbone, like, sampling)
        x = as_features(dataset.data.x)
        x = x.to(self.dtype).contiguous() if isinstance(x, Tensor) else x
        _ = adjacency.is_weighted  # asked while its values are on the host
        cut = [x, adjacency] if dataset.is_collection else [x]
        self._is_resident = self.has_room_for(sum(map(_bytes_of, cut)))
        self.x, self.adjacency = self.place(x) if self._is_resident else x, adjacency
        self._attributes = [key for key in backbone.node_attributes if key == "batch" or key in dataset.data]
        self._is_local = backbone.num_hops is not None

    def whole(self) -> Inputs:
        return self._whole

    def subgraph(self, nodes: Tensor) -> tuple[Tensor, Inputs]:
        sources, blocks = k_hop_blocks(self.adjacency, nodes, self.backbone.num_layers)
        return sources, self._inputs(sources, blocks)

    def k_hop(self, nodes: Tensor, training: bool) -> Inputs | None:
        backbone = self.backbone
        if self.sampling and not training:
            if self._attributes:
                return None
            in_place = backbone.skips_unused_sources
            blocks = layerwise_blocks(self.adjacency, nodes, backbone.num_layers, self.device, in_place)
            return Inputs(self.x, blocks, self.place(nodes), stays_on_host=True)
        sources, blocks = k_hop_blocks(self.adjacency, nodes, backbone.num_layers)
        if not self._is_costly_copy(blocks):
            return self._inputs(sources, blocks)
        if not backbone.is_plain:
            return None
        last = IndexedAdjacency.of(self.adjacency.select_targets(nodes), nodes)
        return Inputs(self._whole.x, [*self._whole.blocks[:-1], last])

    def sampled(self, nodes: Tensor, rng: np.random.Generator, hidden: Tensor | None = None) -> Inputs:
        assert self.sampling
        in_place = isinstance(self.x, Tensor) and self._is_resident and self.backbone.skips_unused_sources
        return self._inputs(*self._sampler.sample(nodes, self.sampling.fanout, rng, hidden, in_place))

    def graphs(self, ids: Tensor) -> tuple[Inputs, CSR]:
        """They are cut where the data lies, which is on the GPU if it fits."""
        nodes = Ranges.of_rows(host(self.dataset.ptr), host(ids), self._collection.values.device)
        blocks = [self._collection.select_graphs(nodes)] * self.backbone.num_layers
        return self._inputs(nodes, blocks), Segments.between(nodes.ptr, nodes.size)

    @cached_property
    def _whole(self) -> Inputs:
        return self.place(self._inputs(None, [self.adjacency] * self.backbone.num_layers))

    @cached_property
    def _collection(self) -> Adjacency:
        return self.place(self.adjacency) if self._is_resident else self.adjacency

    @cached_property
    def _sampler(self) -> NeighbourSampler:
        return NeighbourSampler(self.adjacency)

    def _is_costly_copy(self, blocks: list[Adjacency]) -> bool:
        """Whether the blocks hold nearly all of a large graph, so that a copy saves little and takes much."""
        inner = blocks[:-1]
        entries = sum(len(block.values) for block in inner)
        is_nearly_all = entries > _NEARLY_ALL * len(inner) * len(self.adjacency.values)
        copied = self.x.nbytes + entries * _BYTES_PER_ENTRY if isinstance(self.x, Tensor) else 0
        return is_nearly_all and copied > _LARGE_COPY_BYTES

    def _inputs(self, sources: Tensor | Ranges | None, blocks: list[Adjacency]) -> Inputs:
        """`sources` are the nodes that the first block reads, by default all."""
        x: Features = self.x if sources is None else select_rows(self.x, sources)
        if self._is_local:
            blocks[0].constant_input = x
        for key in self._attributes:
            values = self.cast(self._attribute(key, sources))
            for block in blocks:
                block.attributes = block.attributes | {key: values[: block.shape[1]]}
        return Inputs(x, blocks)

    def _attribute(self, key: str, sources: Tensor | Ranges | None) -> Tensor:
        if isinstance(sources, Ranges):
            if key == "batch":
                return sources.owners.long()
            sources = Ranges.between(
                sources.host_starts, sources.host_starts + np.diff(sources.host_ptr)
            ).index
        nodes = torch.arange(self.dataset.num_nodes) if sources is None else sources.long()
        return self.dataset.graph_of(nodes) if key == "batch" else self.dataset.data[key][nodes]


def _bytes_of(part: Features) -> int:
    if isinstance(part, Tensor):
        return part.nbytes
    edge_attr = getattr(part, "edge_attr", None)
    return _BYTES_PER_ENTRY * part.pattern.num_entries + (0 if edge_attr is None else edge_attr.nbytes)
