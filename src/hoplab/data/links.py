"""Holding out edges, and drawing non-edges. A link is an unordered pair, keyed as `low * nodes + high`."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from hoplab.data.dataset import LABEL_KEYS, Dataset
from hoplab.data.selection import select_edges
from hoplab.data.splits import DEFAULT_FOLDS, Split, SplitPlan, cut
from hoplab.errors import HoplabError
from hoplab.hashing import digest
from hoplab.ops.pairs import count_free_before

DEFAULT_FRACTIONS = (0.85, 0.05, 0.10)


@dataclass(frozen=True, eq=False)
class NegativeSampler:
    """Draws uniformly from the pairs that are not taken."""

    num_nodes: int
    taken: np.ndarray  # sorted keys

    @property
    def num_free(self) -> int:
        return self.num_nodes * (self.num_nodes - 1) // 2 - len(self.taken)

    def free_before(self) -> Tensor:
        """What `free_pairs` needs, to draw the negatives of training."""
        return count_free_before(to_pairs(self.taken, self.num_nodes))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Keys of `count` pairs, which may repeat."""
        success = 2 * self.num_free / self.num_nodes**2
        found = np.empty(0, dtype=np.int64)
        while len(found) < count:
            tries = int((count - len(found)) / success * 1.02) + 16
            keys = to_keys(rng.integers(self.num_nodes, size=(2, tries)), self.num_nodes)
            keys.sort()  # a search for sorted keys stays in the cache
            keys = keys[(keys >= 0) & ~_contains(self.taken, keys)]
            found = np.concatenate([found, keys])
        return np.delete(found, rng.choice(len(found), len(found) - count, replace=False))

    def reserve(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, "NegativeSampler"]:
        """Keys of `count` different pairs in random order, and a sampler that no longer draws them."""
        sampler, found = self, np.empty(0, dtype=np.int64)
        while len(found) < count:
            keys = _distinct(sampler.draw(count - len(found), rng))
            found = np.concatenate([found, keys])
            sampler = replace(sampler, taken=np.sort(np.concatenate([sampler.taken, keys]), kind="stable"))
        return rng.permutation(found), sampler


@dataclass(frozen=True, eq=False)
class LinkSplit(Split):
    val_negatives: Tensor
    test_negatives: Tensor
    # It avoids held-out edges and held-out negatives alike, so training tells them apart in no way.
    sampler: NegativeSampler
    known_negatives: Tensor | None = None  # the known non-links that are not held out

    @property
    def known_share(self) -> float:
        """Of training's negatives: an epoch meets each known one about once, and random pairs fill up."""
        if self.known_negatives is None:
            return 0
        return min(self.known_negatives.shape[1] / self.train.shape[1], 1) if self.sampler.num_free else 1

    def draw_negatives(self, count: int, rng: np.random.Generator) -> Tensor:
        """Pairs to train on, which may repeat."""
        num_known = round(count * self.known_share)
        drawn = self.train[:, :0]
        if num_known < count:
            drawn = to_pairs(self.sampler.draw(count - num_known, rng), self.sampler.num_nodes)
        if (known := self.known_negatives) is None or not num_known:
            return drawn
        return torch.cat([known[:, rng.integers(known.shape[1], size=num_known)], drawn], dim=1)

    @property
    def fingerprint(self) -> str:
        return digest(super().fingerprint, self.val_negatives, self.test_negatives)


def split_links(dataset: Dataset, plan: SplitPlan) -> tuple[Dataset, LinkSplit]:
    """Return the graph that messages may use, which has only the training links, and the split."""
    if plan.folds:
        raise HoplabError(
            "data.folds does not apply to links. Use data.fractions, and data.fold for a new draw."
        )
    dataset = without_non_links(dataset)
    rng, num_nodes = plan.generator(), dataset.num_nodes
    edge_keys = to_keys(dataset.data.edge_index.numpy(), num_nodes)
    links = _distinct(edge_keys[edge_keys >= 0])
    fractions = [float(share) for share in plan.fractions or DEFAULT_FRACTIONS]
    if not plan.fractions and 3 <= len(links) < 20 and not all(map(len, cut(links, fractions))):
        fractions = [1 - 2 / len(links), 1 / len(links), 1 / len(links)]  # so that no part is empty
    train, val, test = (np.sort(part) for part in cut(rng.permutation(links), fractions))

    sampler, held_out, spare = NegativeSampler(num_nodes, links), [links[:0], links[:0]], None
    if dataset.non_links is not None:
        known = to_keys(dataset.non_links.numpy(), num_nodes)
        known = _distinct(known[~_contains(links, known)])
        sampler = NegativeSampler(num_nodes, np.sort(np.concatenate([links, known])))
        _, *shares = cut(rng.permutation(known), fractions)
        held_out = [shares[0][: len(val)], shares[1][: len(test)]]
        spare = to_pairs(np.setdiff1d(known, np.concatenate(held_out)), num_nodes)
    # Each link has one negative. Where the known non-links are too few, random pairs fill up.
    for_val, for_test = len(val) - len(held_out[0]), len(test) - len(held_out[1])
    if sampler.num_free <= for_val + for_test > 0:
        raise HoplabError(
            f"The graph has {sampler.num_free} unlinked pairs, too few to serve as negatives. "
            "Use a sparser graph, or hold out less with data.fractions."
        )
    negatives, sampler = sampler.reserve(for_val + for_test, rng)
    split = LinkSplit(
        train=to_pairs(train, num_nodes),
        val=to_pairs(val, num_nodes),
        test=to_pairs(test, num_nodes),
        kind="fractions",
        fold=plan.fold,
        folds=DEFAULT_FOLDS,
        protocol=digest("links", fractions),
        val_negatives=to_pairs(np.concatenate([held_out[0], negatives[:for_val]]), num_nodes),
        test_negatives=to_pairs(np.concatenate([held_out[1], negatives[for_val:]]), num_nodes),
        sampler=sampler,
        known_negatives=spare,
        note=""
        if spare is None
        else (
            f"Known non-links are {sum(map(len, held_out)):,} of the {len(val) + len(test):,} held-out "
            f"negatives, and {spare.shape[1]:,} more serve in training. Random pairs fill up."
        ),
    )
    kept = torch.from_numpy((edge_keys < 0) | _contains(train, edge_keys))
    if dataset.level == "edge":  # the labelled edges would give the held-out links away
        unlabelled = dataset.updated(**dict.fromkeys(LABEL_KEYS))
        dataset = replace(unlabelled, target=None, level="node", public_splits=None)
    return replace(dataset, data=select_edges(dataset.data, kept)), split


def without_non_links(dataset: Dataset) -> Dataset:
    """Labelled edges are all among the edges, also those whose label says that they are no links."""
    if dataset.non_links is None:
        return dataset
    if dataset.packed_ids is None:
        raise HoplabError("A transform changed the nodes under known non-links. Apply it to the data first.")
    if dataset.level != "edge":
        return dataset
    edges, absent = (
        to_keys(pairs.numpy(), dataset.num_nodes) for pairs in (dataset.data.edge_index, dataset.non_links)
    )
    return replace(dataset, data=select_edges(dataset.data, torch.from_numpy(~np.isin(edges, absent))))


def to_pairs(keys: np.ndarray, num_nodes: int) -> Tensor:
    return torch.from_numpy(np.stack(np.divmod(keys, num_nodes)))


def to_keys(pairs: np.ndarray, num_nodes: int) -> np.ndarray:
    """Self-loops are no links, and get -1."""
    a, b = pairs
    return np.where(a == b, -1, np.minimum(a, b).astype(np.int64) * num_nodes + np.maximum(a, b))


def _distinct(keys: np.ndarray) -> np.ndarray:
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def _contains(sorted_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return sorted_keys.take(np.searchsorted(sorted_keys, keys), mode="clip") == keys
