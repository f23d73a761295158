"""Leaving out the columns that give the label away, judged by the labels of the training part alone."""

import random
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import torch

from hoplab.data.dataset import Dataset
from hoplab.data.features import feature_matrix
from hoplab.data.giveaways import Cells, Finding, judge
from hoplab.data.splits import SplitPlan, split_items
from hoplab.data.targets import is_known
from hoplab.data.transforms import Transforms, apply_transforms
from hoplab.errors import HoplabError
from hoplab.ops import compact

_SAMPLE_PER_CLASS = 1_000


def without_leaks(source: Dataset, plan: SplitPlan, transforms: Transforms = ()) -> Dataset:
    """The data as if those columns had been ignored, which is what a run then stores and replays.

    The reader lists the columns to judge as `unjudged` in the encoding. The result has no such list, so a
    run's stored data is never judged again.
    """
    encoding = dict(source.encoding or {})
    if not (spans := encoding.pop("unjudged", None)) or source.target is None:
        return source
    dataset, rows = _transformed(source, transforms)
    if rows is None:
        note = "A transform replaced the nodes or the labels, so no column was checked for giving those away."
        return replace(source, encoding=encoding).noting(note)
    try:
        train = split_items(dataset, plan).train
    except HoplabError:  # training will say why
        return source
    train = train[rows[train] >= 0]
    rows, y = rows[train], dataset.data.y[train].reshape(len(train), -1)
    findings = dict(_findings(source, spans, rows.numpy(), y.numpy()))
    leaks = [name for name, finding in findings.items() if finding.is_certain]
    encoding["nodes"] = [entry for entry in encoding["nodes"] if entry["name"] not in leaks]
    source = replace(source, encoding=encoding).noting(*(_note(*pair) for pair in findings.items()))
    if not leaks:
        return source
    gone = np.concatenate([np.arange(*spans[name]["span"]) for name in leaks])
    kept = np.delete(np.arange(source.num_features), gone)
    if not len(kept):
        return replace(source.updated(x=None), feature_names=[])
    x = feature_matrix(source.data.x)[:, kept]
    x = compact(torch.from_numpy(np.ascontiguousarray(x)) if isinstance(x, np.ndarray) else x)
    return replace(source.updated(x=x), feature_names=[source.feature_names[n] for n in kept])


def leak_notes(source: Dataset) -> list[str]:
    return [note for note in source.notes if " the label away: in the training rows" in note]


def _transformed(source: Dataset, transforms: Transforms) -> tuple[Dataset, torch.Tensor | None]:
    """The data as training will split it, and a node of `source` for each item, or -1 for a new one."""
    rows = source.ptr[:-1] if source.level == "graph" else torch.arange(source.num_nodes)
    numbered = source if source.is_collection else source.updated(source_row=rows + 1)
    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng([]):  # so that random transforms draw the same again in training
        dataset = apply_transforms(numbered, transforms)
    random.setstate(states[0])
    np.random.set_state(states[1])
    rows = dataset.data.source_row - 1 if "source_row" in dataset.data else rows
    is_alike = dataset.target is source.target and dataset.level == source.level
    return dataset, rows if is_alike and len(rows) == dataset.num_items else None


def _findings(
    source: Dataset, spans: Mapping[str, Any], rows: np.ndarray, y: np.ndarray
) -> Iterator[tuple[str, Finding]]:
    """A sample clears most columns quickly, and all training rows confirm the rest."""
    assert source.encoding is not None and source.target is not None
    encoders = {entry["name"]: entry | spans.get(entry["name"], {}) for entry in source.encoding["nodes"]}
    x = feature_matrix(source.data.x)
    found: dict[str, Finding] = {}
    for labels, (label, classes) in zip(y.T, source.target.columns.items(), strict=True):
        known = is_known(torch.from_numpy(labels)).numpy()
        nodes, labels = rows[known], labels[known]
        sample = _sample(labels if classes else np.zeros(len(labels)))
        by_column = scipy.sparse.csc_array(x[nodes[sample]])
        check = partial(judge, label=label, classes=classes, num_columns=len(spans))
        for name in spans:
            part = slice(*spans[name]["span"])
            if name in found and found[name].is_certain:
                continue
            if not check(_cells(by_column[:, part], encoders[name]), labels[sample]):
                continue
            if source.level == "graph" and not _is_one_for_each_graph(source, x[:, part]):
                continue
            if finding := check(_cells(x[:, part][nodes], encoders[name]), labels):
                found[name] = finding
    yield from found.items()


def _sample(classes: np.ndarray) -> np.ndarray:
    order = np.random.default_rng(0).permutation(len(classes))
    order = order[classes[order].argsort(kind="stable")]
    return order[np.arange(len(order)) - np.searchsorted(classes[order], classes[order]) < _SAMPLE_PER_CLASS]


def _cells(block: Any, encoder: Mapping[str, Any]) -> Cells:
    """What the column held, as far as its features tell."""
    block = scipy.sparse.csr_array(block, dtype=float)
    if encoder["kind"] == "numbers" and len(encoder["log"]) == 1:
        dense = block.toarray()
        values = dense[:, 0] * encoder["scale"][0] + encoder["shift"][0]
        is_blank = dense[:, -1] > 0 if encoder["marks_gaps"] else np.zeros(len(dense), dtype=bool)
        values[np.abs(values) < 1e-6 * abs(encoder["shift"][0])] = 0  # features are rounded to 32 bits
        return Cells(np.sinh(values) if encoder["log"][0] else values, is_blank, is_amount=True)
    if "marks_gaps" in encoder:
        is_blank = (block[:, [-1]].toarray()[:, 0] > 0) & encoder["marks_gaps"]
    else:
        is_blank = (np.diff(block.indptr) == 0) & encoder["has_blanks"]
    if encoder["kind"] == "categories":
        return Cells(block @ np.arange(1, block.shape[1] + 1), is_blank, names=["rare", *encoder["values"]])
    if encoder["kind"] in ("text", "embeddings"):  # words that tell the class are what text is for
        return Cells(np.zeros(len(is_blank)), is_blank)
    return Cells(block @ np.random.default_rng(0).random(block.shape[1]), is_blank)


def _is_one_for_each_graph(source: Dataset, block: Any) -> bool:
    values = block @ np.arange(1.0, block.shape[1] + 1)
    return bool(np.allclose(values, values[source.ptr[:-1].numpy()].repeat(source.ptr.diff().numpy())))


def _note(name: str, finding: Finding) -> str:
    spelled = name if name.isidentifier() else f'"{name}"'
    if finding.is_certain:
        return (
            f"Left out the column {name!r}, which gives the label away: in the training rows, "
            f"{finding.reason}. If it is known beforehand, add {shlex.quote(f'data.keep={spelled}')}."
        )
    return (
        f"The column {name!r} may give the label away: in the training rows, {finding.reason}. "
        f"Unless it is known beforehand, add {shlex.quote(f'data.ignore={spelled}')}."
    )
