"""Refusing keys that nothing reads. Those under model, data and the like are checked by their class."""

from difflib import get_close_matches
from functools import cache

import yaml

from hoplab.config.keys import Config
from hoplab.config.library import SHIPPED
from hoplab.errors import HoplabError, unknown

_CLOSED_SECTIONS = ("early_stopping", "checkpoint", "wandb", "sweep", "search")


@cache
def shipped_keys() -> Config:
    config, search, auto = (
        yaml.safe_load((SHIPPED / f"{name}.yaml").read_text())
        for name in ("config", "search/custom", "search/auto")
    )
    del config["defaults"]
    return config | {"optimizer": {}, "scheduler": {}, "search": search | auto}


def refuse_unknown_keys(config: Config, own_keys: list[str]) -> None:
    """`own_keys` are further top-level keys that the user is known to mean, unless one looks like a slip."""
    known = shipped_keys()
    for key in config:
        if key == "experiment":
            raise HoplabError(
                "The recipe's keys are under 'experiment'. Begin its file with: # @package _global_"
            )
        if key not in known and (key not in own_keys or get_close_matches(key, known, cutoff=0.85)):
            raise HoplabError(
                f"{unknown('key', key, known)} A key of your own needs a ${{{key}}} that reads it."
            )
    for section in _CLOSED_SECTIONS:
        given = config.get(section)
        for key in given.keys() - known[section].keys() if isinstance(given, dict) else ():
            raise unknown("key", f"{section}.{key}", [f"{section}.{name}" for name in known[section]])
