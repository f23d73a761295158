"""A generous guess at the memory that a run needs, beyond that of a process with torch loaded."""

from hoplab.config.keys import Config
from hoplab.data.graph import Graph
from hoplab.models.factory import is_own_layer
from hoplab.runs.assemble import load_source, locate
from hoplab.runs.job import Job
from hoplab.sparse import SparseMatrix

_FLOAT = 4
_INDEX_BYTES_PER_EDGE = 24


def estimate_job(job: Job) -> int:
    is_ours = is_own_layer(locate(job.config["model"]["_target_"]))
    return estimate(load_source(job), job.config, copies_per_edge=not is_ours)


def estimate(graph: Graph, config: Config, copies_per_edge: bool) -> int:
    model = config["model"]
    layers, width = model["num_layers"], model["hidden_channels"]
    values = (
        len(graph.x.values) * 4 if isinstance(graph.x, SparseMatrix) else graph.num_nodes * graph.num_features
    )
    stored = 3 * values * _FLOAT + graph.num_edges * _INDEX_BYTES_PER_EDGE * (layers + 1)
    per_edge = width * (layers + 2) if copies_per_edge else model.get("heads", 0) * 4 * (layers + 1)
    activations = (graph.num_nodes * width * (2 * layers + 2) + graph.num_edges * per_edge) * _FLOAT
    batch_size = config["data"]["batch_size"]
    share = min(1, batch_size / graph.num_items) if batch_size and graph.is_collection else 1
    return int(stored + activations * share)
