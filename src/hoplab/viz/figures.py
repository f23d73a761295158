"""Scenes as PNG, PDF or SVG, for a paper: on white, in the light page's colours."""

import re
import sys
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from hoplab.console import printable
from hoplab.destinations import writing
from hoplab.viz.page import asset
from hoplab.viz.plot_data import Category, Colouring, PlotData, shorten
from hoplab.viz.rankings import Ranking

# The light theme comes first, so in reverse it wins.
_THEME = dict(reversed(re.findall(r"--([\w-]+): ([^;]+);", str(asset("page.css")))))
_SERIES = _THEME["series"].split()
_TONES = {"faint": _THEME["faint"], "for": _THEME["ink"], "against": _SERIES[4]}
_MARKERS = "o^sDP"  # as in web/scene.js
_POINTS_PER_PIXEL = 0.6
_STYLE = {
    "text.parse_math": False,  # a user's $ is a dollar
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 8,
    "text.color": _THEME["ink"],
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.edgecolor": _THEME["faint"],
    "xtick.color": _THEME["muted"],
    "figure.constrained_layout.use": True,
    "savefig.dpi": 300,
}


def save_overview(path: Path, scenes: Sequence[PlotData], colouring: Colouring) -> None:
    with _figure(path, 4.8 * len(scenes), 4.9) as figure:
        for axes, scene in zip(figure.subplots(1, len(scenes), squeeze=False)[0], scenes, strict=True):
            _draw_scene(axes, scene, colouring)
        _draw_legend(figure, colouring, np.concatenate([scene.items for scene in scenes]), 4.8 * len(scenes))


def save_explanation(
    path: Path, heading: Sequence[str], scene: PlotData, colouring: Colouring, rankings: Sequence[Ranking]
) -> None:
    rows = [len(ranking.names) + 3 for ranking in rankings] or [1]
    with _figure(path, 9, max(5.4, 0.165 * sum(rows) + 0.6)) as figure:
        figure.suptitle("\n".join(map(printable, heading)), x=0.005, ha="left", fontsize=9, linespacing=1.5)
        left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=[3, 2])[0]
        _draw_scene(left.subplots(), scene, colouring)
        _draw_legend(left, colouring, scene.items, 5.4)
        panels = right.subplots(len(rows), height_ratios=rows, squeeze=False)[:, 0] if rankings else []
        for axes, ranking in zip(panels, rankings, strict=True):
            _draw_bars(axes, ranking)


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = Figure((width, height))
        yield figure
        with writing(path) as scratch:
            figure.savefig(scratch, format=path.suffix[1:].lower())
    if any("missing from font" in str(warning.message) for warning in caught):
        print(
            f"The font of {path} lacks some letters of your names. An .html page has them.", file=sys.stderr
        )


def _look(category: Category) -> dict[str, Any]:
    if category.style is None:
        return {"color": _THEME["faint"], "marker": "o", "zorder": 3}
    shape, hue = divmod(category.style, len(_SERIES))
    return {"color": _SERIES[hue], "marker": _MARKERS[shape], "zorder": 4}


def _draw_scene(axes: Axes, scene: PlotData, colouring: Colouring) -> None:
    size = scene.point_size * _POINTS_PER_PIXEL
    for stroke in scene.strokes:
        dashes = (0, (2.2, 1.2)) if stroke.tone == "against" else "solid"
        axes.plot(*stroke.xy.T, color=_TONES[stroke.tone], lw=stroke.width * _POINTS_PER_PIXEL, ls=dashes)
    # Small groups go on top, where large ones cannot hide them.
    for category, points in sorted(colouring.groups(scene.items), key=lambda group: -len(group[1])):
        x, y = scene.xy[points].T
        axes.scatter(x, y, s=size**2, edgecolors="white", lw=size / 14, **_look(category))
    x, y = scene.xy[scene.ringed].T
    axes.scatter(x, y, s=(size + 6) ** 2, fc="none", ec=_THEME["ink"], lw=1.2, zorder=5)
    for x, y, text in scene.captions:
        axes.annotate(
            printable(text),
            (x, y),
            (0, size / 2 + 4),
            textcoords="offset points",
            ha="center",
            fontsize=6.5,
            zorder=6,
            path_effects=[withStroke(linewidth=2, foreground="white")],
        )
    axes.set(xticks=[], yticks=[], frame_on=False, title=scene.title)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_xlabel(textwrap.fill(scene.note, 84), loc="left", fontsize=7, color=_THEME["muted"])


def _draw_legend(figure: Any, colouring: Colouring, items: np.ndarray, inches: float) -> None:
    categories = [category for category, _ in colouring.groups(items)]
    names = [shorten(printable(category.name)) for category in categories]
    entry_inches = 0.42 + 0.068 * max(map(len, names))
    figure.legend(
        [Line2D([], [], ls="none", markersize=5, **_look(category)) for category in categories],
        names,
        title=colouring.name.capitalize(),
        loc="outside lower center",
        ncols=max(1, int(inches / entry_inches)),
        frameon=False,
        handletextpad=0.1,
        columnspacing=1,
    )


def _draw_bars(axes: Axes, ranking: Ranking) -> None:
    places = range(len(ranking.names))
    colours = [_SERIES[0] if value >= 0 else _TONES["against"] for value in ranking.values]
    axes.barh(places, ranking.values, color=colours, height=0.7)
    axes.axvline(0, color=_THEME["faint"], lw=0.8)
    axes.set_yticks(places, [shorten(printable(name), 36) for name in ranking.names], fontsize=7)
    axes.set(ylim=(len(places) - 0.4, -0.6), title=ranking.title)
    axes.tick_params(left=False, labelsize=7)
    axes.locator_params("x", nbins=5)
    axes.spines[["left", "top", "right"]].set_visible(False)
