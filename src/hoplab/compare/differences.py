"""Which config keys tell settings apart, and short names for keys, values and settings."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

MODEL = "model.name"
ABSENT = "\N{EN DASH}"

Setting = Mapping[str, Any]


def differing_keys(settings: Sequence[Setting]) -> list[str]:
    """The keys worth a column: those that differ, less those that only restate another."""
    keys = dict.fromkeys(key for setting in settings for key in setting)
    differing = [key for key in keys if _varies(key, settings) and not _restates(key, settings)]
    return sorted(differing, key=lambda key: (key != MODEL, key == "code", key))


def short_names(keys: Sequence[str]) -> dict[str, str]:
    """`model.name` becomes `model`, and `optimizer.lr` becomes `lr` unless another key ends that way."""
    plain = {key: key.removesuffix(".name").removesuffix("._target_") for key in keys}
    endings = Counter(name.rpartition(".")[2] for name in plain.values())
    return {
        key: ending if endings[ending := name.rpartition(".")[2]] == 1 else key for key, name in plain.items()
    }


def labels(settings: Sequence[Setting]) -> list[str]:
    """Name each setting by its model, and by what sets it apart from others of that model."""
    names = {}
    for siblings in _grouped(settings, MODEL).values():
        keys = short_names(differing_keys(siblings))
        for setting, texts in zip(siblings, cells(siblings, list(keys)), strict=True):
            words = [f"{keys[key]}={text}" for key, text in zip(keys, texts, strict=True) if key in setting]
            names[id(setting)] = " ".join([str(setting.get(MODEL, "model")), *words])
    return [names[id(setting)] for setting in settings]


def cells(settings: Sequence[Setting], keys: Sequence[str]) -> list[tuple[str, ...]]:
    """Each setting's values of `keys`. They are spelt out in full where settings would look alike."""
    brief = [tuple(show(setting, key) for key in keys) for setting in settings]
    exact = [tuple(_identity(setting, key) for key in keys) for setting in settings]
    meanings = Counter(texts for texts, _ in set(zip(brief, exact, strict=True)))
    return [texts if meanings[texts] == 1 else full for texts, full in zip(brief, exact, strict=True)]


def show(setting: Setting, key: str) -> str:
    """A value for people to read: long floats are rounded, and a class loses its module."""
    value = setting.get(key, ABSENT)
    if isinstance(value, float) and len(repr(value)) > 8:
        return f"{value:.4g}"
    if isinstance(value, str):
        return value.rpartition(".")[2] if key.endswith("._target_") else value
    return json.dumps(value, ensure_ascii=False)


def _restates(key: str, settings: Sequence[Setting]) -> bool:
    """A class and its code come with its name, and so does an option that only some classes have."""
    if key == "code":
        by_model = _grouped(settings, MODEL).values()
        return not any(
            _varies(key, same) for group in by_model for same in _grouped(group, "task.name").values()
        )
    section = key.partition(".")[0]
    name, target = f"{section}.name", f"{section}._target_"
    owner = name if any(name in setting for setting in settings) else target
    if key == owner or any(_varies(key, siblings) for siblings in _grouped(settings, owner).values()):
        return False
    return key == target or not _varies(key, [setting for setting in settings if key in setting])


def _varies(key: str, settings: Sequence[Setting]) -> bool:
    first = _identity(settings[0], key)
    return any(_identity(setting, key) != first for setting in settings)


def _grouped(settings: Sequence[Setting], key: str) -> dict[str, list[Setting]]:
    groups = defaultdict(list)
    for setting in settings:
        groups[_identity(setting, key)].append(setting)
    return groups


def _identity(setting: Setting, key: str) -> str:
    return repr(setting[key]) if key in setting else ABSENT
