"""What all tasks share: the steps, the loader and the scores of an evaluation."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torchmetrics import Metric
from torchmetrics.utilities.distributed import gather_all_tensors

from hoplab.data.datamodule import DataModule, Setup
from hoplab.data.dataset import Dataset
from hoplab.data.loaders import make_loader
from hoplab.data.loaders.epochs import Batches, Shard
from hoplab.data.loaders.loader import Loader
from hoplab.data.loaders.minibatch import Inputs, MiniBatch
from hoplab.data.loaders.sampling import plan_sampling
from hoplab.errors import HoplabError
from hoplab.metric_info import ERROR, MetricInfo
from hoplab.models import Backbone
from hoplab.models.calling import caches_graph, forget_graph
from hoplab.models.spec import ModelSpec
from hoplab.ops.sending import fetch
from hoplab.tasks.extras import LossTerm, info_of, is_binary, score_with


@dataclass(frozen=True)
class TaskSettings:
    model: ModelSpec
    make_optimizers: Callable[[pl.LightningModule], Any]
    batch_size: int | None = None
    seed: int = 0
    fanout: Sequence[int] | None = None  # neighbours to sample at each hop
    extra_losses: Sequence[LossTerm] = ()
    extra_metrics: Mapping[str, Metric] = field(default_factory=dict)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it may hold the user's model, which weight averaging need not copy twice


class Task(pl.LightningModule):
    """A model with its data, loss and metrics. Every hook of a LightningModule may be overridden.

    A subclass defines `pose`, `batches`, `forward`, `summed_loss` and `scores`, or changes one of a shipped
    task's. Further arguments of its constructor are keys under `task` in the config.

    Attributes:
        encoder: The backbone.
        results: This epoch's `train/loss` and validation metrics, or after the test its metrics.
    """

    level: ClassVar[str]  # node, edge, graph, link or embed. Only runs of one level are compared.
    unit: ClassVar[str]  # what is being predicted, in the plural
    default_monitor: ClassVar[str | None] = None  # if not the headline metric on validation data

    def __init__(self, datamodule: DataModule, settings: TaskSettings, encoder: Backbone) -> None:
        super().__init__()
        self.datamodule, self.settings, self.encoder = datamodule, settings, encoder
        self.extra_losses = nn.ModuleList(settings.extra_losses)
        self.sampling = plan_sampling(datamodule.dataset, encoder, settings.batch_size, settings.fanout)
        if caches_graph(encoder) and (self.sampling or datamodule.dataset.is_collection or encoder.num_hops):
            raise HoplabError("A layer with cached=true keeps the first batch's edges. Set cached=false.")
        if self.sampling and "labels" in datamodule.setup.derived:
            raise HoplabError(
                "Labels as inputs are spread over the whole graph in each step, so they cannot be sampled. "
                "Set 'data.derived=[structure]', or data.fanout=null data.batch_size=null."
            )
        self.results: dict[str, float] = {}
        self.confusion: Tensor | None = None  # of the last evaluation
        self._step = _StepState()

    def __setattr__(self, name: str, value: Any) -> None:
        # Lightning sets this around every hook, and a module's checks would cost a tenth of a small epoch.
        (object.__setattr__ if name == "_current_fx_name" else pl.LightningModule.__setattr__)(
            self, name, value
        )

    @staticmethod
    def pose(source: Dataset, setup: Setup) -> DataModule:
        """Transform and split the data."""
        raise NotImplementedError

    def batches(self, stage: str) -> Batches:
        """This rank's mini-batches for `train`, `val` or `test`."""
        raise NotImplementedError

    def forward(self, batch: MiniBatch) -> Tensor:
        """The outputs, with a row for each row of `batch.y`."""
        raise NotImplementedError

    def summed_loss(self, logits: Tensor, y: Tensor) -> Tensor:
        """The loss as a sum over the items, so that ranks can weigh their shares."""
        raise NotImplementedError

    def scores(self, outputs: Tensor, y: Tensor) -> dict[str, float]:
        """The metrics of all the items of an evaluation, other than the loss."""
        return {}

    @property
    def metric_info(self) -> dict[str, MetricInfo]:
        """What `scores` gives, with the headline first."""
        return {}

    def undefined_metrics(self, stage: str) -> list[str]:
        """Sentences on what `scores` leaves out for `val` or `test`, as it could not mean anything there."""
        return []

    def for_torchmetrics(self, outputs: Tensor, y: Tensor, is_binary: bool) -> tuple[Tensor, Tensor]:
        """A metric's `preds` and `target`. By default, the outputs are the logits of a binary label."""
        return outputs.double().sigmoid(), y

    def embed(self, layer: str = "hidden") -> Tensor:
        """A vector for each node, or for each graph if the task is about graphs."""
        return self.node_outputs()

    @property
    def metrics(self) -> dict[str, MetricInfo]:
        extra = {name: info_of(name, metric) for name, metric in self.settings.extra_metrics.items()}
        return self.metric_info | {"loss": ERROR} | extra

    @property
    def monitors(self) -> list[str]:
        """What can pick the best epoch."""
        return [f"val/{name}" for name in self.metrics]

    def describe(self) -> str:
        """The split, for the line that is printed before training."""
        split = self.datamodule.split
        sizes = " / ".join(f"{size:,}" for size in split.sizes.values())
        kinds = {"fractions": "random split", "per_class": "random split by class", "kfold": "k-fold"}
        if not self.datamodule.source.is_shipped:
            kinds["public"] = "given split"
        which = f", data.fold={split.fold} of {split.folds}" if split.folds > 1 else ""
        return f"{sizes} {self.unit} ({kinds.get(split.kind, f'{split.kind} split')}{which})"

    def on(self, datamodule: DataModule) -> Self:
        """The same weights, applied to other data."""
        task = copy.deepcopy(self) if caches_graph(self) else copy.copy(self)
        forget_graph(task)
        task.datamodule, task._step = datamodule, _StepState()
        return task

    def node_outputs(self, nodes: Tensor | None = None) -> Tensor:
        """The backbone's outputs for `nodes`, or for all nodes."""
        return self.encode(self.node_inputs(nodes))

    def node_inputs(self, nodes: Tensor | None = None) -> Inputs:
        if nodes is None and not self.sampling:
            return self.loader.whole()
        nodes = torch.arange(self.datamodule.dataset.num_nodes) if nodes is None else nodes
        return self.loader.around(nodes, training=False)

    def encode(self, inputs: Inputs, hidden: bool = False) -> Tensor:
        """The backbone's outputs, or its last `hidden` state, for the nodes that are wanted."""
        out = (self.encoder.embed if hidden else self.encoder)(inputs.x, inputs.blocks)
        return out if inputs.rows is None else out.index_select(0, inputs.rows)

    def evaluate(self, outputs: Tensor, y: Tensor, summed_loss: Tensor | None = None) -> dict[str, float]:
        """Every metric and the mean loss."""
        loss = self.summed_loss(outputs, y) if summed_loss is None else summed_loss
        scores = self.scores(outputs, y) | {"loss": float(loss) / len(y)}
        for name, metric in self.settings.extra_metrics.items():
            scores[name] = score_with(name, metric, *self.for_torchmetrics(outputs, y, is_binary(metric)))
        return scores

    def finish_evaluation(self, stage: str) -> dict[str, float]:
        """Score what the steps have gathered. Each item counts once, however the ranks shared them out."""
        steps, self._step.evaluated = self._step.evaluated, []
        if not steps:
            raise HoplabError(f"The task's {stage} step scored nothing. Call super() in it.")
        parts = [part[0] if len(part) == 1 else torch.cat(part) for part in zip(*steps, strict=True)]
        if self.shard.ranks > 1:
            parts = [torch.cat(gather_all_tensors(part)) for part in parts]
        # hoplab's metrics run on the host. A subclass's may need the device.
        outputs, y, losses = fetch(parts) if type(self).scores.__module__.startswith("hoplab.") else parts
        target = self.datamodule.target
        self.confusion = target.confusion(outputs, y) if target else None
        return {f"{stage}/{name}": value for name, value in self.evaluate(outputs, y, losses.sum()).items()}

    @property
    def loader(self) -> Loader:
        like, loader = next(self.parameters()), self._step.loader
        if loader is None or (loader.device, loader.dtype) != (like.device, like.dtype):
            loader = self._step.loader = make_loader(
                self.datamodule.dataset, self.encoder, like, self.sampling
            )
        return loader

    @property
    def shard(self) -> Shard:
        return Shard(self.trainer.global_rank, self.trainer.world_size) if self._trainer else Shard()

    def configure_optimizers(self) -> Any:
        return self.settings.make_optimizers(self)

    def train_dataloader(self) -> Batches:
        return self.batches("train")

    def val_dataloader(self) -> Batches:
        return self.batches("val")

    def test_dataloader(self) -> Batches:
        return self.batches("test")

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        if not isinstance(batch, MiniBatch):
            return super().transfer_batch_to_device(batch, device, dataloader_idx)
        self._step.batch_size = max(1, len(batch.y))
        return batch  # it was built there

    def log(self, *arguments: Any, **options: Any) -> None:
        """Left alone, Lightning would weigh a batch by its number of nodes."""
        options["batch_size"] = options.get("batch_size") or self._step.batch_size
        super().log(*arguments, **options)

    def training_step(self, batch: MiniBatch, batch_idx: int) -> Tensor:
        outputs = self(batch)
        # DDP averages over ranks, so this makes the gradient that of the mean over all ranks' items.
        loss = self.summed_loss(outputs, batch.y) * (self.trainer.world_size / batch.total)
        for term in self.extra_losses:
            value = term(outputs=outputs, y=batch.y, batch=batch, model=self.encoder, task=self)
            self.log(f"train/{term.name}", value, on_step=False, on_epoch=True, sync_dist=True)
            loss = loss + term.weight * value
        return loss

    def backward(self, loss: Tensor, *arguments: Any, **options: Any) -> None:
        """Lightning weighs accumulated batches alike, and as if none were missing. Weigh them by size."""
        trainer = self.trainer
        if (count := trainer.accumulate_grad_batches) > 1:
            sizes = getattr(trainer.train_dataloader, "sizes", None) or [1] * int(
                trainer.num_training_batches
            )
            index = trainer.fit_loop.epoch_loop.batch_idx
            group = sizes[: int(trainer.num_training_batches)][index - index % count :][:count]
            loss = loss * (count * sizes[index] / sum(group))
        super().backward(loss, *arguments, **options)

    def validation_step(self, batch: MiniBatch, batch_idx: int) -> None:
        self._gather(batch)

    def test_step(self, batch: MiniBatch, batch_idx: int) -> None:
        self._gather(batch)

    def _gather(self, batch: MiniBatch) -> None:
        outputs = self(batch)
        self._step.evaluated.append((outputs, batch.y, self.summed_loss(outputs, batch.y).view(1)))


@dataclass
class _StepState:
    """What changes from step to step. Setting an attribute of a module is slow."""

    loader: Loader | None = None
    scorer: Callable[[Tensor], Tensor] | None = None  # of a baseline, or of common neighbours
    batch_size: int | None = None
    evaluated: list[tuple[Tensor, Tensor, Tensor]] = field(default_factory=list)  # outputs, labels, loss
