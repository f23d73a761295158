"""From node states to a prediction for each graph."""

from collections.abc import Callable

from torch import Tensor, nn

from hoplab.errors import choose
from hoplab.ops import CSR, SparseMatrix, row_max, weighted_sum


def _sum(x: Tensor, graphs: CSR) -> Tensor:
    return weighted_sum(graphs, x.new_ones(len(graphs.col)), x)


def _mean(x: Tensor, graphs: CSR) -> Tensor:
    return _sum(x, graphs) / graphs.ptr.diff().clamp_(min=1).unsqueeze(1)


def _max(x: Tensor, graphs: CSR) -> Tensor:
    return row_max(SparseMatrix.of_ones(graphs), x)


POOLINGS: dict[str, Callable[[Tensor, CSR], Tensor]] = {"mean": _mean, "sum": _sum, "max": _max}


class Readout(nn.Module):
    """Pools each graph's nodes, then applies an MLP of `num_layers` layers."""

    def __init__(
        self, in_channels: int, out_channels: int, pooling: str = "mean", num_layers: int = 1
    ) -> None:
        super().__init__()
        self.pool = choose("task.pooling", pooling, POOLINGS)
        hidden = [(nn.Linear(in_channels, in_channels), nn.ReLU()) for _ in range(num_layers - 1)]
        self.classifier = nn.Sequential(*sum(hidden, ()), nn.Linear(in_channels, out_channels))

    def forward(self, x: Tensor, graphs: CSR) -> Tensor:
        """Row `g` of `graphs` lists the row of `x` for each node of graph `g`."""
        return self.classifier(self.pool(x, graphs))

    def embed(self, x: Tensor, graphs: CSR) -> Tensor:
        return self.classifier[:-1](self.pool(x, graphs))
