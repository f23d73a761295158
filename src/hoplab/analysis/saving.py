"""Writing a table of results as CSV, TSV or Parquet."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import duckdb
import pandas as pd

from hoplab.data.files.tables import PARQUET_SUFFIXES, database
from hoplab.errors import HoplabError
from hoplab.files import atomic_path

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
# A spreadsheet would run such a cell as a formula. A plain number, such as the class -1, is none.
_FORMULA = re.compile(r"(?![+-]?[\d.]*$)\s*[=+@-]")


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    suffixes = [*_SEPARATORS, *PARQUET_SUFFIXES]
    if path.suffix.lower() not in suffixes:
        raise HoplabError(f"Cannot tell the format of {path}. End its name in {', '.join(suffixes)}.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise HoplabError(f"{path} is one of the run's inputs. Give another file with -o.")


def save_table(table: pd.DataFrame, path: Path) -> int:
    """Returns how many cells were marked as text."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            if path.suffix.lower() in PARQUET_SUFFIXES:
                scratch.touch()
                with database() as db:
                    db.from_df(table).write_parquet(str(scratch.resolve()))
                return 0
            with scratch.open("w", encoding="utf-8", newline="") as file:
                return write_text(table, file, _SEPARATORS[path.suffix.lower()])
    except (OSError, duckdb.IOException) as error:
        cause = getattr(error, "strerror", None) or error
        raise HoplabError(f"Cannot write {path} ({cause}). Give another file with -o.") from None


def write_text(table: pd.DataFrame, file: TextIO, separator: str = ",") -> int:
    """Cells that would be formulas get a leading apostrophe. Returns how many did."""
    table, marked = table.copy(deep=False), 0
    for name in table.select_dtypes(exclude="number"):
        risky = {text: f"'{text}" for text in table[name].dropna().unique() if _FORMULA.match(text)}
        if risky:
            is_risky = table[name].isin(risky)
            marked += int(is_risky.sum())
            table[name] = table[name].mask(is_risky, table[name].map(risky))
    table.to_csv(file, sep=separator, index=False, lineterminator="\n")
    return marked
