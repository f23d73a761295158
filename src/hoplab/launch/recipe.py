"""Writing a setting as a file that `experiment=` runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import yaml
from omegaconf import OmegaConf

from hoplab.config.composing import compose_with_hydra, to_plain
from hoplab.config.keys import BOOKKEEPING_KEYS, Config, without
from hoplab.config.library import Library
from hoplab.config.overrides import key_of
from hoplab.files import write_atomically

_GROUPS = ("optimizer", "scheduler", "task", "domain", "data", "model")


def write_recipe(path: Path, overrides: Sequence[str], library: Library, comment: str) -> None:
    """A recipe is the chosen options, the searched values, and whatever else differs from their defaults."""
    composed = compose_with_hydra(overrides, library)
    chosen = {group: option for group in _GROUPS if (option := composed.hydra.runtime.choices.get(group))}
    classes = [text for text in overrides if key_of(text).endswith("._target_")]  # they choose the preset
    untouched = compose_with_hydra(
        [*(f"{group}={option}" for group, option in chosen.items()), *classes], library
    )
    defaults = cast(Config, OmegaConf.to_container(untouched))
    pinned = {key_of(text) for text in overrides}
    values = _differences(without(to_plain(composed), (*BOOKKEEPING_KEYS, "seed")), defaults, pinned)
    recipe = {"defaults": [{f"override /{group}": option} for group, option in chosen.items()], **values}
    write_atomically(path, f"# @package _global_\n# {comment}\n{yaml.safe_dump(recipe, sort_keys=False)}")


def _differences(config: Config, defaults: Config, pinned: set[str], prefix: str = "") -> Config:
    kept = {}
    for key, value in config.items():
        if isinstance(value, dict) and isinstance(defaults.get(key), dict):
            if inner := _differences(value, defaults[key], pinned, f"{prefix}{key}."):
                kept[key] = inner
        elif value != defaults.get(key) or (prefix and f"{prefix}{key}" in pinned):
            kept[key] = value
    return kept
