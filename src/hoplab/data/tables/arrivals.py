"""New nodes and edges that join the graph that a run stored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import coalesce

from hoplab.console import counted
from hoplab.data.dataset import Dataset, pack_ids
from hoplab.data.features import feature_matrix
from hoplab.data.tables.column_encoders import Block, join_blocks
from hoplab.data.tables.joins import Keyed
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.sql import make_table
from hoplab.data.targets import UNLABELLED
from hoplab.errors import HoplabError


def admit_known_nodes(
    reading: Reading, nodes: Keyed, mentions: Sequence[Keyed], has_matrices: bool
) -> np.ndarray | None:
    """If the new data joins the stored graph, list the known nodes that it only mentions.

    Returns which rows of `nodes` keep their stored features, or None if the data is a whole graph.
    """
    if reading.stored is None or reading.options.join is False:
        return None
    stored = Keyed(make_table(reading.db, "stored", {"id": reading.stored.ids}), [0])
    table, [key] = nodes.table, nodes.key
    others = [f"c{n}" for n, name in enumerate(table.header) if n != key and (name or not any(table.header))]
    is_described = table.array(f"coalesce({', '.join([*others, 'NULL'])}) IS NOT NULL") | has_matrices
    is_known = nodes.rows_in(stored) >= 0
    known_ends = np.stack([mention.rows_in(stored) >= 0 for mention in mentions])
    if reading.options.join is None:
        # Unrelated graphs often number their nodes alike, so it takes more than some known ids.
        only_adds = is_described.any() or not known_ends.all(0).any()
        if not known_ends.any() or (is_known & is_described).any() or not only_adds:
            unlisted = np.stack([mention.rows_in(nodes) < 0 for mention in mentions])
            if (known_ends & unlisted).any():
                doubt = (
                    f"{mentions[0].table.title} has nodes that the run knows and {table.title} lacks. To "
                    "add the files to the run's graph, add data.join=true."
                )
                if reading.options.unknown == "error":
                    raise HoplabError(f"{doubt} If they are a whole graph, add data.join=false.")
                reading.notes.append(doubt)
            return None
    ends = " UNION ".join(f"SELECT {mention.columns} FROM {mention.table.sql}" for mention in mentions)
    reading.db.execute(
        f"INSERT INTO {table.sql} (c{key}) SELECT c0 FROM {stored.table.sql} WHERE c0 IN ({ends}) "
        f"AND c0 NOT IN (SELECT c{key} FROM {table.sql}) ORDER BY rowid"
    ).fetchall()
    return np.concatenate([is_known & ~is_described, np.ones(len(table) - len(is_known), dtype=bool)])


def joined(stored: Dataset, new: Dataset, keeps: np.ndarray) -> Dataset:
    """As if the new rows were appended to the old files, except that only the new ones have labels."""
    places = stored.places(new.ids)
    is_fresh = places < 0
    size = stored.num_nodes + int(is_fresh.sum())
    places[is_fresh] = torch.arange(stored.num_nodes, size)
    ids = [*stored.ids, *(name for name, fresh in zip(new.ids, is_fresh.tolist(), strict=True) if fresh)]
    data = Data(num_nodes=size, x=stored.data.x, **_edges(stored.data, new.data, places, size))
    described = np.delete(np.arange(new.num_nodes), np.flatnonzero(keeps))
    if stored.data.x is not None and len(described):
        rows = np.arange(size)
        rows[places.numpy()[described]] = stored.num_nodes + described
        data.x = join_blocks([_stacked(stored.data.x, new.data.x)[rows]])
    y = new.data.y
    if new.level == "edge":
        data.edge_label_index = places[new.data.edge_label_index]
        data.edge_label_attr = getattr(new.data, "edge_label_attr", None)
    elif y is not None:
        y = y.new_full((size, *y.shape[1:]), torch.nan if y.is_floating_point() else UNLABELLED).index_copy_(
            0, places, y
        )
    data.y = y
    non_links = [
        pairs
        for pairs in (stored.non_links, None if new.non_links is None else places[new.non_links])
        if pairs is not None
    ]
    note = f"Added {counted(size - stored.num_nodes, 'node')} and these edges to the run's graph"
    if renewed := len(described) - int(is_fresh.sum()):
        note += f", and took new rows for {counted(renewed, 'known node')}"
    return replace(
        new,
        data=data,
        packed_ids=pack_ids(ids),
        feature_names=stored.feature_names,
        public_splits=None,
        non_links=torch.cat(non_links, dim=1) if non_links else None,
    ).noting(f"{note}. If the files are a whole graph, add data.join=false.")


def _edges(stored: Data, new: Data, places: Tensor, size: int) -> dict[str, Tensor]:
    ends = torch.cat([stored.edge_index, places[new.edge_index]], dim=1)
    merged = {}
    for key, reduce in [("edge_weight", "sum"), ("edge_attr", "mean")]:
        if key in stored and key in new:
            merged["edge_index"], merged[key] = coalesce(
                ends, torch.cat([stored[key], new[key]]), size, reduce
            )
    return merged or {"edge_index": coalesce(ends, num_nodes=size)}


def _stacked(first: Tensor, second: Tensor) -> Block:
    parts = [feature_matrix(first), feature_matrix(second)]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return scipy.sparse.vstack([*map(scipy.sparse.csr_array, parts)], format="csr")
