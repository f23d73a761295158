"""The prediction to be explained: what it depends on, and what the run itself says."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.targets import RegressionTarget, is_known
from hoplab.errors import HoplabError
from hoplab.inference.applied import Applied
from hoplab.inference.edge_masks import ReceptiveField
from hoplab.inference.known_labels import column_position
from hoplab.tasks import LinkTask, SupervisedTask

_PAIR = torch.tensor([[0], [1]])


@dataclass(frozen=True, eq=False)
class ExplanationTarget:
    subject: str  # such as "node 7"
    field: ReceptiveField
    node_names: list[str]  # of the field's nodes
    classes: list[str]  # none for a number
    outputs: Tensor  # the run's own, as one row: logits, or the standardised value
    label: str | None = None
    mean: float = 0.0
    scale: float = 1.0


@torch.no_grad()
def pose(run: Applied, asked: Mapping[str, Any], label: str | None) -> ExplanationTarget:
    """`asked` has the id or ids of a `node`, `graph`, `edge` or `link`, and None for the others."""
    task = run.task
    if task.level == "embed" and run.dataset.is_collection:
        raise HoplabError("A run with task=embed predicts nothing about a graph. Train with task=graph.")
    wanted = "link" if task.level == "embed" else task.level
    is_pair = wanted in ("edge", "link")
    if [kind for kind, value in asked.items() if value is not None] != [wanted]:
        raise HoplabError(
            f"This run scores {wanted}s. Choose one with --{wanted} {'ID ID' if is_pair else 'ID'}."
        )
    names = [str(end) for end in asked[wanted]] if is_pair else [str(asked[wanted])]
    if is_pair and (len(names) != 2 or names[0] == names[1]):
        raise HoplabError(f"An explained {wanted} joins two different nodes. Give the id of each.")
    places = run.embedded.find(names)
    if isinstance(task, SupervisedTask):
        return _about_label(run, task, names, places, column_position(task.target, label))

    def logits(both: Tensor) -> Tensor:
        """As two classes, the first of which has the logit 0."""
        if isinstance(task, LinkTask):
            logit = task.decode(both, _PAIR, places.view(2, 1))
        else:
            logit = task.get_submodule("decoder")(both, _PAIR)
        return F.pad(logit, (1, 0)).unsqueeze(0)

    field, subject = _around(run, places, logits), f"the pair {names[0]} and {names[1]}"
    return ExplanationTarget(
        subject, field, _ids_of(run, field), ["no link", "link"], logits(task.node_outputs(places))
    )


def _about_label(
    run: Applied, task: SupervisedTask, names: list[str], places: Tensor, position: int
) -> ExplanationTarget:
    target, data = task.target, run.dataset.data
    title, classes = list(target.columns.items())[position]

    def column(outputs: Tensor) -> Tensor:
        return target.by_column(outputs)[position] if classes else outputs[:, position, None]

    if task.level == "graph":
        item, field = places, _whole_graph(run, task, places, column)
        node_names, outputs = [str(n) for n in range(len(field.nodes))], column(task.predict(item))
    else:
        item = places
        decode: Callable[[Tensor], Tensor] = column
        if task.level == "edge":
            item = (data.edge_label_index == places.unsqueeze(1)).all(0).nonzero()[:1, 0]
            decode = _edge_decoder(run, item, column)
        field = _around(run, places, decode)
        node_names = _ids_of(run, field)
        outputs = column(task.predict(item)) if len(item) else decode(task.node_outputs(places))
    label = None
    if len(item) and data.y is not None and is_known(known := data.y[item].view(-1)[position]):
        label = classes[known] if classes else f"{known:g}"
    subject = f"{task.level} {' to '.join(names)}" + (f", {title}" if len(target.columns) > 1 else "")
    units = (target.mean[position], target.scale[position]) if isinstance(target, RegressionTarget) else ()
    return ExplanationTarget(subject, field, node_names, classes, outputs, label, *units)


def _edge_decoder(
    run: Applied, item: Tensor, column: Callable[[Tensor], Tensor]
) -> Callable[[Tensor], Tensor]:
    features = getattr(run.dataset.data, "edge_label_attr", None)
    if not len(item) and (features is not None or run.dataset.is_collection):
        raise HoplabError("The data has no such edge. Give its source, then its target.")
    own = None if features is None else features[item].reshape(1, -1).to(run.task.dtype)
    return lambda both: column(run.task.get_submodule("decoder")(both, _PAIR, own))


def _whole_graph(
    run: Applied, task: Any, graph: Tensor, column: Callable[[Tensor], Tensor]
) -> ReceptiveField:
    inputs, segments = task.loader.graphs(graph)
    nodes = torch.arange(inputs.x.shape[0]) + run.dataset.ptr[graph]

    def outputs(states: Tensor) -> Tensor:
        return column(states if task.readout is None else task.readout(states, segments))

    return ReceptiveField(nodes, inputs.x, inputs.blocks, graph[:0], outputs)


def _around(run: Applied, targets: Tensor, decode: Callable[[Tensor], Tensor]) -> ReceptiveField:
    nodes, inputs = run.task.loader.reach(targets)
    focus = torch.arange(len(targets)) if inputs.rows is None else inputs.rows
    return ReceptiveField(nodes, inputs.x, inputs.blocks, focus, lambda out: decode(out[focus]))


def _ids_of(run: Applied, field: ReceptiveField) -> list[str]:
    ids = run.ids
    return [ids[node] for node in field.nodes.tolist()]
