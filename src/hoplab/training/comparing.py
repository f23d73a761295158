"""What the cheap alternatives score on a run's own items."""

import json
from pathlib import Path
from typing import Any

from hoplab.caching import cached_folder
from hoplab.data.datamodule import DataModule
from hoplab.data.links import LinkSplit
from hoplab.files import write_atomically
from hoplab.hashing import digest
from hoplab.models.baseline import Heuristic, LabelPropagation, Scorer
from hoplab.runs.record import Row
from hoplab.tasks import LinkTask, SupervisedTask, Task
from hoplab.tasks.fitting import items_of

_FILE = "scores.json"


def baseline_scores(task: Task, stages: list[str], code: str) -> dict[str, Row]:
    """Runs that share a split, a graph, metrics and `code` find them in the cache."""
    if not isinstance(task, SupervisedTask | LinkTask):
        return {}
    datamodule = task.datamodule
    data, target = datamodule.dataset.data, datamodule.target
    given = [getattr(data, key, None) for key in ("edge_index", "edge_label_index", "y")]
    meaning = target and [target.kind, target.class_counts, target.positive_class]
    key = digest(*given, datamodule.split.fingerprint, meaning, list(task.metric_info), stages, code)

    def fill(folder: Path) -> list[Path]:
        write_atomically(folder / _FILE, json.dumps(_scores(task, stages)))
        return [folder / _FILE]

    return json.loads((cached_folder(f"baselines/{key}", fill) / _FILE).read_text())


def _scores(task: Task, stages: list[str]) -> dict[str, Row]:
    """They have no loss, as they are not fitted to one. A subclass's metrics may need its own outputs."""
    shipped: Any = LinkTask if isinstance(task, LinkTask) else SupervisedTask
    rows: dict[str, Row] = {}
    for name, score in _scorers(task.datamodule).items():
        for stage in stages:
            items, y = items_of(task.datamodule, stage)
            scores = shipped.scores(task, score(items), y)
            rows.setdefault(name, {}).update(
                {f"{stage}/{key}": float(value) for key, value in scores.items()}
            )
    return rows


def _scorers(datamodule: DataModule) -> dict[str, Scorer]:
    dataset, target = datamodule.dataset, datamodule.target
    if isinstance(datamodule.split, LinkSplit):
        return {name: Heuristic(name).scorer(dataset, None) for name in ("common_neighbours", "adamic_adar")}
    assert target is not None
    usual = target.outputs_for(target.mean_amounts(dataset.data.y[datamodule.split.train]).unsqueeze(0))
    scorers: dict[str, Scorer] = {
        "mean" if target.kind == "regression" else "majority": lambda items: usual.expand(len(items), -1)
    }
    if dataset.known_labels is not None:
        scorers["labelprop"] = LabelPropagation().scorer(dataset, target)
    return scorers
