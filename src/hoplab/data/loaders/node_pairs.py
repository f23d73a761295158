"""Batches of positive and negative pairs of nodes, for links and for embeddings."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hoplab.data.links import LinkSplit
from hoplab.data.loaders.epochs import Batches, EpochSeed, FixedBatches, FreshBatches, Shard, permuted
from hoplab.data.loaders.loader import Loader
from hoplab.data.loaders.minibatch import MiniBatch
from hoplab.ops.pairs import free_pairs


def link_batches(loader: Loader, split: LinkSplit, stage: str, shard: Shard, seed: int) -> Batches:
    if stage != "train":
        return FixedBatches([_pair_batch(loader, split[stage], split[f"{stage}_negatives"], shard)])
    # A sample is cut on the host, so it needs its pairs there.
    known = split.train[:, :0] if split.known_negatives is None else split.known_negatives
    kept = split.train, split.sampler.free_before(), known
    links, free_before, known = kept if loader.sampling else loader.place(kept)

    def with_fresh_negatives(positives: Tensor, rng: np.random.Generator) -> MiniBatch:
        generator = torch.Generator("cuda" if links.is_cuda else "cpu").manual_seed(int(rng.integers(2**63)))
        draw = partial(torch.randint, generator=generator, device=links.device)
        count = positives.shape[1]
        num_known = int(rng.binomial(count, split.known_share)) if split.known_share else 0
        negatives = known[:, draw(known.shape[1], (num_known,))] if num_known else known[:, :0]
        if num_known < count:
            drawn = free_pairs(draw(split.sampler.num_free, (count - num_known,)), free_before)
            negatives = torch.cat([negatives, drawn], dim=1) if num_known else drawn
        return _pair_batch(loader, positives, negatives, shard, rng, hidden=positives, reads_all=True)

    size = loader.sampling.batch_size if loader.sampling else None
    return FreshBatches(links, size, with_fresh_negatives, EpochSeed(seed), device=loader.device)


def close_pair_batches(
    loader: Loader,
    starts: Tensor,
    draw_pairs: Callable[[Tensor, np.random.Generator], tuple[Tensor, Tensor]],
    shard: Shard,
    batch_size: int | None,
    seed: int,
    training: bool,
) -> Batches:
    """Positive and negative pairs for `batch_size` starts at a time. Only training draws them anew."""
    size = loader.sampling.batch_size if loader.sampling else batch_size or len(starts)

    def fresh(chosen: Tensor, rng: np.random.Generator) -> MiniBatch:
        return _pair_batch(loader, *draw_pairs(chosen, rng), shard, rng, reads_all=len(chosen) == len(starts))

    if training:
        return FreshBatches(starts, size, fresh, EpochSeed(seed), device=loader.device)
    rng = np.random.default_rng(seed)
    # Layer-wise inference costs as much for a few pairs as for all.
    parts = permuted(starts, rng).split(len(starts) if loader.sampling else size)
    return FixedBatches([_pair_batch(loader, *draw_pairs(chosen, rng), shard) for chosen in parts])


def _pair_batch(
    loader: Loader,
    positives: Tensor,
    negatives: Tensor,
    shard: Shard,
    rng: np.random.Generator | None = None,
    hidden: Tensor | None = None,
    reads_all: bool = False,
) -> MiniBatch:
    """A batch to train on has an `rng`. If it is sampled, its messages leave out the links `hidden`.

    With `reads_all`, finding the pairs' k-hop subgraph would not repay its cost, unless CPU ranks share it.
    """
    total = positives.shape[1] + negatives.shape[1]
    positives, negatives = shard.of(positives), shard.of(negatives)
    pairs = ends = torch.cat([positives, negatives], dim=1)
    y = (torch.arange(pairs.shape[1], device=pairs.device) < positives.shape[1]).long()
    if reads_all and not loader.sampling and (shard.ranks == 1 or loader.device.type != "cpu"):
        inputs = loader.whole()
    else:
        nodes, pairs = pairs.unique(return_inverse=True)
        if rng and loader.sampling:
            inputs = loader.sampled(nodes, shard.own(rng), hidden)
        else:
            inputs = loader.around(nodes, training=rng is not None)
    return loader.place(MiniBatch(inputs, y, total, pairs=pairs, ends=ends))
