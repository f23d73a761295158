"""A finished run, loaded from its folder and ready to apply."""

import copy
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import torch
from torch import Tensor

from hoplab.console import printable
from hoplab.data.datamodule import DataModule
from hoplab.data.links import without_non_links
from hoplab.data.splits import STAGES
from hoplab.errors import HoplabError
from hoplab.inference.applied import Applied
from hoplab.inference.link_predictions import find_pairs, link_scores_of, score_pairs, top_neighbours
from hoplab.inference.new_data import prepare_new, read_new
from hoplab.inference.own_labels import lacks_labels, with_own_labels
from hoplab.inference.predictions import label_predictions, label_scores, pair_predictions, seen_items
from hoplab.inference.stand_in import task_on_stand_in
from hoplab.runs.job import Run
from hoplab.runs.record import Record, read_stored_record
from hoplab.tasks import LinkTask, SupervisedTask, Task
from hoplab.training.assemble import task_for
from hoplab.training.checkpoints import load_weights, read_checkpoint
from hoplab.training.provenance import check_code, code_to_predict
from hoplab.training.safe_loading import require_harmless
from hoplab.training.seeding import keeping_random_state, seed_globally
from hoplab.training.sourcing import data_of_run

if TYPE_CHECKING:
    from hoplab.inference.clusters import Clustering
    from hoplab.inference.explanations import Explanation

DEFAULT_TOP = 10


@dataclass(frozen=True, eq=False)
class Trained(Applied):
    """A run's best weights, on the CPU, with its own data or, after `on`, with other data."""

    is_trusted: bool = False

    @keeping_random_state()
    def on(self, data: Any = None, *, with_labels: bool = False, **files: Any) -> "Trained":
        """Apply the run to a PyG or networkx graph, or to files or frames named as in training: `edges=`."""
        if data is None and not files:
            self.require_data()
            return self
        datamodule = self._read(data, files, with_labels)
        if lacks_labels(datamodule):
            with suppress(HoplabError):  # it has no label column, or one with other classes
                datamodule = datamodule if with_labels else self._read(data, files, with_labels=True)
            datamodule = with_own_labels(datamodule)
        return replace(self, task=self.task.on(datamodule))

    @torch.no_grad()
    @keeping_random_state()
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
    @keeping_random_state()
    def evaluate(self, data: Any = None, **files: Any) -> dict[str, dict[str, float]]:
        """The count and metrics of each part: of the run's split, or of `all` and `unseen` in other data."""
        self._require_predictor()
        run = self.on(data, with_labels=not isinstance(self.task, LinkTask), **files)
        if isinstance(task := run.task, LinkTask):
            return link_scores_of(task, self.training, knows_training=not self.has_stand_in)
        assert isinstance(task, SupervisedTask)
        own_parts = {stage: self.training.split[stage] for stage in STAGES}
        parts = own_parts if run.has_own_data else self._new_parts(task)
        return {name: label_scores(task, items) for name, items in parts.items()}

    def embed(self, layer: str = "hidden") -> pd.DataFrame:
        """A vector for each node or graph, indexed by id. A classifier's `output` layer gives its logits."""
        vectors = self.embeddings(layer).numpy()
        columns = [f"z{channel}" for channel in range(vectors.shape[1])]
        return pd.DataFrame(vectors, pd.Index(self.ids, name="id"), columns)

    @keeping_random_state()
    def cluster(self, k: int | None = None, **options: Any) -> "Clustering":
        """Group the embeddings by k-means. The options are `max_k`, `seed` and `layer`."""
        from hoplab.inference.clusters import cluster

        return cluster(self, k, **options)

    @keeping_random_state()
    def explain(self, **options: Any) -> "Explanation":
        """Rank the edges and features behind the prediction for one `node`, `graph`, `edge` or `link`."""
        from hoplab.inference.explanations import explain

        return explain(self, **options)

    @keeping_random_state()
    def export(self, folder: str | Path) -> None:
        """Write a copy that predicts on new data, and holds none of the rows that it was trained on."""
        from hoplab.inference.exporting import export

        export(replace(self, task=self.task.on(self.training)), Path(folder).expanduser())

    def _read(self, data: Any, files: Mapping[str, Any], with_labels: bool) -> DataModule:
        has_rows = not self.has_stand_in
        source = read_new(self.training.source, data, files, with_labels, has_rows, self.is_trusted)
        if isinstance(self.task, LinkTask):
            source = without_non_links(source)
        seed_globally(self.config["data"]["seed"])  # for random transforms
        return replace(self.training, dataset=prepare_new(source, self.training), source=source)

    def _new_parts(self, task: SupervisedTask) -> Mapping[str, Tensor]:
        labelled = task.datamodule.dataset.labelled
        if not len(labelled):
            raise HoplabError("The data has no labels to score against. Use `hoplab predict` for it.")
        seen = None if self.has_stand_in else seen_items(task, self.training)
        unseen = labelled if seen is None else labelled[~seen[labelled]]
        return {"all": labelled} | ({"unseen": unseen} if 0 < len(unseen) < len(labelled) else {})

    def _require_predictor(self) -> None:
        if not isinstance(self.task, SupervisedTask | LinkTask):
            raise HoplabError(
                f"A run with task={self.config['task']['name']} predicts nothing. "
                "Train with task=node, edge, graph or link."
            )


@keeping_random_state()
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
    checkpoint = read_checkpoint(folder, record)
    config, weights = checkpoint["config"], checkpoint["state_dict"]
    config["model"].pop("compile", None)  # it repays only training
    if not trust:
        require_harmless(config, has_model=model is not None)
    source = data_of_run(folder, record, config)
    if fitted := checkpoint.get("stand_in"):
        task, loss = task_on_stand_in(config, source, fitted, copy.deepcopy(model)), fitted["loss"]
    else:
        task, loss = task_for(config, source, copy.deepcopy(model)), record.metrics.get("val/loss")
        _require_same_data(task, record, folder)
    load_weights(task, weights, folder)
    if notice := check_code(code_to_predict(config, task, model), folder, record, task, weights, loss):
        print(printable(notice), file=sys.stderr)
    return Trained(folder, record, config, task.eval(), task.datamodule, weights, model, trust)


def _require_same_data(task: Task, record: Record, folder: Path) -> None:
    found = {"data": task.datamodule.source.fingerprint, "split": task.datamodule.split.fingerprint}
    for part, fingerprint in found.items():
        if record.fingerprints.get(part, fingerprint) != fingerprint:
            raise HoplabError(
                f"The {part} is not the one that {folder} was trained on. Use the same data, and the library "
                "versions in its result.json."
            )
