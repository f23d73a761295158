"""Which runs solve the same problem, so that their scores can be compared, and what to call it."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from hoplab.compare.collect import StoredRun
from hoplab.compare.differences import differing_keys, short_names, show
from hoplab.config.keys import flatten, setting

_SPLIT_NAMES = {
    "public": "public split",
    "fractions": "random split",
    "per_class": "per-class split",
    "file": "given split",
}


def problem(run: StoredRun, metric: str | None) -> tuple[str, ...]:
    """Scores are comparable only where all of this is equal. A search's trials keep to themselves."""
    prints = run.record.fingerprints
    if "data" in prints and "protocol" in prints:
        data = prints["data"] + prints["protocol"]
    else:
        data = json.dumps(setting(run.record.config).get("data"), sort_keys=True)
    metric, target = metric or run.record.metric, run.record.target
    # AUROC is the same for either of two classes, and so are the scores that have no positive class.
    classes = (run.record.confusion or {}).get("classes")
    is_symmetric = metric == "auroc" and (not isinstance(classes, list) or len(classes) == 2)
    positive = None if is_symmetric or metric in ("acc", "f1", "loss") else target.get("positive")
    # Each task's class has a loss of its own.
    loss = (
        [run.config.get(key) for key in ("task._target_", "task.class_weight")] if metric == "loss" else None
    )
    return _level(run), repr([target.get("kind"), positive, loss]), data, metric, run.study or ""


def _level(run: StoredRun) -> str:
    """A subclass of a task has its parent's."""
    return str(run.record.target.get("level") or run.config.get("task.name") or "")


def titles(problems: Sequence[Sequence[StoredRun]]) -> list[str]:
    """A distinct title for the runs of each problem."""
    names = [_title(runs[0]) for runs in problems]
    namesakes = defaultdict(list)
    for index, name in enumerate(names):
        namesakes[name].append(index)
    for alike in (indices for indices in namesakes.values() if len(indices) > 1):
        for index, details in zip(alike, _details([problems[index] for index in alike]), strict=True):
            names[index] += f" ({details})"
    return names


def _title(run: StoredRun) -> str:
    kind = str(run.record.split.get("kind", ""))
    split = f"{run.record.split.get('folds')}-fold" if kind == "kfold" else _SPLIT_NAMES.get(kind, kind)
    rest = [f"search {run.study}"] if run.study else [_level(run), split]
    return " · ".join(str(part) for part in [run.config.get("data.name"), *rest] if part) or "Runs"


def _details(problems: Sequence[Sequence[StoredRun]]) -> list[str]:
    details = _describe([_shared_config(runs) for runs in problems])
    if len(set(details)) == len(details):
        return details
    # The configs agree, so the files behind them were edited between the runs.
    prints = [runs[0].record.fingerprints for runs in problems]
    hashes = _describe([{name: entry.get(name, "")[:8] for name in ("data", "protocol")} for entry in prints])
    return [", ".join(filter(None, parts)) for parts in zip(details, hashes, strict=True)]


def _describe(traits: Sequence[dict[str, Any]]) -> list[str]:
    shared = [key for key in differing_keys(traits) if all(key in entry for entry in traits)]
    names = short_names(shared)
    return [", ".join(f"{names[key]}={show(entry, key)}" for key in shared) for entry in traits]


def _shared_config(runs: Sequence[StoredRun]) -> dict[str, Any]:
    first = flatten(setting(runs[0].record.config))
    return {"metric": runs[0].record.metric, "kind": runs[0].record.target.get("kind")} | {
        key: value
        for key, value in first.items()
        if key.startswith(("data.", "task.")) and all(run.config.get(key) == value for run in runs)
    }
