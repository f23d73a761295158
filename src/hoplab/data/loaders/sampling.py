"""Whether, and how, one large graph is cut into mini-batches."""

from collections.abc import Sequence

from hoplab.data.dataset import Dataset
from hoplab.data.loaders.loader import BackboneTraits, Sampling
from hoplab.errors import HoplabError
from hoplab.ops.neighbour_sampling import ALL

DEFAULT_BATCH_SIZE = 1024


def plan_sampling(
    dataset: Dataset, backbone: BackboneTraits, batch_size: int | None, fanout: Sequence[int] | None
) -> Sampling | None:
    """A batch size alone takes every neighbour, and a fanout alone takes the usual batch size."""
    if dataset.is_collection:
        if fanout is not None:
            raise HoplabError(
                "data.fanout samples one large graph, and this data is a collection. Leave it out."
            )
        return None
    if fanout is None and batch_size is None:
        return None
    if (hops := backbone.sampled_hops) is None:
        raise HoplabError(
            "This model reads the whole graph at once, so it cannot train on parts of it. Set "
            "data.fanout=null data.batch_size=null, or choose a model such as gcn, gat or sage. If it is "
            "PyG's or your own, and a node's output depends only on N hops, add +model.num_hops=N."
        )
    if fanout is not None and len(fanout) != hops:
        raise HoplabError(
            f"data.fanout has {len(fanout)} entries, and the model makes {hops} hops. "
            f"Give one for each, such as {suggest_fanout(hops)}, or change model.num_layers."
        )
    return Sampling(batch_size or DEFAULT_BATCH_SIZE, list(fanout or [ALL] * hops))


def suggest_fanout(layers: int) -> str:
    return f"data.fanout=[{','.join(str(count) for count in [15, 10, 5, *[2] * layers][:layers])}]"
