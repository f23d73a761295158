"""Tables of labels or features that have no ids: row `n` is about node `n`."""

from dataclasses import replace

import numpy as np

from hoplab.data.tables.graph_tables import Tables
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.sql import make_table
from hoplab.data.tables.table_options import is_table_file
from hoplab.errors import HoplabError


def with_row_files(reading: Reading, tables: Tables) -> Tables:
    """Put a file of labels beside the table of nodes. With no such table, the nodes are the file's rows."""
    options = reading.options
    path = options.label_file or next(filter(is_table_file, options.matrix_files), None)
    if path is None or (tables.nodes is not None and not options.label_file):
        return tables
    rows = reading.read(path)
    if tables.nodes is None:
        numbers = make_table(reading.db, str(path), {"row": np.arange(len(rows))})
        tables = replace(tables, nodes=numbers, has_row_ids=True)
    assert tables.nodes is not None
    if not options.label_file:
        return tables
    if len(rows) != len(tables.nodes):
        raise HoplabError(
            f"{path} has {len(rows):,} rows, but there are {len(tables.nodes):,} nodes. Give it one row for "
            "each row of data.nodes, in the same order, with NA for a missing label."
        )
    names = [name or f"label{n}" for n, name in enumerate(rows.header)]
    reading.options = replace(options, label=[*names])
    return replace(tables, nodes=tables.nodes.beside(replace(rows, header=names)))
