"""Places in the plane for embeddings, and for a graph's nodes."""

import warnings
from collections.abc import Sequence

import networkx as nx
import numpy as np
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components, shortest_path
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from hoplab.inference.subsets import at_most

ASPECT = 1.15  # the width of a picture over its height
_FEWEST_FOR_TSNE = 10
_TSNE_CHANNELS = 50
_MOST_FOR_STRESS = 150
_PIVOTS = 50
_FORCE_STEPS = 200
_PAIRS_PER_BLOCK = 2**19  # small enough to stay in the cache
_GAP = 1.5  # between separate parts, where an edge is about 1 long


def project(points: np.ndarray, projection: str, seed: int) -> tuple[np.ndarray, str]:
    """Two coordinates for each point, and the name of the method that gave them."""
    with warnings.catch_warnings(action="ignore"):  # of points that are all the same
        reduced = PCA(min(_TSNE_CHANNELS, *points.shape), random_state=0).fit_transform(points)
    reduced = np.pad(reduced, [(0, 0), (0, max(0, 2 - reduced.shape[1]))])
    if projection == "pca" or len(np.unique(points, axis=0)) < _FEWEST_FOR_TSNE:
        return reduced[:, :2], "PCA"
    perplexity = min(30, (len(points) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=500, angle=0.7, random_state=seed % 2**32)
    return tsne.fit_transform(reduced), "t-SNE"


def lay_out(links: scipy.sparse.csr_array) -> np.ndarray:
    """`links` is symmetric. Connected parts lie side by side, the largest first."""
    _, part_of = connected_components(links, directed=False)
    parts = np.split(np.argsort(part_of, kind="stable"), np.bincount(part_of).cumsum()[:-1])
    parts.sort(key=len, reverse=True)
    xy = np.empty((len(part_of), 2))
    xy[np.concatenate(parts)] = np.concatenate(pack([_lay_out_part(links[part][:, part]) for part in parts]))
    return xy


def pack(drawings: Sequence[np.ndarray], gap: float = _GAP) -> list[np.ndarray]:
    """Move drawings into rows, in reading order."""
    sizes = np.array([np.ptp(xy, axis=0) + gap for xy in drawings])
    width = max(sizes[:, 0].max(), (sizes.prod(1).sum() * ASPECT * 1.2) ** 0.5)
    placed, left, top, row_height = [], 0.0, 0.0, 0.0
    for xy, size in zip(drawings, sizes, strict=True):
        if left + size[0] > width:
            left, top, row_height = 0.0, top - row_height, 0.0
        placed.append(xy + np.array([left - xy[:, 0].min(), top - xy[:, 1].max()]))
        left, row_height = left + size[0], max(row_height, size[1])
    return placed


def _lay_out_part(links: scipy.sparse.csr_array) -> np.ndarray:
    count = links.shape[0]
    if count <= 2:
        return np.eye(2)[:count] * [1, 0]
    xy = _by_distances_to_pivots(links)
    if count <= _MOST_FOR_STRESS:
        places = nx.kamada_kawai_layout(nx.Graph(links), pos=dict(enumerate(xy)), weight=None)
        xy = np.array([places[node] for node in range(count)])
        xy /= np.median(np.linalg.norm(np.subtract(*xy[np.stack(links.nonzero())]), axis=1))
    else:
        xy = _by_forces(links, xy)
        xy *= count**0.5 / 2.5 / xy.std(0).mean()
    return PCA(2).fit_transform(xy)  # turns the long side level


def _by_distances_to_pivots(links: scipy.sparse.csr_array) -> np.ndarray:
    """Brandes and Pich's pivot MDS: a start that has the overall shape right."""
    pivots = at_most(_PIVOTS, links.shape[0], seed=0)
    squares = shortest_path(links, unweighted=True, indices=pivots).T ** 2
    xy = PCA(2, random_state=0).fit_transform(squares - squares.mean(1, keepdims=True))
    # Nodes with the same neighbours would otherwise never part.
    return xy / xy.std() * squares.mean() ** 0.5 / 2 + np.random.default_rng(0).normal(0, 0.05, xy.shape)


def _by_forces(links: scipy.sparse.csr_array, start: np.ndarray) -> np.ndarray:
    """ForceAtlas2's forces: edges pull as springs, nodes repel by degree, and gravity holds the fringe."""
    springs = links.astype(np.float32)
    degree = torch.from_numpy(springs.sum(1)).unsqueeze(1)
    mass = degree + 1
    radius = float(mass.sum()) ** 0.5
    xy = torch.from_numpy(start / start.std() * radius / 2).float()
    for reach in np.geomspace(radius / 5, radius / 500, _FORCE_STEPS):
        weighted, pushes = torch.cat([xy * mass, mass], dim=1), []
        for block in xy.split(max(1, _PAIRS_PER_BLOCK // len(xy))):
            sums = torch.cdist(block, xy).square_().add_(1).reciprocal_() @ weighted
            pushes.append(block * sums[:, 2:] - sums[:, :2])
        pull = torch.from_numpy(springs @ xy.numpy()) - degree * xy
        step = (mass * torch.cat(pushes) + 4 * pull - 0.3 * mass * xy) / (6 * mass)
        xy += step * (reach / step.norm(dim=1, keepdim=True)).clamp_(max=1)
    return xy.double().numpy()
