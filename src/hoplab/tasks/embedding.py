"""Embeddings without labels: nodes that are close in the graph get similar vectors."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from hoplab.data.convert import apply_transforms
from hoplab.data.datamodule import DataModule, Setup
from hoplab.data.features import with_features
from hoplab.data.graph import Graph
from hoplab.data.loaders.blocks import Batch
from hoplab.data.loaders.epochs import Loader, close_pair_batches
from hoplab.data.splits import Split, split_items
from hoplab.data.summary import summarize
from hoplab.data.walks import PairSampler, Walker, hold_out_nodes
from hoplab.errors import choose
from hoplab.models.decoders import DECODERS
from hoplab.models.options import whole_number
from hoplab.models.readout import POOLINGS
from hoplab.ops import Segments
from hoplab.tasks.link import binary_loss
from hoplab.tasks.metrics import Scores
from hoplab.tasks.probe import PROBE_METRICS, score_embeddings
from hoplab.tasks.task import EncoderFactory, Task, Training


@dataclass(frozen=True, eq=False, kw_only=True)
class EmbedDataModule(DataModule):
    """Training reads `nodes`, which ignores labels. `split` is the probe's, or without labels the same."""

    walker: Walker
    nodes: Split
    seed: int  # of the held-out pairs

    @property
    def is_labelled(self) -> bool:
        return self.split is not self.nodes


class PairLoss(Scores):
    """The mean loss. The probe's metrics join it after training, so they cannot pick the best epoch."""

    count: Tensor

    def __init__(self, is_labelled: bool) -> None:
        super().__init__()
        self.is_labelled = is_labelled
        self.add_state("count", torch.tensor(0), dist_reduce_fx="sum")

    @property
    def names(self) -> list[str]:
        return [*(PROBE_METRICS if self.is_labelled else ()), "loss"]

    def update(self, logits: Tensor, y: Tensor, loss: Tensor) -> None:
        self.loss += loss
        self.count += len(y)

    def compute(self) -> dict[str, float]:
        return {"loss": self.loss.item() / self.count.item()}


class EmbedTask(Task):
    unit = "nodes"
    default_monitor = "val/loss"
    problem: EmbedDataModule

    def __init__(
        self,
        problem: EmbedDataModule,
        training: Training,
        make_encoder: EncoderFactory,
        objective: str = "walk",
        walk_length: int = 5,
        walks_per_node: int = 1,
        negatives: int = 1,
        decoder: str = "cosine",
        embedding_channels: int = 128,
        pooling: str = "mean",
    ) -> None:
        scores, metric = PairLoss(problem.is_labelled), "acc" if problem.is_labelled else "loss"
        super().__init__(problem, training, make_encoder(embedding_channels), scores, metric)
        self.decoder = choose("task.decoder", decoder, DECODERS)(embedding_channels)
        self.pool = choose("task.pooling", pooling, POOLINGS)
        lengths = {"walk": whole_number("task.walk_length", walk_length), "neighbour": None}
        self.pairs = PairSampler(
            problem.walker,
            problem.nodes,
            choose("task.objective", objective, lengths),
            whole_number("task.walks_per_node", walks_per_node),
            whole_number("task.negatives", negatives),
        )

    @staticmethod
    def pose(source: Graph, steps: Setup) -> EmbedDataModule:
        graph = apply_transforms(source, [*steps.pre_transform, *steps.transform])
        walker, seed = Walker(graph), steps.plan.seed
        nodes = hold_out_nodes(walker, seed)
        split = split_items(graph, steps.plan) if graph.y is not None and graph.num_classes > 1 else nodes
        return EmbedDataModule(
            with_features(graph, steps.normalize, steps.structure),
            split,
            source,
            walker=walker,
            nodes=nodes,
            seed=seed,
        )

    @property
    def monitors(self) -> list[str]:
        return ["val/loss"]

    def describe(self, name: str) -> str:
        sizes = " / ".join(f"{size:,}" for size in self.problem.nodes.sizes.values())
        probe = " / ".join(f"{size:,}" for size in self.problem.split.sizes.values())
        labels = f"{probe} labels for the probe" if self.problem.is_labelled else "no labels"
        line = f"{name}: {self.problem.graph.describe()}; pairs from {sizes} nodes; {labels}"
        return "\n".join([*summarize(self.problem.source), line])

    def batches(self, stage: str) -> Loader:
        is_training = stage == "train"
        return close_pair_batches(
            self.slicer,
            self.problem.nodes[stage],
            partial(self.pairs.draw, stage=stage),
            self.share,
            self.settings.batch_size,
            self.settings.seed if is_training else self.problem.seed,
            is_training,
        )

    def forward(self, batch: Batch) -> Tensor:
        return self.decoder(self.encode(batch.inputs), batch.pairs)

    def summed_loss(self, logits: Tensor, y: Tensor) -> Tensor:
        return binary_loss(logits, y)

    def embed(self) -> Tensor:
        """A vector for each node, or in a collection for each graph."""
        nodes, node_ptr = self.node_outputs(), self.problem.graph.node_ptr
        return (
            nodes if node_ptr is None else self.pool(nodes, Segments.between(node_ptr.int().to(self.device)))
        )

    def on_test_epoch_end(self) -> None:
        super().on_test_epoch_end()
        graph = self.problem.graph
        if self.problem.is_labelled and self.share.rank == 0:
            assert graph.y is not None
            results, self.scores.last_confusion = score_embeddings(
                self.embed(), graph.y, self.problem.split, graph.class_counts, self.settings.seed
            )
            self.results = results | self.results
