"""Tables of text in DuckDB. Their columns go by position there, so no user's name ever enters a query."""

import glob
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from hoplab.data.tables.layout import plain
from hoplab.data.tables.table_options import Selector
from hoplab.errors import HoplabError
from hoplab.machine import allowed_threads

Database = duckdb.DuckDBPyConnection

MAX_COLUMNS = 20_000
PARQUET_SUFFIXES = (".parquet", ".pq")
_SHOWN_COLUMNS = 15
# Any query takes DuckDB time for each column of its table, and its optimizer for each pair of them.
_NARROW = 200


@contextmanager
def database() -> Iterator[Database]:
    with TemporaryDirectory() as scratch:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": scratch,
            "threads": allowed_threads(),
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection


@dataclass(frozen=True, eq=False)
class Table:
    """Cells are trimmed text, or NULL where they are blank. Column `n` is `c{n}` in SQL."""

    db: Database
    sql: str
    title: str
    header: list[str]  # empty where a column has no name
    separator: str = ""
    titles: int = 0  # lines that were skipped above it

    @cached_property
    def names(self) -> list[str]:
        return [name or f"column{n}" for n, name in enumerate(self.header)]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for n, name in enumerate(self.names):
            positions.setdefault(plain(name), []).append(n)
        return positions

    def __len__(self) -> int:
        return self.value("count(*)")

    def value(self, expression: str, where: str = "true") -> Any:
        rows = self.db.execute(f"SELECT {expression} FROM {self.sql} WHERE {where} LIMIT 1").fetchall()
        return rows[0][0] if rows else None

    def array(self, expression: str) -> np.ndarray:
        return self.db.execute(f"SELECT {expression} AS v FROM {self.sql}").fetchnumpy()["v"]

    def text(self, column: int) -> np.ndarray:
        """The column's cells, with "" for blanks."""
        return self.array(f"coalesce(c{column}, '')")

    def each(self, columns: Sequence[int]) -> Iterator[tuple["Table", int]]:
        """Each column, in a table that is quick to ask about it."""
        if len(self.header) <= _NARROW:
            yield from ((self, column) for column in columns)
            return
        for start in range(0, len(columns), _NARROW):
            group = columns[start : start + _NARROW]
            listed = ", ".join(f"c{column}" for column in set(group))
            part = replace(self, sql=create(self.db, f"SELECT {listed} FROM {self.sql}"))
            yield from ((part, column) for column in group)

    def find(self, names: Sequence[str]) -> int | None:
        """The column with the first of these names that any has."""
        for name in names:
            found = self._positions.get(plain(name), [])
            found = [n for n in found if self.names[n] == name] or found
            if len(found) > 1:
                raise HoplabError(
                    f"{self.title} has {len(found)} columns named {name!r}. Rename all but one."
                )
            if found:
                return found[0]
        return None

    def select(self, selector: Selector, option: str) -> int:
        if isinstance(selector, int) and str(selector) not in self.names:
            if -len(self.names) <= selector < len(self.names):
                return selector % len(self.names)
        elif (found := self.find([str(selector)])) is not None:
            return found
        raise HoplabError(f"data.{option}={selector} is no column of {self.title}. {self.list_columns()}")

    def list_columns(self) -> str:
        shown = [*range(len(self.names))]
        if len(shown) > _SHOWN_COLUMNS:
            shown = [*shown[: _SHOWN_COLUMNS - 1], shown[-1]]
        labels = [self.header[n] or self.value(f"c{n}", f"c{n} IS NOT NULL") or "" for n in shown]
        kind = "columns" if any(self.header) else "columns have no names. Their first values"
        listed = ", ".join(f"{n}: {label[:30]!r}" for n, label in zip(shown, labels, strict=True))
        return f"Its {kind}, by position, are {listed}."

    def take(self, rows: np.ndarray) -> "Table":
        self.db.register("chosen", pd.DataFrame({"row": rows, "place": np.arange(len(rows))}))
        query = f"SELECT t.* FROM {self.sql} t JOIN chosen ON t.rowid = chosen.row ORDER BY place"
        return replace(self, sql=create(self.db, query))

    def beside(self, other: "Table") -> "Table":
        """These columns, then those of a table with as many rows."""
        width = len(self.header)
        columns = [f"a.c{n}" for n in range(width)]
        columns += [f"b.c{n} AS c{width + n}" for n in range(len(other.header))]
        query = f"SELECT {', '.join(columns)} FROM {self.sql} a POSITIONAL JOIN {other.sql} b"
        return replace(self, sql=create(self.db, query), header=self.header + other.header)

    def look_up(self, columns: Sequence[int], other: "Table", keys: Sequence[int]) -> np.ndarray:
        """For each row, the row of `other` whose `keys` equal its `columns`, or -1."""
        same = " AND ".join(f"a.c{column} = b.c{key}" for column, key in zip(columns, keys, strict=True))
        query = f"SELECT a.rowid::INT AS a, b.rowid::INT AS b FROM {self.sql} a JOIN {other.sql} b ON {same}"
        matches, rows = self.db.execute(query).fetchnumpy(), np.full(len(self), -1, dtype=np.int32)
        rows[matches["a"]] = matches["b"]
        return rows


def make_table(db: Database, title: str, columns: Mapping[str, Any]) -> Table:
    """A table from arrays of numbers, or sequences of text and None."""
    frame = pd.DataFrame(
        {
            f"c{n}": cells if isinstance(cells, np.ndarray) else pd.Series(cells, dtype=object)
            for n, cells in enumerate(columns.values())
        }
    )
    db.register("given", frame)
    return Table(
        db,
        create(db, f"SELECT {cleaned(len(columns))} FROM given", width=len(columns)),
        title,
        list(columns),
    )


def check_width(title: str, width: int) -> int:
    if width > MAX_COLUMNS:
        raise HoplabError(
            f"{title} has {width:,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Save the features as a matrix, and give it as data.features=FILE.npz."
        )
    return width


def cleaned(width: int, floats: Collection[int] = ()) -> str:
    """The columns as a `Table` has them. In those that are `floats`, 7.0 becomes 7."""
    texts = [
        rf"regexp_replace(c{n}::VARCHAR, '\.0$', '')" if n in floats else f"c{n}::VARCHAR"
        for n in range(width)
    ]
    return ", ".join(f"nullif(nullif(trim({text}), ''), '\\N') AS c{n}" for n, text in enumerate(texts))


def literal(path: Path) -> str:
    """DuckDB would take `*` and `[` in a path for a pattern."""
    return glob.escape(str(path.resolve()))


def create(db: Database, query: str, parameters: object = None, width: int = 0) -> str:
    name = f"t{uuid.uuid4().hex}"
    db.execute(f"PRAGMA {'disable' if width > _NARROW else 'enable'}_optimizer")
    try:
        db.execute(f"CREATE TABLE {name} AS {query}", parameters).fetchall()
    finally:
        db.execute("PRAGMA enable_optimizer")
    return name
