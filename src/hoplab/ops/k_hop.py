"""The part of a graph that a set of nodes depends on, as one rectangular adjacency per layer."""

import numpy as np
import torch
from torch import Tensor

from hoplab.ops.adjacency import Adjacency
from hoplab.ops.ranges import host


class Relabelling:
    """A growing list of nodes, in which those that joined earlier keep their places."""

    def __init__(self, nodes: Tensor, num_nodes: int) -> None:
        self.nodes = nodes.long()
        self._place = torch.empty(num_nodes, dtype=torch.int32)
        self._place[self.nodes] = torch.arange(len(nodes), dtype=torch.int32)

    def absorb(self, block: Adjacency) -> Adjacency:
        """Add the sources of `block`, whose targets are the nodes so far, and name them by their places."""
        reached = np.zeros(len(self._place), dtype=bool)
        reached[host(block.pattern.col)] = True
        reached[host(self.nodes)] = False
        fresh, known = torch.from_numpy(np.flatnonzero(reached)), len(self.nodes)
        self._place[fresh] = torch.arange(known, known + len(fresh), dtype=torch.int32)
        self.nodes = torch.cat([self.nodes, fresh])
        return block.renumber_sources(self._place, len(self.nodes))


def k_hop_blocks(adjacency: Adjacency, targets: Tensor, hops: int) -> tuple[Tensor, list[Adjacency]]:
    """Return the nodes that `targets` depend on, and one adjacency per layer, first layer first.

    The weights are those of the whole graph, so the targets' outputs are exact.
    """
    relabelling = Relabelling(targets, adjacency.num_targets)
    blocks: list[Adjacency] = []
    while len(blocks) < hops:
        block = relabelling.absorb(adjacency.select_targets(relabelling.nodes))
        # Once the field stops growing, all earlier layers read the same edges.
        has_grown = len(relabelling.nodes) > block.num_targets
        blocks += [block] * (1 if has_grown else hops - len(blocks))
    return relabelling.nodes, blocks[::-1]
