"""Dotted keys of a plain nested config, and which of them can change a result."""

from collections.abc import Mapping
from typing import Any

Config = dict[str, Any]

# Where a run is stored, shown or scheduled. None of these changes what it learns.
BOOKKEEPING_KEYS = (
    "out",
    "resume",
    "test",
    "baselines",
    "threads",
    "check_memory",
    "wandb",
    "sweep",
    "search",
    "checkpoint",
    "data.url",
    "trainer.enable_checkpointing",
    "trainer.enable_progress_bar",
)
# Runs that differ only in these are repeats of one setting.
REPEAT_KEYS = ("seed", "data.seed", "data.fold")

# Data sources that hoplab can load again by name, on any machine.
SHIPPED_MODULES = tuple(
    f"hoplab.data.datasets.{name}"
    for name in ("named", "ogb", "digits", "generated", "generated_edges", "generated_motifs")
)


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict) and value:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def without(config: Mapping[str, Any], keys: tuple[str, ...], prefix: str = "") -> Config:
    """Copy `config`, leaving out the dotted `keys` and all below them."""
    return {
        key: without(value, keys, f"{prefix}{key}.") if isinstance(value, dict) else value
        for key, value in config.items()
        if f"{prefix}{key}" not in keys
    }


def setting(config: Mapping[str, Any]) -> Config:
    """The part of a config that its seeds and folds share."""
    return without(config, BOOKKEEPING_KEYS + REPEAT_KEYS)
