"""Tables of text in DuckDB. Their columns go by position there, so no user's name ever enters a query."""

import glob
import re
import uuid
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from hoplab.data.tables.layout import (
    BLANKS,
    COMMENT,
    MAX_LINE_BYTES,
    WORDS,
    Layout,
    find_layout,
    is_gzipped,
    plain,
)
from hoplab.data.tables.table_options import Selector, require_file
from hoplab.errors import HoplabError
from hoplab.machine import allowed_threads

Database = duckdb.DuckDBPyConnection

MAX_COLUMNS = 20_000
PARQUET_SUFFIXES = (".parquet", ".pq")
_SHOWN_COLUMNS = 15
# Any query takes DuckDB time for each column of its table, and its optimizer for each pair of them.
_NARROW = 200
_TOTAL = "(?i)(grand )?totals?:?"
# Characters that no table holds, for settings that DuckDB cannot switch off.
_NO_SEPARATOR, _NO_NULL = "\x1f", "\x1e"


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
            part = replace(self, sql=_create(self.db, f"SELECT {listed} FROM {self.sql}"))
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
        return replace(self, sql=_create(self.db, query))

    def beside(self, other: "Table") -> "Table":
        """These columns, then those of a table with as many rows."""
        width = len(self.header)
        columns = [f"a.c{n}" for n in range(width)]
        columns += [f"b.c{n} AS c{width + n}" for n in range(len(other.header))]
        query = f"SELECT {', '.join(columns)} FROM {self.sql} a POSITIONAL JOIN {other.sql} b"
        return replace(self, sql=_create(self.db, query), header=self.header + other.header)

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
        _create(db, f"SELECT {_cleaned(len(columns))} FROM given", width=len(columns)),
        title,
        list(columns),
    )


def read_table(db: Database, name: str | Path, known: Collection[str], has_header: bool | None) -> Table:
    path = require_file(Path(name).expanduser())
    _refuse_other_formats(path)
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            table = _read_parquet(db, path)
        else:
            table = _read_text(db, path, find_layout(path, known, has_header))
    except duckdb.Error as error:
        cause = re.split(r"Possible (?:fixes|Solution)|\n\n|LINE 1", str(error).partition("Error: ")[2])[0]
        if re.search("No space left|quota exceeded|File too large", cause):
            raise HoplabError(
                f"There is no room in {gettempdir()} to read {path}. Free some, or set TMPDIR."
            ) from None
        if "state machine" in cause:
            cause = "it mixes kinds of line ends, or has a stray quote."
        raise HoplabError(f"Cannot read {path}: {' '.join(cause.split())[:300]} Mend the file.") from None
    if not len(table):
        raise HoplabError(f"{path} has no rows. Check that it is the right file.")
    if table.value("min(rowid)", f"regexp_full_match(c0, '{_TOTAL}')") == len(table) - 1:
        raise HoplabError(
            f"{path} ends in a row named Total. Remove it if it sums the others, or move it up."
        )
    return table


def _refuse_other_formats(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = ", ".join(repr(name) for name in archive.namelist()[:8] if not name.endswith("/"))
        raise HoplabError(f"{path} is an archive of {members}. Unzip it, and name the tables in it.")
    if suffix in (".xlsx", ".xls", ".ods"):
        raise HoplabError(f"{path} is a workbook. Save each sheet as CSV UTF-8.")
    if suffix in (".graphml", ".gexf", ".gml", ".npz"):
        raise HoplabError(f"{path} holds a whole graph. Give it as data.graph={path}.")


def _read_parquet(db: Database, path: Path) -> Table:
    source, location = "read_parquet(?, hive_partitioning = false)", [_literal(path)]
    header = [column[0] for column in db.execute(f"DESCRIBE FROM {source}", location).fetchall()]
    _check_width(path, len(header))
    columns = ", ".join(f"c{n}" for n in range(len(header)))
    query = f"SELECT {_cleaned(len(header))} FROM {source} AS t({columns})"
    return Table(db, _create(db, query, location, len(header)), str(path), header)


def _read_text(db: Database, path: Path, layout: Layout) -> Table:
    width = layout.width
    _check_width(path, width)
    # One column more than expected is read, and only absent cells are NULL, so that a ragged row shows.
    cells = [f"c{n}" for n in range(width + 1)]
    is_lined_up = layout.separator == BLANKS
    settings = {
        "path": _literal(path),
        "columns": dict.fromkeys(["line"] if is_lined_up else cells, "VARCHAR"),
        "separator": _NO_SEPARATOR if is_lined_up else layout.separator,
        "quote": "" if is_lined_up else '"',
        "skip": layout.skip,
        "compression": "gzip" if is_gzipped(path) else "none",
        "header": layout.header or [""],
    }
    rows = f"""read_csv($path, columns = $columns, delim = $separator, quote = $quote, escape = $quote,
        skip = $skip, compression = $compression, header = false, auto_detect = false, null_padding = true,
        nullstr = '{_NO_NULL}', parallel = false, max_line_size = {MAX_LINE_BYTES},
        buffer_size = {2 * MAX_LINE_BYTES}, hive_partitioning = false)"""
    if is_lined_up:
        words = ", ".join(f"trim(words[{n + 1}], '\"') AS {cell}" for n, cell in enumerate(cells))
        rows = f"(SELECT {words} FROM (SELECT regexp_extract_all(line, '{WORDS}') AS words FROM {rows}))"
    header_again = " AND ".join(f"c{n} = $header[{n + 1}]" for n in range(min(width, 2)))
    query = f"""
        SELECT * FROM (
            SELECT {_cleaned(width)}, CASE WHEN c{width - 1} IS NULL OR trim(c{width}) <> ''
                THEN left(concat_ws($separator, {", ".join(cells[:8])}), 80) END AS ragged
            FROM {rows} WHERE NOT regexp_matches(c0, '{COMMENT}')
        ) WHERE coalesce({", ".join(cells[:-1])}) IS NOT NULL AND ({header_again}) IS NOT TRUE"""
    header = layout.header or [""] * width
    table = Table(db, _create(db, query, settings, width), str(path), header, layout.separator, layout.titles)
    if ragged := table.value("ragged", "ragged IS NOT NULL"):
        raise HoplabError(
            f"{path} has {width} columns, but the row {ragged.replace(_NO_SEPARATOR, ' ')!r} does not. "
            "Mend or remove that row, and put quotes around text that holds the separator."
        )
    for part, column in table.each(range(width - 1, 0, -1)):
        if header[column] or part.value(f"count(c{column})"):
            break
        width -= 1
    return replace(table, header=header[:width])


def _check_width(path: Path, width: int) -> None:
    if width > MAX_COLUMNS:
        raise HoplabError(
            f"{path} has {width:,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Save the features as a matrix, and give it as data.features=FILE.npz."
        )


def _cleaned(width: int) -> str:
    return ", ".join(f"nullif(nullif(trim(c{n}::VARCHAR), ''), '\\N') AS c{n}" for n in range(width))


def _literal(path: Path) -> str:
    """DuckDB would take `*` and `[` in a path for a pattern."""
    return glob.escape(str(path.resolve()))


def _create(db: Database, query: str, parameters: object = None, width: int = 0) -> str:
    name = f"t{uuid.uuid4().hex}"
    db.execute(f"PRAGMA {'disable' if width > _NARROW else 'enable'}_optimizer")
    try:
        db.execute(f"CREATE TABLE {name} AS {query}", parameters).fetchall()
    finally:
        db.execute("PRAGMA enable_optimizer")
    return name
