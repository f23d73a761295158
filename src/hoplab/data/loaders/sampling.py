"""Whether, and how, one large graph is cut into mini-batches."""

from collections.abc import Sequence
from dataclasses import dataclass

from hoplab.data.graph import Graph
from hoplab.data.oldreader import Reader
from hoplab.errors import HoplabError
from hoplab.ops.neighbour_sampling import ALL

DEFAULT_BATCH_SIZE = 1024


@dataclass(frozen=True)
class Sampling:
    batch_size: int
    fanout: Sequence[int]  # for each hop, from the batch's own nodes outward
    seed: int


def plan_sampling(
    graph: Graph, reader: Reader, batch_size: int | None, fanout: Sequence[int] | None, seed: int
) -> Sampling | None:
    """A batch size alone takes every neighbour, and a fanout alone takes the usual batch size."""
    if graph.is_collection:
        if fanout is not None:
            raise HoplabError(
                "data.fanout samples one large graph, and this data is a collection. Leave it out."
            )
        return None
    if fanout is None and batch_size is None:
        return None
    if not reader.can_sample:
        raise HoplabError(
            "This model reads the whole graph at once, so it cannot train on parts of it. "
            "Set data.fanout=null data.batch_size=null, or choose a model such as gcn, gat or sage."
        )
    layers = reader.num_layers
    if fanout is not None and len(fanout) != layers:
        raise HoplabError(
            f"data.fanout has {len(fanout)} entries, and the model makes {layers} hops. "
            f"Give one for each, such as {suggest_fanout(layers)}, or change model.num_layers."
        )
    return Sampling(batch_size or DEFAULT_BATCH_SIZE, fanout or [ALL] * layers, seed)


def suggest_fanout(layers: int) -> str:
    return f"data.fanout=[{','.join(str(count) for count in [15, 10, 5, *[2] * layers][:layers])}]"
