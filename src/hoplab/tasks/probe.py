"""What frozen embeddings say about labels: a linear probe, and clustering."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.metrics import class_scores, confusion_matrix
from hoplab.data.splits import STAGES, Split
from hoplab.data.targets import UNLABELLED

PROBE_METRICS = ("acc", "f1", "nmi", "ari")
# scikit-learn's C, from strong regularisation to weak.
_INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0, 1000.0)
_KMEANS_STARTS = 10


def score_embeddings(
    embeddings: Tensor, y: Tensor, split: Split, class_counts: Sequence[int], seed: int
) -> tuple[dict[str, float], Tensor | None]:
    """Validation and test metrics, averaged over label columns, and a single column's test confusion."""
    # scikit-learn takes a second to import, which other tasks should not pay.
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    points = F.normalize(embeddings.float(), dim=1).cpu().numpy()
    clusterings = {count: _cluster(points, count, seed) for count in set(class_counts)}
    found, confusion = defaultdict(list), None
    for labels, count in zip(y.reshape(len(y), -1).T.numpy(), class_counts, strict=True):
        train, val, test = (
            items[labels[items] != UNLABELLED] for items in (split[stage].numpy() for stage in STAGES)
        )
        if not (len(train) and len(val) and len(test)) or np.ptp(labels[labels != UNLABELLED]) == 0:
            continue
        predicted, clusters = _probe(points, labels, train, val), clusterings[count]
        for stage, items in {"val": val, "test": test}.items():
            if len(class_counts) == 1:
                confusion = confusion_matrix(torch.from_numpy(predicted[items]), y.view(-1)[items], count)
            scores = class_scores(predicted[items], labels[items], count) | {
                "nmi": normalized_mutual_info_score(labels[items], clusters[items]),
                "ari": adjusted_rand_score(labels[items], clusters[items]),
            }
            for name, value in scores.items():
                found[f"{stage}/{name}"].append(value)
    return {name: fmean(values) for name, values in found.items()}, confusion


def _cluster(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    with warnings.catch_warnings(action="ignore"):  # of fewer distinct points than clusters
        return KMeans(min(count, len(points)), n_init=_KMEANS_STARTS, random_state=seed % 2**32).fit_predict(
            points
        )


def _probe(points: np.ndarray, labels: np.ndarray, train: np.ndarray, val: np.ndarray) -> np.ndarray:
    """Fit logistic regression on the training items, with the penalty that does best in validation."""
    from sklearn.linear_model import LogisticRegression

    if len(np.unique(labels[train])) == 1:
        return np.full_like(labels, labels[train[0]])
    # Embeddings may all point nearly one way, which would make any penalty a strong one.
    points = points - points[train].mean(0)
    points /= max(np.linalg.norm(points[train], axis=1).mean(), 1e-12)
    model = LogisticRegression(max_iter=200, warm_start=True)
    candidates = (
        model.set_params(C=inverse).fit(points[train], labels[train]).predict(points)
        for inverse in _INVERSE_PENALTIES
    )
    with warnings.catch_warnings(action="ignore"):  # of a fit that stopped early, which validation judges
        return max(candidates, key=lambda predicted: (predicted[val] == labels[val]).sum())
