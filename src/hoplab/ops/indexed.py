"""An adjacency that reads its sources where they lie, in any order, so that they need no copy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from torch import Tensor

from hoplab.ops.adjacency import Adjacency
from hoplab.ops.matrix import Features, SparseMatrix, to_dense


@dataclass(eq=False, kw_only=True)
class IndexedAdjacency(Adjacency):
    """Its targets are not its first sources, so only a layer that is `is_plain` can read it."""

    own_rows: Tensor = field()  # where each target lies among the sources

    @classmethod
    def of(cls, block: Adjacency, own_rows: Tensor) -> Self:
        indexed = cls(block.pattern, block.values, correction=block.correction, own_rows=own_rows)
        return indexed.weighted_like(block)

    def of_targets(self, x: Features, function: Callable[[Features], Tensor] = to_dense) -> Tensor:
        rows = self.own_features(x)
        return self._own @ function(x) if rows is None else function(rows)

    def own_features(self, x: Features) -> Tensor | None:
        return self._own @ x if isinstance(x, Tensor) and 2 * self.num_targets < x.shape[0] else None

    @cached_property
    def _own(self) -> SparseMatrix:
        return SparseMatrix.picking(self.own_rows, self.shape[1])
