"""The batches of an epoch, for each task. Every rank takes its share of every batch, even an empty one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from hoplab.data.links import LinkSplit, to_pairs
from hoplab.data.loaders.blocks import Batch, Slicer, Subgraph


@dataclass(frozen=True)
class Shard:
    """One rank's part of the work."""

    rank: int = 0
    ranks: int = 1

    def of(self, items: Tensor) -> Tensor:
        return items.tensor_split(self.ranks, dim=-1)[self.rank]

    def own(self, rng: np.random.Generator) -> np.random.Generator:
        """A generator for this rank alone, so that `rng` stays the same on all ranks."""
        return np.random.default_rng([int(rng.integers(2**63)), self.rank])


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


def node_batches(slicer: Slicer, nodes: Tensor, share: Shard, training: bool) -> Loader:
    def batch(inputs: Subgraph, mine: Tensor, total: int) -> Batch:
        assert slicer.graph.y is not None
        return Batch(inputs, slicer.graph.y[mine].to(slicer.device), total)

    def sampled(chosen: Tensor, rng: np.random.Generator) -> Batch:
        mine = share.of(chosen)
        return batch(slicer.sampled(mine, share.own(rng)), mine, len(chosen))

    if training and slicer.sampling:
        return _shuffled(nodes, slicer.sampling.batch_size, slicer.sampling.seed, sampled)
    mine = share.of(nodes)
    return FixedBatches([batch(slicer.around(mine, training), mine, len(nodes))])


def graph_batches(slicer: Slicer, ids: Tensor, share: Shard, batch_size: int, seed: int | None) -> Loader:
    """Shuffled in each epoch if there is a `seed`. The ranks together take `batch_size` graphs."""

    def collate(chosen: Tensor) -> Batch:
        assert slicer.graph.y is not None
        mine = share.of(chosen)
        inputs, members = slicer.graphs(mine)
        return Batch(inputs, slicer.graph.y[mine].to(slicer.device), len(chosen), members=members)

    if seed is None:
        return FixedBatches([collate(chosen) for chosen in ids.split(batch_size)])
    return _shuffled(ids, batch_size, seed, lambda chosen, _: collate(chosen))


def training_links(slicer: Slicer, split: LinkSplit, share: Shard, seed: int) -> Loader:
    def with_fresh_negatives(positives: Tensor, rng: np.random.Generator) -> Batch:
        negatives = to_pairs(split.sampler.draw(positives.shape[1], rng), split.sampler.num_nodes)
        return _link_batch(slicer, positives, negatives, share, rng, hidden=positives, reads_all=True)

    if slicer.sampling:
        return _shuffled(split.train, slicer.sampling.batch_size, seed, with_fresh_negatives)
    return FreshBatches(lambda rng: iter([with_fresh_negatives(split.train, rng)]), 1, EpochSeed(seed))


def held_out_links(slicer: Slicer, split: LinkSplit, stage: str, share: Shard) -> Loader:
    # The next training step can start from a pure encoder's pass over the whole graph.
    reads_all = stage == "val" and slicer.reader.is_pure
    batch = _link_batch(slicer, split[stage], split[f"{stage}_negatives"], share, reads_all=reads_all)
    return FixedBatches([batch])


def close_pair_batches(
    slicer: Slicer,
    starts: Tensor,
    draw_pairs: Callable[[Tensor, np.random.Generator], tuple[Tensor, Tensor]],
    share: Shard,
    batch_size: int | None,
    seed: int,
    training: bool,
) -> Loader:
    """Positive and negative pairs for `batch_size` starts at a time. Only training draws them anew."""
    size = slicer.sampling.batch_size if slicer.sampling else batch_size or len(starts)

    def fresh(chosen: Tensor, rng: np.random.Generator) -> Batch:
        return _link_batch(slicer, *draw_pairs(chosen, rng), share, rng, reads_all=len(chosen) == len(starts))

    if training:
        return _shuffled(starts, size, seed, fresh)
    rng = np.random.default_rng(seed)
    # A graph that is read in pieces costs as much for a few pairs as for all.
    parts = _permuted(starts, rng).split(len(starts) if slicer.sampling else size)
    return FixedBatches([_link_batch(slicer, *draw_pairs(chosen, rng), share) for chosen in parts])


def _permuted(items: Tensor, rng: np.random.Generator) -> Tensor:
    return items[..., torch.from_numpy(rng.permutation(items.shape[-1]))]


def _shuffled(
    items: Tensor, size: int, seed: int, collate: Callable[[Tensor, np.random.Generator], Batch]
) -> Loader:
    def draw(rng: np.random.Generator) -> Iterator[Batch]:
        return (collate(chosen, rng) for chosen in _permuted(items, rng).split(size, dim=-1))

    return FreshBatches(draw, -(-items.shape[-1] // size), EpochSeed(seed))


def _link_batch(
    slicer: Slicer,
    positives: Tensor,
    negatives: Tensor,
    share: Shard,
    rng: np.random.Generator | None = None,
    hidden: Tensor | None = None,
    reads_all: bool = False,
) -> Batch:
    """A batch to train on has an `rng`. If it is sampled, its messages leave out the links `hidden`.

    With `reads_all`, finding the pairs' receptive field would not repay its cost.
    """
    total = positives.shape[1] + negatives.shape[1]
    positives, negatives = share.of(positives), share.of(negatives)
    pairs = torch.cat([positives, negatives], dim=1)
    y = (torch.arange(pairs.shape[1]) < positives.shape[1]).long()
    if reads_all and share.ranks == 1 and not slicer.sampling:
        inputs = slicer.whole()
    else:
        nodes, pairs = pairs.unique(return_inverse=True)
        if rng and slicer.sampling:
            inputs = slicer.sampled(nodes, share.own(rng), hidden)
        else:
            inputs = slicer.around(nodes, training=rng is not None)
    return Batch(inputs, y.to(slicer.device), total, pairs=pairs.to(slicer.device))
