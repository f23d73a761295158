"""What a picture shows, in a form that both the page and the figure draw."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

# Eight colours times five shapes.
MAX_CATEGORIES = 40
MAX_NAME = 32

Tone = Literal["faint", "for", "against"]


@dataclass(frozen=True)
class Category:
    name: str
    style: int | None  # a place among the colours and shapes, or None for grey


@dataclass(frozen=True, eq=False)
class Colouring:
    name: str
    categories: list[Category]
    codes: np.ndarray  # each item's place among the categories

    @classmethod
    def of_classes(
        cls, name: str, classes: Sequence[str], y: np.ndarray, ranked_by: np.ndarray
    ) -> "Colouring":
        """A negative `y` has no label. Past the styles, the rarest classes in `ranked_by` are grey."""
        counts = np.bincount(ranked_by[ranked_by >= 0], minlength=len(classes))
        styled = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]).tolist()
        styles = {label: style for style, label in enumerate(styled)}
        categories = [Category(text, styles.get(label)) for label, text in enumerate(classes)]
        return cls(name, [*categories, Category("no label", None)], np.where(y < 0, len(classes), y))

    def groups(self, items: np.ndarray) -> list[tuple[Category, np.ndarray]]:
        """The entries of a legend, each with its places in `items`. Many grey ones become one."""
        codes = self.codes[items]
        found = [(self.categories[code], np.flatnonzero(codes == code)) for code in np.unique(codes)]
        grey = [places for category, places in found if category.style is None]
        if len(grey) <= 2:
            return found
        coloured = [group for group in found if group[0].style is not None]
        return [*coloured, (Category("all others", None), np.concatenate(grey))]

    def name_of(self, item: int) -> str:
        return self.categories[self.codes[item]].name


@dataclass(frozen=True, eq=False)
class Stroke:
    xy: np.ndarray  # a row of NaN lifts the pen
    tone: Tone = "faint"
    width: float = 0.6
    hover: str = ""


@dataclass(frozen=True, eq=False)
class PlotData:
    title: str
    note: str  # how it was made, and what was left out
    xy: np.ndarray
    items: np.ndarray  # each point's place in the colourings
    ids: list[str]  # of each point
    strokes: list[Stroke] = field(default_factory=list)
    captions: list[tuple[float, float, str]] = field(default_factory=list)
    ringed: list[int] = field(default_factory=list)  # points

    @property
    def point_size(self) -> float:
        """In pixels. A graph's nodes leave room for its edges, which are about 1 long."""
        if self.strokes:
            return float(np.clip(250 / max(np.ptp(self.xy, axis=0).max(), 1), 4.5, 14))
        return float(np.clip(210 / len(self.xy) ** 0.48, 3, 9))

    def as_data(self, colourings: Sequence[Colouring]) -> dict[str, Any]:
        """For `drawScene`, in web/scene.js."""
        return {
            **_coordinates(self.xy),
            "title": self.title,
            "note": self.note,
            "ids": self.ids,
            "size": self.point_size,
            "facts": [[colouring.name_of(item) for colouring in colourings] for item in self.items],
            "groups": {
                colouring.name: [
                    {**vars(category), "points": points.tolist()}
                    for category, points in colouring.groups(self.items)
                ]
                for colouring in colourings
            },
            "strokes": [
                {**_coordinates(stroke.xy), "tone": stroke.tone, "width": stroke.width, "hover": stroke.hover}
                for stroke in self.strokes
            ],
            "captions": self.captions,
            "ringed": self.ringed,
        }


def segments(xy: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """One line of the pen for each column of `edges`."""
    start, end = xy[edges]
    return np.stack([start, end, np.full_like(start, np.nan)], axis=1).reshape(-1, 2)


def shorten(text: str, length: int = MAX_NAME) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _coordinates(xy: np.ndarray) -> dict[str, list[float | None]]:
    rounded = xy.astype(float).round(4)
    x, y = np.where(np.isnan(rounded), np.array(None), rounded).T.tolist()
    return {"x": x, "y": y}
