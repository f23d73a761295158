"""The embedded data set: scikit-learn's handwritten digits (Alpaydin and Kaynak, UCI) as a graph."""

import numpy as np
import torch
from torch_geometric.data import Data

from hoplab.data.cache import cached_dataset
from hoplab.data.dataset import Dataset
from hoplab.data.targets import ClassTarget
from hoplab.errors import HoplabError

NUM_IMAGES = 1797


def digits(neighbours: int = 10) -> Dataset:
    """Each image is a node, linked both ways to its nearest images by pixel distance."""
    if neighbours >= NUM_IMAGES:
        raise HoplabError(f"data.neighbours={neighbours} is out of range. Use 1 to {NUM_IMAGES - 1}.")
    return cached_dataset("digits", neighbours, lambda: _build(neighbours))


def _build(neighbours: int) -> Dataset:
    from scipy.spatial.distance import cdist
    from sklearn.datasets import load_digits

    pixels, labels = load_digits(return_X_y=True)
    distances = cdist(pixels, pixels, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    # Whole-number distances and a stable sort break ties in the same way on every machine.
    nearest = distances.argsort(axis=1, kind="stable")[:, :neighbours]
    linked = np.zeros(distances.shape, dtype=bool)
    np.put_along_axis(linked, nearest, True, axis=1)
    data = Data(
        x=torch.from_numpy(pixels / 16).float(),
        edge_index=torch.from_numpy(np.stack(np.nonzero(linked | linked.T))),
        y=torch.from_numpy(labels).long(),
    )
    return Dataset(data, ClassTarget.numbered(10))
