"""Plain alternatives to a network. Each is fitted in one pass, on the CPU."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from hoplab.data.datamodule import DataModule
from hoplab.data.dataset import Dataset
from hoplab.data.label_inputs import Spreading, require_known_labels
from hoplab.data.links import LinkSplit
from hoplab.data.structure import HEURISTICS, Overlap
from hoplab.data.targets import Target
from hoplab.errors import choose
from hoplab.models.backbone import Backbone

# From items, or from [2, pairs] nodes in a link task, to their outputs.
Scorer = Callable[[Tensor], Tensor]
_LINKS_TO_FIT_ON = 50_000


class Baseline(Backbone):
    """A model of whole items, with no gradient and no embeddings.

    Attributes:
        levels: The tasks that it serves.
        edge_inputs: The edge attributes that it reads.
        fitted: All that `fit` learns, as tensors and plain values. A checkpoint stores it.
    """

    levels: ClassVar[tuple[str, ...]]
    edge_inputs: ClassVar[tuple[str, ...]] = ()
    out_channels = 1

    def __init__(self) -> None:
        super().__init__()
        self.fitted: dict[str, Any] = {}

    def fit(self, datamodule: DataModule, seed: int) -> None:
        """Learn from the training part. The validation part may decide when to stop."""

    def scorer(self, dataset: Dataset, target: Target | None) -> Scorer:
        raise NotImplementedError

    def get_extra_state(self) -> dict[str, Any]:
        return self.fitted

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.fitted = state


class LabelPropagation(Baseline):
    """A node gets the weighted mean of the training labels within `hops`, each hop counting `decay` times.

    That is Zhou et al.'s (2004) label spreading. An edge gets the mean label on the edges of its two ends.
    """

    levels = ("node", "edge")

    def __init__(self, hops: int = 20, decay: float = 0.8) -> None:
        super().__init__()
        self.hops, self.decay = hops, decay

    def scorer(self, dataset: Dataset, target: Target | None) -> Scorer:
        assert target is not None
        prior = require_known_labels(dataset, "model=labelprop").prior
        by_end = Spreading.of(dataset).propagated(self.hops, self.decay)

        def score(items: Tensor) -> Tensor:
            ends = dataset.data.edge_label_index[:, items] if dataset.level == "edge" else [items]
            deviation = torch.stack([means[end] for means, end in zip(by_end, ends, strict=True)]).mean(0)
            return target.outputs_for(prior + deviation)

        return score


class Heuristic(Baseline):
    """Ranks pairs by the neighbours that they share. Fitting only turns that score into a probability."""

    levels = ("link",)

    def __init__(self, score: str = "adamic_adar") -> None:
        super().__init__()
        self.column = choose("model.score", score, {name: n for n, name in enumerate(HEURISTICS)})
        self.fitted = {"slope": 1.0, "offset": 0.0}

    def fit(self, datamodule: DataModule, seed: int) -> None:
        from sklearn.linear_model import LogisticRegression

        split, rng = datamodule.split, np.random.default_rng(seed)
        assert isinstance(split, LinkSplit)
        pairs, y = with_negatives(
            split.train[:, rng.permutation(split.train.shape[1])[:_LINKS_TO_FIT_ON]], split, rng
        )
        line = LogisticRegression().fit(Overlap.of(datamodule.dataset)(pairs)[:, [self.column]].log1p(), y)
        self.fitted = {"slope": max(float(line.coef_[0, 0]), 0.01), "offset": float(line.intercept_[0])}

    def scorer(self, dataset: Dataset, target: Target | None) -> Scorer:
        overlap, slope, offset = Overlap.of(dataset), self.fitted["slope"], self.fitted["offset"]
        return lambda pairs: overlap(pairs)[:, self.column].double().log1p() * slope + offset


def with_negatives(links: Tensor, split: LinkSplit, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """The links and as many fresh negatives, with their labels."""
    return labelled_pairs(links, split.draw_negatives(links.shape[1], rng))


def labelled_pairs(links: Tensor, negatives: Tensor) -> tuple[Tensor, Tensor]:
    pairs = torch.cat([links, negatives], dim=1)
    return pairs, (torch.arange(pairs.shape[1]) < links.shape[1]).long()
