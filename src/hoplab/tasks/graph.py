"""Labels of whole graphs."""

from torch import Tensor

from hoplab.data.datamodule import DataModule
from hoplab.data.loaders.minibatch import MiniBatch
from hoplab.models.readout import Readout
from hoplab.tasks.supervised import SupervisedTask, target_of
from hoplab.tasks.task import TaskSettings


class GraphTask(SupervisedTask):
    """Pools the backbone's node states and applies an MLP, unless the backbone pools by itself."""

    level, unit = "graph", "graphs"

    def __init__(
        self, datamodule: DataModule, settings: TaskSettings, pooling: str = "mean", readout_layers: int = 1
    ) -> None:
        width = target_of(datamodule).width
        encoder = settings.model.build(datamodule.dataset, width, pooled=True)
        super().__init__(datamodule, settings, encoder)
        self.readout = (
            None if encoder.pools else Readout(encoder.out_channels, width, pooling, readout_layers)
        )

    @property
    def ranks_by_auroc(self) -> bool:
        """Only assays are. Other collections are published with accuracies."""
        is_assay = len(self.target.columns) > 1 or (self.datamodule.source.encoding or {}).get("is_molecular")
        return bool(is_assay) and super().ranks_by_auroc

    def forward(self, batch: MiniBatch) -> Tensor:
        states = self.encode(batch.inputs)
        outputs = states if self.readout is None else self.readout(states, batch.graphs)
        return outputs if len(batch.y) else outputs[:0]  # an empty shard may have been given a stand-in

    def hidden_state(self, batch: MiniBatch) -> Tensor:
        if self.readout is None:
            return self.encode(batch.inputs, hidden=True)
        assert batch.graphs is not None
        return self.readout.embed(self.encode(batch.inputs), batch.graphs)
