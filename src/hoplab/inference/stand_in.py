"""Made-up data with the columns and types of a run's own. An export builds its model on that."""

import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from hoplab.config.keys import Config
from hoplab.data.convert import join_graphs
from hoplab.data.datamodule import DataModule
from hoplab.data.dataset import LABEL_KEYS, MASK_KEYS, Dataset, pack_ids
from hoplab.data.features import identified_nodes
from hoplab.data.label_inputs import without_known_labels
from hoplab.data.selection import Collator, edge_keys, node_keys
from hoplab.errors import HoplabError
from hoplab.ops import CSR, SparseMatrix
from hoplab.runs.sharing import hide_paths
from hoplab.tasks import Task
from hoplab.training.assemble import build_setup, task_for

NODES, _GRAPHS = 64, 20
_PLAIN_SPLIT = {
    "fractions": [0.6, 0.2, 0.2],
    "fold": 0,
    "folds": None,
    "labels_per_class": None,
    "split_file": None,
}
_WITH_PATHS = ("matrices", "text_model")
# Their highest value gives the number of types.
_TYPE_KEYS = ("edge_type", "node_type")


def stand_in_for(training: DataModule, num_nodes: int = NODES) -> Dataset:
    """Rings of nodes with random values. It draws from torch's global generator."""
    source, ids, encoding = training.source, None, training.source.encoding
    if training.dataset.has_identities:
        if training.dataset.packed_ids is None or encoding is None:
            raise HoplabError(
                "The run knows its nodes only by their positions, so it cannot predict on other data. "
                "Train with features, or with data.structure=degree."
            )
        encoding = encoding | {"id_salt": uuid.uuid4().hex}
        ids = hashed_ids(
            [training.dataset.ids[n] for n in identified_nodes(training.dataset).tolist()], encoding
        )
        num_nodes = len(ids)
    template = source.data
    if source.is_collection:
        template = Collator(source)(source.ptr.diff().argmax().view(1)).to_data_list()[0]
    rings = [_ring(template, source.data, num_nodes) for _ in range(_GRAPHS if source.is_collection else 1)]
    made = replace(
        join_graphs(rings, source.is_collection),
        target=source.target,
        level=source.level,
        has_adj_t=source.has_adj_t,
        feature_names=hide_paths(source.feature_names),
        packed_ids=None if ids is None else pack_ids(ids),
        encoding=encoding
        and encoding | {key: hide_paths(encoding[key]) for key in _WITH_PATHS if key in encoding},
        notes=[],
    )
    if source.level == "edge":
        features = getattr(source.data, "edge_label_attr", None)
        features = None if features is None else _random_rows(features, made.num_edges)
        made = made.updated(edge_label_index=made.data.edge_index, edge_label_attr=features)
    return made.updated(y=_labels(source, made.num_items))


def hashed_ids(ids: Sequence[str], encoding: dict[str, Any] | None) -> list[str]:
    """As an export knows them: it can recognise an id, and does not list any."""
    if not (salt := (encoding or {}).get("id_salt")):
        return list(ids)
    return [hashlib.sha256(f"{salt}{name}".encode()).hexdigest()[:20] for name in ids]


def fitted_on(training: DataModule) -> dict[str, Any]:
    """What was settled on the real data, as a checkpoint can hold it."""
    target, setup, known = training.target, training.setup, training.dataset.known_labels
    return {
        "target": {entry.name: getattr(target, entry.name) for entry in fields(target)} if target else None,
        "extra_features": list(setup.extra_features or []),
        "edge_weight": setup.edge_weight,
        "prior": known.prior if known and setup.reads_labels else None,
    }


def task_on_stand_in(config: Config, stand_in: Dataset, fitted: dict[str, Any], model: Any) -> Task:
    settled = config["data"] | {key: fitted[key] for key in ("extra_features", "edge_weight")}
    task = task_for(config | {"data": settled | _PLAIN_SPLIT}, stand_in, model)
    made = task.datamodule
    plan = build_setup(config, task.settings.model).plan
    target = made.target and replace(made.target, **fitted["target"])
    dataset = without_known_labels(made.dataset, fitted.get("prior"))  # they are made up
    return task.on(replace(made, dataset=dataset, target=target, setup=replace(made.setup, plan=plan)))


def _ring(template: Data, whole: Data, size: int) -> Data:
    nodes = torch.arange(size)
    one_way = torch.stack([nodes, nodes.roll(1)])
    ring = Data(edge_index=torch.cat([one_way, one_way.flip(0)], dim=1), num_nodes=size)
    rows = dict.fromkeys(["x", *node_keys(template)], size) | dict.fromkeys(edge_keys(template), 2 * size)
    for key, value in template:
        if key in ("edge_index", *LABEL_KEYS, *MASK_KEYS) or not isinstance(value, Tensor):
            continue
        if key in rows:
            ring[key] = _random_rows(value, rows[key])
        else:
            ring[key] = torch.rand_like(value) if value.is_floating_point() else torch.zeros_like(value)
        if key in _TYPE_KEYS and whole[key].numel():
            ring[key].view(-1)[0] = whole[key].max()
    return ring


def _random_rows(like: Tensor, count: int) -> Tensor:
    if like.layout != torch.strided:
        pattern = CSR.one_per_row(torch.randint(like.shape[1], (count,)), like.shape[1])
        return SparseMatrix(pattern, torch.rand(count)).to_torch()
    zeros = like.new_zeros(count, *like.shape[1:])
    return zeros.uniform_() if like.is_floating_point() else zeros


def _labels(source: Dataset, count: int) -> Tensor | None:
    """Classes take turns. Numbers have the mean and the spread of the real ones."""
    y = source.data.y
    if y is None or source.target is None:
        return None
    if y.is_floating_point():
        mean = y.nanmean(0)
        spread = (y - mean).square().nanmean(0).sqrt()
        return mean + spread * torch.linspace(-1.7, 1.7, count).view(-1, *[1] * (y.dim() - 1))
    turns = torch.arange(count).unsqueeze(1) % torch.tensor(source.target.class_counts)
    return turns.view(count, *y.shape[1:])
