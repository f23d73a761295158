"""Pairs of nodes that are close in a graph, and random pairs to tell them from. No label is read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from hoplab.data.splits import STAGES, Split
from hoplab.errors import HoplabError
from hoplab.hashing import digest
from hoplab.ops import Adjacency

# Of the linked nodes, for validation and again for the test.
HELD_OUT_SHARE = 0.05
# As in word2vec and GraphSAGE, a node is a negative in proportion to this power of its degree.
_NEGATIVE_POWER = 0.75


class Walker:
    """Follows edges in both directions, in proportion to their weights. Self-loops are not followed."""

    def __init__(self, graph: Data) -> None:
        weight = torch.ones(graph.num_edges) if graph.edge_weight is None else graph.edge_weight
        is_followed = (graph.edge_index[0] != graph.edge_index[1]) & (weight > 0)
        edges, weight = graph.edge_index[:, is_followed], weight[is_followed]
        self.links = Adjacency.merged(torch.cat([edges, edges.flip(0)], 1), weight.repeat(2), graph.num_nodes)
        self.degree = self.links.pattern.ptr.diff()

    def neighbours(self, starts: Tensor) -> Tensor:
        """Each start paired with each of its neighbours, as columns."""
        pattern, _ = self.links.pattern.select_rows(starts)
        return torch.stack([starts[pattern.row], pattern.col.long()])

    def walk(self, starts: Tensor, length: int, generator: torch.Generator) -> Tensor:
        """The node after each step, as [length, starts]. Every start needs a neighbour."""
        visited = [starts]
        for draws in torch.rand(length, len(starts), dtype=torch.float64, generator=generator):
            visited.append(self.links.pattern.col[self._choose_entries(visited[-1], draws)].long())
        return torch.stack(visited[1:])

    def _choose_entries(self, nodes: Tensor, draws: Tensor) -> Tensor:
        first, degree = self.links.pattern.ptr[nodes], self.degree[nodes]
        if self._weight_before is None:
            return first + (draws * degree).long()
        point = self._weight_before[first].lerp(self._weight_before[first + degree], draws)
        return (torch.searchsorted(self._weight_before, point, right=True) - 1).clamp(
            first, first + degree - 1
        )

    @cached_property
    def _weight_before(self) -> Tensor | None:
        """The total weight before each entry, unless all weigh the same."""
        weights = self.links.values.double()
        return None if (weights == weights[0]).all() else torch.cat([weights.new_zeros(1), weights.cumsum(0)])


def hold_out_nodes(walker: Walker, seed: int) -> Split:
    linked = np.random.default_rng(seed).permutation(walker.degree.nonzero().squeeze(1).numpy())
    if len(linked) < len(STAGES):
        raise HoplabError(
            f"This data cannot serve task=embed: it learns from edges, and only {len(linked)} nodes have a "
            f"neighbour. Give a graph with at least {len(STAGES)} such nodes."
        )
    size = max(1, round(HELD_OUT_SHARE * len(linked)))
    val, test, train = (torch.from_numpy(np.sort(part)) for part in np.split(linked, [size, 2 * size]))
    return Split(train, val, test, "fractions", fold=0, folds=1, protocol=digest("walks", HELD_OUT_SHARE))


@dataclass(eq=False)
class PairSampler:
    """No pair holds a node of a later stage than its own, so training's loss never sees a held-out node."""

    walker: Walker
    split: Split
    walk_length: int | None  # None pairs a node with all its neighbours
    walks_per_node: int
    negatives: int  # for each positive

    def draw(self, starts: Tensor, rng: np.random.Generator, stage: str) -> tuple[Tensor, Tensor]:
        """Positive and negative pairs, as columns that begin with one of `starts`."""
        generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
        if self.walk_length is None:
            close = self.walker.neighbours(starts)
        else:
            starts = starts.repeat(self.walks_per_node)
            visited = self.walker.walk(starts, self.walk_length, generator)
            close = torch.stack([starts.repeat(self.walk_length), visited.view(-1)])
        anchors = close[0].repeat(self.negatives)
        others = self._urn[torch.randint(len(self._urn), anchors.shape, generator=generator)]
        is_kept = (close[0] != close[1]) & (self._stage_of[close[1]] <= STAGES.index(stage))
        return close[:, is_kept], torch.stack([anchors, others])

    @cached_property
    def _urn(self) -> Tensor:
        copies = self.walker.degree[self.split.train].pow(_NEGATIVE_POWER).round().long()
        return self.split.train.repeat_interleave(copies)

    @cached_property
    def _stage_of(self) -> Tensor:
        stage_of = torch.zeros(len(self.walker.degree), dtype=torch.int8)
        for index, stage in enumerate(STAGES):
            stage_of[self.split[stage]] = index
        return stage_of
