"""What frozen embeddings say about labels: a linear probe, and clustering."""

import warnings

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.splits import Split
from hoplab.tasks.metrics import confusion_scores

PROBE_METRICS = ("acc", "f1", "nmi", "ari")
_SCORED_STAGES = ("val", "test")
# scikit-learn's C, from strong regularisation to weak.
_INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0, 1000.0)
_KMEANS_STARTS = 10


def score_embeddings(
    embeddings: Tensor, y: Tensor, split: Split, num_classes: int, seed: int
) -> tuple[dict[str, float], Tensor]:
    """Validation and test metrics, and the probe's confusion matrix on the test items."""
    # scikit-learn takes a second to import, which other tasks should not pay.
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import adjusted_rand_score, confusion_matrix, normalized_mutual_info_score

    points, labels = F.normalize(embeddings.float(), dim=1).cpu().numpy(), y.numpy()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        predicted = _probe(points, labels, split)
        kmeans = KMeans(min(num_classes, len(points)), n_init=_KMEANS_STARTS, random_state=seed % 2**32)
        clusters = kmeans.fit_predict(points)
    results: dict[str, float] = {}
    for stage in _SCORED_STAGES:
        items = split[stage].numpy()
        confusion = torch.from_numpy(
            confusion_matrix(labels[items], predicted[items], labels=range(num_classes))
        )
        scores = confusion_scores(confusion) | {
            "nmi": normalized_mutual_info_score(labels[items], clusters[items]),
            "ari": adjusted_rand_score(labels[items], clusters[items]),
        }
        results |= {f"{stage}/{name}": float(value) for name, value in scores.items()}
    return results, confusion


def _probe(points: np.ndarray, labels: np.ndarray, split: Split) -> np.ndarray:
    """Fit logistic regression on the training items, with the penalty that does best in validation."""
    from sklearn.linear_model import LogisticRegression

    train, val = split.train.numpy(), split.val.numpy()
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
    return max(candidates, key=lambda predicted: (predicted[val] == labels[val]).sum())
