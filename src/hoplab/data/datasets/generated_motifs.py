"""A seeded, generated graph with planted motifs, so that the right explanation of a label is known."""

import networkx as nx
import numpy as np
import torch
from torch_geometric.data import Data

from hoplab.data.dataset import Dataset, pack_ids
from hoplab.data.datasets.generated import both_ways
from hoplab.data.targets import ClassTarget
from hoplab.errors import HoplabError

COLOURS = ["red", "green", "blue", "yellow"]
_HOUSE_SIZE = 5
_HOUSE_EDGES = np.array([(0, 1), (0, 2), (1, 2), (1, 3), (2, 4), (3, 4)])


def houses(
    num_base_nodes: int = 300, base_degree: int = 2, num_houses: int = 80, graph_seed: int = 0
) -> Dataset:
    """Five-node houses of one colour each, planted in a Barabasi-Albert graph of randomly coloured nodes.

    A node's class is the colour of its house, or `base`. Every node of a house also has an edge to the base,
    so that being near is not enough to make an edge matter. The ids are `base-N` and `house-N-PART`.
    """
    if base_degree >= num_base_nodes:
        raise HoplabError(f"data.base_degree={base_degree} is too high. Keep it below data.num_base_nodes.")
    rng = np.random.default_rng(graph_seed)
    base = np.array(nx.barabasi_albert_graph(num_base_nodes, base_degree, seed=graph_seed).edges)
    planted = num_base_nodes + np.arange(num_houses * _HOUSE_SIZE)
    walls = (planted[::_HOUSE_SIZE, None, None] + _HOUSE_EDGES).reshape(-1, 2)
    strays = np.stack([planted, rng.integers(num_base_nodes, size=len(planted))], axis=1)
    paint = rng.integers(len(COLOURS), size=num_houses).repeat(_HOUSE_SIZE)
    colours = np.concatenate([rng.integers(len(COLOURS), size=num_base_nodes), paint])
    ids = [f"base-{node}" for node in range(num_base_nodes)]
    ids += [f"house-{house}-{part}" for house in range(num_houses) for part in range(_HOUSE_SIZE)]
    data = Data(
        x=torch.eye(len(COLOURS))[colours],
        edge_index=both_ways(*np.concatenate([base, walls, strays]).T),
        y=torch.from_numpy(np.pad(paint + 1, (num_base_nodes, 0))),
    )
    target = ClassTarget({"y": ["base", *(f"{colour} house" for colour in COLOURS)]})
    return Dataset(data, target, feature_names=list(COLOURS), packed_ids=pack_ids(ids))
