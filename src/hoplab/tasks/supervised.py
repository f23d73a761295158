"""What the tasks that predict labels share. The target gives the loss and the metrics."""

import torch
from torch import Tensor

from hoplab.data.datamodule import DataModule, Setup, set_up_items
from hoplab.data.dataset import Dataset
from hoplab.data.loaders.epochs import Batches
from hoplab.data.loaders.hidden_labels import hidden_label_batches
from hoplab.data.loaders.items import ItemBatcher
from hoplab.data.loaders.minibatch import MiniBatch
from hoplab.data.targets import Target
from hoplab.metric_info import MetricInfo
from hoplab.tasks.task import Task


class SupervisedTask(Task):
    """Predicts the labels of nodes, edges or graphs.

    In `summed_loss(logits, y)`, `logits` is [items, target.width]. `y` is [items] for one column of classes,
    and otherwise [items, columns]: classes with -1 for a missing one, or floats with NaN. The floats of a
    regression are standardised.
    """

    @classmethod
    def pose(cls, source: Dataset, setup: Setup) -> DataModule:
        return set_up_items(source, cls.level, setup)

    @property
    def target(self) -> Target:
        return target_of(self.datamodule)

    @property
    def metric_info(self) -> dict[str, MetricInfo]:
        metrics = self.target.metrics
        return {"auroc": metrics["auroc"]} | metrics if self.ranks_by_auroc else metrics

    @property
    def ranks_by_auroc(self) -> bool:
        """Labels with two classes are mostly unbalanced, and their published scores are AUROCs."""
        return set(self.target.class_counts) == {2}

    @property
    def batcher(self) -> ItemBatcher:
        return ItemBatcher(self.loader, self.datamodule.labels, self.settings.batch_size, self.shard)

    def batches(self, stage: str) -> Batches:
        items, seed = self.datamodule.split[stage], self.settings.seed
        if stage == "train" and "labels" in self.datamodule.setup.derived:
            return hidden_label_batches(self.batcher, items, seed)
        return self.batcher.batches(items, seed if stage == "train" else None)

    def summed_loss(self, logits: Tensor, y: Tensor) -> Tensor:
        return self.target.summed_loss(logits, y)

    def scores(self, outputs: Tensor, y: Tensor) -> dict[str, float]:
        return self.target.scores(outputs, y)

    def undefined_metrics(self, stage: str) -> list[str]:
        y = self.datamodule.dataset.data.y[self.datamodule.split[stage]]
        return [f"Left out of {stage}: {phrase}." for phrase in self.target.undefined_metrics(y)]

    def for_torchmetrics(self, outputs: Tensor, y: Tensor, is_binary: bool) -> tuple[Tensor, Tensor]:
        return self.target.for_torchmetrics(outputs, y, is_binary)

    def predict(self, items: Tensor | None = None) -> Tensor:
        """The outputs for these items, or for all, computed just as evaluation does."""
        items = torch.arange(self.datamodule.dataset.num_items) if items is None else items
        return torch.cat([self(batch) for batch in self.batcher.batches(items)])

    def hidden_state(self, batch: MiniBatch) -> Tensor:
        """What the last layer reads, with a row for each item."""
        return self.encode(batch.inputs, hidden=True)

    def embed(self, layer: str = "hidden") -> Tensor:
        """A vector for each item: its last hidden state, or its `output`."""
        if layer == "output":
            return self.predict()
        batches = self.batcher.batches(torch.arange(self.datamodule.dataset.num_items))
        return torch.cat([self.hidden_state(batch) for batch in batches])


def target_of(datamodule: DataModule) -> Target:
    assert datamodule.target is not None
    return datamodule.target
