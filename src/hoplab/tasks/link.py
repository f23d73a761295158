"""Link prediction."""

from collections.abc import Callable, Sequence

import torch.nn.functional as F
from torch import Tensor

from hoplab.data.datamodule import DataModule, Setup, link_problem
from hoplab.data.graph import Graph
from hoplab.data.links import LinkSplit
from hoplab.data.loaders.blocks import Batch
from hoplab.data.loaders.epochs import Loader, held_out_links, training_links
from hoplab.errors import choose
from hoplab.models.decoders import DECODERS
from hoplab.tasks.metrics import LinkScores
from hoplab.tasks.task import EncoderFactory, Task, Training


def binary_loss(logits: Tensor, y: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, y.to(logits.dtype), reduction="sum")


def _ranking_loss(logits: Tensor, y: Tensor) -> Tensor:
    """A batch lists its links, then as many negatives. Each match of the two counts for both."""
    links, negatives = logits.float().tensor_split(2)
    return 2 * F.softplus(negatives - links).sum()


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"binary": binary_loss, "ranking": _ranking_loss}


class LinkTask(Task):
    unit = "links"

    def __init__(
        self,
        problem: DataModule,
        training: Training,
        make_encoder: EncoderFactory,
        decoder: str = "dot",
        embedding_channels: int = 64,
        hits: Sequence[int] = (10, 20, 50, 100),
        loss: str = "binary",
    ) -> None:
        super().__init__(problem, training, make_encoder(embedding_channels), LinkScores(hits), "auroc")
        self.decoder = choose("task.decoder", decoder, DECODERS)(embedding_channels)
        self.loss = choose("task.loss", loss, LOSSES)

    @staticmethod
    def pose(source: Graph, steps: Setup) -> DataModule:
        return link_problem(source, steps)

    def batches(self, stage: str) -> Loader:
        split = self.problem.split
        assert isinstance(split, LinkSplit)
        if stage == "train":
            return training_links(self.slicer, split, self.share, self.settings.seed)
        return held_out_links(self.slicer, split, stage, self.share)

    def forward(self, batch: Batch) -> Tensor:
        return self.decoder(self.encode(batch.inputs), batch.pairs)

    def summed_loss(self, logits: Tensor, y: Tensor) -> Tensor:
        return self.loss(logits, y)
