from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch

from hoplab.data.links import to_pairs
from hoplab.data.loaders import node_pairs
from hoplab.ops.activation import Mask
from hoplab.ops.kernels import definitions_only


@contextmanager
def earlier_draws():
    """Dropout masks and negatives as release 0.1.0 drew them, so that losses from then can be met."""

    def dropped(mask, x):
        if not mask.rate:
            return x
        dtype = torch.int8 if (mask.rate * 256) % 1 == 0 else torch.int16
        levels, words = (
            256**dtype.itemsize,
            torch.empty(x.numel() * dtype.itemsize // 8 + 1, dtype=torch.int64),
        )
        draws, count = words.random_(-(2**63), None).view(dtype)[: x.numel()], round(mask.rate * levels)
        return x * (draws.view(x.shape) >= count - levels // 2) * (levels / (levels - count))

    def link_batches(loader, split, stage, shard, seed):
        def collate(links, rng):
            negatives = to_pairs(split.sampler.draw(links.shape[1], rng), split.sampler.num_nodes)
            return node_pairs._pair_batch(loader, links, negatives, shard, rng, links, reads_all=True)

        batches = node_pairs.link_batches(loader, split, stage, shard, seed)
        return replace(batches, collate=collate) if stage == "train" else batches

    with definitions_only(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(Mask, "draw", Mask)
        patch.setattr(Mask, "apply", dropped)
        patch.setattr("hoplab.tasks.link.link_batches", link_batches)
        yield
