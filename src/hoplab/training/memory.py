"""A guess at the memory that training needs, beyond the loaded data, and refusing a run that cannot fit."""

from dataclasses import dataclass
from math import prod

import torch

from hoplab.config.keys import Config
from hoplab.config.targets import locate
from hoplab.data.dataset import Dataset
from hoplab.data.loaders.sampling import DEFAULT_BATCH_SIZE, suggest_fanout
from hoplab.errors import HoplabError
from hoplab.machine import available_memory
from hoplab.models import GN
from hoplab.models.factory import is_own_layer
from hoplab.ops.layerwise import ENTRIES_PER_CHUNK
from hoplab.training.devices import Devices

_FLOAT = 4
# A column and a weight for each edge, with their transposes.
_BYTES_PER_ENTRY = 20


@dataclass(frozen=True)
class Need:
    host: int  # the adjacency that batches are cut from
    device: int  # one step

    @property
    def total(self) -> int:
        return self.host + self.device


def estimate(dataset: Dataset, config: Config) -> Need:
    model, data = config["model"], config["data"]
    layers, width = model["num_layers"], model["hidden_channels"]
    layer_type = locate(model["_target_"])
    keeps_edge_vectors = layer_type is GN or not is_own_layer(layer_type)
    per_edge = _BYTES_PER_ENTRY + _FLOAT * (width if keeps_edge_vectors else 3 * model.get("heads", 0))
    x = dataset.data.x
    is_sparse = x is not None and x.layout != torch.strided and is_own_layer(layer_type)
    features = 3 * len(x.values()) / dataset.num_nodes if is_sparse else dataset.num_features

    def step(nodes: float, edges: float) -> float:
        return nodes * _FLOAT * (2 * features + width * (2 * layers + 1)) + edges * per_edge * layers

    nodes, edges = dataset.num_nodes, dataset.num_edges
    if dataset.is_collection:
        share = min(1, (data["batch_size"] or dataset.num_graphs) / dataset.num_graphs)
        device = step(nodes * share, edges * share)
    elif data["fanout"] or data["batch_size"]:
        degree = edges / nodes
        counts = [degree if count < 0 else min(count, degree) for count in data["fanout"] or [-1] * layers]
        reach = (data["batch_size"] or DEFAULT_BATCH_SIZE) * prod(1 + count for count in counts)
        # Only the nodes before the last hop have hidden states.
        training = step(min(nodes, reach / (1 + counts[-1])), min(edges, reach) / layers)
        evaluation = (2 * nodes + min(nodes, ENTRIES_PER_CHUNK // 2)) * width * _FLOAT
        device = max(training, evaluation)
    else:
        device = step(nodes, edges)
    # With gradients, Adam's two averages and the best epoch's copy.
    weights = 5 * _FLOAT * width * (dataset.num_features + width * max(0, layers - 2))
    return Need(edges * _BYTES_PER_ENTRY, int(device) + weights)


def require_memory(dataset: Dataset, config: Config, devices: Devices) -> None:
    need = estimate(dataset, config)
    if devices.accelerator == "cuda":
        # Asking for free memory would start CUDA on the first GPU in every rank.
        gpu = torch.cuda.get_device_properties(0).total_memory
        limits = [
            ("memory", need.host * devices.per_node, available_memory()),
            ("GPU memory", need.device, gpu),
        ]
    else:
        limits = [("memory", need.total * devices.per_node, available_memory())]
    for kind, needed, free in limits:
        if needed > free:
            raise HoplabError(
                f"This run needs about {needed / 2**30:.1f} GB of {kind}, and {free / 2**30:.1f} GB is free. "
                f"{advise(dataset, config)} To try all the same, add check_memory=false."
            )


def advise(dataset: Dataset, config: Config) -> str:
    if dataset.is_collection or config["data"]["fanout"]:
        return "Lower data.batch_size or model.hidden_channels."
    fanout = suggest_fanout(config["model"]["num_layers"])
    return f"Train on sampled batches with {fanout} data.batch_size={DEFAULT_BATCH_SIZE}."
