"""The options of `data=files` and `data=smiles`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from hoplab.config.schema import check_values
from hoplab.data.tables.given_frames import TABLE_KEYS, Frame, is_frame
from hoplab.errors import HoplabError, unknown

# A column's name, or its position: 0 is the first and -1 the last.
Selector = str | int

FILE_KEYS = ("edges", "nodes", "graphs", "graph", "path")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COLUMN_LIST_KEYS = ("label", "features", "ignore", "keep", "categories", "lists", "text", "edge_features")
_MATRIX_SUFFIXES = (".npy", ".npz", ".json")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq", *WORKBOOK_SUFFIXES)
_GRAPH_SUFFIXES = (".graphml", ".gexf", ".gml", ".json", ".net", ".paj", ".npz", ".mat", ".mtx")
_TU_PARTS = (
    *("A", "graph_indicator"),
    *(f"{level}_{kind}" for level in ("graph", "node", "edge") for kind in ("labels", "attributes")),
)


@dataclass(frozen=True)
class Options:
    """None leaves the choice to the reader. docs/own-data.md describes each option."""

    edges: str | Frame | None = None
    nodes: str | Frame | None = None
    graphs: str | Frame | None = None
    graph: str | None = None
    path: str | Frame | None = None
    source: Selector | None = None
    target: Selector | None = None
    id: Selector | None = None
    graph_id: Selector | None = None
    weight: Selector | None = None
    link: Selector | None = None
    split: Selector | None = None
    smiles: Selector | None = None
    label: list[Selector] | None = None
    features: list[Selector] | None = None
    ignore: list[Selector] | None = None
    keep: list[Selector] | None = None
    categories: list[Selector] | None = None
    lists: list[Selector] | None = None
    text: list[Selector] | None = None
    text_model: str | None = None
    edge_features: list[Selector] | None = None
    missing: list[Selector] | None = None
    directed: bool | None = None
    header: bool | None = None
    day_first: bool | None = None
    join: bool | None = None  # only when predicting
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
        check_values({f"data.{key}": value for key, value in plain.items() if not isinstance(value, Frame)})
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
        named = [
            path_and_part(name)[0]
            for key in FILE_KEYS
            if isinstance(name := getattr(self, key), str) and name
        ]
        whole = [file for path in named for file in (tu_files(path).values() if path.is_dir() else [path])]
        return [*whole, *filter(None, [self.label_file]), *self.matrix_files]

    @property
    def column_names(self) -> list[str]:
        single = [self.source, self.target, self.id, self.graph_id, self.weight, self.split, self.smiles]
        named = [
            *single,
            self.link,
            *(entry for key in _COLUMN_LIST_KEYS for entry in getattr(self, key) or []),
        ]
        return [entry for entry in named if isinstance(entry, str)]


def require_file(path: Path) -> Path:
    if not path.is_file():
        raise HoplabError(
            f"{path} is {'a folder, not a file' if path.is_dir() else 'missing'}. Check the path."
        )
    return path


def path_and_part(name: str | Path) -> tuple[Path, str | None]:
    """`book.xlsx:Links` names a sheet, and `graph.mat:A` a variable."""
    suffixes = "|".join(map(re.escape, (*WORKBOOK_SUFFIXES, ".mat")))
    found = re.fullmatch(rf"(.*(?:{suffixes})):([^/\\]+)", str(name), re.IGNORECASE)
    return (Path(found[1]).expanduser(), found[2]) if found else (Path(name).expanduser(), None)


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_graph_file(name: str | Path) -> bool:
    path, _ = path_and_part(name)
    return suffix_of(path) in _GRAPH_SUFFIXES or path.is_dir()


def tu_files(folder: Path) -> dict[str, Path]:
    """The files of a data set in the layout of the TU collection, by the end of their names."""
    found = [*folder.glob("*_A.txt")] or [*folder.glob("raw/*_A.txt")]
    if len(found) != 1:
        raise HoplabError(
            f"{folder} is a folder, not a file. Name a file, or a folder with one TU data set: NAME_A.txt, "
            "NAME_graph_indicator.txt and so on."
        )
    named = {
        part: found[0].with_name(f"{found[0].name.removesuffix('A.txt')}{part}.txt") for part in _TU_PARTS
    }
    require_file(named["graph_indicator"])
    return {part: path for part, path in named.items() if path.exists()}


def text_model_files(model: str | None) -> list[object]:
    """What tells the versions of a model in a folder apart. One on the hub goes by its name alone."""
    if model is None or not (folder := Path(model).expanduser()).is_dir():
        return []
    files = sorted(filter(Path.is_file, folder.resolve().rglob("*")))
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def is_table_file(entry: Selector | Path) -> bool:
    return str(entry).lower().endswith(_TABLE_SUFFIXES)


def _plain(key: str, value: Any) -> Any:
    """One column stands for a list of one, and a path or a fraction for its text."""
    if key in TABLE_KEYS and is_frame(value):
        return Frame(key, value)
    if is_frame(value):
        raise HoplabError("A data frame can hold edges, nodes, graphs or molecules. Give it as one of those.")
    if key in (*_COLUMN_LIST_KEYS, "missing"):
        return [_plain("", entry) for entry in (value if isinstance(value, list | tuple) else [value])]
    is_text = isinstance(value, Path | float) or (key in FILE_KEYS and type(value) is int)
    return str(value) if is_text else value


def _is_matrix_file(entry: Selector) -> bool:
    return str(entry).lower().endswith(_MATRIX_SUFFIXES) or is_table_file(entry)
