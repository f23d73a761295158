"""What to tell the user about their data."""

from collections.abc import Collection

import numpy as np
import scipy.sparse
from torch import Tensor

from hoplab.data.datamodule import DataModule, served_tasks
from hoplab.data.dataset import Dataset
from hoplab.data.targets import UNLABELLED, is_known

_SHOWN_CLASSES = 10
_DERIVED = {"structure": "degrees and clustering", "labels": "the training labels nearby"}


def summarize(dataset: Dataset) -> list[str]:
    """How a user's data was understood. A named data set has no such lines."""
    if dataset.is_shipped:
        return []
    lines = [*dataset.notes, *describe_labels(dataset)]
    if dataset.data.x is None:
        lines.append("There are no features, so the model learns from the structure.")
    return lines


def inspection(dataset: Dataset, name: str) -> list[str]:
    tasks = ", ".join(f"task={task}" for task in served_tasks(dataset)) or "no task that needs labels"
    lines = [*(summarize(dataset) or describe_labels(dataset)), f"{name}: {dataset.describe()}"]
    if dataset.further_keys:
        lines.append(f"Further attributes: {', '.join(dataset.further_keys)}.")
    return [*lines, *describe_structure(dataset), f"It can serve {tasks}."]


def describe_inputs(datamodule: DataModule, inputs: Collection[str] | None) -> list[str]:
    """Which attributes reach the model in another role, and which do not reach it."""
    dataset, setup, lines = datamodule.dataset, datamodule.setup, []
    extra = list(setup.extra_features or [])
    if extra:
        lines.append(f"Added {', '.join(extra)} to the features (data.extra_features).")
    if setup.derived:
        lines.append(
            f"Added to the features: {' and '.join(_DERIVED[key] for key in setup.derived)} (data.derived)."
        )
    if setup.edge_weight:
        lines.append(f"The edge weights are {setup.edge_weight} (data.edge_weight).")
    if inputs is not None:
        given = [*(key for key in ("edge_weight", "edge_attr") if key in dataset.data), *dataset.further_keys]
        used = {*inputs, *extra, setup.edge_weight}
        if datamodule.target and "edge_label_attr" in dataset.data:
            used.add("edge_attr")
        if unused := [key for key in given if key not in used]:
            lines.append(f"This model does not read {', '.join(unused)}.")
    return lines


def describe_labels(dataset: Dataset) -> list[str]:
    if dataset.target is None:
        return []
    columns, lines = dataset.target.columns, []
    for y, (name, classes) in zip(dataset.data.y.reshape(-1, len(columns)).T, columns.items(), strict=True):
        known = y[is_known(y)]
        title = name if len(columns) > 1 else "Classes" if classes else "Values"
        blank = f"; {len(y) - len(known):,} with no label" if len(known) < len(y) else ""
        lines.append(f"{title}: {_class_sizes(known, classes) if classes else _range(known)}{blank}.")
    if len(lines) > 2 * _SHOWN_CLASSES:
        lines[_SHOWN_CLASSES:] = [f"And {len(lines) - _SHOWN_CLASSES:,} more label columns."]
    return lines


def describe_structure(dataset: Dataset) -> list[str]:
    from scipy.sparse.csgraph import connected_components

    source, target = dataset.data.edge_index.numpy()
    degree = np.bincount(target, minlength=dataset.num_nodes)
    isolated = (degree + np.bincount(source, minlength=dataset.num_nodes) == 0).sum()
    lines = [f"Edges into a node: {_spread(degree)}; isolated nodes: {isolated:,}."]
    if dataset.is_collection:
        return [*lines, f"Nodes in a graph: {_spread(dataset.ptr.diff().numpy())}."]
    count, component = connected_components(directed_links(dataset), directed=False)
    lines.append(f"Components: {count:,}; the largest has {np.bincount(component).max():,} nodes.")
    if shares := homophily(dataset):
        lines.append(
            "Homophily: {:.2f} of edges stay within a class, against {:.2f} by chance.".format(*shares)
        )
    return lines


def directed_links(dataset: Dataset) -> scipy.sparse.csr_array:
    """True where the row's node has an edge to the column's."""
    ends = tuple(dataset.data.edge_index.numpy())
    return scipy.sparse.csr_array((np.ones(dataset.num_edges, dtype=bool), ends), (dataset.num_nodes,) * 2)


def homophily(dataset: Dataset) -> tuple[float, float] | None:
    """The share of labelled edges within a class, and that share if the edges' ends were shuffled."""
    y, edges = dataset.data.y, dataset.data.edge_index
    if dataset.target is None or dataset.level != "node" or y.dim() > 1:
        return None
    ends = y[edges]
    a, b = ends[:, (ends != UNLABELLED).all(0) & (edges[0] != edges[1])]
    if not len(a):
        return None
    shares = [end.bincount(minlength=dataset.target.width).double() / len(a) for end in (a, b)]
    return float((a == b).double().mean()), float(shares[0] @ shares[1])


def _class_sizes(y: Tensor, classes: list[str]) -> str:
    counts = y.bincount(minlength=len(classes)).tolist()
    shown = [f"{name[:40]} ({count:,})" for name, count in zip(classes, counts, strict=True)]
    if len(shown) > _SHOWN_CLASSES:
        shown[_SHOWN_CLASSES:] = [f"and {len(shown) - _SHOWN_CLASSES:,} more"]
    return ", ".join(shown)


def _range(y: Tensor) -> str:
    if not len(y):
        return "none"
    return f"{y.min():g} to {y.max():g}, mean {y.mean():.4g}, standard deviation {y.std(correction=0):.4g}"


def _spread(values: np.ndarray) -> str:
    return f"{values.min():,} to {values.max():,}, median {np.median(values):g}, mean {values.mean():.1f}"
