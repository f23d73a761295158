"""The scenes of `hoplab explain`: the edges around a prediction, by importance and by attention."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse
import torch

from hoplab.console import counted
from hoplab.inference.explanations import Explanation
from hoplab.inference.known_labels import LabelColumn
from hoplab.inference.trained import Trained
from hoplab.ops import as_features, to_dense
from hoplab.viz.plot_data import MAX_CATEGORIES, Colouring, PlotData, Stroke, Tone, shorten
from hoplab.viz.positions import lay_out

_MOST_AROUND_A_NODE, _MOST_IN_A_GRAPH = 50, 300
_ALWAYS_DRAWN = 10
_MOST_CAPTIONS = 40
_ARROW = np.array([[-0.09, 0.05], [0, 0], [-0.09, -0.05]])


def neighbourhood(run: Trained, found: Explanation, column: LabelColumn) -> tuple[list[PlotData], Colouring]:
    """The first scene shows importance. Any others show a layer's attention, on the same edges."""
    edges = _drawn_edges(found)
    is_whole = not found.focus and len(edges) == len(found.edges) and len(found.nodes) <= _MOST_IN_A_GRAPH
    ends = edges[["source", "target"]].to_numpy()
    ids = list(dict.fromkeys([*found.focus, *ends.ravel(), *found.nodes.index[: None if is_whole else 0]]))
    ids = ids or list(found.nodes.index[:_MOST_IN_A_GRAPH])
    pairs = pd.Index(ids).get_indexer(ends.ravel()).reshape(-1, 2)
    links = scipy.sparse.csr_array((np.ones(len(pairs), dtype=bool), tuple(pairs.T)), (len(ids),) * 2)
    xy = lay_out(links + links.T)

    def strokes(values: np.ndarray, hovers: list[str]) -> list[Stroke]:
        return list(_strokes(xy[pairs], values, hovers, found.is_undirected))

    total = counted(len(found.edges), "edge")
    shown = f"the {total}" if len(edges) == len(found.edges) else f"{len(edges)} strong ones of the {total}"
    names = edge_names(edges, found.is_undirected)
    values = edges["importance"].to_numpy()
    effect = (
        "speak for the class, and dashed ones against it"
        if found.target
        else "raise the value, and dashed ones lower it"
    )
    sign = f"Solid edges {effect}." if found.method == "gradients" else ""
    scene = PlotData(
        "Importance",
        f"Shows {shown} within the model's reach. Wider edges matter more. {sign}".strip(),
        xy,
        np.arange(len(ids)),
        ids,
        strokes(values, [f"{name}: {value:.3g}" for name, value in zip(names, values, strict=True)]),
        [(x, y, shorten(name, 14)) for (x, y), name in zip(xy[:_MOST_CAPTIONS].tolist(), ids, strict=False)],
        list(range(len(found.focus))),
    )
    among = found.attention[found.attention["source"].isin(ids) & found.attention["target"].isin(ids)]
    scenes = [scene]
    for layer, rows in among.groupby("layer"):
        note = "Wider edges get more attention: the mean over heads, in the stronger direction."
        drawn = strokes(*_attention_on(ends, rows, found.is_undirected))
        scenes.append(replace(scene, title=f"Attention, layer {layer}", note=note, strokes=drawn))
    return scenes, _colouring(run, found.nodes[ids].to_numpy(), column)


def edge_names(edges: pd.DataFrame, is_undirected: bool) -> list[str]:
    joint = "—" if is_undirected else "→"
    return [f"{shorten(a, 24)} {joint} {shorten(b, 24)}" for a, b in edges[["source", "target"]].to_numpy()]


def _drawn_edges(found: Explanation) -> pd.DataFrame:
    """The strongest edges, and then one by one the strongest that touches the drawing."""
    edges = found.edges
    if not found.focus or len(edges) <= _MOST_AROUND_A_NODE:
        return edges.head(_MOST_IN_A_GRAPH)
    source, target = (found.nodes.index.get_indexer(edges[end]) for end in ("source", "target"))
    is_reached, is_drawn = found.nodes.index.isin(found.focus), np.zeros(len(edges), dtype=bool)
    for _ in range(_MOST_AROUND_A_NODE - _ALWAYS_DRAWN):
        is_next = (is_reached[source] | is_reached[target]) & ~is_drawn
        if not is_next.any():
            break
        edge = is_next.argmax()
        is_drawn[edge] = is_reached[source[edge]] = is_reached[target[edge]] = True
    is_drawn[:_ALWAYS_DRAWN] = True
    return edges[is_drawn]


def _attention_on(ends: np.ndarray, rows: pd.DataFrame, is_undirected: bool) -> tuple[np.ndarray, list[str]]:
    paid = {(a, b): value for a, b, value in rows[["source", "target", "attention"]].to_numpy()}
    values, hovers = [], []
    for a, b in ends:
        ways = [way for way in ([(a, b), (b, a)] if is_undirected else [(a, b)]) if way in paid]
        values.append(max((paid[way] for way in ways), default=0))
        hovers.append(", ".join(f"{start} → {end}: {paid[start, end]:.3g}" for start, end in ways))
    return np.array(values), hovers


def _strokes(
    lines: np.ndarray, values: np.ndarray, hovers: list[str], is_undirected: bool
) -> Iterator[Stroke]:
    """The weakest first, so that the strongest lie on top."""
    strengths = np.abs(values) / (np.abs(values).max(initial=0) or 1)
    for edge in np.argsort(strengths, kind="stable"):
        start, end = xy = lines[edge]
        if not is_undirected:
            along = (end - start) / (np.linalg.norm(end - start) or 1)
            head = start + 0.7 * (end - start) + _ARROW @ np.array([along, [-along[1], along[0]]])
            xy = np.concatenate([xy, np.full((1, 2), np.nan), head])
        tone: Tone = "faint" if strengths[edge] < 0.03 else "for" if values[edge] > 0 else "against"
        yield Stroke(xy, tone, 0.7 + 4.8 * float(strengths[edge]), hovers[edge])


def _colouring(run: Trained, nodes: np.ndarray, column: LabelColumn) -> Colouring:
    """By known class, or in a collection by the first feature that marks a node, such as its element."""
    if not run.embedded.is_collection:
        return Colouring.of_classes("class", column.classes, column.y[nodes], column.y)
    x = to_dense(as_features(run.dataset.data.x)[torch.tensor(nodes)]).numpy()
    is_marked = (x == 1) & np.isin(x, (0, 1)).all(0)
    first = is_marked.argmax(1)
    if not is_marked.any(1).all() or len(set(first)) > MAX_CATEGORIES:
        return Colouring.of_classes("kind", ["node"], first * 0, first * 0)
    kinds, codes = np.unique(first, return_inverse=True)
    return Colouring.of_classes("feature", [run.feature_names[kind] for kind in kinds], codes, codes)
