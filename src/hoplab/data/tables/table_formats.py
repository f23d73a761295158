"""From a file or a data frame to a `Table`."""

import csv
import gzip
import re
import zipfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from hoplab.data.tables.given_frames import Frame
from hoplab.data.tables.layout import find_layout, is_gzipped, plain
from hoplab.data.tables.sql import (
    PARQUET_SUFFIXES,
    Database,
    Table,
    check_width,
    cleaned,
    create,
    literal,
    make_table,
)
from hoplab.data.tables.table_options import (
    WORKBOOK_SUFFIXES,
    is_graph_file,
    path_and_part,
    require_file,
    suffix_of,
)
from hoplab.data.tables.text_files import read_text
from hoplab.errors import HoplabError, unknown

_TOTAL = "(?i)(grand )?totals?:?"
_SHEET_NAMES = {"edges": ("edges", "links", "connections"), "nodes": ("nodes", "vertices", "elements")}


def read_table(
    db: Database, source: str | Path | Frame, role: str, known: Collection[str], has_header: bool | None
) -> Table:
    """`role` is what the table holds, and `known` has the `plain` names that its header is likely to have."""
    try:
        if isinstance(source, Frame):
            table = _read_frame(db, source)
        else:
            table = _read_file(db, source, role, known, has_header)
    except duckdb.Error as error:
        cause = re.split(r"Possible (?:fixes|Solution)|\n\n|LINE 1", str(error).partition("Error: ")[2])[0]
        if re.search("No space left|quota exceeded|File too large", cause):
            raise HoplabError(
                f"There is no room in {gettempdir()} to read {source}. Free some, or set TMPDIR."
            ) from None
        if "state machine" in cause:
            cause = "it has a stray quote."
        raise HoplabError(f"Cannot read {source}: {' '.join(cause.split())[:300]} Mend it.") from None
    if not len(table):
        raise HoplabError(f"{table.title} has no rows. Check that it is the right one.")
    if table.value("min(rowid)", f"regexp_full_match(c0, '{_TOTAL}')") == len(table) - 1:
        raise HoplabError(
            f"{table.title} ends in a row named Total. Remove it if it sums the others, or move it up."
        )
    return table


def _read_file(
    db: Database, name: str | Path, role: str, known: Collection[str], has_header: bool | None
) -> Table:
    path, sheet = path_and_part(name)
    suffix = suffix_of(require_file(path))
    if suffix == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = ", ".join(repr(name) for name in archive.namelist()[:8] if not name.endswith("/"))
        raise HoplabError(f"{path} is an archive of {members}. Unzip it, and name the tables in it.")
    if is_graph_file(path):
        raise HoplabError(
            f"{path} is no table. Save it as CSV or, if it holds a whole graph, give it as data.graph={path}."
        )
    if suffix in PARQUET_SUFFIXES:
        return _read_typed(db, str(path), "read_parquet(?, hive_partitioning = false)", [literal(path)])
    if suffix in (".sdf", ".sd", ".mol"):
        return _read_sdf(db, path)
    if suffix not in WORKBOOK_SUFFIXES:
        return read_text(db, path, str(path), find_layout(path, str(path), known, has_header))
    # A sheet has titles and empty rows just as the CSV file that is saved from it does.
    with TemporaryDirectory() as folder:
        saved = Path(folder, "sheet.csv")
        title = f"{path}:{_save_sheet(path, sheet, role, saved)}"
        return read_text(db, saved, title, find_layout(saved, title, known, has_header, ","))


def _save_sheet(path: Path, sheet: str | None, role: str, saved: Path) -> str:
    """Returns the sheet's name: the one that is asked for, the only one, or the one named after `role`."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if sheet is None:
                usual = [name for name in names if plain(name) in _SHEET_NAMES.get(role, [role])]
                fitting = usual or [
                    name for name in names if len(names) == 1 or book.get_sheet_by_name(name).height
                ]
                if len(fitting) > 1:
                    raise HoplabError(
                        f"{path} has the sheets {', '.join(fitting)}. Name one, as in {path}:{fitting[0]}."
                    )
                sheet = (fitting or names)[0]
            elif sheet not in names:
                raise unknown("sheet", sheet, names)
            rows = book.get_sheet_by_name(sheet).to_python()
    except (CalamineError, OSError) as error:
        raise HoplabError(
            f"Cannot read the workbook {path} ({error}). Save it again, with no password."
        ) from None
    with saved.open("w", encoding="utf-8", newline="") as file:
        # A workbook keeps every number as a float, and the id 7 is not 7.0.
        cells = (
            [str(cell).removesuffix(".0") if type(cell) is float else cell for cell in row] for row in rows
        )
        csv.writer(file, lineterminator="\n").writerows(cells)
    return sheet


def _read_typed(db: Database, title: str, source: str, parameters: object = None) -> Table:
    described = db.execute(f"DESCRIBE FROM {source}", parameters).fetchall()
    width = check_width(title, len(described))
    # In a frame, one gap turns a column of whole numbers into floats.
    floats = {
        n for n, column in enumerate(described) if column[1] in ("FLOAT", "DOUBLE") and source == "frame"
    }
    query = f"SELECT {cleaned(width, floats)} FROM {source} AS t({', '.join(f'c{n}' for n in range(width))})"
    return Table(db, create(db, query, parameters, width), title, [column[0] for column in described])


@dataclass(frozen=True)
class _ArrowStream:
    """DuckDB reads this without pyarrow, which it would need for a Polars frame as such."""

    frame: Any

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__(requested_schema)


def _read_frame(db: Database, given: Frame) -> Table:
    frame = given.content
    if isinstance(frame, pd.DataFrame):
        frame, header = _with_index(frame, may_be_id=given.key == "nodes")
    else:
        collected = frame.lazy().collect()
        frame, header = _ArrowStream(collected), collected.columns
    if not header:
        raise HoplabError(f"{given} has no columns. Check that it is the right one.")
    db.register("frame", frame)
    return replace(_read_typed(db, str(given), "frame"), header=header)


def _with_index(frame: pd.DataFrame, may_be_id: bool) -> tuple[pd.DataFrame, list[str]]:
    """The columns by position, and their names. The index leads, unless it only counts the rows."""
    index, columns = frame.index, [(str(name), column) for name, column in frame.items()]
    is_needed = may_be_id and not {plain(name) for name, _ in columns} & {"id", "nodeid", "node"}
    if is_needed or any(index.names) or not index.equals(pd.RangeIndex(len(frame))):
        columns[:0] = [
            ("" if name is None else str(name), index.get_level_values(n))
            for n, name in enumerate(index.names)
            if name is None or name not in frame.columns
        ]
    cells = {f"c{n}": _in_plain_type(column.array) for n, (_, column) in enumerate(columns)}
    return pd.DataFrame(cells, copy=False), [name for name, _ in columns]


def _in_plain_type(cells: Any) -> Any:
    """One that DuckDB knows."""
    kind = cells.dtype.categories.dtype if isinstance(cells.dtype, pd.CategoricalDtype) else cells.dtype
    if isinstance(kind, pd.PeriodDtype | pd.IntervalDtype):
        return np.where(cells.isna(), "", np.asarray(cells.astype(str), dtype=object))
    return np.asarray(cells) if isinstance(kind, pd.SparseDtype) else cells


def _read_sdf(db: Database, path: Path) -> Table:
    """A row for each record: its SMILES, its title and its data fields."""
    try:
        from rdkit import Chem, rdBase
    except ImportError:
        raise HoplabError("An SDF file needs an extra. Install rdkit, or hoplab with [molecules].") from None

    rows: list[dict[str, str]] = []
    try:
        with rdBase.BlockLogs(), (gzip.open if is_gzipped(path) else open)(path, "rb") as file:
            for n, molecule in enumerate(Chem.ForwardSDMolSupplier(file), start=1):
                if molecule is None:
                    rows.append({"smiles": f"record {n}?"})
                    continue
                fields = {name: molecule.GetProp(name) for name in molecule.GetPropNames()}
                taken, smiles = [*map(plain, fields)], Chem.MolToSmiles(molecule)
                title = {} if "name" in taken else {"name": molecule.GetProp("_Name").strip() or smiles}
                kept = {
                    f"{name} (field)" if plain(name) == "smiles" else name: text
                    for name, text in fields.items()
                }
                rows.append({"smiles": smiles, **title, **kept})
    except (OSError, EOFError, UnicodeDecodeError) as error:
        raise HoplabError(f"Cannot read {path} ({error}). Save it again, as UTF-8.") from None
    names = dict.fromkeys(["smiles", *(name for row in rows for name in row)])
    return make_table(db, str(path), {name: [row.get(name) for row in rows] for name in names})
