"""Hydra's `--cfg` and `--info`."""

from collections.abc import Sequence
from typing import Any

import yaml
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf

from hoplab.config.composing import compose_with_hydra, hydra_overrides, to_plain
from hoplab.config.library import Library
from hoplab.errors import choose, unknown

_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def show_config(which: str, package: str | None, overrides: Sequence[str], library: Library) -> None:
    composed = compose_with_hydra(overrides, library)
    job, own = to_plain(composed), {"hydra": OmegaConf.to_container(composed.hydra)}
    shown: Any = choose("value of --cfg", which, {"job": job, "hydra": own, "all": own | job})
    if package and package != "_global_":
        for key in package.split("."):
            shown = choose("package", key, shown if isinstance(shown, dict) else {})
        print(f"# @package {package}")
    print(yaml.safe_dump(shown, sort_keys=False).removesuffix("...\n"), end="")


def show_info(which: str, overrides: Sequence[str], library: Library) -> None:
    if which not in _INFO:
        raise unknown("value of --info", which, _INFO)
    with hydra_overrides(overrides, library) as (lines, _):
        hydra = GlobalHydra.instance().hydra
        assert hydra is not None
        hydra.show_info(which, library.config_name, lines)
