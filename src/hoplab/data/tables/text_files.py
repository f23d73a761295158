"""Reading a table of text, once its layout is known."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from hoplab.data.tables.layout import BLANKS, COMMENT, MAX_LINE_BYTES, WORDS, Layout, is_gzipped, open_text
from hoplab.data.tables.sql import Database, Table, check_width, cleaned, create, literal
from hoplab.errors import HoplabError

# Characters that no table holds, for settings that DuckDB cannot switch off.
_NO_SEPARATOR, _NO_NULL = "\x1f", "\x1e"


def read_text(db: Database, path: Path, title: str, layout: Layout) -> Table:
    if not layout.mixes_line_ends:
        with suppress(duckdb.InvalidInputException):  # they may change further down
            return _read(db, path, title, layout)
    # DuckDB takes one kind of line end in a file. Its lenient mode takes any, but also cuts cells short.
    with TemporaryDirectory() as folder:
        copy = Path(folder, "table.csv")
        try:
            with open_text(path) as given, copy.open("w", encoding="utf-8", newline="") as file:
                shutil.copyfileobj(given, file)
        except UnicodeDecodeError:
            raise HoplabError(f"{title} is not UTF-8 text. Save it as CSV UTF-8 or Parquet.") from None
        except (OSError, EOFError) as error:
            raise HoplabError(
                f"Cannot read {title} ({error}). Check the file, and the room in TMPDIR."
            ) from None
        return _read(db, copy, title, layout)


def _read(db: Database, path: Path, title: str, layout: Layout) -> Table:
    width = layout.width
    check_width(title, width)
    # One column more than expected is read, and only absent cells are NULL, so that a ragged row shows.
    cells = [f"c{n}" for n in range(width + 1)]
    is_lined_up = layout.separator == BLANKS
    settings = {
        "path": literal(path),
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
            SELECT {cleaned(width)}, CASE WHEN c{width - 1} IS NULL OR trim(c{width}) <> ''
                THEN left(concat_ws($separator, {", ".join(cells[:8])}), 80) END AS ragged
            FROM {rows} WHERE NOT regexp_matches(c0, '{COMMENT}')
        ) WHERE coalesce({", ".join(cells[:-1])}) IS NOT NULL AND ({header_again}) IS NOT TRUE"""
    header = layout.header or [""] * width
    table = Table(db, create(db, query, settings, width), title, header, layout.separator, layout.titles)
    if ragged := table.value("ragged", "ragged IS NOT NULL"):
        raise HoplabError(
            f"{title} has {width} columns, but the row {ragged.replace(_NO_SEPARATOR, ' ')!r} does not. "
            "Mend or remove that row, and put quotes around text that holds the separator."
        )
    for part, column in table.each(range(width - 1, 0, -1)):
        if header[column] or part.value(f"count(c{column})"):
            break
        width -= 1
    return replace(table, header=header[:width])
