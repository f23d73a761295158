"""An LSTM that reads each node's neighbours, with no padding: its cost follows the number of edges."""

import numpy as np
import torch
from torch import Tensor, nn

from hoplab.models.projection import Projection
from hoplab.ops import CSR, Adjacency, Features
from hoplab.ops.ranges import host


class NeighbourLSTM(nn.Module):
    """Gives the state after a node's last neighbour, or zeros if it has none.

    The order is random in training, and that of the adjacency in evaluation. Gates are in `nn.LSTM`'s order.
    `nn.LSTM` itself would project every edge, and its packed backward pass costs edges x the largest degree.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.input = Projection(in_channels, 4 * out_channels)
        self.recurrent = nn.Linear(out_channels, 4 * out_channels, bias=False)

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        entries, step_sizes, rank = _schedule(adjacency.pattern, shuffle=self.training)
        inputs = (x @ self.input.weight.T).index_select(0, adjacency.pattern.col[entries].long())
        if (weights := adjacency.masked).scales_messages:
            inputs = inputs * weights.values[entries].unsqueeze(1)
        state = cell = inputs.new_zeros(len(rank), self.recurrent.in_features)
        finished = []
        for step in (inputs + self.input.bias).split(step_sizes):
            if len(step) < len(state):
                finished.append(state[len(step) :])
                state, cell = state[: len(step)], cell[: len(step)]
            admit, keep, candidate, emit = torch.addmm(step, state, self.recurrent.weight.T).chunk(4, dim=1)
            cell = torch.addcmul(keep.sigmoid() * cell, admit.sigmoid(), candidate.tanh())
            state = emit.sigmoid() * cell.tanh()
        return torch.cat([state, *reversed(finished)]).index_select(0, rank)


def _schedule(pattern: CSR, shuffle: bool) -> tuple[Tensor, list[int], Tensor]:
    """The entries in reading order, how many each step reads, and each row's place within a step.

    Rows are placed by falling degree, so those that still read are always the first ones.
    """
    ptr, row = pattern.host_ptr, host(pattern.row)
    rank = np.argsort(np.argsort(-np.diff(ptr), kind="stable"))
    step = np.arange(len(row)) - ptr[row]
    step_sizes = np.bincount(step, minlength=1)
    order = np.arange(len(row))
    if shuffle:
        order = np.argsort(row + torch.rand(len(row)).double().numpy())
    entries = np.empty_like(order)
    entries[(step_sizes.cumsum() - step_sizes)[step] + rank[row]] = order
    device = pattern.col.device
    return torch.from_numpy(entries).to(device), step_sizes.tolist(), torch.from_numpy(rank).to(device)
