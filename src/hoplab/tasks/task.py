"""What all tasks share: the steps, the optimizer and one row of results per epoch."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import Optimizer

from hoplab.data.datamodule import DataModule, Setup
from hoplab.data.graph import UNLABELLED, Graph
from hoplab.data.loaders.blocks import Batch, Slicer, Subgraph
from hoplab.data.loaders.epochs import Loader, Shard
from hoplab.data.loaders.sampling import plan_sampling
from hoplab.data.stored import store_graph
from hoplab.data.summary import summarize
from hoplab.errors import HoplabError
from hoplab.models import Encoder
from hoplab.ops import recurring_shapes
from hoplab.tasks.metrics import Scores
from hoplab.tasks.shared_pass import SharedPass

# Given the output width that a task needs, or None for the hidden state.
EncoderFactory = Callable[[int | None], Encoder]


@dataclass(frozen=True)
class Training:
    make_optimizer: Callable[[Iterable[torch.nn.Parameter]], Optimizer]
    batch_size: int | None = None
    seed: int = 0
    fanout: Sequence[int] | None = None  # neighbours to sample at each hop


class Task(pl.LightningModule):
    """A subclass says how to pose its problem, batch it, and turn a batch into logits."""

    unit: ClassVar[str]  # what is being predicted: nodes, graphs or links
    default_monitor: ClassVar[str | None] = None  # if not the headline metric on validation data

    def __init__(
        self, problem: DataModule, training: Training, encoder: Encoder, scores: Scores, metric: str
    ) -> None:
        super().__init__()
        self.problem, self.settings = problem, training
        self.encoder, self.scores, self.default_metric = encoder, scores, metric
        # `self.log` costs more than a small model's epoch, so results are gathered here instead.
        self.results: dict[str, float] = {}
        self._losses: list[Tensor] = []
        self._items_seen = 0
        self._shared_pass: SharedPass | None = None
        self.sampling = plan_sampling(
            problem.graph, encoder, training.batch_size, training.fanout, training.seed
        )

    def __setattr__(self, name: str, value: Any) -> None:
        # Lightning sets this twice for every hook, and a module's checks would take 7% of a small epoch.
        if name == "_current_fx_name":
            vars(self)[name] = value
        else:
            super().__setattr__(name, value)

    @property
    def monitors(self) -> list[str]:
        """What can pick the best epoch."""
        return [f"val/{name}" for name in self.scores.names]

    @staticmethod
    def pose(source: Graph, steps: Setup) -> DataModule:
        raise NotImplementedError

    def batches(self, stage: str) -> Loader:
        raise NotImplementedError

    def summed_loss(self, logits: Tensor, y: Tensor) -> Tensor:
        if y.dim() == 1:
            return F.cross_entropy(logits, y, reduction="sum")
        columns = zip(logits.split(self.problem.graph.class_counts, dim=1), y.T, strict=True)
        losses = [F.cross_entropy(*column, ignore_index=UNLABELLED, reduction="sum") for column in columns]
        return torch.stack(losses).mean()

    def describe(self, name: str) -> str:
        """What is printed before training."""
        split = self.problem.split
        sizes = " / ".join(f"{size:,}" for size in split.sizes.values())
        kind = {"fractions": "random split", "per_class": "random split by class", "kfold": "k-fold"}
        which = f", data.fold={split.fold} of {split.folds}" if split.folds > 1 else ""
        how = kind.get(split.kind, f"{split.kind} split") + which
        source = self.problem.source
        if split.kind == "public" and not source.is_shipped:
            how = f"given split{which}"
        shown = source if source.notes and source.x is None else self.problem.graph
        return "\n".join([*summarize(source), f"{name}: {shown.describe()}; {sizes} {self.unit} ({how})"])

    def store_data(self, folder: Path) -> None:
        """Put into a starting run's folder what it takes to use the model without the original data."""
        if not self.problem.source.is_shipped:
            store_graph(self.problem.source, folder)

    def on(self, problem: DataModule) -> Self:
        """The same weights, applied to other data."""
        task = copy.copy(self)
        task.problem = problem
        vars(task).pop("slicer", None)
        return task

    def node_outputs(self, nodes: Tensor | None = None) -> Tensor:
        """The encoder's outputs for `nodes`, or for all nodes."""
        if nodes is None and not self.sampling:
            return self.encode(self.slicer.whole())
        nodes = torch.arange(self.problem.graph.num_nodes) if nodes is None else nodes
        return self.encode(self.slicer.around(nodes, training=False))

    def item_logits(self, items: Tensor) -> Tensor:
        """The logits of these nodes or graphs, computed just as evaluation does."""
        return self.node_outputs(items)

    def encode(self, inputs: Subgraph) -> Tensor:
        is_batched = self.sampling or self.problem.graph.is_collection
        with nullcontext() if is_batched else recurring_shapes():
            out = self._shared_pass(inputs) if self._shared_pass else self.encoder(inputs.x, inputs.blocks)
        return out if inputs.rows is None else out.index_select(0, inputs.rows)

    @cached_property
    def slicer(self) -> Slicer:
        return Slicer(
            self.problem.graph, self.encoder, self.device, next(self.parameters()).dtype, self.sampling
        )

    @property
    def share(self) -> Shard:
        return Shard(self.trainer.global_rank, self.trainer.world_size) if self._trainer else Shard()

    def configure_optimizers(self) -> Optimizer:
        return self.settings.make_optimizer(self.parameters())

    def train_dataloader(self) -> Loader:
        return self.batches("train")

    def val_dataloader(self) -> Loader:
        return self.batches("val")

    def test_dataloader(self) -> Loader:
        return self.batches("test")

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch  # it was built there

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss = self.summed_loss(self(batch), batch.y)
        self._losses.append(loss.detach())
        self._items_seen += batch.total
        # DDP averages over ranks, so this makes the gradient that of the mean over all ranks' items.
        return loss * (self.trainer.world_size / batch.total)

    def on_train_start(self) -> None:
        self._shared_pass = SharedPass(self.encoder) if self.trainer.world_size == 1 else None

    def on_train_end(self) -> None:
        self._shared_pass = None

    def on_train_epoch_start(self) -> None:
        self.results = {}

    def on_train_epoch_end(self) -> None:
        loss = self.trainer.strategy.reduce(torch.stack(self._losses).sum(), reduce_op="sum")
        self.results = {"train/loss": float(loss) / self._items_seen, **self.results}
        self._losses, self._items_seen = [], 0
        for name, value in self.results.items():
            if not math.isfinite(value) and name.endswith("loss"):
                raise HoplabError(
                    f"{name} became {value} in epoch {self.current_epoch}. "
                    "Lower optimizer.lr, set trainer.gradient_clip_val=1, or scale the features."
                )

    def on_validation_model_zero_grad(self) -> None:
        """Gradients are cleared before the next step, so Lightning need not walk every module now."""

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        logits = self(batch)
        self.scores.update(logits, batch.y, self.summed_loss(logits, batch.y))

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def on_validation_epoch_end(self) -> None:
        self._finish_evaluation("val")

    def on_test_epoch_end(self) -> None:
        self._finish_evaluation("test")

    def _finish_evaluation(self, stage: str) -> None:
        scores: Any = self.scores.compute()
        self.results = {f"{stage}/{name}": value for name, value in scores.items()}
        self.scores.reset()
