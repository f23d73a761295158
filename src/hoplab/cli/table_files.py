"""Writing a table of results as CSV, TSV or Parquet."""

from pathlib import Path
from typing import TextIO

import duckdb
import pandas as pd

from hoplab.compare.spreadsheets import as_text
from hoplab.data.tables.sql import PARQUET_SUFFIXES, database
from hoplab.destinations import writing

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def save_table(table: pd.DataFrame, path: Path) -> int:
    """Returns how many cells were marked as text."""
    with writing(path, duckdb.IOException) as scratch:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            scratch.touch()
            with database() as db:
                db.from_df(table).write_parquet(str(scratch.resolve()))
            return 0
        with scratch.open("w", encoding="utf-8", newline="") as file:
            return write_text(table, file, _SEPARATORS[path.suffix.lower()])


def write_text(table: pd.DataFrame, file: TextIO, separator: str = ",") -> int:
    """Cells that would be formulas get a leading apostrophe. Returns how many did."""
    table, marked = table.copy(deep=False), 0
    for name in table.select_dtypes(exclude="number"):
        risky = {text: safe for text in table[name].dropna().unique() if (safe := as_text(text)) != text}
        if risky:
            is_risky = table[name].isin(risky)
            marked += int(is_risky.sum())
            table[name] = table[name].mask(is_risky, table[name].map(risky))
    table.to_csv(file, sep=separator, index=False, lineterminator="\n")
    return marked
