"""Which columns and matrices become features, in training and for new data."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from hoplab.console import counted
from hoplab.data.tables.column_encoders import (
    Block,
    ColumnEncoder,
    Numbers,
    Sparse,
    fit_column,
    from_plain,
    join_blocks,
    kind_of,
    to_plain,
)
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.sql import Table
from hoplab.errors import HoplabError

_MIN_ROWS_TO_JUDGE = 20

Encoded = list[tuple[ColumnEncoder, Block]]


def feature_fields(
    reading: Reading, nodes: Table, matrices: Mapping[str, Block], y: Tensor | None
) -> dict[str, Any]:
    """The feature fields of a `Dataset`. Call it last, when ids, labels and the split have their columns."""
    columns = _encode(reading, nodes, "nodes") if reading.fitted else _fit_node_columns(reading, nodes)
    if y is not None and y.dim() == 1 and not reading.fitted and reading.options.feature_columns is None:
        columns = [entry for entry in columns if not _drop_as_label_copy(reading, nodes, entry, y.numpy())]
    whole = _encode_matrices(reading, matrices)
    reading.encoding["nodes"] = [to_plain(encoder) for encoder, _ in columns]
    reading.encoding["matrices"] = [to_plain(encoder) for encoder, _ in whole]
    return {
        "x": join_blocks([block for _, block in columns + whole]),
        "feature_names": [name for encoder, _ in columns + whole for name in encoder.feature_names],
    }


def encode_edge_columns(reading: Reading, edges: Table) -> Tensor | None:
    if reading.fitted:
        encoded = _encode(reading, edges, "edges")
    else:
        positions = reading.selected(edges, "edge_features")
        reading.require_no_label(edges, positions, "edge_features")
        encoded = _fit(reading, edges, positions, True, ())
    reading.encoding["edges"] = [to_plain(encoder) for encoder, _ in encoded]
    return join_blocks([block for _, block in encoded])


def _fit_node_columns(reading: Reading, nodes: Table) -> Encoded:
    free, asked = reading.free_columns(nodes), reading.options.feature_columns
    positions = free if asked is None else [nodes.select(entry, "features") for entry in asked]
    if taken := set(positions) - set(free):
        raise HoplabError(
            f"Column {nodes.names[min(taken)]!r} is the id, the label or the split, so it is no feature. "
            "Take it out of data.features."
        )
    ignored = reading.selected(nodes, "ignore")
    reading.describe(nodes, set(ignored) & set(free), "ignored")
    chosen = sorted(set(positions) - set(ignored))
    if any(nodes.header):  # so that the order of the columns makes no difference
        chosen.sort(key=lambda position: nodes.names[position].casefold())
    return _fit(reading, nodes, chosen, asked is not None, reading.selected(nodes, "categories"))


def _drop_as_label_copy(
    reading: Reading, nodes: Table, entry: tuple[ColumnEncoder, Block], y: np.ndarray
) -> bool:
    """A column that pairs off with the classes is a second label if it is named so, as topic_code is."""
    encoder, block = entry
    labelled, classes = y >= 0, y.max() + 1
    if labelled.sum() < _MIN_ROWS_TO_JUDGE or block.shape[1] > classes + 1:
        return False
    values, codes = np.unique((block @ np.arange(1.0, block.shape[1] + 1))[labelled], return_inverse=True)
    if len(values) != classes or len(np.unique(codes * classes + y[labelled])) != classes:
        return False
    [label] = reading.encoding["labels"]
    if _words(encoder.name) & (_words(label) | {"label", "class", "target"}):
        reading.describe(nodes, [nodes.names.index(encoder.name)], "left out (repeats the label)")
        return True
    reading.notes.append(
        f"Column {encoder.name!r} gives the label away. Unless it is known beforehand, add "
        f"data.ignore={encoder.name}."
    )
    return False


def _words(name: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+", name)}


def _fit(
    reading: Reading, table: Table, positions: Sequence[int], are_asked_for: bool, categories: Sequence[int]
) -> Encoded:
    encoded: Encoded = []
    for column in reading.columns(table, positions):
        position = column.position
        table.find([column.name])  # new files are matched by name, so it must be the only one
        fitted = fit_column(column, are_asked_for, position in categories)
        if isinstance(fitted, str):
            reading.describe(table, [position], f"left out ({fitted})")
        else:
            reading.describe(table, [position], f"features ({kind_of(fitted[0])})")
            encoded.append(fitted)
    return encoded


def _encode(reading: Reading, table: Table, part: str) -> Encoded:
    assert reading.fitted is not None
    encoders, positions = [from_plain(stored) for stored in reading.fitted[part]], []
    for encoder in encoders:
        if (position := table.find([encoder.name])) is None:
            raise HoplabError(
                f"The run was trained on the column {encoder.name!r}, which is not in {table.title}. "
                f"Give data.{part} with the columns that it had in training."
            )
        positions.append(position)
    encoded: Encoded = []
    for encoder, column in zip(encoders, reading.columns(table, positions), strict=True):
        block = encoder.encode(column)
        if kind_of(encoder) == "categories" and (new := ((column.text != "") & (block.sum(1) == 0)).sum()):
            reading.notes.append(f"{column.title} has a rare or new value in {counted(new, 'row')}.")
        reading.describe(table, [column.position], f"features ({kind_of(encoder)})")
        encoded.append((encoder, block))
    return encoded


def _encode_matrices(reading: Reading, matrices: Mapping[str, Block]) -> Encoded:
    if reading.fitted:
        encoders = [from_plain(stored) for stored in reading.fitted["matrices"]]
        if len(encoders) != len(matrices):
            raise HoplabError(
                f"The run was trained on {counted(len(encoders), 'feature file')}, not {len(matrices)}. "
                "Give the new nodes' features in the same form, with data.features=FILE."
            )
    else:
        encoders = [
            Numbers.fit(name, matrix) if isinstance(matrix, np.ndarray) else Sparse(name, matrix.shape[1])
            for name, matrix in matrices.items()
        ]
    reading.notes += [
        f"{counted(matrix.shape[1], 'feature')} from {name}." for name, matrix in matrices.items()
    ]
    return [
        (encoder, encoder.encode_matrix(m)) for encoder, m in zip(encoders, matrices.values(), strict=True)
    ]
