"""Link prediction."""

from collections.abc import Callable, Sequence

import torch.nn.functional as F
from torch import Tensor

from hoplab.data.datamodule import DataModule, Setup, set_up_links
from hoplab.data.dataset import Dataset
from hoplab.data.links import LinkSplit
from hoplab.data.loaders.epochs import Batches
from hoplab.data.loaders.minibatch import MiniBatch
from hoplab.data.loaders.node_pairs import link_batches
from hoplab.data.metrics import ranking_scores
from hoplab.data.structure import Overlap
from hoplab.errors import choose
from hoplab.metric_info import FRACTION, MetricInfo
from hoplab.models.construction import Part
from hoplab.models.decoders import OverlapBonus, link_decoder
from hoplab.tasks.task import Task, TaskSettings


def binary_loss(logits: Tensor, y: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, y.to(logits.dtype), reduction="sum")


def _ranking_loss(logits: Tensor, y: Tensor) -> Tensor:
    """A batch lists its links, then as many negatives. Each match of the two counts for both."""
    links, negatives = logits.float().tensor_split(2)
    return 2 * F.softplus(negatives - links).sum()


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"binary": binary_loss, "ranking": _ranking_loss}


class LinkTask(Task):
    """Tells links from random pairs. In `summed_loss`, `logits` and `y` are [pairs]; a link has y = 1."""

    level, unit = "link", "links"

    def __init__(
        self,
        datamodule: DataModule,
        settings: TaskSettings,
        decoder: str | Part = "dot",
        embedding_channels: int = 64,
        hits: Sequence[int] = (10, 20, 50, 100),
        loss: str = "binary",
        common_neighbours: bool = False,
    ) -> None:
        super().__init__(datamodule, settings, settings.model.build(datamodule.dataset, embedding_channels))
        self.decoder = link_decoder(decoder, embedding_channels)
        self.bonus = OverlapBonus() if common_neighbours else None
        self.loss, self.hits = choose("task.loss", loss, LOSSES), list(hits)

    @staticmethod
    def pose(source: Dataset, setup: Setup) -> DataModule:
        return set_up_links(source, setup)

    @property
    def metric_info(self) -> dict[str, MetricInfo]:
        return dict.fromkeys(["auroc", "ap", "mrr", *(f"hits@{k}" for k in self.hits)], FRACTION)

    def batches(self, stage: str) -> Batches:
        split = self.datamodule.split
        assert isinstance(split, LinkSplit)
        return link_batches(self.loader, split, stage, self.shard, self.settings.seed)

    def forward(self, batch: MiniBatch) -> Tensor:
        return self.decode(self.encode(batch.inputs), batch.pairs, batch.ends)

    def decode(self, z: Tensor, rows: Tensor | None, ends: Tensor | None) -> Tensor:
        """The logits of pairs, which are given as `rows` of `z` and as `ends` in the whole graph."""
        logits = self.decoder(z, rows)
        if self.bonus is None or ends is None:
            return logits
        self._step.scorer = self._step.scorer or self.loader.place(Overlap.of(self.datamodule.dataset))
        return logits + self.bonus(self._step.scorer(ends))

    def predict(self, pairs: Tensor) -> Tensor:
        """The logits of [2, pairs] nodes."""
        nodes, rows = pairs.unique(return_inverse=True)
        return self.decode(self.node_outputs(nodes), rows, pairs)

    def summed_loss(self, logits: Tensor, y: Tensor) -> Tensor:
        return self.loss(logits, y)

    def scores(self, outputs: Tensor, y: Tensor) -> dict[str, float]:
        return ranking_scores(outputs, y, self.hits)

    def undefined_metrics(self, stage: str) -> list[str]:
        negatives = self.datamodule.split[f"{stage}_negatives"].shape[1]
        names = ", ".join(f"hits@{k}" for k in self.hits if k > negatives)
        return (
            [f"Left out of {stage}: {names}, which any model meets among {negatives} negatives."]
            if names
            else []
        )
