"""A seeded, generated collection whose labels are in its edge features alone."""

from dataclasses import replace

import numpy as np
import torch

from hoplab.data.dataset import Dataset
from hoplab.data.datasets.generated import shapes
from hoplab.data.targets import ClassTarget

COLOURS = ["red", "green", "blue"]
_FAVOURED_SHARE = 0.5


def coloured_edges(num_graphs: int = 600, num_nodes: int = 20, graph_seed: int = 0) -> Dataset:
    """Featureless graphs with one-hot edge colours. A graph's class is its most common colour."""
    graph = shapes(num_graphs, num_nodes, graph_seed)
    rng = np.random.default_rng([graph_seed, 1])
    # The second half of the edges is the first half reversed.
    sources = graph.data.edge_index[0, : graph.num_edges // 2]
    owner = graph.graph_of(sources).numpy()
    favourite = rng.permutation(num_graphs) % len(COLOURS)
    any_colour = rng.integers(len(COLOURS), size=len(owner))
    colour = np.where(rng.random(len(owner)) < _FAVOURED_SHARE, favourite[owner], any_colour)
    one_hot = torch.eye(len(COLOURS))[colour]
    counts = torch.zeros(num_graphs, len(COLOURS)).index_add_(0, torch.from_numpy(owner), one_hot)
    coloured = graph.updated(edge_attr=one_hot.repeat(2, 1), y=counts.argmax(1))
    return replace(coloured, target=ClassTarget({"y": list(COLOURS)}))
