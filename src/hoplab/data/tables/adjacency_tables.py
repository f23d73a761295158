"""A table of edges that turns out to be an adjacency matrix: a row and a column for each node."""

from dataclasses import replace

import numpy as np
import scipy.sparse

from hoplab.data.tables.arrays import adjacency_edges
from hoplab.data.tables.graph_tables import Tables
from hoplab.data.tables.reading import USUAL_ENDS, Reading
from hoplab.data.tables.sql import Table, make_table

_FEWEST_ROWS = 3  # with no ids on both sides to go by


def read_adjacency(reading: Reading, table: Table) -> Tables | None:
    """None if the table is no such matrix."""
    if reading.options.source is not None or not 0 <= len(table.header) - len(table) <= 1:
        return None
    if (found := _find_names(table)) is None:
        return None
    cells, row_ids, column_ids = found
    size, first = len(row_ids), len(cells.header) - len(row_ids)
    columns = []
    for column in reading.columns(cells, range(first, first + size)):
        if (numbers := column.numbers()) is None or numbers.shape[1] > 1:
            return None
        columns.append(scipy.sparse.csc_array(np.nan_to_num(numbers)))
    place = {name: n for n, name in enumerate(column_ids)}
    matrix = scipy.sparse.hstack([columns[place[name]] for name in row_ids])
    if not first and matrix.diagonal().any() and (matrix != matrix.T).nnz:
        return None  # a list of edges with as many rows as columns
    edges, is_directed = adjacency_edges(reading, matrix, np.array(row_ids, dtype=object))
    reading.notes.append(f"Read {table.title} as an adjacency matrix of {size:,} nodes.")
    return Tables(
        make_table(reading.db, f"{table.title} (edges)", edges),
        make_table(reading.db, f"{table.title} (nodes)", {"id": row_ids}),
        has_keys_first=True,
        is_directed=is_directed or None,
    )


def _find_names(table: Table) -> tuple[Table, list[str], list[str]] | None:
    """The rows of the matrix, the id of each, and the id of each of its columns."""
    size, left = len(table), table.text(0).tolist()
    if len(table.header) == size and not any(table.header) and not left[0]:
        # Ids that are numbers do not look like a header, but the blank corner shows that they are one.
        top = [part.value(f"c{n}") or "" for part, n in table.each(range(size))]
        table, size, left = replace(table.take(np.arange(1, size)), header=top), size - 1, left[1:]
    header = table.header
    if len(header) > size:
        if len(set(left)) == size and sorted(header[1:]) == sorted(left):
            return table, left, header[1:]
        # R's write.table leaves out the corner, and its short first line is skipped as a title.
        return (
            (table, left, left) if table.titles and not any(header) and len(set(left)) == size > 2 else None
        )
    if any(table.find(ends[:1]) is not None and table.find(ends[1:]) is not None for ends in USUAL_ENDS):
        return None
    ids = header if any(header) else [str(n) for n in range(size)]
    return (table, ids, ids) if size >= _FEWEST_ROWS and len(set(ids)) == size else None
