"""The batches of an epoch. Every rank takes its shard of every batch, even an empty one."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hoplab.data.loaders.minibatch import MiniBatch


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


@dataclass(eq=False)
class FreshBatches:
    """Batches that are drawn anew in each epoch. Lightning tells `sampler` which epoch it is."""

    items: Tensor  # split along the last axis
    batch_size: int | None  # None takes all the items, in their order
    collate: Callable[[Tensor, np.random.Generator], MiniBatch]
    sampler: EpochSeed
    fewest: int = 1  # a last batch with fewer items joins the one before
    weights: Tensor | None = None  # how many labels each item stands for, if not one
    sizes: Sequence[int] = ()  # of this epoch's batches
    device: torch.device | None = None

    def __len__(self) -> int:
        if self.batch_size is None:
            return 1
        whole, rest = divmod(self.items.shape[-1], self.batch_size)
        return max(1, whole + (rest >= self.fewest))

    def __iter__(self) -> Iterator[MiniBatch]:
        rng, parts = self.sampler.generator(), [self.items]
        if self.batch_size is not None:
            bounds = [self.batch_size * n for n in range(1, len(self))]
            parts = [*permuted(self.items, rng).tensor_split(bounds, dim=-1)]
        self.sizes = [
            part.shape[-1] if self.weights is None else int(self.weights[part].sum()) for part in parts
        ]
        batches = (self.collate(part, rng) for part in parts)
        is_on_gpu = self.device is not None and self.device.type == "cuda"
        yield from (
            prefetched(batches, partial(torch.cuda.set_device, self.device))
            if is_on_gpu and parts[1:]
            else batches
        )


@dataclass
class FixedBatches:
    """Batches that never change. Lightning would take a bare list for a list of loaders."""

    batches: list[MiniBatch] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[MiniBatch]:
        return iter(self.batches)


Batches = FreshBatches | FixedBatches


def prefetched(batches: Iterator[MiniBatch], prepare_thread: Callable[[], None]) -> Iterator[MiniBatch]:
    """Another thread makes the next batch during this one's step."""
    with ThreadPoolExecutor(1, initializer=prepare_thread) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


def permuted(items: Tensor, rng: np.random.Generator) -> Tensor:
    return items[..., torch.from_numpy(rng.permutation(items.shape[-1]))]
