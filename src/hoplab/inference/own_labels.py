"""Data that has none of the training nodes gives its own labels to a model that reads some."""

from dataclasses import replace

import torch
from torch import Tensor

from hoplab.data.datamodule import DataModule
from hoplab.data.dataset import KnownLabels
from hoplab.data.label_inputs import FOLDS, Spreading, folds_of, labels_of, with_last_columns
from hoplab.tasks import SupervisedTask


def lacks_labels(datamodule: DataModule) -> bool:
    known = datamodule.dataset.known_labels
    return datamodule.setup.reads_labels and known is not None and not known.ends.numel()


def with_own_labels(datamodule: DataModule) -> DataModule:
    dataset = datamodule.dataset
    if not len(items := dataset.labelled):
        note = (
            "The model reads nearby labels, and this data has none that it knows. It predicts from the rest."
        )
        return replace(datamodule, dataset=dataset.noting(note))
    note = (
        f"The model reads nearby labels, and takes this data's {len(items):,}. Those {dataset.level}s are "
        f"predicted in {FOLDS} parts, each with its own labels hidden."
    )
    return _reading(replace(datamodule, dataset=dataset.noting(note)), items)


def outputs_of(task: SupervisedTask, items: Tensor | None = None) -> Tensor:
    """`task.predict`, but no item is predicted from a label of its own that the data gave."""
    datamodule, outputs = task.datamodule, task.predict(items)
    if (known := datamodule.dataset.known_labels) is None or known.items is None:
        return outputs
    items = torch.arange(len(outputs)) if items is None else items
    folds = folds_of(len(known.items))
    for fold in folds.unique():
        if (is_hidden := torch.isin(items, known.items[folds == fold])).any():
            outputs[is_hidden] = task.on(_reading(datamodule, known.items[folds != fold])).predict(
                items[is_hidden]
            )
    return outputs


def _reading(datamodule: DataModule, items: Tensor) -> DataModule:
    dataset, target = datamodule.dataset, datamodule.target
    assert target is not None and isinstance(dataset.known_labels, KnownLabels)
    known = labels_of(dataset, target, items, dataset.known_labels.prior)
    dataset = replace(dataset, known_labels=replace(known, items=items))
    if "labels" in datamodule.setup.derived:
        dataset = dataset.updated(x=with_last_columns(dataset.data.x, Spreading.of(dataset).features()))
    return replace(datamodule, dataset=dataset)
