"""Scenes as a self-contained page."""

from collections.abc import Sequence
from pathlib import Path

from hoplab.destinations import PAGE_SUFFIXES, write_output
from hoplab.inference.trained import Trained
from hoplab.viz.page import render_page
from hoplab.viz.plot_data import Colouring, PlotData


def is_page(path: Path) -> bool:
    return path.suffix.lower() in PAGE_SUFFIXES


def write_page(
    path: Path,
    template: str,
    title: str,
    run: Trained,
    scenes: Sequence[PlotData],
    colourings: Sequence[Colouring],
    **context: object,
) -> None:
    """The page opens with the first colouring."""
    data = {
        "scenes": [scene.as_data(colourings) for scene in scenes],
        "colourings": [colouring.name for colouring in colourings],
    }
    pills = {part: run.config[part]["name"] for part in ("model", "data", "task")}
    if not run.has_own_data:
        pills["data"] = "new"
    write_output(path, render_page(template, title, data, pills=pills, **context))
