"""Conditions on config keys, such as `model=gcn,gat` or `optimizer.lr<0.01`."""

import json
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from hoplab.compare.collect import StoredRun
from hoplab.errors import HoplabError

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SYNTAX = re.compile(r"\s*([^=!<>\s]+)\s*(!=|<=|>=|=|<|>)\s*(.*)", re.DOTALL)


@dataclass(frozen=True)
class Condition:
    key: str
    relation: str
    wanted: str

    def holds(self, config: Mapping[str, Any]) -> bool:
        value: Any = config.get(self.key)
        if self.relation in _ORDERINGS:
            return is_number(value) and _ORDERINGS[self.relation](value, float(self.wanted))
        # The whole text comes first, so that a value may hold commas.
        equal = any(_equal(value, choice) for choice in [self.wanted, *self.wanted.split(",")])
        return equal == (self.relation == "=")


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def parse_condition(text: str, runs: Sequence[StoredRun]) -> Condition:
    parts = _SYNTAX.fullmatch(text)
    if not parts:
        raise HoplabError(f"'{text}' is not a condition. Write one like model=gcn,gat or 'seed<5'.")
    key, relation, wanted = parts.groups()
    if relation in _ORDERINGS and _number(wanted) is None:
        raise HoplabError(f"'{text}' needs a number after {relation}.")
    return Condition(resolve_key(key, runs), relation, wanted)


def resolve_key(key: str, runs: Sequence[StoredRun]) -> str:
    """Check that some run has `key`. A group such as `model` stands for `model.name`."""
    for candidate in (f"{key}.name", key):
        if any(candidate in run.config for run in runs):
            return candidate
    known = sorted({name for run in runs for name in run.config})
    closest = [name for name in known if name.endswith(f".{key}")] or get_close_matches(key, known, n=1)
    hint = f"Did you mean '{closest[0]}'?" if closest else "Give a dotted key, such as optimizer.lr."
    raise HoplabError(f"No run has the config key '{key}'. {hint}")


def matching(runs: Sequence[StoredRun], texts: Sequence[str]) -> list[StoredRun]:
    """Keep the runs that meet every condition, and explain when none does."""
    kept = list(runs)
    for text in texts:
        condition = parse_condition(text, runs)
        candidates, kept = kept, [run for run in kept if condition.holds(run.config)]
        if not kept:
            values = sorted({_spelling(run.config.get(condition.key)) for run in candidates})
            listed = ", ".join(values[:10]) + (", ..." if len(values) > 10 else "")
            raise HoplabError(f"No run matches '{text}'. {condition.key} takes: {listed}.")
    return kept


def _equal(value: Any, wanted: str) -> bool:
    if is_number(value):
        return value == _number(wanted)
    if isinstance(value, list):
        wanted = wanted.replace(" ", "")
    return _spelling(value).casefold() == wanted.strip().casefold()


def _spelling(value: Any) -> str:
    """A value as it is typed on the command line."""
    if isinstance(value, list):
        return f"[{','.join(map(_spelling, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
