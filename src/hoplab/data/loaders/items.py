"""Batches of labelled nodes, edges or graphs."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from hoplab.data.loaders.epochs import Batches, EpochSeed, FixedBatches, FreshBatches, Shard
from hoplab.data.loaders.loader import Loader
from hoplab.data.loaders.minibatch import Inputs, MiniBatch
from hoplab.ops import Ranges


@dataclass(frozen=True, eq=False)
class ItemBatcher:
    loader: Loader
    labels: Tensor | None  # of all items
    batch_size: int | None  # graphs of a collection, which the ranks take together
    shard: Shard

    def batches(self, items: Tensor, seed: int | None = None) -> Batches:
        """With a `seed` they are for training. The batches of a collection go through `items` by graph."""
        loader, is_training = self.loader, seed is not None
        fewest = 2 * self.shard.ranks if loader.backbone.has_batch_norm else 1
        if loader.dataset.is_collection:
            return self._by_graph(items, seed, fewest)
        if seed is None or not loader.sampling:
            return FixedBatches([self.batch(self.shard.of(items), len(items), is_training)])

        def sample(chosen: Tensor, rng: np.random.Generator) -> MiniBatch:
            return self.batch(self.shard.of(chosen), len(chosen), True, self.shard.own(rng))

        return FreshBatches(
            items, loader.sampling.batch_size, sample, EpochSeed(seed), fewest, device=loader.device
        )

    def batch(
        self,
        items: Tensor,
        total: int,
        training: bool,
        rng: np.random.Generator | None = None,
        whole: Inputs | None = None,
    ) -> MiniBatch:
        """With `rng`, the neighbours are sampled. `whole` stands in for the inputs of all nodes."""
        loader, dataset = self.loader, self.loader.dataset
        y = items if self.labels is None else self.labels[items]
        if dataset.level == "graph":
            inputs, graphs = loader.graphs(items)
            return loader.place(MiniBatch(inputs, y, total, graphs=graphs))
        nodes, pairs, features = items, None, None
        if dataset.level == "edge":
            nodes, pairs = dataset.data.edge_label_index[:, items].unique(return_inverse=True)
            if "edge_label_attr" in dataset.data:
                features = dataset.data.edge_label_attr[items].reshape(len(items), -1).to(loader.dtype)
        if whole:
            inputs = replace(whole, rows=nodes)
        elif dataset.is_collection:
            inputs = loader.in_graphs(nodes)
        else:
            inputs = loader.sampled(nodes, rng) if rng else loader.around(nodes, training)
        return loader.place(MiniBatch(inputs, y, total, pairs=pairs, pair_features=features))

    def _by_graph(self, items: Tensor, seed: int | None, fewest: int) -> Batches:
        # Items of one graph that follow one another form a group, which stays in one batch.
        _, sizes = self.loader.dataset.owners[items].unique_consecutive(return_counts=True)
        ends = sizes.cumsum(0).numpy()
        starts, groups = ends - sizes.numpy(), torch.arange(len(sizes))

        def collate(chosen: Tensor, rng: np.random.Generator | None = None) -> MiniBatch:
            own = self.shard.of(chosen).numpy()
            return self.batch(
                Ranges.between(starts[own], ends[own]).take(items), int(sizes[chosen].sum()), seed is not None
            )

        size = self.batch_size or len(groups)
        if seed is None:
            return FixedBatches([collate(chosen) for chosen in groups.split(size)])
        return FreshBatches(groups, size, collate, EpochSeed(seed), fewest, sizes, device=self.loader.device)
