"""A linear map that reads sparse features, and the cheaper order of mapping and aggregating."""

from torch import Tensor, nn

from hoplab.ops import Adjacency, Features, SparseMatrix, linear
from hoplab.ops.activation import has_hooks
from hoplab.ops.dense import add_linear_, transposed
from hoplab.ops.matrix import first_rows as first_rows  # layers import it from here
from hoplab.ops.matrix import to_dense

# A multiply-add in a sparse product takes about this many dense ones.
_SPARSE_COST = 5


class Projection(nn.Linear):
    """An `nn.Linear` that also reads sparse features: [rows, in_channels] to [rows, out_channels]."""

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True, glorot: bool = False) -> None:
        super().__init__(in_channels, out_channels, bias)
        if glorot:
            nn.init.xavier_uniform_(self.weight)

    def forward(self, x: Features) -> Tensor:
        return self._project(x, self.bias)

    def add_for_targets_(self, out: Tensor, x: Features, adjacency: Adjacency) -> Tensor:
        """Add this map, which has no bias, of each target's own row of `x`."""
        rows = adjacency.own_features(x)
        if isinstance(rows, Tensor) and not has_hooks(self):
            return add_linear_(out, rows, self.weight)
        return out.add_(adjacency.of_targets(x, self))

    def aggregate(
        self, x: Features, adjacency: Adjacency, own_weight: Tensor | None = None, bias: Tensor | None = None
    ) -> Tensor:
        """Compute `self(adjacency @ x + own_weight * x)`, aggregating on the cheaper side of the weight.

        `bias` is for a map that has none of its own.
        """

        def summed(rows: Tensor, bias: Tensor | None = None) -> Tensor:
            out = adjacency.times(rows, bias)
            return out if own_weight is None else out.addcmul(adjacency.of_targets(rows), own_weight)

        if has_hooks(self):
            out = self(summed(to_dense(x)))
            return out if bias is None else out + bias
        bias = self.bias if bias is None else bias
        if isinstance(x, Tensor) and (x is adjacency.constant_input or self._aggregates_first(adjacency)):
            return self._project(summed(x), bias)
        return summed(self._project(x, None), bias)

    def _project(self, x: Features, bias: Tensor | None) -> Tensor:
        return (
            x.times(transposed(self.weight), bias)
            if isinstance(x, SparseMatrix)
            else linear(x, self.weight, bias)
        )

    def _aggregates_first(self, adjacency: Adjacency) -> bool:
        targets, sources = adjacency.shape
        extra_sparse = adjacency.values.shape[0] * (self.in_features - self.out_features) * _SPARSE_COST
        return extra_sparse <= (sources - targets) * self.in_features * self.out_features
