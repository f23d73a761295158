"""Where the table is in a text file: its separator, its header, and the lines above it.

DuckDB's sniffer takes titles for the header, and splits at the bars of `a|b` in a file with tabs.
"""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from hoplab.errors import HoplabError

# With no space, as in #python, it is a value. Backticks fence a table that was pasted from Markdown.
COMMENT = r"^((#+|%+)(\s|$)|```\w*\s*$)"
BLANKS = "blanks"  # the separator of columns that are lined up with spaces
WORDS = r'"[^"]*"|\S+'
MAX_LINE_BYTES = 16 * 2**20

_SAMPLE_CHARACTERS = 2**18
_MIN_SAMPLE_LINES = 30
_MAX_TITLE_ROWS = 10


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    header: list[str] | None
    skip: int  # lines above the first row of data
    titles: int  # how many of those hold something other than the header
    mixes_line_ends: bool


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start: int
    end: int


def plain(name: str) -> str:
    """A column's name without letter case, spaces or punctuation."""
    return re.sub(r"[\s_.:#-]+", "", name).casefold() or name


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def open_text(path: Path) -> TextIO:
    return (
        gzip.open(path, "rt", encoding="utf-8-sig") if is_gzipped(path) else path.open(encoding="utf-8-sig")
    )


def find_layout(
    path: Path, title: str, known: Collection[str], has_header: bool | None, separator: str | None = None
) -> Layout:
    """`known` holds the `plain` names that a header is likely to have."""
    lines, is_mixed = _sample(path)
    separator, width, rows = _split_best(lines, separator)
    if not rows:
        raise HoplabError(f"{title} has no rows. Check that it is the right file.")
    full = [n for n, row in enumerate(rows) if len(row.cells) == width and _filled(row) >= min(2, width)]
    first = full[0] if full else 0
    named = _find_named_row(rows, first, known)
    if named is not None:
        first, has_header = named, True
    elif has_header is None:
        has_header = _looks_like_header(title, rows[first], rows[first + 1 :])
    top = rows[first]
    titles = sum(bool(line.strip(" \t\n,;")) for line in lines[: top.start])
    if not has_header:
        return Layout(separator, width, None, top.start, titles, is_mixed)
    return Layout(separator, len(top.cells), top.cells, top.end, titles, is_mixed)


def _sample(path: Path) -> tuple[list[str], bool]:
    """The first lines, and whether they end in more than one way."""
    lines: list[str] = []
    size = 0
    try:
        with open_text(path) as file:
            while size < _SAMPLE_CHARACTERS or len(lines) < _MIN_SAMPLE_LINES:
                if not (line := file.readline(MAX_LINE_BYTES)):
                    break
                if "\0" in line:
                    raise HoplabError(
                        f"Line {len(lines) + 1} of {path} has a NUL character, as UTF-16 files do. "
                        "Remove it, or save the table as CSV UTF-8 or Parquet."
                    )
                if len(line) == MAX_LINE_BYTES:
                    raise HoplabError(
                        f"Line {len(lines) + 1} of {path} is over 16 MB. Save the table as Parquet."
                    )
                lines.append(line)
                size += len(line)
            return lines, isinstance(file.newlines, tuple)
    except UnicodeDecodeError:
        raise HoplabError(f"{path} is not UTF-8 text. Save it as CSV UTF-8 or Parquet.") from None
    except (OSError, EOFError) as error:
        raise HoplabError(f"Cannot read {path} ({error}). Check the file.") from None


def _split_best(lines: list[str], given: str | None) -> tuple[str, int, list[_Row]]:
    """The separator under which most rows agree on a width. Spaces count only if nothing else does."""
    is_lined_up = any(re.search(r"^ |  |\t| $", line) for line in lines if line[0] not in "#%")
    # In a list of numbers, tabs and spaces may take turns.
    marks = ";|," if any(re.fullmatch(r" *\d+( +[\d.]+)+\s*", line) for line in lines) else "\t;|,"
    for separators in [given] if given else (marks, [BLANKS if is_lined_up else " "]):
        fits = []
        for separator in separators:
            rows = _split(lines, separator)
            widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
            for width, count in widths.most_common(1):
                if 2 * count >= len(rows) or (len(rows) < _MAX_TITLE_ROWS and len(rows[-1].cells) == width):
                    fits.append((count, separator, width, rows))
        if fits:
            return max(fits, key=lambda fit: fit[0])[1:]
    return ",", 1, _split(lines, ",")


def _split(lines: list[str], separator: str) -> list[_Row]:
    """The rows that are neither empty nor comments."""
    if separator == BLANKS:
        split = ([word.strip('"') for word in re.findall(WORDS, line)] for line in lines)
        rows = [_Row(cells, n, n + 1) for n, cells in enumerate(split)]
    else:
        csv.field_size_limit(MAX_LINE_BYTES)
        reader, rows = csv.reader(io.StringIO("".join(lines)), delimiter=separator), []
        for cells in reader:
            rows.append(_Row([cell.strip() for cell in cells], rows[-1].end if rows else 0, reader.line_num))
    return [row for row in rows if _filled(row) and not re.match(COMMENT, lines[row.start])]


def _filled(row: _Row) -> int:
    return sum(map(bool, row.cells))


def _find_named_row(rows: list[_Row], first: int, known: Collection[str]) -> int | None:
    """The row that holds known names. Any but the first full row needs two, or an empty line above it."""
    for n, row in enumerate(rows[: first + _MAX_TITLE_ROWS]):
        names = {cell for cell in row.cells if cell and plain(cell) in known}
        if names:
            names -= {cell for other in rows[n + 1 :] if other.cells != row.cells for cell in other.cells}
        stands_out = n == first or (n > first and row.start > rows[n - 1].end)
        if len(names) >= (1 if stands_out else 2) and len(row.cells) >= len(rows[first].cells) - 1:
            return n
    return None


def _looks_like_header(title: str, top: _Row, rest: list[_Row]) -> bool:
    rest = [row for row in rest if len(row.cells) == len(top.cells)]
    columns = [set(column) - {"", "\\N"} for column in zip(*(row.cells for row in rest), strict=True)]
    pairs = [(cell, column) for cell, column in zip(top.cells, columns, strict=False) if cell and column]
    for cell, column in pairs:
        if cell != "\\N" and not _has_digit(cell) and all(map(_has_digit, column)):
            return True
    if any(cell in column for cell in top.cells for column in columns[:2]) or any(
        cell in column or (_has_digit(cell) and _shape(cell) in map(_shape, column)) for cell, column in pairs
    ):
        return False
    raise HoplabError(
        f"Cannot tell whether line {top.start + 1} of {title}, {', '.join(top.cells[:4])[:80]!r}, names the "
        "columns. Add data.header=true if it does, or data.header=false if it is data."
    )


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _shape(cell: str) -> str:
    return re.sub(r"-?\d[\d.,]*", "9", cell)
