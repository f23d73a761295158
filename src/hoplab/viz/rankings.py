"""An explanation in words and short lists, for the terminal, the page and the figure."""

from dataclasses import dataclass
from pathlib import PurePath

from hoplab.inference.explanations import Explanation
from hoplab.viz.neighbourhood import edge_names
from hoplab.viz.plot_data import shorten

_MEANINGS = {
    "gradients": "Importance is what each adds to {}, by integrated gradients.",
    "gnnexplainer": "Importance is GNNExplainer's mask for {}, from 0 to 1.",
}


@dataclass(frozen=True)
class Ranking:
    title: str
    total: int  # of which these are the first
    names: list[str]
    values: list[float]


def verdict(found: Explanation) -> str:
    if not isinstance(found.prediction, str):
        return f"Predicted {found.prediction:.4g}." + (f" Its label is {found.label}." if found.label else "")
    label = "" if found.label is None else f" Its label is '{shorten(found.label)}'."
    chance = found.probabilities[found.prediction]
    return f"Predicted '{shorten(found.prediction)}' with probability {chance:.3f}.{label}"


def meaning(found: Explanation) -> str:
    about = "the predicted value" if found.target is None else f"'{shorten(found.target)}'"
    if found.method == "gradients" and found.target is not None:
        about = f"the log-odds of {about}"
    return f"{_MEANINGS[found.method].format(about)} {found.caveat}".strip()


def rankings(found: Explanation, top: int) -> list[Ranking]:
    """Edges, features and, if there is any, the last layer's attention. Empty ones are left out."""
    edges, features, attention = found.edges.head(top), found.features.head(top), found.attention
    # A matrix's features are named after its file, and the page may be sent to others.
    names = [PurePath(name).name if PurePath(name).is_absolute() else name for name in features["feature"]]
    lists = [
        Ranking("Edges", len(found.edges), edge_names(edges, found.is_undirected), list(edges["importance"])),
        Ranking("Features", len(found.features), names, list(features["importance"])),
    ]
    if len(attention):
        layer = attention["layer"].max()
        last = attention[attention["layer"] == layer]
        names, values = edge_names(last.head(top), is_undirected=False), list(last["attention"].head(top))
        lists.append(Ranking(f"Attention, layer {layer}", len(last), names, values))
    return [ranking for ranking in lists if ranking.total]
