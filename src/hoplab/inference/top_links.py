"""Each node's most likely new neighbours. Nodes are ranked a block at a time, so memory stays bounded."""

from collections.abc import Callable

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from hoplab.data.datamodule import DataModule
from hoplab.data.dataset import Dataset
from hoplab.data.links import LinkSplit
from hoplab.data.structure import neighbour_matrix
from hoplab.errors import HoplabError
from hoplab.models.decoders import CosineDecoder, DotDecoder
from hoplab.ops import SparseMatrix
from hoplab.ops.top import top_products, top_scores
from hoplab.tasks import LinkTask

MAX_COMPARISONS = 10**11
MAX_ROWS = 10**8
_VALUES_PER_BLOCK = 2**24
_ROUNDING = 1e-3  # of a logit that is computed twice
_PATHS_PER_BLOCK, _COMPARISONS_PER_PATH = 2**19, 200


def top_links(task: LinkTask, top: int, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """[2, links] pairs, with the rank and the logit of each."""
    dataset = task.datamodule.dataset
    if top < 1:
        raise HoplabError(f"The top {top} neighbours are none. Ask for 1 or more.")
    top = min(top, dataset.num_nodes)
    _require_at_most(MAX_ROWS // top, nodes)
    linked = _known_links(task.datamodule)[nodes.numpy()]
    if task.settings.model.is_baseline:
        found = _with_two_hops(torch.full((len(nodes), top), -1), task.predict, dataset, nodes, linked)
        return _listed(found, nodes, task.predict, _PATHS_PER_BLOCK)
    z, excluded = task.node_outputs(), SparseMatrix.from_scipy(linked).pattern

    def score(pairs: Tensor) -> Tensor:
        return task.decode(z, pairs, pairs)

    def score_all(block: Tensor) -> Tensor:
        return score(torch.cartesian_prod(nodes[block], torch.arange(len(z))).T).view(len(block), -1)

    if not isinstance(task.decoder, DotDecoder | CosineDecoder):
        # Any other decoder takes about the work of a product for each channel.
        _require_at_most(MAX_COMPARISONS // z.numel(), nodes)
        found = top_scores(score_all, z.numel(), excluded, top)
        return _listed(found, nodes, score, _VALUES_PER_BLOCK // z.shape[1])
    _require_at_most(MAX_COMPARISONS // len(z), nodes)
    # A cosine's learned scale is positive, so it keeps the order.
    points = F.normalize(z, dim=1) if isinstance(task.decoder, CosineDecoder) else z
    found = top_products(points[nodes], points, excluded, top)
    if task.bonus is not None:  # it only adds, and only to nodes two hops away
        found = _with_two_hops(found, score, dataset, nodes, linked)
    return _listed(found, nodes, score, MAX_ROWS)


def _with_two_hops(
    found: Tensor,
    score: Callable[[Tensor], Tensor],
    dataset: Dataset,
    nodes: Tensor,
    linked: scipy.sparse.csr_array,
) -> Tensor:
    """The best among each row of `found` and the nodes that share a neighbour with that row's node."""
    neighbours = neighbour_matrix(dataset).to_scipy().astype(bool)
    paths = (neighbours @ np.diff(neighbours.indptr).astype(np.int64))[nodes.numpy()].cumsum()
    _require_at_most(int(paths.searchsorted(MAX_COMPARISONS // _COMPARISONS_PER_PATH)), nodes)
    best, top = torch.full_like(found, -1), found.shape[1]
    for block in np.split(np.arange(len(nodes)), np.flatnonzero(np.diff(paths // _PATHS_PER_BLOCK)) + 1):
        own, earlier = nodes[block], found[block]
        rows, ranks = (earlier >= 0).nonzero().T
        entries = np.ones(len(rows), dtype=bool), (rows.numpy(), earlier[rows, ranks].numpy())
        given = scipy.sparse.csr_array(entries, (len(block), dataset.num_nodes))
        candidates = ((given + neighbours[own.numpy()] @ neighbours) > linked[block]).tocoo()
        if not candidates.nnz:
            continue
        row, others = (torch.from_numpy(part).long() for part in candidates.coords)
        scores = score(torch.stack([own[row], others]))
        # Sorting is the cost, and nothing below the worst of a full row can win.
        floor = score(torch.stack([own[rows], earlier[rows, ranks]])) if len(rows) else scores[:0]
        floor = scores.new_full(earlier.shape, -torch.inf).index_put_((rows, ranks), floor).amin(1)
        kept = (scores >= floor[row] - _ROUNDING).nonzero()[:, 0]
        kept = kept[scores[kept].argsort(descending=True, stable=True)]
        row, order = row[kept].sort(stable=True)
        is_top = (rank := torch.arange(len(row)) - torch.searchsorted(row, row)) < top
        best[row[is_top] + block[0], rank[is_top]] = others[kept[order[is_top]]]
    return best


def _listed(
    found: Tensor, nodes: Tensor, score: Callable[[Tensor], Tensor], size: int
) -> tuple[Tensor, Tensor, Tensor]:
    row, rank = (found >= 0).nonzero().T
    pairs = torch.stack([nodes[row], found[row, rank]])
    logits = torch.cat([score(part) for part in pairs.split(size, dim=1)]) if len(row) else torch.empty(0)
    return pairs, rank + 1, logits


def _require_at_most(most: int, nodes: Tensor) -> None:
    if len(nodes) > most:
        raise HoplabError(
            f"At most {most:,} nodes of this graph can be ranked at once. Choose some with --ids."
        )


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
