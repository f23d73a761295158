"""An adjacency that reads its sources where they lie, in any order, so that they need no copy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from hoplab.sparse.adjacency import Adjacency
from hoplab.sparse.matrix import Features, SparseMatrix, to_dense


@dataclass(eq=False, kw_only=True)
class IndexedAdjacency(Adjacency):
    """Its targets are not its first sources, so only a layer that is `is_plain` can read it."""

    own: SparseMatrix  # picks each target's own row from the sources

    @classmethod
    def of(cls, block: SparseMatrix, own_rows: Tensor) -> Self:
        return cls(block.pattern, block.values, own=SparseMatrix.picking(own_rows, block.shape[1]))

    def of_targets(self, x: Features, function: Callable[[Features], Tensor] = to_dense) -> Tensor:
        if isinstance(x, Tensor) and 2 * self.num_targets < x.shape[0]:
            return function(self.own @ x)
        return self.own @ function(x)

    def to(self, device: torch.device) -> Self:
        moved = super().to(device)
        return self if moved is self else replace(moved, own=self.own.to(device))
