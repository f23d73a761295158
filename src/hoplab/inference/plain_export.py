"""Describing a task as a plain module, checking that it computes the same, and writing its files."""

import io
import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch_geometric
from torch import Tensor, nn
from torch_geometric.data import Data

from hoplab.data.datamodule import DataModule
from hoplab.data.dataset import Dataset
from hoplab.data.features import DEGREE_NAMES, feature_names
from hoplab.data.loaders.minibatch import MiniBatch
from hoplab.data.selection import Collator, select_nodes
from hoplab.data.targets import RegressionTarget, Target
from hoplab.errors import describe
from hoplab.inference import plain_model
from hoplab.inference.blueprints import Blueprint, NoPlainForm, as_data, blueprint, weights_in
from hoplab.inference.plain_model import PlainModel
from hoplab.inference.plain_parts import DERIVED_INPUTS, plain_decoder, plain_encoder, plain_readout
from hoplab.models import SAGE
from hoplab.models.whole import WholeModel
from hoplab.runs.sharing import hide_paths
from hoplab.tasks import EdgeTask, EmbedTask, GraphTask, LinkTask, NodeTask, Task

SOURCE_FILE = "model.py"
_TASKS = (NodeTask, GraphTask, EdgeTask, LinkTask, EmbedTask)
# How much of the run's data the check reads.
_GRAPHS, _EDGES, _PAIRS = 32, 20_000, 256
_TOLERANCE = 1e-3  # as a share of the largest output


@torch.no_grad()
def write_plain_module(task: Task, folder: Path) -> None:
    """Raises `NoPlainForm`, and writes nothing, unless the module gives the task's outputs."""
    parts = _parts(task)
    description = _inputs(task) | _outputs(task) | as_data(parts)
    description["versions"] = {
        library.__name__: str(library.__version__) for library in (torch, torch_geometric)
    }
    text = json.dumps(description, indent=1)
    # A clone leaves behind whatever else lies in a weight's storage.
    weights = {name: weight.detach().clone() for name, weight in weights_in(parts)}
    _check(task, json.loads(text), weights)
    shutil.copyfile(plain_model.__file__, folder / SOURCE_FILE)
    (folder / plain_model.DESCRIPTION_FILE).write_text(f"{text}\n", encoding="utf-8")
    buffer = io.BytesIO()  # so that a full disk is an OSError
    torch.save(weights, buffer)
    (folder / plain_model.WEIGHTS_FILE).write_bytes(buffer.getvalue())


def _parts(task: Any) -> dict[str, Blueprint | None]:
    kind = type(task)
    if task.settings.model.is_baseline:
        raise NoPlainForm(f"{type(task.encoder).__name__} is no network")
    if not any(kind.forward is known.forward and kind.encode is known.encode for known in _TASKS):
        raise NoPlainForm(f"the task {kind.__name__} computes its outputs in its own way")
    dataset = task.datamodule.dataset
    parts = {"encoder": plain_encoder(task.encoder, task.settings.model, dataset), "readout": None}
    parts["decoder"] = plain_decoder(task.decoder) if hasattr(task, "decoder") else None
    if bonus := getattr(task, "bonus", None):
        weights, scales = (part.exp().tolist() for part in (bonus.log_weights, bonus.log_scales))
        parts["bonus"] = blueprint(plain_model.PlainOverlap, weights=weights, scales=scales)
    if isinstance(task, GraphTask) and task.readout is not None:
        parts["readout"] = plain_readout(task.readout.pool, task.readout.classifier)
    elif isinstance(task, EmbedTask) and dataset.level == "graph":
        parts["readout"] = plain_readout(task.pool, nn.Identity())
    if others := {name.partition(".")[0] for name in task.state_dict()} - {*parts, "extra_losses"}:
        raise NoPlainForm(f"the task's {min(others)} has no plain form")
    return parts


def _inputs(task: Task) -> dict[str, Any]:
    dataset, spec = task.datamodule.dataset, task.settings.model
    # A maximum takes no weights, but leaves out the edges that weigh nothing.
    read = (spec.inputs(task.encoder) or set()) | ({"edge_weight"} if spec.source is SAGE else set())
    names = feature_names(dataset)
    if dataset.has_identities:  # these features are named after the nodes' ids
        marks = range(len(DEGREE_NAMES), dataset.num_features - _num_extra_features(task.datamodule))
        names = [f"identity[{n - marks.start}]" if n in marks else name for n, name in enumerate(names)]
    is_normalized = task.datamodule.setup.normalize and names[: len(DEGREE_NAMES)] != DEGREE_NAMES
    pair_attr = getattr(dataset.data, "edge_label_attr", None) if isinstance(task, EdgeTask) else None
    return {
        "task": task.level,
        "feature_names": hide_paths(names),
        "normalized_columns": len(names) - _num_extra_features(task.datamodule) if is_normalized else 0,
        "required_inputs": sorted(key for key in read - {*DERIVED_INPUTS, "ptr"} if key in dataset.data),
        "optional_inputs": sorted(read & {"edge_weight"}),
        "pair_features": 0 if pair_attr is None else pair_attr.shape[1:].numel(),
    }


def _num_extra_features(datamodule: DataModule) -> int:
    extras = (datamodule.dataset.data[key] for key in datamodule.setup.extra_features or [])
    return sum(values.shape[1:].numel() for values in extras) + datamodule.num_derived_features


def _outputs(task: Task) -> dict[str, Any]:
    target = task.datamodule.target
    if target is None:
        return {"target": None, "output_names": [], "class_names": {}}
    names = target.class_names if target.kind == "class" else list(target.columns)
    units = {"mean": target.mean, "scale": target.scale} if isinstance(target, RegressionTarget) else {}
    return {"target": target.kind, "output_names": names, "class_names": target.columns, **units}


def _check(task: Task, description: dict[str, Any], weights: dict[str, Tensor]) -> None:
    try:
        compared = list(_both_outputs(task, plain_model.restore(description, weights)))
    except Exception as error:  # PyG's constructors and layers may raise anything
        cause = describe(error).splitlines()[0].rstrip(".:")
        raise NoPlainForm(f"the model does not work when rebuilt from its options ({cause})") from error
    for found, expected in compared:
        tolerance = _TOLERANCE * float(expected.abs().max())
        if found.shape != expected.shape or not (found - expected).abs().max() <= tolerance:
            raise NoPlainForm("the rebuilt model's outputs differ from the run's")


def _both_outputs(task: Task, model: PlainModel) -> Iterator[tuple[Tensor, Tensor]]:
    """The module's and the task's, on a part of the run's data: for nodes, then for graphs or pairs."""
    task, data = _on_sample(task)
    loader, dataset, target = task.loader, task.datamodule.dataset, task.datamodule.target
    read = [*model.description["required_inputs"], *model.description["optional_inputs"], "batch"]
    given = {key: data[key] for key in ("x", "edge_index", *read) if key in data}
    if isinstance(task, GraphTask):
        yield _standardised(model(**given), target), task.predict(torch.arange(data.num_graphs))
        return
    nodes = torch.arange(data.num_nodes)
    inputs = loader.in_graphs(nodes) if dataset.is_collection else loader.around(nodes, training=False)
    batch = loader.place(MiniBatch(inputs, nodes, len(nodes)))
    if isinstance(task, NodeTask):
        yield _standardised(model(**given), target), task(batch)
        return
    z = model.node_outputs(**given)
    yield z, task.encode(batch.inputs)
    pairs = torch.cat([data.edge_index[:, :_PAIRS], torch.randint(len(z), (2, _PAIRS))], dim=1)
    width = model.description["pair_features"]
    features = torch.rand(pairs.shape[1], width, dtype=z.dtype) if width else None
    expected = task(replace(batch, pairs=pairs, pair_features=features, ends=pairs))
    yield _standardised(model.score(z, pairs, features, data.edge_index), target), expected


def _on_sample(task: Task) -> tuple[Task, Data]:
    """The first graphs or edges, and the task for them. A whole model may have a weight for each node."""
    dataset = task.datamodule.dataset
    if dataset.is_collection:
        return task, Collator(dataset)(torch.arange(min(dataset.num_graphs, _GRAPHS)))
    if dataset.num_edges <= _EDGES or (isinstance(task.encoder, WholeModel) and not task.encoder.num_hops):
        return task, dataset.data
    edges = dataset.data.edge_index[1].argsort(stable=True)[:_EDGES]  # so that some nodes keep all of theirs
    nodes, ends = dataset.data.edge_index[:, edges].unique(return_inverse=True)
    data = select_nodes(dataset, nodes, edges, ends)
    return task.on(replace(task.datamodule, dataset=Dataset(data, has_adj_t=dataset.has_adj_t))), data


def _standardised(outputs: Tensor, target: Target | None) -> Tensor:
    """In the user's units, a large mean would hide a difference."""
    return target.encode(outputs) if isinstance(target, RegressionTarget) else outputs
