"""What one step computes on."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from hoplab.ops import CSR, Features


@dataclass(eq=False)
class Inputs:
    """A backbone's arguments. Where it computes more nodes than are wanted, `rows` picks those."""

    x: Features
    blocks: list[Any]  # for each layer: an `Adjacency`, or PyG's `Data` or `Batch` for a PyG model
    rows: Tensor | None = None
    stays_on_host: bool = False  # in layer-wise inference, which moves one chunk at a time


@dataclass(eq=False)
class MiniBatch:
    inputs: Inputs
    y: Tensor  # this rank's labels, as the loss reads them
    total: int  # the batch's size summed over all ranks, which the loss is averaged over
    graphs: CSR | None = None  # for labels of graphs: the nodes of each
    pairs: Tensor | None = None  # for edges and links: [2, pairs] rows of the backbone's output
    pair_features: Tensor | None = None
    ends: Tensor | None = None  # for links: [2, pairs] nodes of the whole graph
