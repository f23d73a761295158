"""Node classification."""

from torch import Tensor

from hoplab.data.batches import Batch
from hoplab.data.graph import Graph
from hoplab.data.loaders import Loader, node_batches
from hoplab.data.problem import Preparation, Problem, classification_problem
from hoplab.tasks.metrics import class_scores
from hoplab.tasks.task import EncoderFactory, Task, Training


class NodeTask(Task):
    unit = "nodes"

    def __init__(self, problem: Problem, training: Training, make_encoder: EncoderFactory) -> None:
        graph = problem.graph
        # Two-class graphs are mostly unbalanced, and their published scores are AUROCs.
        metric = "auroc" if set(graph.class_counts) == {2} else "acc"
        super().__init__(
            problem, training, make_encoder(graph.num_classes), class_scores(graph.class_counts), metric
        )

    @staticmethod
    def pose(source: Graph, steps: Preparation) -> Problem:
        return classification_problem(source, "node", steps)

    def batches(self, stage: str) -> Loader:
        return node_batches(self.slicer, self.problem.split[stage], self.share, training=stage == "train")

    def forward(self, batch: Batch) -> Tensor:
        return self.encode(batch.inputs)
