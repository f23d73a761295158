"""Telling data frames from other data, without importing the libraries that make them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hoplab.errors import HoplabError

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
    parts = data.values() if isinstance(data, Mapping) else data if isinstance(data, list | tuple) else ()
    if any(map(is_frame, parts)):
        if not isinstance(data, Mapping) or not data.keys() <= set(TABLE_KEYS):
            raise HoplabError(
                'Name each data frame "edges", "nodes" or "graphs", as in {"edges": a, "nodes": b}.'
            )
        return dict(data)
    if not is_frame(data):
        return {}
    columns = data.collect_schema() if hasattr(type(data), "collect_schema") else data.columns
    has_smiles = any(str(name).casefold() in ("smiles", "canonical_smiles") for name in columns)
    return {"path" if names_smiles or has_smiles else "edges": data}
