"""The edges and features behind one prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hoplab.errors import HoplabError, choose, describe
from hoplab.inference.attribution import attribute
from hoplab.inference.edge_masks import MaskedModel
from hoplab.inference.explanation_target import ExplanationTarget, pose
from hoplab.inference.subsets import directed_links
from hoplab.inference.trained import Trained
from hoplab.ops import Features

_TOLERANCE = 1e-3  # of the largest logit, or of 1


@dataclass(frozen=True, eq=False)
class Explanation:
    """Edges and features are ranked by the size of their importance, whatever its sign."""

    subject: str
    prediction: str
    probabilities: dict[str, float]
    label: str | None
    target: str  # the class that the importances are about
    method: str
    edges: pd.DataFrame  # source, target, importance
    features: pd.DataFrame  # feature, importance; only those that some node in reach has
    attention: pd.DataFrame  # layer, source, target, attention (the mean over heads); empty for most models
    nodes: pd.Series  # by name, the number in the whole data of each node in reach
    focus: list[str]  # the node, or the link's two nodes
    is_undirected: bool

    @property
    def table(self) -> pd.DataFrame:
        """The edges, features and attention in one table, told apart by `kind`."""
        parts = {"edge": self.edges, "feature": self.features, "attention": self.attention}
        kinds = [part.assign(kind=kind) for kind, part in parts.items() if len(part) or kind != "attention"]
        table = pd.concat(kinds, ignore_index=True)
        order = ["kind", "source", "target", "feature", "importance", "layer", "attention"]
        return table[[name for name in order if name in table]]


def explain(
    run: Trained,
    *,
    node: Any = None,
    graph: Any = None,
    link: Sequence[Any] | None = None,
    target: Any = None,
    label: str | None = None,
    method: str = "gradients",
) -> Explanation:
    question = pose(run, node, graph, link, label)
    classes, predicted = question.classes, int(question.logits.argmax())
    if len(classes) < 2:
        raise HoplabError("That label has only one class, so there is nothing to explain. Choose another.")
    numbers = {name: number for number, name in enumerate(classes)}
    chosen = predicted if target is None else choose("class", str(target), numbers)

    links = directed_links(run.graph)
    is_undirected = not (links != links.T).nnz
    model = MaskedModel(run.task.encoder, question.field, is_undirected)
    _require_same_prediction(model, question)
    names = np.array(question.node_names, dtype=object)
    attention = _attention_table(model, names)
    by_edge, by_feature = attribute(model, chosen, method)
    sources, targets = names[model.edge_index.numpy()]
    present = _present_features(question.field.x)
    return Explanation(
        subject=question.subject,
        prediction=classes[predicted],
        probabilities=dict(zip(classes, question.logits[0].double().softmax(0).tolist(), strict=True)),
        label=question.label,
        target=classes[chosen],
        method=method,
        edges=_ranked(by_edge, source=sources, target=targets),
        features=_ranked(by_feature[present], feature=np.array(run.feature_names, dtype=object)[present]),
        attention=attention,
        nodes=pd.Series(question.field.nodes.numpy(), question.node_names),
        focus=names[question.field.focus.numpy()].tolist(),
        is_undirected=is_undirected,
    )


def _require_same_prediction(model: MaskedModel, question: ExplanationTarget) -> None:
    """A user's own layer may read its edges in a way that the gates disturb."""
    fix = "Base it on PyG's MessagePassing, or let it read its neighbours through `adjacency @ x`."
    try:
        with torch.no_grad():
            logits = model(model.open_features, model.edge_index)
    except (AssertionError, IndexError, RuntimeError, ValueError) as error:
        raise HoplabError(f"This model's layer cannot take edge masks ({describe(error)}). {fix}") from None
    if not (logits - question.logits).abs().max() <= _TOLERANCE * max(1, question.logits.abs().max().item()):
        raise HoplabError(f"With edge masks, this model's layer does not give the run's prediction. {fix}")


def _present_features(x: Features) -> np.ndarray:
    return np.flatnonzero((x.any(0) if isinstance(x, Tensor) else x.pattern.col.bincount()).numpy())


def _ranked(importance: Tensor, **columns: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame({**columns, "importance": importance.double().numpy()})
    return table.sort_values("importance", key=np.abs, ascending=False, kind="stable", ignore_index=True)


def _attention_table(model: MaskedModel, names: np.ndarray) -> pd.DataFrame:
    layers = []
    for depth, (block, weights) in enumerate(zip(model.field.blocks, model.attention, strict=False), 1):
        source, target = names[block.edge_index.numpy()]
        mean = weights.double().mean(1).numpy()
        layers.append(pd.DataFrame({"layer": depth, "source": source, "target": target, "attention": mean}))
    if not layers:
        return pd.DataFrame(columns=["layer", "source", "target", "attention"])
    table = pd.concat(layers).astype({"layer": "Int64"})
    return table.sort_values(["layer", "attention"], ascending=False, ignore_index=True)
