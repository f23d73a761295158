"""A search space in Hydra's sweep grammar, as Optuna distributions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hydra.core.override_parser.types import RangeSweep
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from hoplab.config.overrides import parse, values_of
from hoplab.errors import HoplabError


@dataclass(frozen=True)
class Dimension:
    """One swept override, such as `optimizer.lr=tag(log,interval(0.001,0.1))`."""

    text: str

    def __post_init__(self) -> None:
        if not parse(self.text).is_sweep_override():
            raise HoplabError(
                f"{self.text} in the search space is one value. Use choice(...) or interval(...)."
            )
        if self._is_interval:
            sweep = self._sweep
            is_log = "log" in sweep.tags
            if sweep.start >= sweep.end or (is_log and sweep.start <= 0):
                raise HoplabError(f"{self.text} is not a range. Go from low to high, and above 0 with log.")

    @property
    def _sweep(self) -> Any:
        return parse(self.text).value()

    @property
    def _is_interval(self) -> bool:
        return parse(self.text).is_interval_sweep()

    @property
    def examples(self) -> list[str]:
        """Overrides that show whether the key exists and takes such values."""
        if self._is_interval:
            return [self._set(self._sweep.start)]
        values = values_of(self.text)
        return values[:1] if isinstance(self._sweep, RangeSweep) else values

    @property
    def name(self) -> str:
        return parse(self.text).key_or_group

    @cached_property
    def distribution(self) -> BaseDistribution:
        sweep = self._sweep
        if self._is_interval:
            kind = (
                IntDistribution
                if isinstance(sweep.start, int) and isinstance(sweep.end, int)
                else FloatDistribution
            )
            return kind(sweep.start, sweep.end, log="log" in sweep.tags)
        values = values_of(self.text)
        return (
            IntDistribution(0, len(values) - 1)
            if isinstance(sweep, RangeSweep)
            else CategoricalDistribution(values)
        )

    @property
    def size(self) -> float:
        """How many values it has."""
        if isinstance(distribution := self.distribution, IntDistribution):
            return distribution.high - distribution.low + 1
        return len(distribution.choices) if isinstance(distribution, CategoricalDistribution) else math.inf

    def override(self, drawn: Any) -> str:
        """For a value that was drawn from its distribution."""
        sweep = self._sweep
        if not self._is_interval:
            return values_of(self.text)[drawn] if isinstance(sweep, RangeSweep) else str(drawn)
        if isinstance(drawn, float):
            # Three digits are all that a search can tell apart, and they keep recipes readable.
            drawn = min(max(float(f"{drawn:.3g}"), sweep.start), sweep.end)
        return self._set(drawn)

    def _set(self, value: float) -> str:
        return f"{self.text.partition('=')[0]}={value}"


def from_yaml(space: Mapping[str, Any]) -> list[str]:
    """Entries are text in the sweep grammar, or lists of choices. A null entry is left out."""
    return [
        f"{key}=choice({','.join(map(_spell, value))})" if isinstance(value, list) else f"{key}={value}"
        for key, value in space.items()
        if value is not None
    ]


def _spell(value: Any) -> str:
    return "null" if value is None else str(value).replace(" ", "")
