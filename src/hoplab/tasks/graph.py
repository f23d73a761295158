"""Graph classification."""

import torch
from torch import Tensor

from hoplab.data.datamodule import DataModule, Setup, classification_problem
from hoplab.data.graph import Graph
from hoplab.data.loaders.blocks import Batch
from hoplab.data.loaders.epochs import Loader, graph_batches
from hoplab.models.readout import Readout
from hoplab.tasks.metrics import class_scores
from hoplab.tasks.task import EncoderFactory, Task, Training


class GraphTask(Task):
    unit = "graphs"

    def __init__(
        self,
        problem: DataModule,
        training: Training,
        make_encoder: EncoderFactory,
        pooling: str = "mean",
        readout_layers: int = 1,
    ) -> None:
        graph = problem.graph
        # Assays are mostly unbalanced, and their published scores are AUROCs.
        is_assay = graph.label_columns or (problem.source.encoding or {}).get("is_molecular")
        metric = "auroc" if is_assay and set(graph.class_counts) == {2} else "acc"
        super().__init__(problem, training, make_encoder(None), class_scores(graph.class_counts), metric)
        self.readout = Readout(self.encoder.out_channels, graph.num_classes, pooling, readout_layers)

    @staticmethod
    def pose(source: Graph, steps: Setup) -> DataModule:
        return classification_problem(source, "graph", steps)

    def batches(self, stage: str) -> Loader:
        ids = self.problem.split[stage]
        seed = self.settings.seed if stage == "train" else None
        return graph_batches(self.slicer, ids, self.share, self.settings.batch_size or len(ids), seed)

    def item_logits(self, items: Tensor) -> Tensor:
        batches = map(self.slicer.graphs, items.split(self.settings.batch_size or len(items)))
        return torch.cat([self.readout(self.encode(inputs), members) for inputs, members in batches])

    def forward(self, batch: Batch) -> Tensor:
        return self.readout(self.encode(batch.inputs), batch.members)
