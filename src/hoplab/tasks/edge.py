"""Labels of given edges."""

from torch import Tensor

from hoplab.data.datamodule import DataModule
from hoplab.data.loaders.minibatch import MiniBatch
from hoplab.models.decoders import EdgeDecoder
from hoplab.tasks.supervised import SupervisedTask, target_of
from hoplab.tasks.task import TaskSettings


class EdgeTask(SupervisedTask):
    """Every edge passes messages, and no label does. An edge's outputs come from its two ends, in order."""

    level, unit = "edge", "edges"

    def __init__(self, datamodule: DataModule, settings: TaskSettings, embedding_channels: int = 64) -> None:
        super().__init__(datamodule, settings, settings.model.build(datamodule.dataset, embedding_channels))
        features = getattr(datamodule.dataset.data, "edge_label_attr", None)
        edge_channels = 0 if features is None else features.shape[1:].numel()
        self.decoder = EdgeDecoder(embedding_channels, edge_channels, target_of(datamodule).width)

    def forward(self, batch: MiniBatch) -> Tensor:
        return self.decoder(self.encode(batch.inputs), batch.pairs, batch.pair_features)

    def embed(self, layer: str = "hidden") -> Tensor:
        """The embeddings of the nodes, from which the edges are decoded."""
        return self.node_outputs()
