"""Node classification."""

import torch
from torch import Tensor

from hoplab.data.datamodule import DataModule, Setup, classification_problem
from hoplab.data.graph import Graph
from hoplab.data.loaders.blocks import Batch
from hoplab.data.loaders.epochs import FixedBatches, Loader, node_batches
from hoplab.errors import HoplabError
from hoplab.models.options import number, whole_number
from hoplab.tasks.consistency import disagreement
from hoplab.tasks.metrics import class_scores
from hoplab.tasks.task import EncoderFactory, Task, Training


class NodeTask(Task):
    unit = "nodes"

    def __init__(
        self,
        problem: DataModule,
        training: Training,
        make_encoder: EncoderFactory,
        consistency: float = 0.0,
        temperature: float = 0.5,
        passes: int = 2,
        ramp_epochs: int = 1,
    ) -> None:
        graph = problem.graph
        # Two-class graphs are mostly unbalanced, and their published scores are AUROCs.
        metric = "auroc" if set(graph.class_counts) == {2} else "acc"
        super().__init__(
            problem, training, make_encoder(graph.num_classes), class_scores(graph.class_counts), metric
        )
        self.consistency = number("task.consistency", consistency)
        self.temperature = number("task.temperature", temperature, highest=1)
        self.passes = whole_number("task.passes", passes)
        self.ramp_epochs = whole_number("task.ramp_epochs", ramp_epochs)
        if not self.temperature:
            raise HoplabError("task.temperature=0 is not valid. Use a number above 0, up to 1.")
        if self.consistency and self.sampling:
            raise HoplabError(
                "task.consistency reads every node in each step, so it cannot be sampled. "
                "Set task.consistency=0, or data.fanout=null data.batch_size=null."
            )

    @staticmethod
    def pose(source: Graph, steps: Setup) -> DataModule:
        return classification_problem(source, "node", steps)

    def batches(self, stage: str) -> Loader:
        if stage == "train" and self.consistency:
            return FixedBatches([self._batch_of_all_nodes()])
        return node_batches(self.slicer, self.problem.split[stage], self.share, training=stage == "train")

    def forward(self, batch: Batch) -> Tensor:
        """Consistency training stacks the logits of several passes, which differ by their dropout."""
        if self.training and self.consistency:
            return torch.stack([self.encode(batch.inputs) for _ in range(self.passes)])
        return self.encode(batch.inputs)

    def summed_loss(self, logits: Tensor, y: Tensor) -> Tensor:
        if logits.dim() == 2:
            return super().summed_loss(logits, y)
        graph = self.problem.graph
        labelled = super().summed_loss(logits[:, : len(y)].flatten(0, 1), torch.cat([y] * len(logits)))
        columns = [disagreement(part, self.temperature) for part in logits.split(graph.class_counts, dim=2)]
        # At full weight from the start, it can drive all nodes into a few classes.
        ramp = min(1, (self.current_epoch + 1) / self.ramp_epochs)
        # The step divides by the number of training nodes, and this term is a mean over all nodes.
        weight = ramp * self.consistency * len(self.problem.split.train) / graph.num_nodes
        return labelled / len(logits) + weight * torch.stack(columns).mean()

    def _batch_of_all_nodes(self) -> Batch:
        """This rank's training nodes, followed by its share of the others, whose labels stay unread."""
        graph, train = self.problem.graph, self.problem.split.train
        assert graph.y is not None
        others = torch.ones(graph.num_nodes, dtype=torch.bool).index_fill_(0, train, False).nonzero()[:, 0]
        mine = self.share.of(train)
        inputs = self.slicer.around(torch.cat([mine, self.share.of(others)]), training=True)
        return Batch(inputs, graph.y[mine].to(self.device), len(train))
