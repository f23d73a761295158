"""Metrics of all the items of an evaluation at once."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from torch import Tensor

MAX_CONFUSION_CLASSES = 200


def confusion_matrix(predicted: Tensor, y: Tensor, classes: int) -> Tensor | None:
    """A row for each true class, and a column for each predicted one. Very many classes get none."""
    if classes > MAX_CONFUSION_CLASSES:
        return None
    return predicted.add(y, alpha=classes).bincount(minlength=classes**2).view(classes, classes)


def class_scores(predicted: np.ndarray, true: np.ndarray, classes: int) -> dict[str, float]:
    """Accuracy, and macro F1 over the classes that occur or are predicted."""
    correct = np.bincount(true[predicted == true], minlength=classes)
    involved = np.bincount(true, minlength=classes) + np.bincount(predicted, minlength=classes)
    f1 = 2 * correct[involved > 0] / involved[involved > 0]
    return {"acc": float(correct.sum() / len(true)), "f1": float(f1.mean())}


def ranking_scores(scores: Tensor, y: Tensor, hits: Sequence[int] | None = None) -> dict[str, float]:
    """AUROC and AP, with MRR and Hits@K if `hits` is given. With one class only, there are none.

    Hits@K is left out with fewer than K negatives, where it is 1 for any model.
    Only the order of the scores counts: torchmetrics' curves would squash large ones into ties. Each
    positive is ranked among all negatives, and a tie takes the mean rank.
    """
    values, labels = scores.detach().cpu().double().numpy(), y.cpu().numpy()
    positives, negatives = (np.sort(values[labels == label]) for label in (1, 0))
    if not len(positives) or not len(negatives):
        return {}
    higher = len(negatives) - negatives.searchsorted(positives, side="right")
    not_lower = len(negatives) - negatives.searchsorted(positives)
    positives_not_lower = len(positives) - positives.searchsorted(positives)
    rank = 1 + (higher + not_lower) / 2
    totals = {"ap": (positives_not_lower / (positives_not_lower + not_lower)).sum()}
    if hits is not None:
        totals["mrr"] = (1 / rank).sum()
        totals |= {f"hits@{k}": np.count_nonzero(rank <= k) for k in hits if k <= len(negatives)}
    auroc = 1 - (float(rank.mean()) - 1) / len(negatives)
    return {"auroc": auroc} | {name: float(total) / len(rank) for name, total in totals.items()}


def regression_scores(predicted: Tensor, true: Tensor) -> dict[str, float]:
    """R² is left out where the true values are all the same."""
    errors, spread = predicted - true, float((true - true.mean()).square().mean())
    squared = float(errors.square().mean())
    scores = {"rmse": squared**0.5, "mae": float(errors.abs().mean())}
    return scores | {"r2": 1 - squared / spread} if true.min() < true.max() else scores


def f1_score(predicted: Tensor, true: Tensor) -> float | None:
    """Of boolean tensors. There is none if nothing is true or predicted to be."""
    involved = int(predicted.sum() + true.sum())
    return 2 * int((predicted & true).sum()) / involved if involved else None


def mean_over_columns(columns: Sequence[dict[str, float]]) -> dict[str, float]:
    """Each metric's mean over the columns that have it."""
    if len(columns) == 1:
        return columns[0]
    names = dict.fromkeys(name for scores in columns for name in scores)
    return {name: fmean(scores[name] for scores in columns if name in scores) for name in names}
