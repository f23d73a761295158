"""A graph made ready for one task: checked, split, transformed and given features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hoplab.data.convert import apply_transforms
from hoplab.data.features import with_features
from hoplab.data.graph import Graph
from hoplab.data.links import split_links
from hoplab.data.splits import Split, SplitPlan, split_items
from hoplab.errors import HoplabError

Transforms = Sequence[Callable[[Any], Any]]


@dataclass(frozen=True)
class Setup:
    plan: SplitPlan
    normalize: bool = False
    pre_transform: Transforms = ()
    transform: Transforms = ()
    structure: str = "identity"  # what stands in for missing features


@dataclass(frozen=True, eq=False)
class DataModule:
    graph: Graph  # what the model sees
    split: Split
    source: Graph  # as it was loaded


def served_tasks(graph: Graph) -> list[str]:
    """The tasks that this data can serve, the most natural first."""
    has_classes = graph.y is not None and graph.num_classes > 1
    if graph.is_collection:
        return ["graph"] if has_classes else []
    return ["node"] * has_classes + ["link"] * (graph.num_edges > 0)


def natural_task(graph: Graph) -> str:
    return next(iter(served_tasks(graph)), "graph" if graph.is_collection else "node")


def require_task(graph: Graph, task: str) -> None:
    if task in (served := served_tasks(graph)):
        return
    if graph.is_collection != (task == "graph"):
        cause = (
            f"it is a collection of {graph.num_items:,} graphs" if graph.is_collection else "it is one graph"
        )
    else:
        cause = (
            "it has no edges"
            if task == "link"
            else f"it does not give each {task} one of two or more classes"
        )
    fix = "Choose from: " + ", ".join(f"task={name}" for name in served) if served else "Choose other data"
    raise HoplabError(f"This data cannot serve task={task}: {cause}. {fix}.")


def classification_problem(source: Graph, task: str, steps: Setup) -> DataModule:
    graph = apply_transforms(source, [*steps.pre_transform, *steps.transform])
    require_task(graph, task)
    return DataModule(
        with_features(graph, steps.normalize, steps.structure), split_items(graph, steps.plan), source
    )


def link_problem(source: Graph, steps: Setup) -> DataModule:
    whole = apply_transforms(source, steps.pre_transform)
    require_task(whole, "link")
    graph, split = split_links(whole, steps.plan)
    # Transforms and degree features come after the split, so that they cannot see held-out edges.
    graph = apply_transforms(graph, steps.transform)
    if graph.num_nodes < whole.num_nodes:
        raise HoplabError("data.transform removed nodes after the links were split. Use data.pre_transform.")
    return DataModule(with_features(graph, steps.normalize, steps.structure), split, source)
