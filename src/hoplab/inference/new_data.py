"""Data that a run has never seen, made to look as its training data did."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from hoplab.data.convert import join_graphs
from hoplab.data.datamodule import DataModule
from hoplab.data.dataset import Dataset
from hoplab.data.datasets.sources import is_networkx, refuse_column_options
from hoplab.data.features import with_features
from hoplab.data.tables.given_frames import frames_in
from hoplab.data.tables.reader import read_new_dataset
from hoplab.data.targets.guessing import read_like
from hoplab.data.transforms import apply_transforms
from hoplab.data.validation import check_dataset
from hoplab.errors import HoplabError
from hoplab.inference.recognition import with_known_identities, with_known_labels
from hoplab.ops import as_features, compact


def read_new(
    own: Dataset, data: Any, files: Mapping[str, Any], with_labels: bool, has_rows: bool, is_trusted: bool
) -> Dataset:
    """`has_rows` says that `own` is the run's real data, which new nodes may join."""
    if frames := frames_in(data, bool((own.encoding or {}).get("is_molecular"))):
        data, files = None, {**files, **frames}
    if data is not None and not is_networkx(data):
        refuse_column_options(files)
        dataset = _like(
            own, data if isinstance(data, Dataset) else join_graphs(data, own.is_collection), with_labels
        )
    elif own.encoding is None:
        raise HoplabError(
            "The run was not trained on files, so it has no encoding to read new ones with. "
            "In Python, pass PyG data with the same features: hoplab.load(RUN).predict(data)."
        )
    else:
        is_lone = own.is_collection and data is not None and not isinstance(data, list | tuple)
        dataset = read_new_dataset(own, files, [data] if is_lone else data, with_labels, has_rows, is_trusted)
    if dataset.is_collection != own.is_collection:
        raise HoplabError(
            f"The run was trained on {'many graphs' if own.is_collection else 'one graph'}. Give it the same."
        )
    check_dataset(dataset)
    return dataset


def prepare_new(source: Dataset, training: DataModule) -> Dataset:
    setup = training.setup
    return with_trained_features(apply_transforms(source, [*setup.pre_transform, *setup.transform]), training)


def with_trained_features(dataset: Dataset, training: DataModule) -> Dataset:
    own, derived = training.dataset, training.num_derived_features
    if derived and dataset.num_features == own.num_features:  # as in `run.graph`
        x = as_features(dataset.data.x)
        dataset = dataset.updated(
            x=compact(x[:, :-derived].clone() if torch.is_tensor(x) else x.to_scipy()[:, :-derived])
        )
    if dataset.data.x is None and own.has_identities:
        dataset = with_known_identities(dataset, own)
    elif dataset.data.x is None and training.source.data.x is not None:
        raise HoplabError("The run was trained on node features, but the data has none. Give it the same.")
    else:
        dataset = with_features(dataset, training.setup.normalize, "degree")
    if training.setup.reads_labels:
        dataset = with_known_labels(dataset, own)
    dataset = training.setup.with_extras(dataset, training.target)
    for what, had, has in [
        ("node", own.num_features - derived, dataset.num_features - derived),
        ("edge", own.num_edge_features, dataset.num_edge_features if own.num_edge_features else 0),
    ]:
        if had != has:
            raise HoplabError(
                f"The run was trained on {had:,} {what} features, but the data has {has:,}. Give it the same."
            )
    inputs = training.setup.model_inputs
    if missing := [key for key in own.further_keys if key in (inputs or ()) and key not in dataset.data]:
        raise HoplabError(f"The run was trained with {missing[0]}, but the data has none. Give it the same.")
    dataset = replace(dataset, has_adj_t=own.has_adj_t)
    return dataset if own.num_edge_features else dataset.updated(edge_attr=None)


def _like(own: Dataset, dataset: Dataset, with_labels: bool) -> Dataset:
    """With the items and the classes of training."""
    data, target = dataset.data, own.target
    y = read_like(data.y, target) if with_labels and target and data.y is not None else None
    if y is not None and dataset.level != own.level:
        raise HoplabError(
            f"The run predicts labels of {own.level}s, and the data has those of {dataset.level}s."
        )
    if own.level == "edge" and "edge_label_index" not in data:
        features = data.edge_attr if "edge_label_attr" in own.data else None
        dataset = dataset.updated(edge_label_index=data.edge_index, edge_label_attr=features)
    return replace(
        dataset.updated(y=y), target=None if y is None else target, level=own.level, public_splits=None
    )
