"""Seeded, generated data sets, for tests and for timing. Scores on them say nothing about real data."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from hoplab.data.dataset import Dataset
from hoplab.data.targets import ClassTarget
from hoplab.errors import HoplabError
from hoplab.machine import available_memory


def communities(
    num_nodes: int = 2000,
    num_edges: int = 20_000,
    num_features: int = 32,
    num_classes: int = 5,
    homophily: float = 0.7,
    graph_seed: int = 0,
) -> Dataset:
    """One undirected graph with skewed degrees, whose classes show in its edges and, faintly, its features.

    `num_edges` counts both directions, and is met within one.
    """
    most = num_nodes * (num_nodes - 1) // 2
    if num_edges > most:
        raise HoplabError(
            f"data.num_edges={num_edges} is out of range for {num_nodes} nodes. Use 0 to {most}."
        )
    if num_classes > num_nodes:
        raise HoplabError(f"data.num_classes={num_classes} is too high. Use no more classes than nodes.")
    if (needed := 4 * num_nodes * num_features + 32 * num_edges) > available_memory():
        raise HoplabError(
            f"This graph takes {needed / 2**30:,.0f} GB to make. Use fewer nodes, edges or features."
        )
    rng = np.random.default_rng(graph_seed)

    def draw_nodes(count: int) -> np.ndarray:
        return (rng.random(count) ** 2 * num_nodes).astype(np.int64)  # low ids become hubs

    keys = np.empty(0, dtype=np.int64)
    while (missing := num_edges // 2 - len(keys)) > 0:
        count = missing + missing // 8 + 100
        source, target = draw_nodes(count), draw_nodes(count)
        # A node's class is its id modulo the number of classes.
        target += (source - target) % num_classes * (rng.random(count) < homophily)
        valid = (source != target) & (target < num_nodes)
        drawn = (np.minimum(source, target) * num_nodes + np.maximum(source, target))[valid]
        keys = np.sort(np.concatenate([keys, drawn]))
        keys = keys[np.diff(keys, prepend=-1) > 0]
    keys = np.delete(keys, rng.choice(len(keys), len(keys) - num_edges // 2, replace=False))

    # Shuffled ids, as in real data: neighbours are not close in memory.
    new_id = rng.permutation(num_nodes)
    y = np.empty(num_nodes, dtype=np.int64)
    y[new_id] = np.arange(num_nodes) % num_classes
    x = rng.standard_normal((num_nodes, num_features), dtype=np.float32)
    x += (rng.standard_normal((num_classes, num_features), dtype=np.float32) / num_features**0.5)[y]
    edge_index = both_ways(new_id[keys // num_nodes], new_id[keys % num_nodes])
    data = Data(x=torch.from_numpy(x), edge_index=edge_index, y=torch.from_numpy(y))
    return Dataset(data, ClassTarget.numbered(num_classes))


def shapes(num_graphs: int = 300, num_nodes: int = 20, graph_seed: int = 0) -> Dataset:
    """Featureless graphs of about `num_nodes` nodes: rings, trees and hubs, all with stray edges."""
    rng = np.random.default_rng(graph_seed)
    sizes = rng.integers(num_nodes // 2, num_nodes * 3 // 2, num_graphs, endpoint=True).clip(min=4)
    node_ptr = np.concatenate([[0], sizes.cumsum()])
    y = np.arange(num_graphs) % 3
    owner = np.arange(num_graphs).repeat(sizes)
    start, size = node_ptr[owner], sizes[owner]
    local = np.arange(node_ptr[-1]) - start

    def any_below(limit: np.ndarray) -> np.ndarray:
        return (rng.random(len(limit)) * limit).astype(np.int64)

    partner = np.choose(y[owner], [(local + 1) % size, any_below(local), any_below(np.minimum(local, 3))])
    is_stray = rng.random(len(local)) < 0.15
    source = np.concatenate([start + local, (start + local)[is_stray]])
    target = np.concatenate([start + partner, (start + any_below(size))[is_stray]])
    pairs = np.unique(np.sort(np.stack([source, target])[:, source != target], axis=0), axis=1)
    data = Data(edge_index=both_ways(*pairs), y=torch.from_numpy(y), ptr=torch.from_numpy(node_ptr))
    data.num_nodes = int(node_ptr[-1])
    return Dataset(data, ClassTarget({"y": ["ring", "tree", "hubs"]}), "graph")


def both_ways(source: np.ndarray, target: np.ndarray) -> Tensor:
    return torch.from_numpy(np.concatenate([source, target, target, source]).reshape(2, -1))
