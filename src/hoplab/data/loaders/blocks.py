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
    Segments,
    as_features,
    k_hop_blocks,
    layerwise_blocks,
)
from hoplab.ops.csr import host, join_ranges
from hoplab.ops.matrix import select_rows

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
        self.x = x.to(self.dtype).contiguous() if isinstance(x, Tensor) else x
        self.adjacency = adjacency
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
            return Inputs(self.x, blocks, nodes.to(self.device))
        sources, blocks = k_hop_blocks(self.adjacency, nodes, backbone.num_layers)
        if not self._is_costly_copy(blocks):
            return self._inputs(sources, blocks)
        if not backbone.is_plain:
            return None
        last = IndexedAdjacency.of(self.adjacency.select_targets(nodes), nodes).to(self.device)
        return Inputs(self._whole.x, [*self._whole.blocks[:-1], last])

    def sampled(self, nodes: Tensor, rng: np.random.Generator, hidden: Tensor | None = None) -> Inputs:
        assert self.sampling
        is_at_hand = isinstance(self.x, Tensor) and self.x.device == self.device
        in_place = is_at_hand and self.backbone.skips_unused_sources
        return self._inputs(*self._sampler.sample(nodes, self.sampling.fanout, rng, hidden, in_place))

    def graphs(self, ids: Tensor) -> tuple[Inputs, CSR]:
        bounds, chosen = host(self.dataset.ptr), host(ids)
        ptr, nodes = map(torch.from_numpy, join_ranges(bounds[chosen], bounds[chosen + 1]))
        positions = torch.arange(len(nodes), dtype=torch.int32)
        block = self.adjacency.select_targets(nodes)
        # Edges stay inside a graph, so each source moves exactly as far as its target.
        block.pattern.col += (positions - nodes).index_select(0, block.pattern.row)
        block.pattern.num_cols, block.node_ptr = len(nodes), ptr
        inputs = self._inputs(nodes, [block] * self.backbone.num_layers)
        return inputs, Segments(ptr, positions, len(nodes)).to(self.device)

    @cached_property
    def _whole(self) -> Inputs:
        return self._inputs(None, [self.adjacency] * self.backbone.num_layers)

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

    def _inputs(self, sources: Tensor | None, blocks: list[Adjacency]) -> Inputs:
        """`sources` are the nodes that the first block reads, by default all."""
        x: Features = self.x if sources is None else select_rows(self.x, sources)
        moved = {block: block.to(self.device) for block in dict.fromkeys(blocks)}
        inputs = Inputs(x.to(self.device), [moved[block] for block in blocks])
        if self._is_local and isinstance(inputs.x, Tensor):
            inputs.blocks[0].constant_input = inputs.x
        for key in self._attributes:
            values = self.place(self._attribute(key, sources, blocks[0]))
            for block in moved.values():
                block.attributes[key] = values[: block.shape[1]]
        return inputs

    def _attribute(self, key: str, sources: Tensor | None, first: Adjacency) -> Tensor:
        sources = torch.arange(self.dataset.num_nodes) if sources is None else sources.long()
        if key != "batch":
            return self.dataset.data[key][sources]
        if first.node_ptr is None:
            return self.dataset.graph_of(sources)
        return torch.repeat_interleave(first.node_ptr.diff().long())
