"""A run's best weights, with the data that they are applied to."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from hoplab.config.keys import Config
from hoplab.data.datamodule import DataModule
from hoplab.data.dataset import Dataset, pack_ids
from hoplab.data.features import feature_names
from hoplab.data.selection import Collator
from hoplab.errors import HoplabError, unknown
from hoplab.runs.record import Record
from hoplab.tasks import Task
from hoplab.training.seeding import keeping_random_state

LAYERS = ("hidden", "output")


@dataclass(frozen=True, eq=False)
class Applied:
    folder: Path
    record: Record
    config: Config
    task: Task
    training: DataModule  # the data and the split that it was trained on
    weights: dict[str, Any]
    model: Any = None  # as it was given in Python

    @property
    def has_stand_in(self) -> bool:
        """Whether `training` is made up, as in an export."""
        return self.record.is_export and not self.training.source.is_shipped

    def require_data(self) -> None:
        if self.has_stand_in and self.has_own_data:
            raise HoplabError(
                f"{self.folder} is an export, which has no data of its own. "
                "Give it some, as in data.edges=FILE."
            )

    @property
    def dataset(self) -> Dataset:
        self.require_data()
        return self.task.datamodule.dataset

    @cached_property
    def graph(self) -> Data:
        """What the model sees, as a PyG `Data` or `Batch`. A run's own held-out links are not in it."""
        dataset = self.dataset
        return Collator(dataset)(torch.arange(dataset.num_graphs)) if dataset.is_collection else dataset.data

    @cached_property
    def embedded(self) -> Dataset:
        """The data with an item for each embedding: graphs, or else all nodes as one graph."""
        dataset = self.dataset
        if dataset.level == "graph" or (dataset.level == "node" and not dataset.is_collection):
            return dataset
        names = dataset.item_names("node").values()
        ids = ["/".join(map(str, parts)) for parts in zip(*names, strict=True)]
        has_labels = dataset.level == "node"
        data = dataset.updated(ptr=None, y=dataset.data.y if has_labels else None).data
        return Dataset(data, dataset.target if has_labels else None, packed_ids=pack_ids(ids))

    @property
    def ids(self) -> list[str]:
        """The user's id of each node or graph. A node of a collection is GRAPH/POSITION."""
        return self.embedded.ids

    @property
    def feature_names(self) -> list[str]:
        return feature_names(self.dataset)

    @property
    def class_names(self) -> list[str]:
        target = self.training.dataset.target
        return target.class_names if target else []

    @property
    def has_own_data(self) -> bool:
        return self.task.datamodule is self.training

    @torch.no_grad()
    @keeping_random_state()
    def node_outputs(self) -> Tensor:
        """The backbone's output for each node: logits in a node task, and embeddings in the others."""
        self.require_data()
        return self.task.node_outputs()

    @torch.no_grad()
    @keeping_random_state()
    def embeddings(self, layer: str = "hidden") -> Tensor:
        """A row for each of `ids`. A task with labels on those gives its last hidden state or outputs."""
        if layer not in LAYERS:
            raise unknown("layer", layer, LAYERS)
        self.require_data()
        vectors = self.task.embed(layer)
        if not vectors.isfinite().all():
            raise HoplabError(
                "The embeddings hold NaN or infinite values. Scale the features, or train again."
            )
        return vectors
