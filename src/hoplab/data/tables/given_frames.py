"""Telling data frames from other data, without importing the libraries that make them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

TABLE_KEYS = ("edges", "nodes", "graphs", "path")


@dataclass(frozen=True, eq=False)
class Frame:
    """A data frame in the place of a file."""

    key: str
    content: Any

    def __str__(self) -> str:
        return f"the frame of {'molecules' if self.key == 'path' else self.key}"


def is_frame(value: Any) -> bool:
    """Whether it is a frame of pandas or Polars."""
    return any(
        kind.__name__ in ("DataFrame", "LazyFrame")
        and kind.__module__.partition(".")[0] in ("pandas", "polars")
        for kind in type(value).__mro__
    )


def frames_in(data: Any, names_smiles: bool = False) -> dict[str, Any]:
    """The tables that `data` gives, by option. A lone frame holds edges, unless it has SMILES."""
    if isinstance(data, Mapping):
        return dict(data) if any(map(is_frame, data.values())) else {}
    if not is_frame(data):
        return {}
    columns = data.collect_schema() if hasattr(type(data), "collect_schema") else data.columns
    has_smiles = any(str(name).casefold() in ("smiles", "canonical_smiles") for name in columns)
    return {"path" if names_smiles or has_smiles else "edges": data}
