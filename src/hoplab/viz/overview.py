"""The two scenes of `hoplab plot`: a run's embeddings, and its graph."""

import numpy as np
import scipy.sparse

from hoplab.console import counted
from hoplab.data.dataset import Dataset
from hoplab.data.summary import directed_links
from hoplab.inference.subsets import at_most, connected_sample
from hoplab.viz.plot_data import PlotData, Stroke, segments, shorten
from hoplab.viz.positions import lay_out, pack, project

MAX_EDGES = 12_000
MAX_GRAPHS = 30
_GAP_BETWEEN_GRAPHS = 2.5


def embedding_scene(graph: Dataset, points: np.ndarray, projection: str, limit: int, seed: int) -> PlotData:
    items = at_most(limit, len(points), seed)
    xy, method = project(points[items], projection, seed)
    shown = _share(len(items), len(points), "graph" if graph.is_collection else "node", "a random sample")
    return PlotData("Embeddings", f"{method} of {shown}.", xy, items, [graph.ids[item] for item in items])


def graph_scene(graph: Dataset, limit: int, seed: int) -> PlotData:
    """Directions, repeated edges and self-loops are not drawn."""
    links = directed_links(graph)
    upper = scipy.sparse.triu(links + links.T, k=1, format="csr")
    links = upper + upper.T
    if graph.is_collection:
        return _gallery(graph, graph.ptr.numpy(), links, limit, seed)
    nodes = connected_sample(links, limit, seed)
    among = links[nodes][:, nodes]
    xy = lay_out(among)
    stroke, edges = _edges(xy, among, seed)
    shown = _share(len(nodes), graph.num_nodes, "node", "a sample that follows the edges")
    note = f"Shows {shown}, with {edges}."
    return PlotData("Graph", note, xy, nodes, [graph.ids[node] for node in nodes], [stroke])


def _gallery(
    graph: Dataset, node_ptr: np.ndarray, links: scipy.sparse.csr_array, limit: int, seed: int
) -> PlotData:
    """Random members of a collection, as many as fit, each in the colour of its graph."""
    sizes = np.diff(node_ptr)
    drawn = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))[:MAX_GRAPHS]
    chosen = drawn[: max(1, (sizes[drawn].cumsum() <= limit).sum())]
    members = {}
    for member in chosen.tolist():
        own = slice(node_ptr[member], node_ptr[member + 1])
        nodes = connected_sample(links[own, own], limit, seed) + own.start
        members[member] = links[nodes][:, nodes]
    drawings = {member: lay_out(among) for member, among in members.items()}
    order = sorted(drawings, key=lambda member: -np.ptp(drawings[member][:, 1]))  # keeps the rows even
    placed = pack([drawings[member] for member in order], _GAP_BETWEEN_GRAPHS)
    xy, items = np.concatenate(placed), np.repeat(order, [len(part) for part in placed])
    stroke, edges = _edges(xy, scipy.sparse.block_diag([members[member] for member in order]), seed)
    nodes_shown = _share(len(xy), sizes[chosen].sum(), "node", "a sample")
    shown = _share(len(chosen), len(sizes), "graph", "a random sample")
    note = f"Shows {shown}, with {nodes_shown} and {edges}."
    captions = [
        ((part[:, 0].min() + part[:, 0].max()) / 2, part[:, 1].max(), shorten(graph.ids[member], 14))
        for member, part in zip(order, placed, strict=True)
    ]
    return PlotData("Graphs", note, xy, items, [graph.ids[item] for item in items], [stroke], captions)


def _edges(xy: np.ndarray, links: scipy.sparse.sparray, seed: int) -> tuple[Stroke, str]:
    edges = np.stack(scipy.sparse.triu(links).nonzero())
    kept = at_most(MAX_EDGES, edges.shape[1], seed)
    width = float(np.clip(30 / max(len(kept), 1) ** 0.5, 0.35, 1.2))
    return Stroke(segments(xy, edges[:, kept]), width=width), _share(
        len(kept), edges.shape[1], "edge", "a sample"
    )


def _share(shown: int, total: int, noun: str, how: str) -> str:
    return counted(total, noun) if shown == total else f"{shown:,} of {counted(total, noun)} ({how})"
