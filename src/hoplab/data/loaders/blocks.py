"""What one step computes on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from hoplab.data.graph import Graph
from hoplab.data.loaders.sampling import Sampling
from hoplab.data.oldreader import Reader
from hoplab.ops import (
    CSR,
    Adjacency,
    Features,
    IndexedAdjacency,
    Kinds,
    NeighbourSampler,
    Segments,
    k_hop_blocks,
    layerwise_blocks,
)
from hoplab.ops.csr import host, join_ranges
from hoplab.ops.matrix import select_rows

_NEARLY_ALL = 0.85
_LARGE_COPY_BYTES = 2**24
_BYTES_PER_ENTRY = 8


@dataclass(eq=False)
class Subgraph:
    """An encoder's input. Where it computes more nodes than are wanted, `rows` picks those."""

    x: Features
    blocks: list[Adjacency]
    rows: Tensor | None = None


@dataclass(eq=False)
class Batch:
    inputs: Subgraph
    y: Tensor
    # This batch's size summed over all ranks, which the loss is averaged over.
    total: int
    members: CSR | None = None  # for graphs: the nodes of each
    pairs: Tensor | None = None  # for links: the rows of each pair's nodes


class Slicer:
    """Cuts encoder inputs from one adjacency, which is built once, and puts them on the device."""

    def __init__(
        self,
        graph: Graph,
        reader: Reader,
        device: torch.device,
        dtype: torch.dtype,
        sampling: Sampling | None = None,
    ) -> None:
        assert graph.x is not None
        self.graph, self.reader, self.device, self.sampling = graph, reader, device, sampling
        self.x = graph.x.to(dtype).contiguous() if isinstance(graph.x, Tensor) else graph.x
        self.adjacency = reader.connect(graph)
        self._whole: Subgraph | None = None

    def whole(self) -> Subgraph:
        if self._whole is None:
            self._whole = self._place(self.x, [self.adjacency] * self.reader.num_layers)
        return self._whole

    def around(self, nodes: Tensor, training: bool) -> Subgraph:
        """What the outputs of `nodes` depend on. A graph that is sampled is read in pieces, exactly."""
        reader = self.reader
        if self.sampling and not training:
            blocks = layerwise_blocks(
                self.adjacency, nodes, reader.num_layers, self.device, reader.skips_unused_sources
            )
            return Subgraph(self.x, blocks, nodes.to(self.device))
        if reader.is_local(training):
            sources, blocks = k_hop_blocks(self.adjacency, nodes, reader.num_layers)
            if not self._is_costly_copy(blocks):
                return self._place(select_rows(self.x, sources), blocks)
            # A pure encoder gains more from one pass over all nodes, which training and validation share.
            if reader.is_plain and not reader.is_pure:
                last = IndexedAdjacency.of(self.adjacency.select_targets(nodes), nodes).to(self.device)
                return Subgraph(self.whole().x, [*self.whole().blocks[:-1], last])
        return replace(self.whole(), rows=nodes.to(self.device))

    def sampled(self, nodes: Tensor, rng: np.random.Generator, hidden: Tensor | None = None) -> Subgraph:
        """A sampled neighbourhood of `nodes`, without the links `hidden`."""
        assert self.sampling
        is_at_hand = isinstance(self.x, Tensor) and self.x.device == self.device
        in_place = is_at_hand and self.reader.skips_unused_sources
        sources, blocks = self._sampler.sample(nodes, self.sampling.fanout, rng, hidden, in_place)
        return self._place(self.x if sources is None else select_rows(self.x, sources), blocks)

    def graphs(self, ids: Tensor) -> tuple[Subgraph, CSR]:
        """The chosen members of a collection, and for each, the rows of the output that its nodes have."""
        if self._kinds is None:
            return self.side_by_side(ids)
        ptr, nodes = self._nodes_of(ids)
        x, blocks, rows = self._kinds.select(nodes)
        members = CSR(torch.from_numpy(ptr), rows, blocks[-1].num_targets)
        return self._place(x, blocks), members

    def side_by_side(self, ids: Tensor) -> tuple[Subgraph, CSR]:
        """As `graphs`, but always with a row for each node."""
        ptr, nodes = map(torch.from_numpy, self._nodes_of(ids))
        positions = torch.arange(len(nodes), dtype=torch.int32)
        block = self.adjacency.select_targets(nodes)
        # Edges stay inside a graph, so each source moves exactly as far as its target.
        row = block.pattern.row
        block.pattern.col += (positions - nodes).index_select(0, row)
        block.pattern.num_cols, block.node_ptr = len(nodes), ptr
        inputs = self._place(select_rows(self.x, nodes), [block] * self.reader.num_layers)
        return inputs, Segments(ptr, positions, len(nodes)).to(self.device)

    def _nodes_of(self, ids: Tensor) -> tuple[np.ndarray, np.ndarray]:
        assert self.graph.node_ptr is not None
        bounds, chosen = host(self.graph.node_ptr), host(ids)
        return join_ranges(bounds[chosen], bounds[chosen + 1])

    @cached_property
    def _kinds(self) -> Kinds | None:
        """They trade products for slicing on the host, which would keep a GPU waiting."""
        if not self.reader.is_pure or self.device.type != "cpu":
            return None
        return Kinds.find(self.x, self.adjacency, self.reader.num_layers)

    @cached_property
    def _sampler(self) -> NeighbourSampler:
        return NeighbourSampler(self.adjacency)

    def _is_costly_copy(self, blocks: list[Adjacency]) -> bool:
        """Whether a field is nearly all of a large graph, so that a copy saves little and takes much."""
        inner = blocks[:-1]
        entries = sum(len(block.values) for block in inner)
        is_nearly_all = entries > _NEARLY_ALL * len(inner) * len(self.adjacency.values)
        copied = self.x.nbytes + entries * _BYTES_PER_ENTRY if isinstance(self.x, Tensor) else 0
        return is_nearly_all and copied > _LARGE_COPY_BYTES

    def _place(self, x: Features, blocks: list[Adjacency]) -> Subgraph:
        moved = {block: block.to(self.device) for block in dict.fromkeys(blocks)}
        inputs = Subgraph(x.to(self.device), [moved[block] for block in blocks])
        if isinstance(inputs.x, Tensor):
            inputs.blocks[0].constant_input = inputs.x
        return inputs
