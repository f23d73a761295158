"""A finished run, loaded from its folder and ready to apply."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import torch
from torch import Tensor

from hoplab.config.keys import SHIPPED_MODULES, Config
from hoplab.data.dataset import Dataset
from hoplab.data.splits import STAGES
from hoplab.data.stored import read_stored_dataset
from hoplab.errors import HoplabError
from hoplab.inference.applied import Applied
from hoplab.inference.link_predictions import find_pairs, link_scores_of, score_pairs, top_neighbours
from hoplab.inference.new_data import prepare_new, read_new
from hoplab.inference.predictions import label_predictions, label_scores, pair_predictions, seen_items
from hoplab.inference.safe_loading import require_harmless
from hoplab.runs.job import Job, Run
from hoplab.runs.record import BEST_CHECKPOINT, read_stored_record
from hoplab.tasks import LinkTask, SupervisedTask
from hoplab.training.assemble import load_source, task_for
from hoplab.training.checkpoints import read_checkpoint

if TYPE_CHECKING:
    from hoplab.inference.clusters import Clustering
    from hoplab.inference.explanations import Explanation

DEFAULT_TOP = 10


class Trained(Applied):
    """A run's best weights, on the CPU, with its own data or, after `on`, with other data."""

    def on(self, data: Any = None, *, with_labels: bool = False, **files: Any) -> "Trained":
        """Apply the run to a PyG or networkx graph, or to files named as in training: `edges=`, `nodes=`."""
        if data is None and not files:
            return self
        source = read_new(self.training.source, data, files, with_labels)
        dataset = prepare_new(source, self.training)
        return replace(self, task=self.task.on(replace(self.training, dataset=dataset, source=source)))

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
        """Each item's predicted label; for a link run, scores of `pairs` or each node's `top` new links."""
        self._require_predictor()
        run = self.on(data, **files)
        if pairs is not None and (top is not None or ids is not None):
            raise HoplabError("Give pairs to score, or ask for the top new neighbours, not both.")
        task, names = run.task, None if ids is None else [str(name) for name in ids]
        chosen = None if names is None else run.dataset.find(names)
        if isinstance(task, LinkTask):
            if pairs is not None:
                return score_pairs(task, find_pairs(task.datamodule, pairs))
            return top_neighbours(task, DEFAULT_TOP if top is None else top, chosen)
        assert isinstance(task, SupervisedTask)
        if pairs is not None and task.level == "edge":
            return pair_predictions(task, find_pairs(task.datamodule, pairs))
        if pairs is not None or top is not None:
            raise HoplabError(
                f"Pairs and top neighbours need a run with task=link. This one labels {task.unit}."
            )
        table = label_predictions(task, self.training.split if run.has_own_data else None)
        if chosen is not None:  # an id is one item, or else the source of some edges or a graph of nodes
            table = table.iloc[chosen.numpy()] if "id" in table else table[table.iloc[:, 0].isin(names)]
        return table.reset_index(drop=True)

    @torch.no_grad()
    def evaluate(self, data: Any = None, **files: Any) -> dict[str, dict[str, float]]:
        """The count and metrics of each part: of the run's split, or of `all` and `unseen` in other data."""
        self._require_predictor()
        run = self.on(data, with_labels=not isinstance(self.task, LinkTask), **files)
        if isinstance(task := run.task, LinkTask):
            return link_scores_of(task, self.training)
        assert isinstance(task, SupervisedTask)
        own_parts = {stage: self.training.split[stage] for stage in STAGES}
        parts = own_parts if run.has_own_data else self._new_parts(task)
        return {name: label_scores(task, items) for name, items in parts.items()}

    def embed(self, layer: str = "hidden") -> pd.DataFrame:
        """A vector for each node or graph, indexed by id. A classifier's `output` layer gives its logits."""
        vectors = self.embeddings(layer).numpy()
        columns = [f"z{channel}" for channel in range(vectors.shape[1])]
        return pd.DataFrame(vectors, pd.Index(self.ids, name="id"), columns)

    def cluster(self, k: int | None = None, **options: Any) -> "Clustering":
        """Group the embeddings by k-means. The options are `max_k`, `seed` and `layer`."""
        from hoplab.inference.clusters import cluster

        return cluster(self, k, **options)

    def explain(self, **options: Any) -> "Explanation":
        """Rank the edges and features behind the prediction for one `node`, `graph`, `edge` or `link`."""
        from hoplab.inference.explanations import explain

        return explain(self, **options)

    def _new_parts(self, task: SupervisedTask) -> Mapping[str, Tensor]:
        labelled = task.datamodule.dataset.labelled
        if not len(labelled):
            raise HoplabError("The data has no labels to score against. Use `hoplab predict` for it.")
        seen = seen_items(task, self.training)
        unseen = labelled if seen is None else labelled[~seen[labelled]]
        return {"all": labelled} | ({"unseen": unseen} if 0 < len(unseen) < len(labelled) else {})

    def _require_predictor(self) -> None:
        if not isinstance(self.task, SupervisedTask | LinkTask):
            raise HoplabError(
                f"A run with task={self.config['task']['name']} predicts nothing. "
                "Train with task=node, edge, graph or link."
            )


def load(run: str | Path | Run, trust: bool = False, model: Any = None) -> Trained:
    """Load a run's best weights.

    Args:
        run: Its folder, or what `hoplab.train` returned.
        trust: Let its config name any code, such as your own layers.
        model: The module or class that was given to `hoplab.train`. A module is copied, and not changed.
    """
    model = run.model if model is None and isinstance(run, Run) else model
    folder = run.folder if isinstance(run, Run) else Path(run).expanduser()
    record = read_stored_record(folder)
    checkpoint = read_checkpoint(folder / BEST_CHECKPOINT)
    config, weights = checkpoint["config"], checkpoint["state_dict"]
    config["model"].pop("compile", None)  # it repays only training
    if not trust:
        require_harmless(config, has_model=model is not None)
    source = _training_data(folder, config)
    with torch.random.fork_rng(devices=[]):  # building seeds torch, which is not the caller's wish
        task = task_for(config, source, copy.deepcopy(model))
    found = {"data": source.fingerprint, "split": task.datamodule.split.fingerprint}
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
    return Trained(folder, record, config, task.eval(), task.datamodule)


def _training_data(folder: Path, config: Config) -> Dataset:
    if stored := read_stored_dataset(folder):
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
    return load_source(Job({"data": options, "task": config["task"]}))
