"""What to tell the user about their data."""

import numpy as np
import scipy.sparse

from hoplab.data.datamodule import served_tasks
from hoplab.data.graph import UNLABELLED, Graph

_SHOWN_CLASSES = 10


def summarize(graph: Graph) -> list[str]:
    """How a user's data was understood. Other data has no such lines."""
    if not graph.notes:
        return []
    lines = [*graph.notes, *describe_labels(graph)]
    if graph.x is None:
        lines.append("There are no features, so the model learns from the structure.")
    return printable(lines)


def inspection(graph: Graph, name: str) -> list[str]:
    tasks = ", ".join(f"task={task}" for task in served_tasks(graph)) or "no task that needs labels"
    understood = summarize(graph) or describe_labels(graph)
    return [*understood, f"{name}: {graph.describe()}", *describe_structure(graph), f"It can serve {tasks}."]


def printable(lines: list[str]) -> list[str]:
    """Text from a file must not steer the terminal."""
    return ["".join(char if char.isprintable() else repr(char)[1:-1] for char in line) for line in lines]


def describe_labels(graph: Graph) -> list[str]:
    if graph.y is None:
        return []
    columns = graph.label_columns or {"Classes": graph.class_names}
    lines = []
    for y, (title, names) in zip(graph.y.reshape(graph.num_items, -1).T, columns.items(), strict=True):
        counts = y[y != UNLABELLED].bincount(minlength=len(names)).tolist()
        shown = [f"{name[:40]} ({count:,})" for name, count in zip(names, counts, strict=True)]
        if len(shown) > _SHOWN_CLASSES:
            shown[_SHOWN_CLASSES:] = [f"and {len(shown) - _SHOWN_CLASSES:,} more"]
        blank = graph.num_items - sum(counts)
        lines.append(f"{title}: {', '.join(shown)}" + (f"; {blank:,} with no label." if blank else "."))
    if len(lines) > 2 * _SHOWN_CLASSES:
        lines[_SHOWN_CLASSES:] = [f"And {len(lines) - _SHOWN_CLASSES:,} more label columns."]
    return lines


def describe_structure(graph: Graph) -> list[str]:
    from scipy.sparse.csgraph import connected_components

    source, target = graph.edge_index.numpy()
    degree = np.bincount(target, minlength=graph.num_nodes)
    isolated = (degree + np.bincount(source, minlength=graph.num_nodes) == 0).sum()
    lines = [f"Edges into a node: {_spread(degree)}; isolated nodes: {isolated:,}."]
    if graph.node_ptr is not None:
        return [*lines, f"Nodes in a graph: {_spread(graph.node_ptr.diff().numpy())}."]
    links = scipy.sparse.csr_array(
        (np.ones(len(source), dtype=bool), (source, target)), (graph.num_nodes,) * 2
    )
    count, component = connected_components(links, directed=False)
    lines.append(f"Components: {count:,}; the largest has {np.bincount(component).max():,} nodes.")
    if shares := homophily(graph):
        lines.append(
            "Homophily: {:.2f} of edges stay within a class, against {:.2f} by chance.".format(*shares)
        )
    return lines


def homophily(graph: Graph) -> tuple[float, float] | None:
    """The share of labelled edges within a class, and that share if the edges' ends were shuffled."""
    if graph.y is None or graph.label_columns:
        return None
    ends = graph.y[graph.edge_index]
    a, b = ends[:, (ends != UNLABELLED).all(0) & (graph.edge_index[0] != graph.edge_index[1])]
    if not len(a):
        return None
    shares = [end.bincount(minlength=graph.num_classes).double() / len(a) for end in (a, b)]
    return float((a == b).double().mean()), float(shares[0] @ shares[1])


def _spread(values: np.ndarray) -> str:
    return f"{values.min():,} to {values.max():,}, median {np.median(values):g}, mean {values.mean():.1f}"
