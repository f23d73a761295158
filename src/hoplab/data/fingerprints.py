"""Circular fingerprints of graphs. On molecules they are Morgan's, from the atom and bond features."""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from hoplab.data.dataset import Dataset
from hoplab.ops import as_features, to_dense

_RADIUS = 2


def substructures(dataset: Dataset) -> Tensor:
    """[radii, nodes] hashes of each node's surroundings, as in the Weisfeiler-Lehman test."""
    source, target = dataset.data.edge_index.numpy()
    bonds = np.uint64(0) if dataset.data.edge_attr is None else _row_hashes(dataset.data.edge_attr)
    codes = [_row_hashes(dataset.data.x)]
    for _ in range(_RADIUS):
        summed = codes[-1].copy()
        np.add.at(summed, target, _mixed(_mixed(codes[-1][source]) + bonds))
        codes.append(_mixed(summed))
    return torch.from_numpy(np.stack(codes).view(np.int64))


def commonest(dataset: Dataset, graphs: Tensor, count: int) -> Tensor:
    """In order, the substructures that most of these graphs have."""
    codes = substructures(dataset)
    distinct, places = codes.unique(return_inverse=True)
    holders = (_counts(dataset, places, len(distinct))[graphs.numpy()] > 0).sum(0)
    ranked = np.argsort(-holders, kind="stable")[:count]
    return distinct[np.sort(ranked[holders[ranked] > 1])]


def fingerprints_of_graphs(dataset: Dataset, vocabulary: Tensor) -> Tensor:
    """[graphs, vocabulary]: how often each graph has each substructure."""
    codes = substructures(dataset)
    places = torch.searchsorted(vocabulary, codes).masked_fill_(
        ~torch.isin(codes, vocabulary), len(vocabulary)
    )
    return torch.from_numpy(_counts(dataset, places, len(vocabulary) + 1)[:, :-1].toarray())


def _counts(dataset: Dataset, places: Tensor, width: int) -> scipy.sparse.csr_array:
    graphs = dataset.graph_of(torch.arange(dataset.num_nodes)).repeat(len(places))
    entries = np.ones(len(graphs), dtype=np.float32), (graphs.numpy(), places.view(-1).numpy())
    return scipy.sparse.csr_array(entries, (dataset.num_graphs, width))


def _row_hashes(values: Tensor) -> np.ndarray:
    hashes = np.zeros(len(values), dtype=np.uint64)
    for column in to_dense(as_features(values)).numpy().T:
        hashes = _mixed(hashes + (column + np.float32(0)).view(np.uint32))  # which makes -0 into 0
    return hashes


def _mixed(words: np.ndarray) -> np.ndarray:
    """Two rounds of a multiplicative hash. Unsigned words wrap around."""
    for _ in range(2):
        words = (words + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        words ^= words >> np.uint64(32)
    return words
