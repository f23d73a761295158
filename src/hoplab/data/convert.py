"""Between PyG's objects and `Graph`. PyG is slow to import, so it loads only when it is needed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import scipy.sparse
import torch
from torch import Tensor

from hoplab.data.graph import UNLABELLED, Graph, label_fields
from hoplab.errors import HoplabError
from hoplab.ops import Features, SparseMatrix, compact, to_dense

_MASKS = ("train_mask", "val_mask", "test_mask")


def from_pyg(source: Any, is_collection: bool = False) -> Graph:
    """Convert a `Data`, or a data set or list of them. More than one makes a collection."""
    from torch_geometric.data import Data, HeteroData

    is_single = isinstance(source, Data | HeteroData) or not hasattr(source, "__getitem__")
    members = [source] if is_single else [source[index] for index in range(len(source))]
    if not members or not all(isinstance(member, Data) for member in members):
        found = type(members[0]).__name__ if members else "nothing"
        raise HoplabError(
            f"The data source gave {found}. It must give one or more homogeneous PyG Data objects."
        )

    is_collection = is_collection or len(members) > 1
    sizes = torch.tensor([0, *(member.num_nodes or 0 for member in members)])
    node_ptr = sizes.cumsum(0)
    no_edges = torch.empty(2, 0, dtype=torch.long)
    edges = [no_edges if member.edge_index is None else member.edge_index.cpu() for member in members]
    x, weight, attr, y = (_join(members, key) for key in ("x", "edge_weight", "edge_attr", "y"))
    graph = Graph(
        num_nodes=int(node_ptr[-1]),
        edge_index=torch.cat([part + start for part, start in zip(edges, node_ptr, strict=False)], 1).long(),
        x=None if x is None else _features(x),
        edge_weight=None if weight is None else weight.float().reshape(-1),
        edge_attr=None if attr is None else _columns(attr),
        node_ptr=node_ptr if is_collection else None,
        public_splits=None if is_collection else _public_splits(members[0]),
    )
    return _with_labels(graph, y)


def to_pyg(graph: Graph) -> list[Any]:
    """One `Data` for each member, with its label and, for a single graph, its public splits."""
    from torch_geometric.data import Data

    x = None if graph.x is None else to_dense(graph.x)
    whole = Data(x, graph.edge_index, graph.edge_attr, graph.y, edge_weight=graph.edge_weight)
    if graph.node_ptr is None:
        if graph.public_splits is not None:
            whole.update(dict(zip(_MASKS, graph.public_splits.permute(1, 2, 0), strict=True)))
        if x is None:
            whole.num_nodes = graph.num_nodes
        return [whole.clone()]

    owner = torch.bucketize(graph.edge_index[0], graph.node_ptr[1:], right=True)
    edge_groups = owner.argsort(stable=True).split(owner.bincount(minlength=graph.num_items).tolist())
    bounds = graph.node_ptr.tolist()
    return [
        Data(
            x=None if x is None else x[start:end].clone(),
            edge_index=graph.edge_index[:, edges] - start,
            edge_attr=None if graph.edge_attr is None else graph.edge_attr[edges],
            edge_weight=None if graph.edge_weight is None else graph.edge_weight[edges],
            y=None if graph.y is None else graph.y[index : index + 1].clone(),
            num_nodes=end - start if x is None else None,
        )
        for index, (start, end, edges) in enumerate(zip(bounds, bounds[1:], edge_groups, strict=False))
    ]


def apply_transforms(graph: Graph, transforms: Sequence[Callable[[Any], Any]]) -> Graph:
    """Run PyG transforms on each member, once."""
    if not transforms:
        return graph
    members = to_pyg(graph)
    for transform in transforms:
        members = [transform(member) for member in members]
    result = from_pyg(members, graph.is_collection)
    if result.is_collection:
        kept = ("public_splits", "groups", "has_ordered_groups")
        result = replace(result, **{name: getattr(graph, name) for name in kept})
    # Node transforms may drop nodes, after which the ids would name the wrong ones.
    if result.num_items == graph.num_items:
        result = replace(result, packed_ids=graph.packed_ids)
    if graph.label_columns and result.y is not None and result.y.dim() == 2:
        return replace(result, **label_fields(result.y, graph.label_columns))
    return (
        replace(result, class_names=graph.class_names) if result.num_classes <= graph.num_classes else result
    )


def _join(members: Iterable[Any], key: str) -> Tensor | None:
    parts = [member[key] if key in member else None for member in members]  # noqa: SIM401
    if any(part is None for part in parts):
        return None
    tensors = [torch.atleast_1d(torch.as_tensor(part)).detach().cpu() for part in parts]
    if len({tensor.shape[1:] for tensor in tensors}) > 1:
        raise HoplabError(f"The graphs' {key} differ in width. Give all of them the same columns.")
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors)


def _columns(values: Tensor) -> Tensor:
    return (values.unsqueeze(1) if values.dim() == 1 else values.flatten(1)).float().contiguous()


def _features(x: Tensor) -> Features | None:
    if x.layout != torch.strided:
        x = x.to_sparse_coo().coalesce()
        entries = (x.values().float().numpy(), tuple(x.indices().numpy()))
        return compact(SparseMatrix.from_scipy(scipy.sparse.coo_array(entries, tuple(x.shape))))
    return compact(_columns(x)) if x.numel() else None


def _public_splits(data: Any) -> Tensor | None:
    if not all(mask in data for mask in _MASKS):
        return None
    masks = torch.broadcast_tensors(*(data[mask].bool().reshape(data.num_nodes, -1) for mask in _MASKS))
    return torch.stack(masks).permute(2, 0, 1).contiguous()


def _with_labels(graph: Graph, y: Tensor | None) -> Graph:
    """Keep `y` if it gives each item classes. Other targets are left out: links need none."""
    if (
        y is None
        or not y.numel()
        or (y.numel() != graph.num_items and (y.dim() != 2 or len(y) != graph.num_items))
    ):
        return graph
    y = y.reshape(graph.num_items, -1)
    if y.is_floating_point():
        y = y.nan_to_num(UNLABELLED)
        if (y != y.round()).any():
            return graph
    y = y.long().clamp(min=UNLABELLED)
    fewest = 2 if y.shape[1] > 1 else 0
    counts = (y.amax(0) + 1).clamp(min=fewest).tolist()
    classes = {f"y{n}": [str(label) for label in range(count)] for n, count in enumerate(counts)}
    return replace(graph, **label_fields(y, classes))
