"""Inputs for PyG's layers and for whole models: `Data` and `Batch`, with every attribute."""

import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from hoplab.data.dataset import Dataset
from hoplab.data.loaders.loader import Loader
from hoplab.data.loaders.minibatch import Inputs
from hoplab.data.selection import Collator, select_nodes, transposed_adjacency
from hoplab.ops import CSR, Adjacency, NeighbourSampler, Segments, as_features, k_hop_blocks

# Most PyG code expects dense features. Past this many values they stay sparse, which linear layers can read.
_MAX_DENSE_VALUES = 2**29
_MAX_EXAMPLE_SIZE, _EXAMPLE_NODES = 20_000, 256


class SubgraphLoader(Loader):
    def whole(self) -> Inputs:
        return self._whole

    def subgraph(self, nodes: Tensor) -> tuple[Tensor, Inputs]:
        assert self.backbone.num_hops is not None
        sources, blocks = k_hop_blocks(self._adjacency, nodes, self.backbone.num_hops)
        return sources, self._joined(nodes, sources, blocks)

    def sampled(self, nodes: Tensor, rng: np.random.Generator, hidden: Tensor | None = None) -> Inputs:
        assert self.sampling
        sources, blocks = self._sampler.sample(nodes, self.sampling.fanout, rng, hidden)
        assert sources is not None
        return self._joined(nodes, sources, blocks)

    def graphs(self, ids: Tensor) -> tuple[Inputs, CSR]:
        # A rank's share may be empty, which a model need not survive. Its output is then left unread.
        batch = self._collator(ids if len(ids) else ids.new_zeros(1))
        return self._inputs(batch), Segments.between(batch.ptr.int(), batch.num_nodes)

    @cached_property
    def _whole(self) -> Inputs:
        if self.dataset.is_collection:
            return self.place(self.graphs(torch.arange(self.dataset.num_graphs))[0])
        return self.place(self._inputs(copy.copy(self.dataset.data)))

    @cached_property
    def _collator(self) -> Collator:
        return Collator(self.dataset)

    @cached_property
    def _adjacency(self) -> Adjacency:
        """Each entry's `edge_attr` is the number of its edge."""
        dataset = self.dataset
        return Adjacency.listed(
            dataset.data.edge_index, None, dataset.num_nodes, torch.arange(dataset.num_edges)
        )

    @cached_property
    def _sampler(self) -> NeighbourSampler:
        return NeighbourSampler(self._adjacency)

    def _joined(self, nodes: Tensor, sources: Tensor, blocks: list[Adjacency]) -> Inputs:
        """As in PyG's `NeighborLoader`, each node has the edges of the hop at which it was reached."""
        if not len(nodes):  # as in `graphs`
            stand_in = nodes.new_zeros(1)
            return replace(self.subgraph(stand_in)[1], rows=nodes)
        edges, ends, reached = [], [], 0
        for block in reversed(blocks):
            assert block.edge_attr is not None
            first = int(block.pattern.ptr[reached])
            edges.append(block.edge_attr[first:])
            ends.append(block.edge_index[:, first:])
            reached = block.num_targets
        inputs = self._inputs(select_nodes(self.dataset, sources, torch.cat(edges), torch.cat(ends, dim=1)))
        return replace(inputs, rows=torch.arange(len(nodes)))

    def _inputs(self, data: Data) -> Inputs:
        is_plain = self.backbone.reads_sparse and (self.device.type, self.dtype) == ("cpu", torch.float32)
        stays_sparse = is_plain and data.x.layout == torch.sparse_csr and data.x.numel() <= _MAX_DENSE_VALUES
        for key, value in _for_model(data, self.dataset, stays_sparse):
            data[key] = value if key == "y" else self.cast(value)
        return Inputs(as_features(data.x) if stays_sparse else data.x, [data] * self.backbone.num_layers)


def example_of(dataset: Dataset, whole: bool = False) -> Data:
    """A small part to try a model on: a few graphs, or unless `whole` the first nodes of a large graph."""
    data = copy.copy(dataset.data)
    if dataset.is_collection:
        largest = dataset.ptr.diff().argmax()
        data = Collator(dataset)(torch.cat([largest.view(1), torch.arange(min(2, dataset.num_graphs))]))
    elif not whole and dataset.num_nodes + dataset.num_edges > _MAX_EXAMPLE_SIZE:
        nodes = torch.arange(min(dataset.num_nodes, _EXAMPLE_NODES))
        edges = (data.edge_index < len(nodes)).all(0).nonzero()[:, 0]
        data = select_nodes(dataset, nodes, edges, data.edge_index[:, edges])
    for key, value in _for_model(data, dataset):
        data[key] = value.float() if isinstance(value, Tensor) and value.is_floating_point() else value
    return data


def _for_model(data: Data, dataset: Dataset, stays_sparse: bool = False) -> Data:
    if not stays_sparse and data.x.layout != torch.strided and data.x.numel() <= _MAX_DENSE_VALUES:
        data.x = data.x.to_dense()
    if dataset.has_adj_t:
        data.adj_t = transposed_adjacency(data)
    return data
