"""Which nodes of new data are those that a run was trained on."""

from dataclasses import replace

import torch
from torch import Tensor

from hoplab.data.dataset import Dataset, KnownLabels
from hoplab.data.features import identified_nodes, with_identities
from hoplab.errors import HoplabError
from hoplab.inference.stand_in import hashed_ids

_EDGES_TO_COMPARE, _SHARE_IN_COMMON = 20, 0.25


def with_known_identities(dataset: Dataset, own: Dataset) -> Dataset:
    """Known ids keep what was learned about them. New nodes are judged by their degree and neighbours."""
    places = {name: place for place, name in enumerate(hashed_ids(dataset.ids, own.encoding))}
    nodes = torch.tensor([places.get(own.ids[node], -1) for node in identified_nodes(own).tolist()])
    has_ids = dataset.packed_ids is not None and own.packed_ids is not None
    if not has_ids or (nodes < 0).all():
        raise HoplabError(
            "The training graph had no features, so the model knows its nodes by id, and the data has none "
            "of those ids. Include the known nodes and their edges, or train with features or "
            "data.structure=degree."
        )
    if "id_salt" not in (own.encoding or {}):  # an export has no edges to compare
        before, now, common = _edges_between(dataset.places(own.ids), dataset, own)
        if min(before, now) >= _EDGES_TO_COMPARE and common < _SHARE_IN_COMMON * min(before, now):
            raise HoplabError(
                "The training graph had no features, so the model knows its nodes by id. The data has those "
                f"ids, but only {common:,} of the {before:,} edges between them. If these are the same "
                "nodes, include their known edges. For another graph, train with data.structure=degree."
            )
    return with_identities(dataset, nodes)


def with_known_labels(dataset: Dataset, own: Dataset) -> Dataset:
    """The training labels go to the same nodes in the new data."""
    if (known := own.known_labels) is None:
        return dataset
    places = dataset.places(own.ids)
    before, now, common = _edges_between(places, dataset, own)
    has_ids = dataset.packed_ids is not None and own.packed_ids is not None
    is_same_graph = common >= _SHARE_IN_COMMON * min(before, now) and (has_ids or common > 0)
    ends = places[known.ends]
    kept = (ends >= 0).all(0) & is_same_graph
    dataset = replace(dataset, known_labels=KnownLabels(ends[:, kept], known.deviations[kept], known.prior))
    note = f"The model reads training labels, and this data has {int(kept.sum()):,} of those {own.level}s."
    return dataset.noting(note) if kept.any() else dataset


def _edges_between(places: Tensor, dataset: Dataset, own: Dataset) -> tuple[int, int, int]:
    """How many edges join the shared ids: in training, in the new data, and in both.

    Unrelated graphs often number their nodes alike. Then they share no more edges than chance gives.
    """
    size, shared = dataset.num_nodes, places[places >= 0]
    before, now = (
        (ends.amin(0) * size + ends.amax(0))[torch.isin(ends, shared).all(0) & (ends[0] != ends[1])].unique()
        for ends in (places[own.data.edge_index], dataset.data.edge_index)
    )
    return len(before), len(now), int(torch.isin(now, before).sum())
