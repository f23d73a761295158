"""Labels of nodes, in one graph or in many."""

import torch
from torch import Tensor

from hoplab.data.datamodule import DataModule
from hoplab.data.loaders.epochs import Batches, FixedBatches
from hoplab.data.loaders.minibatch import MiniBatch
from hoplab.errors import HoplabError
from hoplab.tasks.consistency import disagreement
from hoplab.tasks.supervised import SupervisedTask, target_of
from hoplab.tasks.task import TaskSettings


class NodeTask(SupervisedTask):
    """The backbone's outputs are the predictions. The further arguments are those of consistency training."""

    level, unit = "node", "nodes"

    def __init__(
        self,
        datamodule: DataModule,
        settings: TaskSettings,
        consistency: float = 0.0,
        temperature: float = 0.5,
        passes: int = 2,
        ramp_epochs: int = 1,
    ) -> None:
        encoder = settings.model.build(datamodule.dataset, target_of(datamodule).width)
        super().__init__(datamodule, settings, encoder)
        self.consistency, self.temperature = consistency, temperature
        self.passes, self.ramp_epochs = passes, ramp_epochs
        if consistency and self.sampling:
            raise HoplabError(
                "task.consistency reads every node in each step, so it cannot be sampled. "
                "Set task.consistency=0, or data.fanout=null data.batch_size=null."
            )
        if consistency and "labels" in datamodule.setup.derived:
            raise HoplabError(
                "task.consistency cannot hide labels that are inputs. Set 'data.derived=[structure]'."
            )
        if consistency and (self.target.kind == "regression" or datamodule.dataset.is_collection):
            raise HoplabError(
                "task.consistency needs classes or labels on one graph. Set task.consistency=0."
            )

    def batches(self, stage: str) -> Batches:
        if stage == "train" and self.consistency:
            return FixedBatches([self._batch_of_all_nodes()])
        return super().batches(stage)

    def forward(self, batch: MiniBatch) -> Tensor:
        """Consistency training stacks the logits of several passes, which differ by their dropout."""
        if self.training and self.consistency:
            return torch.stack([self.encode(batch.inputs) for _ in range(self.passes)])
        return self.encode(batch.inputs)

    def summed_loss(self, logits: Tensor, y: Tensor) -> Tensor:
        if logits.dim() == 2:
            return super().summed_loss(logits, y)
        labelled = super().summed_loss(logits[:, : len(y)].flatten(0, 1), torch.cat([y] * len(logits)))
        columns = [disagreement(part, self.temperature) for part in self.target.by_column(logits)]
        # At full weight from the start, it can drive all nodes into a few classes.
        ramp = min(1, (self.current_epoch + 1) / self.ramp_epochs)
        # The step divides by the number of training nodes, and this term is a mean over all nodes.
        share = len(self.datamodule.split.train) / self.datamodule.dataset.num_nodes
        return labelled / len(logits) + ramp * self.consistency * share * torch.stack(columns).mean()

    def _batch_of_all_nodes(self) -> MiniBatch:
        """This rank's training nodes, followed by its shard of the others, whose labels stay unread."""
        train, labels = self.datamodule.split.train, self.datamodule.labels
        assert labels is not None
        others = (~self.datamodule.dataset.data.train_mask).nonzero()[:, 0]
        own = self.shard.of(train)
        inputs = self.loader.around(torch.cat([own, self.shard.of(others)]), training=True)
        return MiniBatch(inputs, labels[own].to(self.device), len(train))
