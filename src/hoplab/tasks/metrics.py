"""Scores of a whole evaluation: pure functions under thin torchmetrics classes that gather across ranks."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat


def confusion_scores(confusion: Tensor) -> dict[str, float]:
    """Accuracy, and macro F1 over the classes that occur or are predicted."""
    counts = confusion.cpu().numpy()
    correct, involved = counts.diagonal(), counts.sum(0) + counts.sum(1)
    f1 = 2 * correct[involved > 0] / involved[involved > 0]
    return {"acc": float(correct.sum() / counts.sum()), "f1": float(f1.mean())}


def ranking_scores(scores: Tensor, y: Tensor, hits: Sequence[int] | None = None) -> dict[str, float]:
    """AUROC and AP, with MRR and Hits@K if `hits` is given. With one class only, there are none.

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
        totals |= {"mrr": (1 / rank).sum(), **{f"hits@{k}": np.count_nonzero(rank <= k) for k in hits}}
    auroc = 1 - (float(rank.mean()) - 1) / len(negatives)
    return {"auroc": auroc} | {name: float(total) / len(rank) for name, total in totals.items()}


class Scores(Metric):
    """Mean loss and metrics. Each item counts once, however the ranks share the items out."""

    full_state_update = False
    loss: Tensor
    scores: list[Tensor]
    labels: list[Tensor]
    last_confusion: Tensor | None = None

    def __init__(self) -> None:
        super().__init__(compute_with_cache=False)
        self.add_state("loss", torch.tensor(0.0), dist_reduce_fx="sum")
        self.add_state("scores", [], dist_reduce_fx="cat")
        self.add_state("labels", [], dist_reduce_fx="cat")

    @property
    def names(self) -> list[str]:
        raise NotImplementedError

    def update(self, logits: Tensor, y: Tensor, loss: Tensor) -> None:
        self.loss.add_(loss)
        self.scores.append(logits)
        self.labels.append(y)


class ClassificationScores(Scores):
    confusion: Tensor

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.add_state(
            "confusion", torch.zeros(num_classes, num_classes, dtype=torch.long), dist_reduce_fx="sum"
        )

    @property
    def names(self) -> list[str]:
        return ["acc", "f1", *(["auroc", "ap"] if self.num_classes == 2 else []), "loss"]

    def update(self, logits: Tensor, y: Tensor, loss: Tensor) -> None:
        self.loss.add_(loss)
        self.confusion.add_(_confusion(logits, y))
        if self.num_classes == 2:
            self.scores.append(_margin(logits))
            self.labels.append(y)

    def compute(self) -> dict[str, float]:
        self.last_confusion = self.confusion.clone()
        result = confusion_scores(self.confusion)
        if self.num_classes == 2:
            result |= ranking_scores(dim_zero_cat(self.scores), dim_zero_cat(self.labels))
        return result | {"loss": self.loss.item() / self.confusion.sum().item()}


class ColumnScores(Scores):
    """For several label columns: the mean of their scores, each over the items that have that label."""

    def __init__(self, class_counts: Sequence[int]) -> None:
        super().__init__()
        self.class_counts = list(class_counts)

    @property
    def names(self) -> list[str]:
        return ["acc", "f1", *(["auroc", "ap"] if 2 in self.class_counts else []), "loss"]

    def compute(self) -> dict[str, float]:
        y, found = dim_zero_cat(self.labels), defaultdict(list)
        for logits, labels in zip(
            dim_zero_cat(self.scores).split(self.class_counts, dim=1), y.T, strict=True
        ):
            logits, labels = logits[labels >= 0], labels[labels >= 0]
            if len(labels):
                scores = confusion_scores(_confusion(logits, labels))
                if logits.shape[1] == 2:
                    scores |= ranking_scores(_margin(logits), labels)
                for name, value in scores.items():
                    found[name].append(value)
        return {name: fmean(values) for name, values in found.items()} | {"loss": self.loss.item() / len(y)}


def class_scores(class_counts: Sequence[int]) -> Scores:
    return ClassificationScores(class_counts[0]) if len(class_counts) == 1 else ColumnScores(class_counts)


def _confusion(logits: Tensor, y: Tensor) -> Tensor:
    classes = logits.shape[1]
    return logits.argmax(1).add_(y, alpha=classes).bincount(minlength=classes**2).view(classes, classes)


def _margin(logits: Tensor) -> Tensor:
    return logits[:, 1].double() - logits[:, 0].double()


class LinkScores(Scores):
    def __init__(self, hits: Sequence[int]) -> None:
        super().__init__()
        self.hits = list(hits)

    @property
    def names(self) -> list[str]:
        return ["auroc", "ap", "mrr", *(f"hits@{k}" for k in self.hits), "loss"]

    def compute(self) -> dict[str, float]:
        y = dim_zero_cat(self.labels)
        return ranking_scores(dim_zero_cat(self.scores), y, self.hits) | {"loss": self.loss.item() / len(y)}
