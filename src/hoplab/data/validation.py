"""Refusing data that would train wrongly or crash."""

import torch
from torch import Tensor

from hoplab.data.dataset import Dataset, dense_parts
from hoplab.errors import HoplabError


def check_edge_index(name: str, edges: Tensor) -> Tensor:
    if edges.dim() != 2 or len(edges) != 2:
        fix = f"Pass {name}.T" if edges.dim() == 2 and edges.shape[1] == 2 else "Give sources, then targets"
        raise HoplabError(
            f"The data's {name} has the shape {list(edges.shape)}. It must be [2, edges]. {fix}."
        )
    if edges.is_floating_point() and (edges % 1 != 0).any():
        raise HoplabError(f"The data's {name} holds fractions or NaN. Give the numbers of nodes.")
    return edges.long()


def check_dataset(dataset: Dataset) -> None:
    data = dataset.data
    if dataset.num_nodes == 0:
        raise HoplabError("The data has no nodes. Check the data options.")
    for name in ("edge_index", "edge_label_index"):
        if (
            name in data
            and data[name].numel()
            and not 0 <= data[name].min() <= data[name].max() < data.num_nodes
        ):
            raise HoplabError(f"An edge names a node outside 0 to {dataset.num_nodes - 1}. Mend {name}.")
    rows = {"x": dataset.num_nodes, "y": dataset.num_items}
    for name, expected in (rows | dict.fromkeys(["edge_weight", "edge_attr"], dataset.num_edges)).items():
        if name not in data:
            continue
        if data[name].shape[0] != expected:
            raise HoplabError(f"The data's {name} has {data[name].shape[0]:,} rows. It needs {expected:,}.")
        values = dense_parts(data[name])[-1]
        # The extremes show NaN and infinity without a mask as large as the features.
        if name != "y" and values.numel() and not torch.stack(values.aminmax()).isfinite().all():
            raise HoplabError(f"The data's {name} holds NaN or infinite values. Fill or remove them.")
    if data.edge_weight is not None and (data.edge_weight < 0).any():
        raise HoplabError("The data has negative edge weights. Make them zero or more.")
