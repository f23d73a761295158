"""Learning curves, averaged over runs and thinned to a size that a page can hold."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hoplab.errors import HoplabError
from hoplab.run_files import HISTORY_FILE

Curve = tuple[np.ndarray, np.ndarray]
"""Rising epochs, and the value at each."""


def read_curves(folder: Path, names: Sequence[str]) -> dict[str, Curve]:
    """The curves among `names` that a run has logged so far."""
    path = folder / HISTORY_FILE
    try:
        history = pd.read_csv(path, dtype=float, index_col=False)
        epochs = history["epoch"].to_numpy()
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError) as error:
        raise HoplabError(f"{path} is damaged ({type(error).__name__}: {str(error).strip()}).") from None
    curves = {}
    for name in history.columns.intersection(names):
        values = history[name].to_numpy()
        known = np.isfinite(epochs) & np.isfinite(values)
        if known.any():
            rising, first = np.unique(epochs[known].astype(int), return_index=True)
            curves[name] = rising, values[known][first]
    return curves


def mean_curve(curves: Sequence[Curve], points: int) -> dict[str, list[float]]:
    """The mean and standard deviation of `curves`, at no more than `points` epochs.

    It ends where over half of the runs have stopped: beyond that, it would describe the stragglers.
    """
    epochs = np.unique(np.concatenate([own for own, _ in curves]))
    values = np.full((len(curves), len(epochs)), np.nan)
    for line, (own, scores) in zip(values, curves, strict=True):
        line[np.searchsorted(epochs, own)] = scores
    counts = np.isfinite(values).sum(axis=0)
    kept = np.flatnonzero(counts >= min(len(curves) / 2, counts.max()))
    kept = kept[_spread(len(kept), points)]
    epochs, values, counts = epochs[kept], values[:, kept], counts[kept]

    mean = np.nanmean(values, axis=0)
    curve = {"epoch": epochs.tolist(), "mean": _brief(mean)}
    if len(curves) > 1:
        variance = np.nansum((values - mean) ** 2, axis=0) / np.maximum(counts - 1, 1)
        curve |= {"std": _brief(np.sqrt(variance)), "runs": counts.tolist()}
    return curve


def _spread(length: int, points: int) -> np.ndarray:
    """Indices from the first to the last, closer together early on, where curves bend."""
    if length <= points:
        return np.arange(length)
    return np.unique(np.rint(np.linspace(0, 1, points) ** 1.5 * (length - 1)).astype(int))


def _brief(values: np.ndarray) -> list[float]:
    return [float(f"{value:.4g}") for value in values.tolist()]
