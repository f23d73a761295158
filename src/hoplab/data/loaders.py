"""The batches of an epoch, for each task. Every rank takes its share of every batch, even an empty one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from hoplab.data.batches import Batch, Slicer
from hoplab.data.links import LinkSplit, to_pairs


@dataclass(frozen=True)
class Share:
    """One rank's part of the work."""

    rank: int = 0
    ranks: int = 1

    def of(self, items: Tensor) -> Tensor:
        return items.tensor_split(self.ranks, dim=-1)[self.rank]


@dataclass
class EpochSeed:
    """Draws depend on the seed and the epoch alone, so ranks agree and a resumed run repeats them."""

    seed: int
    epoch: int = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def generator(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.epoch])


@dataclass
class FreshBatches:
    """Batches that are drawn anew in each epoch. Lightning tells `sampler` which epoch it is."""

    draw: Callable[[np.random.Generator], Iterator[Batch]]
    length: int
    sampler: EpochSeed

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Batch]:
        yield from self.draw(self.sampler.generator())


@dataclass
class FixedBatches:
    """Batches that never change. Lightning would take a bare list for a list of loaders."""

    batches: list[Batch] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.batches)


Loader = FreshBatches | FixedBatches


def node_batches(slicer: Slicer, nodes: Tensor, share: Share, training: bool) -> Loader:
    assert slicer.graph.y is not None
    mine = share.of(nodes)
    return FixedBatches(
        [Batch(slicer.around(mine, training), slicer.graph.y[mine].to(slicer.device), len(nodes))]
    )


def graph_batches(slicer: Slicer, ids: Tensor, share: Share, batch_size: int, seed: int | None) -> Loader:
    """Shuffled in each epoch if there is a `seed`. The ranks together take `batch_size` graphs."""

    def collate(chosen: Tensor) -> Batch:
        assert slicer.graph.y is not None
        mine = share.of(chosen)
        inputs, members = slicer.graphs(mine)
        return Batch(inputs, slicer.graph.y[mine].to(slicer.device), len(chosen), members=members)

    def shuffled(rng: np.random.Generator) -> Iterator[Batch]:
        return map(collate, torch.from_numpy(rng.permutation(ids.numpy())).split(batch_size))

    if seed is None:
        return FixedBatches([collate(chosen) for chosen in ids.split(batch_size)])
    return FreshBatches(shuffled, -(-len(ids) // batch_size), EpochSeed(seed))


def training_links(slicer: Slicer, split: LinkSplit, share: Share, seed: int) -> Loader:
    def with_fresh_negatives(rng: np.random.Generator) -> Iterator[Batch]:
        negatives = to_pairs(split.sampler.draw(split.train.shape[1], rng), split.sampler.num_nodes)
        yield _link_batch(slicer, split.train, negatives, share, training=True)

    return FreshBatches(with_fresh_negatives, 1, EpochSeed(seed))


def held_out_links(slicer: Slicer, positives: Tensor, negatives: Tensor, share: Share) -> Loader:
    return FixedBatches([_link_batch(slicer, positives, negatives, share, training=False)])


def close_pair_batches(
    slicer: Slicer,
    starts: Tensor,
    draw_pairs: Callable[[Tensor, np.random.Generator], tuple[Tensor, Tensor]],
    share: Share,
    batch_size: int | None,
    seed: int,
    training: bool,
) -> Loader:
    """Positive and negative pairs for `batch_size` starts at a time. Only training draws them anew."""
    size = batch_size or len(starts)

    def draw(rng: np.random.Generator) -> Iterator[Batch]:
        for chosen in torch.from_numpy(rng.permutation(starts.numpy())).split(size):
            yield _link_batch(slicer, *draw_pairs(chosen, rng), share, training, len(chosen) == len(starts))

    if not training:
        return FixedBatches(list(draw(np.random.default_rng(seed))))
    return FreshBatches(draw, -(-len(starts) // size), EpochSeed(seed))


def _link_batch(
    slicer: Slicer, positives: Tensor, negatives: Tensor, share: Share, training: bool, is_epoch: bool = True
) -> Batch:
    total = positives.shape[1] + negatives.shape[1]
    positives, negatives = share.of(positives), share.of(negatives)
    pairs = torch.cat([positives, negatives], dim=1)
    y = (torch.arange(pairs.shape[1]) < positives.shape[1]).long()
    if training and is_epoch and share.ranks == 1:
        inputs = slicer.whole()  # all training pairs together touch nearly every node
    else:
        nodes, pairs = pairs.unique(return_inverse=True)
        inputs = slicer.around(nodes, training)
    return Batch(inputs, y.to(slicer.device), total, pairs=pairs.to(slicer.device))
