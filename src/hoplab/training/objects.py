"""Building the objects that a config names by `_target_`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from hoplab.config.keys import Config
from hoplab.config.targets import importable, locate
from hoplab.errors import HoplabError
from hoplab.models.construction import Part

_NAMING = ("name", "_target_")


def build_objects(value: Any, key: str) -> Any:
    """Instantiate every `_target_` inside `value`."""
    if not isinstance(value, dict | list):
        return value
    try:
        return instantiate({"value": _with_importable_targets(value)}, _convert_="all")["value"]
    except InstantiationException as error:
        raise HoplabError(f"Cannot build {key}: {' '.join(str(error).splitlines()[:2])}") from None


def options_of(section: Mapping[str, Any], *taken: str) -> Config:
    """The keys of a config section that go to its `_target_`, built."""
    return {key: build_objects(value, key) for key, value in section.items() if key not in (*_NAMING, *taken)}


def as_part(value: Any, key: str) -> Any:
    """Put off building an object until its sizes are known, so that each layer also gets its own."""
    if not _names_target(value):
        return value
    if isinstance(value, list) or [name for name in value if str(name).startswith("_")] != ["_target_"]:
        return Part(partial(build_objects, value, key), {})  # it needs Hydra's `_args_` or `_partial_`
    options = {name: as_part(part, f"{key}.{name}") for name, part in value.items() if name != "_target_"}
    return Part(locate(value["_target_"]), options)


def _names_target(value: Any) -> bool:
    if isinstance(value, dict):
        return "_target_" in value or any(map(_names_target, value.values()))
    return isinstance(value, list) and any(map(_names_target, value))


def _with_importable_targets(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_importable_targets(part) for part in value]
    if not isinstance(value, dict):
        return value
    return {
        key: importable(part) if key == "_target_" else _with_importable_targets(part)
        for key, part in value.items()
    }
