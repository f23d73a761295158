"""A finished run, loaded from its folder and ready to apply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import torch
from torch import Tensor

from hoplab.config.keys import Config
from hoplab.data.datamodule import DataModule
from hoplab.data.datasets.sources import SHIPPED_MODULES
from hoplab.data.graph import Graph
from hoplab.data.splits import STAGES
from hoplab.data.stored import read_stored_graph
from hoplab.errors import HoplabError
from hoplab.inference.embeddings import embed
from hoplab.inference.link_predictions import link_scores_of, score_pairs, top_neighbours
from hoplab.inference.new_data import prepare_new, read_new
from hoplab.inference.predictions import class_predictions, class_scores_of
from hoplab.inference.safe_loading import require_harmless
from hoplab.runs.job import Job, Run
from hoplab.runs.record import BEST_CHECKPOINT, Record, read_stored_record
from hoplab.tasks import GraphTask, LinkTask, NodeTask, Task
from hoplab.training.assemble import build_preparation, load_source, task_for
from hoplab.training.checkpoints import read_checkpoint

if TYPE_CHECKING:
    from hoplab.inference.clusters import Clustering
    from hoplab.inference.explanations import Explanation

DEFAULT_TOP = 10


@dataclass(frozen=True, eq=False)
class Trained:
    """A run's best weights, on the CPU, with its own data or, after `on`, with other data."""

    folder: Path
    record: Record
    config: Config
    task: Task
    training: DataModule  # the data and the split that it was trained on

    @property
    def graph(self) -> Graph:
        """What the model sees. For a run's own links, that leaves out the held-out ones."""
        return self.task.problem.graph

    @property
    def ids(self) -> list[str]:
        """The user's id of each node, or in a collection of each graph."""
        return self.graph.ids

    @property
    def feature_names(self) -> list[str]:
        return self.graph.feature_names or [f"x[{n}]" for n in range(self.graph.num_features)]

    @property
    def class_names(self) -> list[str]:
        return self.training.graph.class_names

    @property
    def has_own_data(self) -> bool:
        return self.task.problem is self.training

    @torch.no_grad()
    def node_outputs(self) -> Tensor:
        """The encoder's output for each node: logits in a node task, and embeddings in the others."""
        return self.task.node_outputs()

    def on(self, data: Any = None, *, with_labels: bool = False, **files: Any) -> "Trained":
        """Apply the run to a PyG or networkx graph, or to files named as in training: `edges=`, `nodes=`."""
        if data is None and not files:
            return self
        source = read_new(self.training.source, data, files, with_labels)
        graph = prepare_new(source, self.training, build_preparation(self.config["data"]))
        return replace(self, task=self.task.on(replace(self.training, graph=graph, source=source)))

    @torch.no_grad()
    def predict(
        self,
        data: Any = None,
        *,
        pairs: str | Path | Sequence[tuple[Any, Any]] | None = None,
        top: int | None = None,
        ids: Sequence[Any] | None = None,
        **files: Any,
    ) -> pd.DataFrame:
        """Each node's or graph's class; for a link run, scores of `pairs` or each node's `top` new links."""
        self._require_predictor()
        run = self.on(data, **files)
        if pairs is not None and (top is not None or ids is not None):
            raise HoplabError("Give pairs to score, or ask for the top new neighbours, not both.")
        chosen = None if ids is None else run.graph.find([str(name) for name in ids])
        if isinstance(run.task, LinkTask):
            if pairs is not None:
                return score_pairs(run.task, pairs)
            return top_neighbours(run.task, DEFAULT_TOP if top is None else top, chosen)
        if pairs is not None or top is not None:
            raise HoplabError(
                f"Pairs and top neighbours need a run with task=link. This one classifies {run.task.unit}."
            )
        table = class_predictions(
            run.task, self.training.graph, self.training.split if run.has_own_data else None
        )
        return table if chosen is None else table.iloc[chosen.numpy()].reset_index(drop=True)

    @torch.no_grad()
    def evaluate(self, data: Any = None, **files: Any) -> dict[str, dict[str, float]]:
        """The count and metrics of each part: of the run's split, or of `all` and `unseen` in other data."""
        self._require_predictor()
        is_link = isinstance(self.task, LinkTask)
        run = self.on(data, with_labels=not is_link, **files)
        if isinstance(run.task, LinkTask):
            return link_scores_of(run.task, self.training, build_preparation(self.config["data"]))
        parts = (
            {stage: self.training.split[stage] for stage in STAGES} if run.has_own_data else run._new_parts()
        )
        return {name: class_scores_of(run.task, items) for name, items in parts.items()}

    def embed(self, layer: str = "hidden") -> pd.DataFrame:
        """A vector for each node or graph, indexed by id. A classifier's `output` layer gives its logits."""
        vectors = embed(self.task, layer).numpy()
        columns = [f"z{channel}" for channel in range(vectors.shape[1])]
        return pd.DataFrame(vectors, pd.Index(self.ids, name="id"), columns)

    def cluster(self, k: int | None = None, **options: Any) -> "Clustering":
        """Group the embeddings by k-means. The options are `max_k`, `seed` and `layer`."""
        from hoplab.inference.clusters import cluster

        return cluster(self, k, **options)

    def explain(self, **options: Any) -> "Explanation":
        """Rank the edges and features behind the prediction for one `node`, `graph` or `link`."""
        from hoplab.inference.explanations import explain

        return explain(self, **options)

    def _new_parts(self) -> Mapping[str, Tensor]:
        labelled, own = self.graph.labelled, self.training
        if not len(labelled):
            raise HoplabError("The data has no labels to score against. Use `hoplab predict` for it.")
        if self.graph.packed_ids is None or own.graph.packed_ids is None:
            return {"all": labelled}
        seen = torch.isin(own.graph.places(self.ids)[labelled], torch.cat([own.split.train, own.split.val]))
        return {"all": labelled} | ({"unseen": labelled[~seen]} if seen.any() and not seen.all() else {})

    def _require_predictor(self) -> None:
        if not isinstance(self.task, NodeTask | GraphTask | LinkTask):
            raise HoplabError(
                f"A run with task={self.config['task']['name']} predicts nothing. "
                "Train with task=node, task=graph or task=link."
            )


def load(run: str | Path | Run, trust: bool = False) -> Trained:
    """Load a run's best weights. With `trust`, its config may name any code, such as your own layers."""
    folder = run.folder if isinstance(run, Run) else Path(run).expanduser()
    record = read_stored_record(folder)
    checkpoint = read_checkpoint(folder / BEST_CHECKPOINT)
    config, weights = checkpoint["config"], checkpoint["state_dict"]
    if not trust:
        require_harmless(config)
    source = _training_data(folder, config)
    with torch.random.fork_rng(devices=[]):  # building seeds torch, which is not the caller's wish
        task = task_for(config, source)
    found = {"data": source.fingerprint, "split": task.problem.split.fingerprint}
    for part, fingerprint in found.items():
        if record.fingerprints.get(part, fingerprint) != fingerprint:
            raise HoplabError(
                f"The {part} is not the one that {folder} was trained on. Use the same data, and the library "
                "versions in its result.json."
            )
    if any(weight.dtype == torch.float64 for weight in weights.values()):
        task.double()
    try:
        task.load_state_dict(weights)
    except RuntimeError:
        raise HoplabError(
            f"The weights in {folder} do not fit its model. Use the code and the versions in its result.json."
        ) from None
    return Trained(folder, record, config, task.eval(), task.problem)


def _training_data(folder: Path, config: Config) -> Graph:
    if stored := read_stored_graph(folder):
        return stored
    data = config["data"]
    module, _, name = str(data["_target_"]).rpartition(".")
    found = vars(import_module(module)).get(name) if module in SHIPPED_MODULES else None
    if getattr(found, "__module__", "") != module or name.startswith("_") or data.get("split_file"):
        raise HoplabError(f"{folder} has lost its data-*.npz file. Copy the whole folder.")
    # Nothing is fetched from an address that a run names, and nothing more is built.
    options = {
        key: value for key, value in data.items() if key != "url" and not isinstance(value, dict | list)
    }
    return load_source(Job({"data": options}))
