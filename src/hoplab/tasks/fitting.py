"""Any task, with a baseline in place of a network."""

from functools import cache
from inspect import signature
from typing import Any, NoReturn

import torch
from torch import Tensor

from hoplab.data.datamodule import DataModule
from hoplab.data.links import LinkSplit
from hoplab.data.loaders.epochs import Batches, FixedBatches
from hoplab.data.loaders.minibatch import Inputs, MiniBatch
from hoplab.errors import HoplabError
from hoplab.models.baseline import Baseline, labelled_pairs
from hoplab.tasks.task import Task, TaskSettings


class FittedTask(Task):
    """It has one epoch of one step, and keeps the loss and the metrics of the task that it is mixed into."""

    encoder: Baseline

    def __init__(self, datamodule: DataModule, settings: TaskSettings, **options: Any) -> None:
        super().__init__(datamodule, settings, **options)
        self.automatic_optimization = False
        for name in dict(self.named_children()).keys() - {"encoder"}:  # a baseline needs no head
            setattr(self, name, None)

    def batches(self, stage: str) -> Batches:
        """A batch's `x` names its items."""
        items, y = items_of(self.datamodule, "val" if stage == "train" else stage)
        return FixedBatches([MiniBatch(Inputs(items, []), y, len(y))])

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, batch: MiniBatch, batch_idx: int) -> Any:
        self.encoder.fit(self.datamodule, self.settings.seed)
        self._step.scorer = None

    def forward(self, batch: MiniBatch) -> Tensor:
        assert isinstance(batch.inputs.x, Tensor)
        return self.predict(batch.inputs.x)

    def predict(self, items: Tensor | None = None) -> Tensor:
        dataset = self.datamodule.dataset
        self._step.scorer = self._step.scorer or self.encoder.scorer(dataset, self.datamodule.target)
        return self._step.scorer(torch.arange(dataset.num_items) if items is None else items)

    @property
    def loader(self) -> NoReturn:
        raise HoplabError(
            f"{type(self.encoder).__name__} is no network, so it has no embeddings and no explanations. "
            "Use `hoplab predict`, or train another model."
        )


@cache
def with_baseline(task_type: type[Task]) -> type[Task]:
    return type(task_type.__name__, (FittedTask, task_type), {"__signature__": signature(task_type)})


def items_of(datamodule: DataModule, stage: str) -> tuple[Tensor, Tensor]:
    """The items or the pairs that `val` or `test` scores, and their labels."""
    split = datamodule.split
    if isinstance(split, LinkSplit):
        return labelled_pairs(split[stage], split[f"{stage}_negatives"])
    assert datamodule.labels is not None
    return split[stage], datamodule.labels[split[stage]]
