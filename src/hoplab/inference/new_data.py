"""Data that a run has never seen, made to look as its training data did."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hoplab.data.convert import apply_transforms, from_pyg
from hoplab.data.datamodule import DataModule, Setup
from hoplab.data.datasets.sources import as_graph, is_networkx
from hoplab.data.features import identified_nodes, with_features, with_identities
from hoplab.data.graph import Graph, label_fields
from hoplab.data.tables.reader import read_new_graph
from hoplab.errors import HoplabError


def read_new(own: Graph, data: Any, files: Mapping[str, Any], with_labels: bool) -> Graph:
    if data is not None and not is_networkx(data):
        graph = _from_tensors(own, _convert(data, files, own.is_collection), with_labels)
    elif own.encoding is None:
        raise HoplabError(
            "The run was not trained on files, so it has no encoding to read new ones with. "
            "In Python, pass PyG data with the same features: hoplab.load(RUN).predict(data)."
        )
    else:
        is_lone = own.is_collection and data is not None and not isinstance(data, list | tuple)
        graph = read_new_graph(own.encoding, files, [data] if is_lone else data, with_labels)
    if graph.is_collection != own.is_collection:
        raise HoplabError(
            f"The run was trained on {'many graphs' if own.is_collection else 'one graph'}. Give it the same."
        )
    graph.check()
    return graph


def prepare_new(source: Graph, training: DataModule, steps: Setup) -> Graph:
    graph = apply_transforms(source, [*steps.pre_transform, *steps.transform])
    return with_trained_features(graph, training, steps)


def with_trained_features(graph: Graph, training: DataModule, steps: Setup) -> Graph:
    own = training.graph
    if graph.x is None and own.has_identities:
        graph = _with_known_identities(graph, own)
    else:
        is_featureless = graph.x is None
        graph = with_features(graph, steps.normalize, "degree")
        if is_featureless and training.source.x is not None:
            raise HoplabError(
                "The run was trained on node features, but the data has none. Give it the same."
            )
    for what, had, has in [
        ("node", own.num_features, graph.num_features),
        ("edge", own.num_edge_features, graph.num_edge_features if own.num_edge_features else 0),
    ]:
        if had != has:
            raise HoplabError(
                f"The run was trained on {had:,} {what} features, but the data has {has:,}. Give it the same."
            )
    return graph if own.num_edge_features else replace(graph, edge_attr=None)


def _with_known_identities(graph: Graph, own: Graph) -> Graph:
    """Known ids keep what was learned about them. New nodes are judged by their degree and neighbours."""
    nodes = graph.places([own.ids[node] for node in identified_nodes(own).tolist()])
    has_ids = graph.packed_ids is not None and own.packed_ids is not None
    if not has_ids or (nodes < 0).all():
        raise HoplabError(
            "The training graph had no features, so the model knows its nodes by id, and the data has none "
            "of those ids. Include the known nodes and their edges, or train with features or "
            "data.structure=degree."
        )
    return with_identities(graph, nodes)


def _convert(data: Any, options: Mapping[str, Any], is_collection: bool) -> Graph:
    graph = as_graph(data, options)
    return from_pyg(data, is_collection=True) if is_collection and not graph.is_collection else graph


def _from_tensors(own: Graph, graph: Graph, with_labels: bool) -> Graph:
    if not with_labels or graph.y is None:
        return replace(graph, y=None, class_names=[], label_columns={})
    y = graph.y.reshape(graph.num_items, -1)
    if y.shape[1] != len(own.class_counts) or (y.numpy() >= own.class_counts).any():
        raise HoplabError(
            "The data's y has labels that the run does not know. Use the classes of its training."
        )
    return replace(graph, **label_fields(y, own.label_columns or {"y": own.class_names}))
