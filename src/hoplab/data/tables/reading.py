"""One reading of a user's data: which column plays which role, and what to tell the user about it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hoplab.console import counted
from hoplab.data.dataset import Dataset
from hoplab.data.tables.cells import Column
from hoplab.data.tables.given_frames import Frame
from hoplab.data.tables.layout import plain
from hoplab.data.tables.sql import Database, Table
from hoplab.data.tables.table_formats import read_table
from hoplab.data.tables.table_options import Options
from hoplab.errors import HoplabError

_ENDS = [
    *[("source", "target"), ("src", "dst"), ("from", "to"), ("src", "tgt"), ("src", "dest"), ("u", "v")],
    *[("source", "destination"), ("origin", "destination"), ("start", "end"), ("head", "tail")],
    *[("node1", "node2"), ("id1", "id2"), ("nodea", "nodeb"), ("citing", "cited"), ("sender", "receiver")],
]
USUAL_ENDS = [(a + suffix, b + suffix) for suffix in ("", "id", "node", "nodeid") for a, b in _ENDS]
USUAL_NAMES = {
    "id": ["id", "node_id", "node", "name"],
    "graph_id": ["graph_id", "graph"],
    "weight": ["weight", "weights", "edge_weight", "value"],
    "label": ["label", "class", "target", "y"],
    "split": ["split"],
    "smiles": ["smiles", "canonical_smiles"],
}
_SHOWN_NAMES = 6


@dataclass
class Reading:
    """With `fitted`, the encoding of a trained run, nothing is fitted and labels are read only on request."""

    db: Database
    options: Options
    fitted: Mapping[str, Any] | None = None
    wants_labels: bool = True
    stored: Dataset | None = None  # the run's graph, which new nodes may join
    # What a run stores: the name of each role's column, the encoders and the classes.
    encoding: dict[str, Any] = field(default_factory=lambda: {"columns": {}})
    notes: list[str] = field(default_factory=list)
    _roles: dict[str, dict[int, str]] = field(default_factory=dict)
    _tables: dict[str, Table] = field(default_factory=dict)

    def read(self, source: str | Path | Frame, role: str = "") -> Table:
        known = [*self.options.column_names, *(name for names in USUAL_NAMES.values() for name in names)]
        known += [name for ends in USUAL_ENDS for name in ends]
        if self.fitted:
            known += [*self.fitted["columns"].values(), *(entry["name"] for entry in self.fitted["nodes"])]
        table = read_table(self.db, source, role, set(map(plain, known)), self.options.header)
        if table.titles:
            self.notes.append(f"Skipped {counted(table.titles, 'line')} above the table in {table.title}.")
        return table

    def column(self, table: Table, position: int) -> Column:
        return Column(table, position, self.options)

    def columns(self, table: Table, positions: Sequence[int]) -> Iterator[Column]:
        """Many columns, in a time that grows with their number alone."""
        return (self.column(part, position) for part, position in table.each(positions))

    def named(self, table: Table, role: str) -> int | None:
        """The column that the user names for `role`, or else the one that had it in training."""
        if (selector := getattr(self.options, role)) is not None:
            return table.select(selector, role)
        stored = self.fitted["columns"].get(role) if self.fitted else None
        return table.find([stored]) if stored else None

    def find(self, table: Table, role: str) -> int | None:
        """Give `role` to its named column, or else to one with a usual name."""
        position = self.named(table, role)
        if position is None:
            position = table.find(USUAL_NAMES[role])
            if position not in self.free_columns(table):
                return None
        assert position is not None
        return self.assign(table, position, role)

    def assign(self, table: Table, position: int, role: str) -> int:
        self.encoding["columns"].setdefault(role, table.names[position])
        self.describe(table, [position], role.replace("_", " "))
        return position

    def describe(self, table: Table, positions: Iterable[int], role: str) -> None:
        self._tables[table.title] = table
        self._roles.setdefault(table.title, {}).update(dict.fromkeys(positions, role))

    @property
    def trained_labels(self) -> list[str]:
        """The columns that held the labels in training."""
        if self.fitted and "label_list" in self.fitted:
            return [self.fitted["label_list"]["name"]]
        return [*self.fitted["labels"]] if self.fitted else []

    @property
    def label_names(self) -> list[str]:
        named = self.options.label or self.trained_labels
        return [name for name in named if isinstance(name, str)]

    def has_labels(self, table: Table | None) -> bool:
        """Whether the table has the label columns that are named."""
        return table is not None and all(table.find([name]) is not None for name in self.label_names)

    def role_of(self, table: Table, position: int) -> str | None:
        return self._roles.get(table.title, {}).get(position)

    def require_no_label(self, table: Table, positions: Iterable[int], option: str) -> None:
        for position in positions:
            if (self.role_of(table, position) or "").startswith("label"):
                raise HoplabError(
                    f"Column {table.names[position]!r} is the label, so the model must not read it. "
                    f"Take it out of data.{option}."
                )

    def forget(self, table: Table) -> None:
        """Keep a table that is not the user's out of the summary and the encoding."""
        del self._tables[table.title], self.encoding["columns"]["id"]

    def free_columns(self, table: Table) -> list[int]:
        taken = self._roles.get(table.title, {})
        return [position for position in range(len(table.names)) if position not in taken]

    def selected(self, table: Table, option: str) -> list[int]:
        return list(
            dict.fromkeys(table.select(entry, option) for entry in getattr(self.options, option) or [])
        )

    def summary(self) -> list[str]:
        """Each table's columns by role, then the remarks."""
        lines = []
        for title, table in self._tables.items():
            by_role: dict[str, list[str]] = {}
            for position, name in enumerate(table.names):
                by_role.setdefault(self._roles[title].get(position, "not used"), []).append(name)
            lines += [title, *(f"  {role}: {listed(names)}" for role, names in by_role.items())]
        return lines + self.notes


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _SHOWN_NAMES
    shown = names if rest < 2 else [*names[:_SHOWN_NAMES], f"and {rest:,} more"]
    return ", ".join(name[:60] for name in shown)
