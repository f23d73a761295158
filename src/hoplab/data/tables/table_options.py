"""The options of `data=files` and `data=smiles`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from hoplab.config.schema import check_values
from hoplab.errors import HoplabError, unknown

# A column's name, or its position: 0 is the first and -1 the last.
Selector = str | int

FILE_KEYS = ("edges", "nodes", "graphs", "graph", "path")
_LIST_KEYS = ("label", "features", "ignore", "categories", "edge_features", "missing")
_MATRIX_SUFFIXES = (".npy", ".npz", ".json")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq")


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
        plain = {key: _plain(key, value) for key, value in given.items() if value is not None}
        check_values({f"data.{key}": value for key, value in plain.items()})
        return cls(**plain)

    @property
    def label_file(self) -> Path | None:
        """A table with a row of labels for each node, in place of the names of columns."""
        is_file = self.label is not None and len(self.label) == 1 and is_table_file(self.label[0])
        return Path(str(self.label[0])).expanduser() if self.label and is_file else None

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
        named = [*(getattr(self, key) for key in FILE_KEYS), self.label_file]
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


def is_table_file(entry: Selector | Path) -> bool:
    return str(entry).lower().endswith(_TABLE_SUFFIXES)


def _plain(key: str, value: Any) -> Any:
    """One column stands for a list of one, and a path or a fraction for its text."""
    if key in _LIST_KEYS:
        return [_plain("", entry) for entry in (value if isinstance(value, list | tuple) else [value])]
    is_text = isinstance(value, Path | float) or (key in FILE_KEYS and type(value) is int)
    return str(value) if is_text else value


def _is_matrix_file(entry: Selector) -> bool:
    return str(entry).lower().endswith(_MATRIX_SUFFIXES) or is_table_file(entry)
