"""From rows of edges to the edges of a graph: direction, weights and repeats."""

from typing import Any

import numpy as np
import scipy.sparse
import torch

from hoplab.console import counted
from hoplab.data.tables.attributes import encode_edge_columns
from hoplab.data.tables.non_links import find_non_links, known_pairs
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.sql import Table
from hoplab.errors import HoplabError


def edge_fields(
    reading: Reading, table: Table, ends: np.ndarray, num_nodes: int, is_directed: bool | None
) -> dict[str, Any]:
    """The edge fields of a `Dataset`. `ends` has a column for each row, with -1 for rows to leave out."""
    weight = _read_weights(reading, table)
    one_way = _read_direction(reading, table, is_directed)
    encoded = encode_edge_columns(reading, table)
    attr = None if encoded is None else encoded.to_dense().numpy()
    kept, labelled = (ends >= 0).all(axis=0), {}
    if (is_absent := find_non_links(reading, table, weight)) is not None:
        if not reading.encoding["is_collection"]:
            labelled["non_links"] = known_pairs(reading, ends[:, kept], is_absent[kept], num_nodes)
        # A labelled edge passes messages whatever its label, or the messages would give the label away.
        if reading.encoding["level"] != "edge":
            kept &= ~is_absent
    if not kept.all():
        ends, one_way = ends[:, kept], one_way[kept]
        weight, attr = (None if part is None else part[kept] for part in (weight, attr))

    if reading.encoding["level"] == "edge":
        labelled |= {"edge_label_index": torch.from_numpy(ends).long().contiguous()}
        labelled |= {} if attr is None else {"edge_label_attr": torch.from_numpy(attr)}
    source, target = ends.astype(np.int64)
    mirrored = ~one_way & (source != target)
    keys = np.concatenate([source * num_nodes + target, (target * num_nodes + source)[mirrored]])
    del source, target
    fields = {}
    if weight is None and attr is None:
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) > 0]
    else:
        keys, edge = np.unique(keys, return_inverse=True)
        row = np.concatenate([np.arange(len(mirrored)), np.flatnonzero(mirrored)])
        if weight is not None:
            fields["edge_weight"] = _merge_weights(edge, weight[row], len(mirrored))
        if attr is not None:
            share = 1 / np.bincount(edge)[edge]
            fields["edge_attr"] = scipy.sparse.csr_array((share, (edge, row)), (len(keys), len(attr))) @ attr
    edge_index = np.empty((2, len(keys)), dtype=np.int64)
    np.divmod(keys, num_nodes, out=(edge_index[0], edge_index[1]))
    _describe(reading, edge_index, one_way, weight is not None)
    tensors = {name: torch.from_numpy(values).float() for name, values in fields.items()}
    return {"edge_index": torch.from_numpy(edge_index), **tensors, **labelled}


def _merge_weights(edge: np.ndarray, weight: np.ndarray, num_rows: int) -> np.ndarray:
    """Repeats add up, unless the file lists edges from both ends, always with the same weight."""
    size = edge.max(initial=-1) + 1
    listed = np.bincount(edge[:num_rows], weight[:num_rows], size)
    mirrored = np.bincount(edge[num_rows:], weight[num_rows:], size)
    twice = (listed > 0) & (mirrored > 0)
    return np.maximum(listed, mirrored) if np.allclose(listed[twice], mirrored[twice]) else listed + mirrored


def _read_weights(reading: Reading, table: Table) -> np.ndarray | None:
    was_weighted = bool(reading.fitted and "weight" in reading.fitted["columns"])
    if reading.options.weight is False or (reading.fitted and not was_weighted):
        return None
    if (named := reading.named(table, "weight")) is not None:
        reading.require_no_label(table, [named], "weight")
    position = reading.find(table, "weight")
    if position is None:
        if was_weighted and len(table):
            raise HoplabError(
                f"The run was trained on weights. Add data.weight=COLUMN. {table.list_columns()}"
            )
        return None
    column = reading.column(table, position)
    numbers = column.numbers(required=True)
    assert numbers is not None
    weight = numbers[:, 0]
    if (weight < 0).any():
        raise HoplabError(
            f"{column.title} has negative weights, such as {weight[weight < 0][0]:g}. Add "
            f"data.weight=false to drop them, and data.edge_features={column.name} to keep them as a "
            f"feature. To predict them, add data.label={column.name}."
        )
    if blank := int(np.isnan(weight).sum()):
        reading.notes.append(f"Gave the weight 1 to {counted(blank, 'edge')} with none.")
    return np.nan_to_num(weight, nan=1.0)


def _read_direction(reading: Reading, table: Table, is_directed: bool | None) -> np.ndarray:
    """Which rows go one way only: as the option says, else as the file does, else none."""
    position = table.find(["type"])
    kind = f"lower(c{position})"
    if position is not None and table.value(f"bool_and({kind} IN ('directed', 'undirected'))"):
        reading.describe(table, [position], "direction")
        if reading.options.directed is None:
            return table.array(f"coalesce({kind} = 'directed', false)")
    if reading.options.directed is not None:
        is_directed = reading.options.directed
    elif is_directed is None and reading.fitted:
        is_directed = reading.fitted["is_directed"]
    return np.full(len(table), bool(is_directed))


def _describe(reading: Reading, edge_index: np.ndarray, one_way: np.ndarray, is_weighted: bool) -> None:
    reading.encoding["is_directed"] = bool(one_way.any())
    loops = int((edge_index[0] == edge_index[1]).sum())
    if one_way.any():
        count = edge_index.shape[1]
        text = f"{counted(count, 'directed edge')}, from source to target"
    else:
        count = (edge_index.shape[1] + loops) // 2
        text = f"{counted(count, 'undirected edge')}, used both ways (for one way, add data.directed=true)"
    if is_weighted:
        text += "; weighted"
    if loops:
        text += f"; {counted(loops, 'self-loop')}"
    if len(one_way) > count:
        text += f"; merged {counted(len(one_way) - count, 'repeat')}"
    reading.notes.append(f"{text}.")
