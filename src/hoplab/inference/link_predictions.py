"""What a link run predicts: scores of given pairs, and each node's most likely new neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.datamodule import DataModule, require_task
from hoplab.data.dataset import Dataset
from hoplab.data.links import LinkSplit, split_links
from hoplab.data.tables.given_frames import Frame, is_frame
from hoplab.data.tables.reader import read_pairs
from hoplab.data.transforms import apply_transforms
from hoplab.errors import HoplabError
from hoplab.inference.new_data import with_trained_features
from hoplab.models.decoders import CosineDecoder, DotDecoder
from hoplab.ops import SparseMatrix
from hoplab.ops.top import top_products, top_scores
from hoplab.tasks import LinkTask

MAX_COMPARISONS = 10**11
MAX_ROWS = 10**8
_VALUES_PER_BLOCK = 2**24


def find_pairs(datamodule: DataModule, given: str | Path | Sequence[tuple[Any, Any]]) -> Tensor:
    if isinstance(given, str | Path) or is_frame(given):
        table = Path(given) if isinstance(given, str | Path) else Frame("pairs", given)
        ends = read_pairs(table, datamodule.source.encoding)
    elif len(given) and all(len(pair) == 2 for pair in given):
        ends = [[str(pair[end]) for pair in given] for end in (0, 1)]
    else:
        raise HoplabError("pairs must be a file, or a list of one or more (source, target).")
    return torch.stack([datamodule.dataset.find(names) for names in ends])


def score_pairs(task: LinkTask, pairs: Tensor) -> pd.DataFrame:
    return _table(task.datamodule.dataset, pairs, _pair_logits(task, pairs))


def top_neighbours(task: LinkTask, top: int, nodes: Tensor | None) -> pd.DataFrame:
    """Works through a block of nodes at a time, so memory does not grow with the square of their number."""
    dataset, z = task.datamodule.dataset, task.node_outputs()
    nodes = torch.arange(dataset.num_nodes) if nodes is None else nodes
    is_product = isinstance(task.decoder, DotDecoder | CosineDecoder)
    # Any other decoder takes about the work of a product for each channel.
    effort = dataset.num_nodes * (1 if is_product else z.shape[1])
    if top < 1:
        raise HoplabError(f"The top {top} neighbours are none. Ask for 1 or more.")
    top = min(top, dataset.num_nodes)
    if len(nodes) > (most := min(MAX_COMPARISONS // effort, MAX_ROWS // top)):
        raise HoplabError(
            f"At most {most:,} nodes of this graph can be ranked at once. Choose some with --ids."
        )
    linked = SparseMatrix.from_scipy(_known_links(task.datamodule))[nodes].pattern

    def score(block: Tensor) -> Tensor:
        pairs = torch.cartesian_prod(nodes[block], torch.arange(len(z))).T
        return task.decoder(z, pairs).view(len(block), -1)

    if is_product:
        # A cosine's learned scale is positive, so it keeps the order.
        points = F.normalize(z, dim=1) if isinstance(task.decoder, CosineDecoder) else z
        found = top_products(points[nodes], points, linked, top)
    else:
        found = top_scores(score, effort, linked, top)
    row, rank = (found >= 0).nonzero().T
    pairs = torch.stack([nodes[row], found[row, rank]])
    size = MAX_ROWS if is_product else _VALUES_PER_BLOCK // z.shape[1]
    logits = torch.cat([task.decoder(z, part) for part in pairs.split(size, dim=1)])
    table = _table(dataset, pairs, logits)
    table.insert(2, "rank", rank.numpy() + 1)
    return table


def link_scores_of(task: LinkTask, training: DataModule, knows_training: bool) -> dict[str, dict[str, float]]:
    """The run's held-out links. In other data, links are held out anew, and those it knew do not count."""
    if task.datamodule is training:
        split = training.split
        return {stage: _scores(task, split[stage], split[f"{stage}_negatives"]) for stage in ("val", "test")}
    setup = training.setup
    whole = apply_transforms(task.datamodule.source, setup.pre_transform)
    require_task(whole, "link")
    dataset, held_out = split_links(whole, setup.plan)
    dataset = with_trained_features(apply_transforms(dataset, setup.transform), training)
    positives = held_out.test
    if knows_training:
        positives = positives[:, ~_was_seen(positives, dataset, training)]
    if not positives.numel():
        raise HoplabError(
            "The run was trained on all the links that were held out. Give a graph with new links."
        )
    task = task.on(replace(training, dataset=dataset))
    # As in training, each link has one negative.
    scores = _scores(task, positives, held_out.test_negatives[:, : positives.shape[1]])
    return {"unseen" if knows_training else "all": scores}


def _was_seen(pairs: Tensor, dataset: Dataset, training: DataModule) -> Tensor:
    assert isinstance(training.split, LinkSplit)
    size = training.dataset.num_nodes
    low, high = training.dataset.places(dataset.ids)[pairs].sort(dim=0).values
    seen = torch.cat([training.split.train, training.split.val], dim=1)
    return (low >= 0) & torch.isin(low * size + high, seen[0] * size + seen[1])


def _scores(task: LinkTask, positives: Tensor, negatives: Tensor) -> dict[str, float]:
    pairs, count = torch.cat([positives, negatives], dim=1), positives.shape[1]
    return {
        "count": count,
        **task.evaluate(_pair_logits(task, pairs), (torch.arange(pairs.shape[1]) < count).long()),
    }


def _pair_logits(task: LinkTask, pairs: Tensor) -> Tensor:
    nodes, rows = pairs.unique(return_inverse=True)
    return task.decoder(task.node_outputs(nodes), rows)


def _known_links(datamodule: DataModule) -> scipy.sparse.csr_array:
    """Every link in the data, held out or not, in both directions, and each node with itself."""
    dataset, source = datamodule.dataset, datamodule.source
    edges = source.data.edge_index
    if source.non_links is not None:  # these are no news either
        edges = torch.cat([edges, source.non_links], dim=1)
    if source.num_nodes != dataset.num_nodes:  # a transform changed the nodes
        edges = dataset.data.edge_index
        if isinstance(split := datamodule.split, LinkSplit) and split.sampler.num_nodes == dataset.num_nodes:
            edges = torch.cat([edges, split.val, split.test], dim=1)
    ends = torch.cat([edges, edges.flip(0), torch.arange(dataset.num_nodes).expand(2, -1)], dim=1).numpy()
    return scipy.sparse.csr_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), (dataset.num_nodes,) * 2)


def _table(dataset: Dataset, pairs: Tensor, logits: Tensor) -> pd.DataFrame:
    source, target = np.array(dataset.ids, dtype=object)[pairs.numpy()]
    scores = logits.double()
    return pd.DataFrame(
        {"source": source, "target": target, "score": scores.numpy(), "probability": scores.sigmoid().numpy()}
    )
