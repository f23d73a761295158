"""Graph classification."""

from torch import Tensor

from hoplab.data.batches import Batch
from hoplab.data.graph import Graph
from hoplab.data.loaders import Loader, graph_batches
from hoplab.data.problem import Preparation, Problem, classification_problem
from hoplab.models.readout import Readout
from hoplab.tasks.metrics import ClassificationScores
from hoplab.tasks.task import EncoderFactory, Task, Training


class GraphTask(Task):
    unit = "graphs"

    def __init__(
        self,
        problem: Problem,
        training: Training,
        make_encoder: EncoderFactory,
        pooling: str = "mean",
        readout_layers: int = 1,
    ) -> None:
        classes = problem.graph.num_classes
        super().__init__(problem, training, make_encoder(None), ClassificationScores(classes), "acc")
        self.readout = Readout(self.encoder.out_channels, classes, pooling, readout_layers)

    @staticmethod
    def pose(source: Graph, steps: Preparation) -> Problem:
        return classification_problem(source, "graph", steps)

    def batches(self, stage: str) -> Loader:
        ids = self.problem.split[stage]
        seed = self.settings.seed if stage == "train" else None
        return graph_batches(self.slicer, ids, self.share, self.settings.batch_size or len(ids), seed)

    def forward(self, batch: Batch) -> Tensor:
        return self.readout(self.encode(batch.inputs), batch.members)
