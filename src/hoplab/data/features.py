"""The node features and edge weights that a model is given."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.dataset import Dataset
from hoplab.data.selection import edge_keys, node_keys
from hoplab.errors import HoplabError, unknown
from hoplab.ops import CSR, SparseMatrix, as_features, compact
from hoplab.ops.matrix import as_columns

# A fixed width, so that a trained model can read any other graph.
DEGREE_BINS = 64
DEGREE_NAMES = [*(f"degree={n}" for n in range(DEGREE_BINS - 2)), f"degree>={DEGREE_BINS - 2}", "log degree"]
# Each costs a row of weights in the first layer.
MAX_IDENTITIES = 100_000


def with_features(dataset: Dataset, normalize: bool, structure: str = "identity") -> Dataset:
    """With no features, use the structure. With `normalize`, each row's absolute values sum to 1."""
    if dataset.data.x is not None:
        return dataset.updated(x=_normalize_rows(dataset.data.x)) if normalize else dataset
    if dataset.is_collection or structure == "degree":
        return replace(dataset.updated(x=degree_features(dataset)), feature_names=DEGREE_NAMES)
    return with_identities(dataset, identified_nodes(dataset))


def degree_features(dataset: Dataset) -> Tensor:
    """The in-degree, one-hot up to a cap, beside its logarithm."""
    degree = dataset.data.edge_index[1].bincount(minlength=dataset.num_nodes).unsqueeze(1)
    x = torch.zeros(dataset.num_nodes, DEGREE_BINS).scatter_(1, degree.clamp(max=DEGREE_BINS - 2), 1.0)
    x[:, -1:] = degree.log1p()
    return x


def identified_nodes(dataset: Dataset) -> Tensor:
    """The nodes that get a feature of their own: all of them, or the best connected of a large graph."""
    degree = dataset.data.edge_index.reshape(-1).bincount(minlength=dataset.num_nodes)
    return degree.argsort(descending=True, stable=True)[:MAX_IDENTITIES].sort().values


def with_identities(dataset: Dataset, nodes: Tensor) -> Dataset:
    """Degrees, then a feature that marks each of `nodes`. Where that is -1, the node is not in this graph."""
    present = (nodes >= 0).nonzero()[:, 0]
    entries = (torch.ones(len(present)).numpy(), (nodes[present].numpy(), present.numpy()))
    marks = scipy.sparse.csr_array(entries, shape=(dataset.num_nodes, len(nodes)))
    degrees = scipy.sparse.csr_array(degree_features(dataset).numpy())
    x = compact(scipy.sparse.hstack([degrees, marks], format="csr"))
    names = [f"is {dataset.ids[node]}" if node >= 0 else "absent node" for node in nodes.tolist()]
    return replace(dataset.updated(x=x), feature_names=DEGREE_NAMES + names, has_identities=True)


def feature_matrix(x: Tensor) -> Any:
    """The same memory, as an array of NumPy or SciPy."""
    rows = as_features(x)
    return rows.to_scipy() if isinstance(rows, SparseMatrix) else rows.numpy()


def feature_names(dataset: Dataset) -> list[str]:
    return dataset.feature_names or [f"x[{n}]" for n in range(dataset.num_features)]


def encodings(dataset: Dataset, taken: Collection[str]) -> list[str]:
    """Positional encodings, by the names that PyG's transforms give them, other than those `taken`."""
    keys = sorted(node_keys(dataset.data))
    return [key for key in keys if (key == "pe" or key.endswith("_pe")) and key not in taken]


def with_extra_features(dataset: Dataset, keys: Sequence[str]) -> Dataset:
    """Put further node attributes beside `x`."""
    if not keys:
        return dataset
    for key in keys:
        if key not in (known := node_keys(dataset.data)):
            raise unknown("node attribute", key, known or ["(the data has none)"])
        if not dataset.data[key].isfinite().all():
            raise HoplabError(f"The data's {key} holds NaN or infinite values. Fill or remove them.")
    columns = {key: as_columns(dataset.data[key]) for key in keys}
    names = [f"{key}[{n}]" for key, values in columns.items() for n in range(values.shape[1])]
    return with_columns(dataset, torch.cat(list(columns.values()), dim=1), names)


def with_columns(dataset: Dataset, columns: Tensor, names: Sequence[str]) -> Dataset:
    """Put them after `x`. If that stays sparse, they have an entry even where they are 0."""
    x, (rows, width) = as_features(dataset.data.x), columns.shape
    if isinstance(x, Tensor):
        joined = torch.cat([x, columns], dim=1)
    else:
        pattern = CSR(torch.arange(rows + 1) * width, torch.arange(width).repeat(rows), width)
        entries = SparseMatrix(pattern, columns.reshape(-1)).to_scipy()
        joined = compact(scipy.sparse.hstack([x.to_scipy(), entries], format="csr"))
    return replace(dataset.updated(x=joined), feature_names=[*feature_names(dataset), *names])


def holds_weights(dataset: Dataset) -> bool:
    """Whether `edge_attr` is a vector of weights, as PyG's `GDC` leaves it."""
    attr = dataset.data.edge_attr
    if attr is None or dataset.data.edge_weight is not None:
        return False
    return attr.dim() == 1 and attr.is_floating_point() and bool((attr >= 0).all())


def with_weights(dataset: Dataset, key: str) -> Dataset:
    """Use an edge attribute as `edge_weight`."""
    if key not in (known := edge_keys(dataset.data)):
        raise unknown("edge attribute", key, known or ["(the data has none)"])
    weights = dataset.data[key].float().reshape(-1)
    if len(weights) != dataset.num_edges or not (weights.isfinite() & (weights >= 0)).all():
        raise HoplabError(f"data.edge_weight={key} needs one number from 0 for each edge. Mend {key}.")
    return dataset.updated(edge_weight=weights)


def _normalize_rows(x: Tensor) -> Tensor:
    rows = as_features(x)
    if isinstance(rows, Tensor):
        return F.normalize(rows, p=1, dim=1)
    totals = SparseMatrix(rows.pattern, rows.values.abs()).row_sums()
    return rows.scale_rows(1 / totals.clamp_(min=1e-12)).to_torch()
