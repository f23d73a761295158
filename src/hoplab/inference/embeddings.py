"""The vector that a run gives each node, or in a collection each graph."""

import copy

import torch
from torch import Tensor

from hoplab.errors import HoplabError, unknown
from hoplab.models import Encoder
from hoplab.models.conv.multihop import MultiHopEncoder
from hoplab.tasks import GraphTask, NodeTask, Task
from hoplab.tasks.embedding import EmbedTask

LAYERS = ("hidden", "output")


@torch.no_grad()
def embed(task: Task, layer: str = "hidden") -> Tensor:
    """A classifier gives its last hidden state, or its logits. Other tasks train the embedding itself."""
    if layer not in LAYERS:
        raise unknown("layer", layer, LAYERS)
    if isinstance(task, NodeTask | GraphTask) and layer == "hidden":
        task = _without_last_layer(task)
    if isinstance(task, GraphTask):
        vectors = task.item_logits(torch.arange(task.problem.graph.num_items))
    else:
        vectors = task.embed() if isinstance(task, EmbedTask) else task.node_outputs()
    if not vectors.isfinite().all():
        raise HoplabError("The embeddings hold NaN or infinite values. Scale the features, or train again.")
    return vectors


def _without_last_layer(task: NodeTask | GraphTask) -> Task:
    """A copy whose logits are the last hidden state. A lone layer has none before it, and stays."""
    data = task.problem
    trunk = copy.deepcopy(task.on(data), memo={id(data): data})
    if isinstance(trunk, GraphTask):
        del trunk.readout.classifier[-1]
        return trunk
    # The innermost stack ends the model. In APPNP, its hidden state is then spread as the logits were.
    *_, stack = (module for module in trunk.encoder.modules() if isinstance(module, Encoder))
    if stack.head is not None:
        stack.head = None
    elif stack.num_hidden:
        del stack.layers[-1]
    elif isinstance(trunk.encoder, MultiHopEncoder):
        trunk.encoder.mlp = None
    return trunk
