"""The options of `data=files` and `data=smiles`, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from hoplab.errors import HoplabError, unknown

# A column's name, or its position: 0 is the first and -1 the last.
Selector = str | int

FILE_KEYS = ("edges", "nodes", "graphs", "graph", "path")
_LIST_KEYS = ("label", "features", "ignore", "categories", "edge_features", "missing")
_MATRIX_SUFFIXES = (".npy", ".npz", ".json")
_CHOICES: dict[str, tuple[object, ...]] = {
    "directed": (True, False),
    "header": (True, False),
    "decimal": ("point", "comma"),
    "unknown": ("error", "drop", "add"),
    "repeated": ("error", "first"),
    "scaffolds": ("shuffled", "ordered", "off"),
}


@dataclass(frozen=True)
class Options:
    """None leaves the choice to the reader. docs/own-data.md describes each option."""

    edges: str | None = None
    nodes: str | None = None
    graphs: str | None = None
    graph: str | None = None
    path: str | None = None
    source: Selector | None = None
    target: Selector | None = None
    id: Selector | None = None
    graph_id: Selector | None = None
    weight: Selector | None = None
    split: Selector | None = None
    smiles: Selector | None = None
    label: list[Selector] | None = None
    features: list[Selector] | None = None
    ignore: list[Selector] | None = None
    categories: list[Selector] | None = None
    edge_features: list[Selector] | None = None
    missing: list[Selector] | None = None
    directed: bool | None = None
    header: bool | None = None
    decimal: str | None = None
    unknown: str = "error"
    repeated: str = "error"
    scaffolds: str = "shuffled"

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> Self:
        names = [entry.name for entry in fields(cls)]
        for key in given:
            if key not in names:
                raise unknown("option", f"data.{key}", [f"data.{name}" for name in names])
        return cls(**{key: _checked(key, value) for key, value in given.items() if value is not None})

    @property
    def matrix_files(self) -> list[Path]:
        return [Path(str(entry)).expanduser() for entry in self.features or [] if _is_matrix_file(entry)]

    @property
    def feature_columns(self) -> list[Selector] | None:
        if self.features is None:
            return None
        return [entry for entry in self.features if not _is_matrix_file(entry)]

    @property
    def files(self) -> list[Path]:
        named = (getattr(self, key) for key in FILE_KEYS)
        return [*(Path(name).expanduser() for name in named if name), *self.matrix_files]

    @property
    def column_names(self) -> list[str]:
        single = [self.source, self.target, self.id, self.graph_id, self.weight, self.split, self.smiles]
        several = [self.label, self.features, self.ignore, self.categories, self.edge_features]
        named = [*single, *(entry for entries in several for entry in entries or [])]
        return [entry for entry in named if isinstance(entry, str)]


def require_file(path: Path) -> Path:
    if not path.is_file():
        raise HoplabError(
            f"{path} is {'a folder, not a file' if path.is_dir() else 'missing'}. Check the path."
        )
    return path


def _checked(key: str, value: Any) -> Any:
    if key in _CHOICES:
        if value not in _CHOICES[key]:
            raise unknown(f"data.{key}", value, [str(choice).lower() for choice in _CHOICES[key]])
        return value
    if key in _LIST_KEYS:
        return [_single(key, entry) for entry in (value if isinstance(value, list | tuple) else [value])]
    if key == "weight" and value is False:
        return value
    return str(_single(key, value)) if key in FILE_KEYS else _single(key, value)


def _single(key: str, value: Any) -> Selector:
    if isinstance(value, bool) or not isinstance(value, str | int | float | Path):
        wanted = "a file's path" if key in FILE_KEYS else "a column's name or position"
        raise HoplabError(f"data.{key} cannot hold {value}. Give {wanted}.")
    return value if isinstance(value, int) else str(value)


def _is_matrix_file(entry: Selector) -> bool:
    return str(entry).lower().endswith(_MATRIX_SUFFIXES)
