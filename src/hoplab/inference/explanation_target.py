"""The prediction to be explained: what it depends on, and what the run itself says."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.graph import UNLABELLED
from hoplab.errors import HoplabError
from hoplab.inference.edge_masks import Field
from hoplab.inference.known_labels import label_column
from hoplab.inference.trained import Trained
from hoplab.ops import k_hop_blocks
from hoplab.tasks import GraphTask, LinkTask, NodeTask, Task
from hoplab.tasks.embedding import EmbedTask


@dataclass(frozen=True, eq=False)
class ExplanationTarget:
    subject: str  # such as "node 7"
    field: Field
    node_names: list[str]  # of the field's nodes
    classes: list[str]
    logits: Tensor  # the run's own, as one row
    label: str | None = None


@torch.no_grad()
def pose(
    run: Trained, node: Any, graph: Any, link: Sequence[Any] | None, label: str | None
) -> ExplanationTarget:
    task = run.task
    if isinstance(task, EmbedTask) and run.graph.is_collection:
        raise HoplabError("A run with task=embed predicts nothing about a graph. Train with task=graph.")
    wanted = "node" if isinstance(task, NodeTask) else "graph" if isinstance(task, GraphTask) else "link"
    given = {"node": node, "graph": graph, "link": link}
    if [kind for kind, value in given.items() if value is not None] != [wanted]:
        ids = "ID ID" if wanted == "link" else "ID"
        raise HoplabError(f"This run scores {wanted}s. Choose one with --{wanted} {ids}.")
    if link is not None:
        return _about_link(run, [str(end) for end in link])

    name = str(given[wanted])
    item = run.graph.find([name])
    column = label_column(run.training.graph, run.graph, label)
    if isinstance(task, GraphTask):
        inputs, members = task.slicer.side_by_side(item)
        assert run.graph.node_ptr is not None
        nodes = torch.arange(inputs.x.shape[0]) + run.graph.node_ptr[item]
        field = Field(
            nodes, inputs.x, inputs.blocks, item[:0], lambda out: task.readout(out, members)[:, column.logits]
        )
        node_names = [str(position) for position in range(len(nodes))]
    else:
        field = _around(task, item, lambda out: out[:, column.logits])
        node_names = _ids_of(run, field)
    known = int(column.y[int(item)])
    return ExplanationTarget(
        f"{wanted} {name}" + (column.name and f", {column.name}"),
        field,
        node_names,
        column.classes,
        task.item_logits(item)[:, column.logits],
        None if known == UNLABELLED else column.classes[known],
    )


def _about_link(run: Trained, ends: list[str]) -> ExplanationTarget:
    task = run.task
    assert isinstance(task, LinkTask | EmbedTask)
    if len(ends) != 2 or ends[0] == ends[1]:
        raise HoplabError("A link joins two different nodes. Give the id of each.")

    def logits(both: Tensor) -> Tensor:
        """As two classes, the first of which has the logit 0."""
        return F.pad(task.decoder(both, torch.tensor([[0], [1]])), (1, 0)).unsqueeze(0)

    nodes = run.graph.find(ends)
    field = _around(task, nodes, logits)
    subject = f"the pair {ends[0]} and {ends[1]}"
    return ExplanationTarget(
        subject, field, _ids_of(run, field), ["no link", "link"], logits(task.node_outputs(nodes))
    )


def _around(task: Task, targets: Tensor, logits: Callable[[Tensor], Tensor]) -> Field:
    slicer, encoder = task.slicer, task.encoder
    if encoder.is_local(training=False):
        nodes, blocks = k_hop_blocks(slicer.adjacency, targets, encoder.num_layers)
        x, focus = slicer.x[nodes], torch.arange(len(targets))
    else:
        nodes, blocks = torch.arange(slicer.x.shape[0]), [slicer.adjacency] * encoder.num_layers
        x, focus = slicer.x, targets
    return Field(nodes, x, blocks, focus, lambda out: logits(out[focus]))


def _ids_of(run: Trained, field: Field) -> list[str]:
    ids = run.ids
    return [ids[node] for node in field.nodes.tolist()]
