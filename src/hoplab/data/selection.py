"""Parts of a data set as PyG objects, with every attribute: some edges, some nodes or some graphs."""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_torch_csr_tensor

from hoplab.data.dataset import LABEL_KEYS, MASK_KEYS, Dataset, Slices
from hoplab.ops import Ranges, as_features
from hoplab.ops.ranges import host


def edge_keys(data: Data) -> list[str]:
    """The attributes that have a row for each edge."""
    count = data.edge_index.shape[1]
    known = [key for key in ("edge_weight", "edge_attr") if key in data]
    # PyG tells the others by their length, and where that is ambiguous by "edge" in their name.
    others = [key for key in data.edge_attrs() if key not in ("x", "ptr", "edge_index", *LABEL_KEYS, *known)]
    return known + [key for key in others if isinstance(data[key], Tensor) and len(data[key]) == count]


def node_keys(data: Data) -> list[str]:
    """The attributes other than `x` and `y` that have a row for each node."""
    taken = ("x", "ptr", "edge_index", *LABEL_KEYS, *edge_keys(data))
    return [
        key
        for key, value in data
        if key not in taken and isinstance(value, Tensor) and value.shape[:1] == (data.num_nodes,)
    ]


def select_edges(data: Data, edges: Tensor) -> Data:
    selected = copy.copy(data)
    selected.update({key: data[key][edges] for key in edge_keys(data)})
    selected.edge_index = data.edge_index[:, edges]
    return selected


def select_nodes(dataset: Dataset, nodes: Tensor, edges: Tensor, edge_index: Tensor) -> Data:
    """A subgraph, as PyG's `NeighborLoader` gives it. `edge_index` joins the places in `nodes`."""
    data = dataset.data
    by_node = ["x", *node_keys(data), *(["y"] if dataset.level == "node" and "y" in data else [])]
    selected = {key: _rows(data[key], nodes) for key in by_node}
    selected |= {key: data[key][edges] for key in edge_keys(data)}
    # Any other index would name nodes by their old numbers.
    shared = {key: data[key] for key in dataset.further_keys if key not in selected and "index" not in key}
    if dataset.is_collection:
        selected["batch"] = dataset.graph_of(nodes)
    return Data(edge_index=edge_index, num_nodes=len(nodes), n_id=nodes, e_id=edges, **shared, **selected)


def transposed_adjacency(data: Data) -> Tensor:
    """The `adj_t` that PyG's `ToSparseTensor` gives: a CSR tensor with a row for each target."""
    return to_torch_csr_tensor(data.edge_index.flip(0), data.edge_weight, data.num_nodes)


class Collator:
    """Cuts from a collection the `Batch` that `Batch.from_data_list` would give, with no loop over graphs."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, data = dataset, dataset.data
        owners = dataset.graph_of(data.edge_index[0])
        is_grouped = bool((owners.diff() >= 0).all())
        self.data = data if is_grouped else select_edges(data, owners.argsort(stable=True))
        self.slices = dict(self._standard_slices(owners)) | dataset.slices

    def __call__(self, graphs: Tensor) -> Batch:
        batch, bounds = Batch(), {}
        increments: dict[str, Tensor | None] = {}
        ranges: dict[int, tuple[Tensor, Tensor]] = {}  # many attributes share their bounds
        for key, value in self.data:
            if key in ("ptr", "num_nodes"):
                continue
            dim, ptr, inc = self.slices[key]
            if id(ptr) not in ranges:
                ranges[id(ptr)] = _join(ptr, graphs)
            (bounds[key], index), increments[key] = ranges[id(ptr)], None
            if not isinstance(value, Tensor):
                batch[key] = [value[graph] for graph in graphs.tolist()]
                continue
            batch[key] = _rows(value, index) if dim == 0 else value.index_select(dim, index)
            if inc is not None:
                sizes = inc.diff(dim=0)[graphs]
                increments[key] = starts = sizes.cumsum(0) - sizes
                shift = (starts - inc[graphs]).repeat_interleave(bounds[key].diff(), dim=0)
                batch[key] = batch[key] + _along(shift, dim, value.dim())
        batch.ptr, _ = ranges.get(id(self.dataset.ptr)) or _join(self.dataset.ptr, graphs)
        batch.batch = torch.repeat_interleave(batch.ptr.diff())
        batch.num_nodes = len(batch.batch)
        # What `to_data_list` reads. PyG has no other way to make a batch of parts that are already joined.
        batch._slice_dict, batch._inc_dict, batch._num_nodes = bounds, increments, batch.ptr.diff().tolist()
        return batch

    def _standard_slices(self, edge_owners: Tensor) -> Iterator[tuple[str, Slices]]:
        dataset = self.dataset
        by_edge, by_item = (_bounds(owners, dataset.num_graphs) for owners in (edge_owners, dataset.owners))
        yield from ((key, Slices(0, dataset.ptr)) for key in ("x", *MASK_KEYS))
        yield from ((key, Slices(0, by_edge)) for key in ("edge_weight", "edge_attr"))
        yield from ((key, Slices(0, by_item)) for key in ("y", "edge_label_attr"))
        yield "edge_index", Slices(1, by_edge, dataset.ptr)
        yield "edge_label_index", Slices(1, by_item, dataset.ptr)


def _bounds(owners: Tensor, count: int) -> Tensor:
    return torch.cat([owners.new_zeros(1), owners.bincount(minlength=count).cumsum(0)])


def _join(ptr: Tensor, graphs: Tensor) -> tuple[Tensor, Tensor]:
    ranges = Ranges.of_rows(host(ptr), host(graphs))
    return ranges.ptr.long(), ranges.index.long()


def _rows(value: Tensor, index: Tensor) -> Tensor:
    if value.layout == torch.strided:
        return value.index_select(0, index)
    return as_features(value)[index].to_torch()  # type: ignore[union-attr]


def _along(shift: Tensor, dim: int, dims: int) -> Tensor:
    """Shape one increment for each slice, or one tensor of them, so that it adds along `dim`."""
    if shift.dim() == 1:
        return shift.view([-1 if axis == dim else 1 for axis in range(dims)])
    return shift.reshape(len(shift), -1).movedim(0, dim)
