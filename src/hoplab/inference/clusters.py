"""k-means on a run's embeddings, and how well the clusters fit the edges and the labels."""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pandas as pd
import torch.nn.functional as F
from sklearn.cluster import KMeans
from sklearn.metrics import (
    adjusted_rand_score,
    normalized_mutual_info_score,
    pairwise_distances,
    silhouette_score,
)

from hoplab.data.dataset import Dataset
from hoplab.data.targets import UNLABELLED
from hoplab.errors import HoplabError
from hoplab.inference.applied import Applied
from hoplab.inference.known_labels import label_columns
from hoplab.inference.subsets import at_most

DEFAULT_MAX_K = 20
# A silhouette compares all pairs, so it is taken on a sample. So is the search for k.
SILHOUETTE_ITEMS = 4000
# Starts are compared on this many items, and the best one is then refined on all of them.
_START_ITEMS = 20_000
_SEARCH_STARTS, _FINAL_STARTS = 3, 10


@dataclass(frozen=True, eq=False)
class Clustering:
    table: pd.DataFrame  # `id` and `cluster`; cluster 0 is the largest
    scores: dict[str, float]
    silhouettes: dict[int, float]  # of each k that was tried, if k was not given

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.table["cluster"]).tolist()


def cluster(
    run: Applied, k: int | None = None, *, max_k: int = DEFAULT_MAX_K, seed: int = 0, layer: str = "hidden"
) -> Clustering:
    points = unit_embeddings(run, layer)
    clusters, silhouettes = find_clusters(points, k, max_k, seed)
    sample = at_most(SILHOUETTE_ITEMS, len(points), seed)
    scores = {"silhouette": _silhouette(pairwise_distances(points[sample]), clusters[sample])}
    if not run.embedded.is_collection:
        scores["modularity"] = modularity(run.embedded, clusters)
    scores |= _label_scores(run, clusters)
    defined = {name: value for name, value in scores.items() if not np.isnan(value)}
    return Clustering(pd.DataFrame({"id": run.ids, "cluster": clusters}), defined, silhouettes)


def unit_embeddings(run: Applied, layer: str) -> np.ndarray:
    """Lengths mostly follow degrees, so directions are compared. One channel has only its length."""
    vectors = run.embeddings(layer).float()
    return (F.normalize(vectors, dim=1) if vectors.shape[1] > 1 else vectors).numpy()


def find_clusters(
    points: np.ndarray, k: int | None, max_k: int = DEFAULT_MAX_K, seed: int = 0
) -> tuple[np.ndarray, dict[int, float]]:
    """Each point's cluster, and the silhouettes that chose k if it was not given."""
    silhouettes = {}
    if k is None:
        silhouettes = _search(points[at_most(SILHOUETTE_ITEMS, len(points), seed)], max_k, seed)
        k = max(silhouettes, key=silhouettes.__getitem__, default=1)
    elif not 1 <= k <= len(points):
        raise HoplabError(f"Cannot make {k:,} clusters of {len(points):,} items. Give a k within that.")
    sample = at_most(max(_START_ITEMS, 10 * k), len(points), seed)
    model = _kmeans(points[sample], k, seed, n_init=_FINAL_STARTS)
    if len(sample) < len(points):
        model = _kmeans(points, k, seed, n_init=1, init=model.cluster_centers_)
    by_size = np.argsort(-np.bincount(model.labels_), kind="stable")
    return np.argsort(by_size)[model.labels_], silhouettes


def modularity(dataset: Dataset, clusters: np.ndarray) -> float:
    """Leicht and Newman's, for directed, weighted edges. With both directions of each, it is Newman's."""
    graph = dataset.data
    source, target = clusters[graph.edge_index.numpy()]
    weight = np.ones(len(source)) if graph.edge_weight is None else graph.edge_weight.double().numpy()
    if not (total := weight.sum()):
        return np.nan
    leaving, entering = (np.bincount(end, weight, clusters.max() + 1) for end in (source, target))
    return float(weight[source == target].sum() / total - leaving @ entering / total**2)


def _search(points: np.ndarray, max_k: int, seed: int) -> dict[int, float]:
    distances = pairwise_distances(points)
    most = min(max_k, len(np.unique(points, axis=0)), len(points) - 1)
    found = {
        k: _silhouette(distances, _kmeans(points, k, seed, n_init=_SEARCH_STARTS).labels_)
        for k in range(2, most + 1)
    }
    return {k: score for k, score in found.items() if not np.isnan(score)}


def _kmeans(points: np.ndarray, k: int, seed: int, **options: object) -> KMeans:
    with warnings.catch_warnings(action="ignore"):  # of fewer distinct points than clusters
        return KMeans(k, random_state=seed % 2**32, **options).fit(points)


def _silhouette(distances: np.ndarray, clusters: np.ndarray) -> float:
    if not 1 < len(np.unique(clusters)) < len(clusters):
        return np.nan
    return float(silhouette_score(distances, clusters, metric="precomputed"))


def _label_scores(run: Applied, clusters: np.ndarray) -> dict[str, float]:
    """Averaged over label columns. A classifier has seen some labels, so its test items are scored apart."""
    parts = {"": np.arange(len(clusters))}
    if run.has_own_data and run.task.level in ("node", "graph"):
        parts["test/"] = run.training.split.test.numpy()
    found = defaultdict(list)
    for column in (column for column in label_columns(run) if column.bounds is None):
        for prefix, part in parts.items():
            if len(items := part[column.y[part] != UNLABELLED]):
                found[f"{prefix}nmi"].append(normalized_mutual_info_score(column.y[items], clusters[items]))
                found[f"{prefix}ari"].append(adjusted_rand_score(column.y[items], clusters[items]))
    return {name: fmean(values) for name, values in found.items()}
