"""The edges and features behind one prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from hoplab.data.loaders.blocks import BlockLoader
from hoplab.data.structure import Overlap
from hoplab.data.summary import directed_links
from hoplab.errors import HoplabError, choose, describe
from hoplab.inference.applied import Applied
from hoplab.inference.attribution import attribute
from hoplab.inference.edge_masks import MaskedModel, has_maskable_features
from hoplab.inference.explanation_target import ExplanationTarget, pose
from hoplab.ops import Features

_TOLERANCE = 1e-3  # of the largest logit, or of 1


@dataclass(frozen=True, eq=False)
class Explanation:
    """Edges and features are ranked by the size of their importance, whatever its sign."""

    subject: str
    prediction: str | float
    probabilities: dict[str, float]  # empty for a number
    label: str | None
    target: str | None  # the class that the importances are about
    method: str
    edges: pd.DataFrame  # source, target, importance
    features: pd.DataFrame  # feature, importance; only those that some node in reach has
    attention: pd.DataFrame  # layer, source, target, attention (the mean over heads); empty for most models
    nodes: pd.Series  # by name, the number in the whole data of each node in reach
    focus: list[str]  # the node, or the link's two nodes
    is_undirected: bool
    caveat: str = ""  # what shapes the prediction apart from the ranked edges

    @property
    def table(self) -> pd.DataFrame:
        """The edges, features and attention in one table, told apart by `kind`."""
        parts = {"edge": self.edges, "feature": self.features, "attention": self.attention}
        kinds = [part.assign(kind=kind) for kind, part in parts.items() if len(part) or kind != "attention"]
        table = pd.concat(kinds, ignore_index=True)
        order = ["kind", "source", "target", "feature", "importance", "layer", "attention"]
        return table[[name for name in order if name in table]]


def explain(
    run: Applied,
    *,
    node: Any = None,
    graph: Any = None,
    edge: Sequence[Any] | None = None,
    link: Sequence[Any] | None = None,
    target: Any = None,
    label: str | None = None,
    method: str = "gradients",
) -> Explanation:
    asked = pose(run, {"node": node, "graph": graph, "edge": edge, "link": link}, label)
    classes, predicted = asked.classes, int(asked.outputs.argmax())
    if len(classes) == 1:
        raise HoplabError("That label has only one class, so there is nothing to explain. Choose another.")
    if target is not None and not classes:
        raise HoplabError("This run predicts a number, which has no classes. Leave out --class.")
    numbers = {name: number for number, name in enumerate(classes)}
    chosen = predicted if target is None else choose("class", str(target), numbers)
    links = directed_links(run.dataset)
    is_undirected = not (links != links.T).nnz
    _require_reachable_edges(run)
    model = MaskedModel(run.task.encoder, asked.field, is_undirected)
    _require_same_prediction(model, asked)
    names = np.array(asked.node_names, dtype=object)
    attention = _attention_table(model, names)
    by_edge, by_feature = attribute(model, torch.tensor([chosen]) if classes else asked.outputs, method)
    if method == "gradients":  # in the label's units
        by_edge, by_feature = by_edge * asked.scale, by_feature * asked.scale
    chances = asked.outputs[0].double().softmax(0).tolist()
    sources, targets = names[model.edge_index.numpy()]
    present = _present_features(asked.field.x)
    return Explanation(
        subject=asked.subject,
        prediction=classes[predicted] if classes else float(asked.outputs) * asked.scale + asked.mean,
        probabilities=dict(zip(classes, chances, strict=False)),
        label=asked.label,
        target=classes[chosen] if classes else None,
        method=method,
        edges=_ranked(by_edge, source=sources, target=targets),
        features=_ranked(by_feature[present], feature=np.array(run.feature_names, dtype=object)[present]),
        attention=attention,
        nodes=pd.Series(asked.field.nodes.numpy(), asked.node_names),
        focus=names[asked.field.focus.numpy()].tolist(),
        is_undirected=is_undirected,
        caveat=_caveat(run, link),
    )


def _caveat(run: Applied, link: Sequence[Any] | None) -> str:
    sentences = []
    if run.training.setup.derived:
        sentences.append("What edges add through degrees and nearby labels is listed under the features.")
    if link and (bonus := getattr(run.task, "bonus", None)):
        overlap = Overlap.of(run.dataset)(run.dataset.find([str(end) for end in link]).view(2, 1))
        gain = float(bonus(overlap).detach())
        count = int(overlap[0, 0])
        sentences.append(f"Apart from these, {count:,} common neighbours add {gain:.3g} to the link's logit.")
    return " ".join(sentences)


def _require_reachable_edges(run: Applied) -> None:
    """A mask reaches a PyG model only inside `MessagePassing`, and only on `edge_index`."""
    backbone = run.task.encoder
    if isinstance(run.task.loader, BlockLoader):
        return
    inputs = run.task.settings.model.inputs(backbone)
    reads_matrix = run.dataset.has_adj_t if inputs is None else inputs & {"adj", "adj_t"}
    passes_messages = any(isinstance(module, MessagePassing) for module in backbone.modules())
    if reads_matrix or (not passes_messages and (inputs is None or "edge_index" in inputs)):
        raise HoplabError(
            "Edge masks cannot reach this model. Base its layers on PyG's MessagePassing, and give them "
            "edge_index."
        )


def _require_same_prediction(model: MaskedModel, asked: ExplanationTarget) -> None:
    """A user's own layer may read its edges in a way that the masks disturb."""
    fix = "Base it on PyG's MessagePassing, or let it read its neighbours through `adjacency @ x`."
    try:
        with torch.no_grad():
            logits = model(model.open_features, model.edge_index)
    except (AssertionError, IndexError, RuntimeError, ValueError) as error:
        raise HoplabError(f"This model's layer cannot take edge masks ({describe(error)}). {fix}") from None
    if not (logits - asked.outputs).abs().max() <= _TOLERANCE * max(1, asked.outputs.abs().max().item()):
        raise HoplabError(f"With edge masks, this model's layer does not give the run's prediction. {fix}")


def _present_features(x: Features) -> np.ndarray:
    if not has_maskable_features(x):
        return np.empty(0, dtype=int)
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
