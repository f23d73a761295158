"""What the edges alone say about a node, or about a pair of nodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from hoplab.data.dataset import Dataset
from hoplab.ops import CSR, SparseMatrix, common_sums

# They are the same for every graph, so that a trained model can read any other.
STRUCTURE_NAMES = [
    *(f"log {name}" for name in ("degree in", "degree out", "weight in", "weight out")),
    "log degree of neighbours",
    "clustering",
]
HEURISTICS = ("common_neighbours", "adamic_adar", "resource_allocation")


def neighbour_matrix(dataset: Dataset) -> SparseMatrix:
    """A one for each neighbour, in either direction. No node is its own."""
    ends = dataset.data.edge_index.int().numpy()
    ends, shape = ends[:, ends[0] != ends[1]], (dataset.num_nodes,) * 2
    links = scipy.sparse.csr_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), shape)
    return SparseMatrix.from_scipy(links + links.T)


def structural_features(dataset: Dataset) -> Tensor:
    """[nodes, STRUCTURE_NAMES]. Weights count as multiples of the mean one, so their unit does not matter."""
    (source, target), weight = dataset.data.edge_index, dataset.data.edge_weight
    relative = None if weight is None else weight.abs() / weight.abs().mean().clamp(min=1e-30)
    totals = [
        end.bincount(amounts, dataset.num_nodes).float()
        for amounts in (None, relative)
        for end in (target, source)
    ]
    neighbours = neighbour_matrix(dataset)
    pattern, degree = neighbours.pattern, neighbours.row_sums()
    edges = torch.stack([pattern.row, pattern.col])[:, pattern.row < pattern.col].long()
    shared = common_sums(pattern, edges, torch.ones(len(degree), 1))[:, 0]
    closed = torch.zeros_like(degree).index_add_(0, edges.view(-1), shared.repeat(2))
    around = (neighbours.averaging @ degree.unsqueeze(1))[:, 0]
    clustering = closed / (degree * (degree - 1)).clamp(min=1)
    return torch.stack([*(amounts.log1p() for amounts in (*totals, around)), clustering], dim=1)


@dataclass(frozen=True, eq=False)
class Overlap:
    """Scores a pair by the neighbours that its nodes share, in each way of `HEURISTICS`."""

    pattern: CSR
    worth: Tensor  # of each node as a common neighbour

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        pattern = neighbour_matrix(dataset).pattern
        degree = pattern.ptr.diff().float().clamp(min=2)  # a common neighbour has two of its own
        return cls(pattern, torch.stack([torch.ones_like(degree), 1 / degree.log(), 1 / degree], dim=1))

    def __call__(self, pairs: Tensor) -> Tensor:
        return common_sums(self.pattern, pairs, self.worth)
