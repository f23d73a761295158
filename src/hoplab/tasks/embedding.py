"""Embeddings without labels: nodes that are close in the graph get similar vectors."""

from dataclasses import dataclass
from functools import partial

from torch import Tensor

from hoplab.data.datamodule import DataModule, Setup
from hoplab.data.dataset import Dataset
from hoplab.data.leaks import without_leaks
from hoplab.data.loaders.epochs import Batches
from hoplab.data.loaders.minibatch import MiniBatch
from hoplab.data.loaders.node_pairs import close_pair_batches
from hoplab.data.splits import Split, split_items
from hoplab.data.transforms import apply_transforms
from hoplab.data.walks import PairSampler, Walker, hold_out_nodes
from hoplab.errors import choose
from hoplab.metric_info import FRACTION, MetricInfo
from hoplab.models.construction import Part
from hoplab.models.decoders import link_decoder
from hoplab.models.readout import POOLINGS
from hoplab.ops import Segments
from hoplab.tasks.link import binary_loss
from hoplab.tasks.probe import PROBE_METRICS, score_embeddings
from hoplab.tasks.task import Task, TaskSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class EmbedDataModule(DataModule):
    """Training reads `nodes`, which ignores labels. `split` is the probe's, or without labels the same."""

    walker: Walker
    nodes: Split

    @property
    def is_labelled(self) -> bool:
        return self.split is not self.nodes


class EmbedTask(Task):
    """Labels only score the embeddings, after training, so they cannot pick the best epoch."""

    level, unit = "embed", "nodes"
    default_monitor = "val/loss"
    datamodule: EmbedDataModule

    def __init__(
        self,
        datamodule: EmbedDataModule,
        settings: TaskSettings,
        objective: str = "walk",
        walk_length: int = 5,
        walks_per_node: int = 1,
        negatives: int = 1,
        decoder: str | Part = "cosine",
        embedding_channels: int = 128,
        pooling: str = "mean",
    ) -> None:
        super().__init__(datamodule, settings, settings.model.build(datamodule.dataset, embedding_channels))
        self.decoder = link_decoder(decoder, embedding_channels)
        self.pool = choose("task.pooling", pooling, POOLINGS)
        length = choose("task.objective", objective, {"walk": walk_length, "neighbour": None})
        self.pairs = PairSampler(datamodule.walker, datamodule.nodes, length, walks_per_node, negatives)

    @staticmethod
    def pose(source: Dataset, setup: Setup) -> EmbedDataModule:
        source = without_leaks(source, setup.plan, [*setup.pre_transform, *setup.transform])
        dataset = apply_transforms(source, [*setup.pre_transform, *setup.transform])
        walker, setup = Walker(dataset.data), setup.settled(dataset)
        nodes = hold_out_nodes(walker, setup.plan.seed)
        has_classes = dataset.target is not None and sum(dataset.target.class_counts) > 1
        split = split_items(dataset, setup.plan) if has_classes and dataset.level != "edge" else nodes
        return EmbedDataModule(setup.with_inputs(dataset), split, source, setup, walker=walker, nodes=nodes)

    @property
    def metric_info(self) -> dict[str, MetricInfo]:
        return dict.fromkeys(PROBE_METRICS if self.datamodule.is_labelled else (), FRACTION)

    @property
    def monitors(self) -> list[str]:
        return [name for name in super().monitors if name.removeprefix("val/") not in PROBE_METRICS]

    def describe(self) -> str:
        sizes = " / ".join(f"{size:,}" for size in self.datamodule.nodes.sizes.values())
        probe = " / ".join(f"{size:,}" for size in self.datamodule.split.sizes.values())
        if self.datamodule.is_labelled:
            return f"pairs from {sizes} nodes; {probe} labels for the probe"
        labels = (
            "the probe reads only classes of nodes or graphs"
            if self.datamodule.dataset.target
            else "no labels"
        )
        return f"pairs from {sizes} nodes; {labels}"

    def batches(self, stage: str) -> Batches:
        is_training = stage == "train"
        return close_pair_batches(
            self.loader,
            self.datamodule.nodes[stage],
            partial(self.pairs.draw, stage=stage),
            self.shard,
            self.settings.batch_size,
            self.settings.seed if is_training else self.datamodule.setup.plan.seed,
            is_training,
        )

    def forward(self, batch: MiniBatch) -> Tensor:
        return self.decoder(self.encode(batch.inputs), batch.pairs)

    def summed_loss(self, logits: Tensor, y: Tensor) -> Tensor:
        return binary_loss(logits, y)

    def embed(self, layer: str = "hidden") -> Tensor:
        nodes, dataset = self.node_outputs(), self.datamodule.dataset
        if dataset.level != "graph":
            return nodes
        return self.pool(nodes, Segments.between(dataset.ptr.int().to(self.device), len(nodes)))

    def finish_evaluation(self, stage: str) -> dict[str, float]:
        results, dataset = super().finish_evaluation(stage), self.datamodule.dataset
        if stage != "test" or not self.datamodule.is_labelled or self.shard.rank:
            return results
        assert dataset.target is not None
        probed, self.confusion = score_embeddings(
            self.embed(),
            dataset.data.y,
            self.datamodule.split,
            dataset.target.class_counts,
            self.settings.seed,
        )
        return probed | results
