"""Which columns and matrices become features, in training and for new data."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

import numpy as np
from torch import Tensor

from hoplab.console import counted
from hoplab.data.tables.column_encoders import Block, Numbers, Sparse, join_blocks
from hoplab.data.tables.column_kinds import ColumnEncoder, fit_column, from_plain, kind_of, to_plain
from hoplab.data.tables.dates import Dates
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.sql import Table
from hoplab.errors import HoplabError

Encoded = list[tuple[ColumnEncoder, Block]]


def feature_fields(reading: Reading, nodes: Table, matrices: Mapping[str, Block]) -> dict[str, Any]:
    """The feature fields of a `Dataset`. Call it last, when ids, labels and the split have their columns."""
    columns = _encode(reading, nodes, "nodes") if reading.fitted else _fit_node_columns(reading, nodes)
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
        encoded = _fit(reading, edges, positions, positions, {})
    reading.encoding["edges"] = [to_plain(encoder) for encoder, _ in encoded]
    return join_blocks([block for _, block in encoded])


def _fit_node_columns(reading: Reading, nodes: Table) -> Encoded:
    free, asked = reading.free_columns(nodes), reading.options.feature_columns
    kept = reading.selected(nodes, "keep") + [nodes.select(entry, "features") for entry in asked or []]
    # A column of labels may be named as lists or categories too.
    kinds = {
        n: kind
        for kind in ("text", "lists", "categories")
        for n in reading.selected(nodes, kind)
        if n in free
    }
    positions = [*(free if asked is None else []), *kept]
    if taken := set(positions) - set(free):
        raise HoplabError(
            f"Column {nodes.names[min(taken)]!r} is the id, the label or the split, so it is no feature. "
            "Take it out of data.features or data.keep."
        )
    ignored = reading.selected(nodes, "ignore")
    reading.describe(nodes, set(ignored) & set(free), "ignored")
    chosen = sorted(set(positions) - set(ignored))
    if any(nodes.header):  # so that the order of the columns makes no difference
        chosen.sort(key=lambda position: nodes.names[position].casefold())
    encoded = _fit(reading, nodes, chosen, set(kept), kinds)
    reading.encoding["unjudged"] = _to_judge(reading, nodes, encoded, set(kept))
    return encoded


def _to_judge(reading: Reading, nodes: Table, encoded: Encoded, kept: Collection[int]) -> dict[str, Any]:
    """The columns to check for leaks once there is a split, and where their features are."""
    columns, start = {}, 0
    positions = [cast(int, nodes.find([encoder.name])) for encoder, _ in encoded]
    for (encoder, block), position in zip(encoded, positions, strict=True):
        if position not in kept:
            # A rare name has no feature either, so the features alone do not show whether any is blank.
            has_blanks = isinstance(encoder, Numbers | Dates) or (
                not abs(block).sum(1).all() and "" in reading.column(nodes, position).distinct[1]
            )
            columns[encoder.name] = {"span": [start, start + block.shape[1]], "has_blanks": has_blanks}
        start += block.shape[1]
    return columns


def _fit(
    reading: Reading,
    table: Table,
    positions: Sequence[int],
    asked_for: Collection[int],
    kinds: Mapping[int, str],
) -> Encoded:
    encoded: Encoded = []
    for column in reading.columns(table, positions):
        position = column.position
        table.find([column.name])  # new files are matched by name, so it must be the only one
        fitted = fit_column(column, position in asked_for, kinds.get(position))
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
