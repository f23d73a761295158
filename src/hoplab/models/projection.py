"""A linear map that reads sparse features, and the cheaper order of mapping and aggregating."""

from typing import TypeVar, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hoplab.sparse import Adjacency, Features, SparseMatrix

Rows = TypeVar("Rows", bound=Features)

# A multiply-add in a sparse product takes about this many dense ones.
_SPARSE_COST = 5


class Projection(nn.Linear):
    """`nn.Linear`, stored column by column so that a sparse product reads its weight without a copy."""

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True, glorot: bool = False) -> None:
        super().__init__(in_channels, out_channels, bias)
        if glorot:
            nn.init.xavier_uniform_(self.weight)
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels).T.copy_(self.weight.detach()))

    def forward(self, x: Features) -> Tensor:
        if isinstance(x, SparseMatrix):
            return self._add_bias(x @ self.weight.T)
        return F.linear(x, self.weight, self.bias)

    def aggregate(self, x: Features, adjacency: Adjacency, own_weight: Tensor | None = None) -> Tensor:
        """Compute `self(adjacency @ x + own_weight * x)`, aggregating on the cheaper side of the weight."""

        def summed(rows: Tensor) -> Tensor:
            out = adjacency @ rows
            return out if own_weight is None else out.addcmul(first_rows(rows, len(out)), own_weight)

        if isinstance(x, Tensor) and (x is adjacency.constant_input or self._aggregates_first(adjacency)):
            return self(summed(x))
        return self._add_bias(summed(x @ self.weight.T))

    def _aggregates_first(self, adjacency: Adjacency) -> bool:
        targets, sources = adjacency.shape
        extra_sparse = adjacency.values.shape[0] * (self.in_features - self.out_features) * _SPARSE_COST
        return extra_sparse <= (sources - targets) * self.in_features * self.out_features

    def _add_bias(self, out: Tensor) -> Tensor:
        return out if self.bias is None else out.add_(self.bias)


def first_rows(x: Rows, count: int) -> Rows:
    """`x[:count]`, skipping the slice (and its costly gradient) when that is all of `x`."""
    return x if x.shape[0] == count else cast(Rows, x[:count])
