"""A folder in the layout of the TU collection: NAME_A.txt, NAME_graph_indicator.txt and so on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hoplab.data.tables.graph_tables import Tables
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.sql import make_table
from hoplab.data.tables.table_options import tu_files
from hoplab.errors import HoplabError


def read_tu_folder(reading: Reading, folder: Path) -> Tables:
    files = tu_files(folder)
    ends, owners = (_read(files[part], np.int64) for part in ("A", "graph_indicator"))
    if ends.shape[1] != 2 or not 1 <= ends.min() <= ends.max() <= len(owners):
        raise HoplabError(f"Each line of {files['A']} needs two nodes from 1 to {len(owners):,}. Mend it.")
    owners = owners[:, 0]
    keys = {
        "edge": {"graph_id": owners[ends[:, 0] - 1], "source": ends[:, 0], "target": ends[:, 1]},
        "node": {"graph_id": owners, "id": np.arange(1, len(owners) + 1)},
        "graph": {"graph_id": np.unique(owners)},
    }
    values = {level: _values(files, level, len(columns["graph_id"])) for level, columns in keys.items()}
    if not reading.fitted and reading.options.edge_features is None:
        reading.options = replace(reading.options, edge_features=[*values["edge"]])
    edges, nodes, graphs = (
        make_table(reading.db, f"{folder} ({level}s)", keys[level] | values[level]) for level in keys
    )
    classes = [name for name in values["graph"] if name.startswith("label")]
    return Tables(edges, nodes, graphs, has_keys_first=True, labels=classes or [*values["graph"]])


def _values(files: dict[str, Path], level: str, count: int) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for kind in ("label", "attribute"):
        if (path := files.get(f"{level}_{kind}s")) is None:
            continue
        cells = _read(path, str)
        if len(cells) != count:
            raise HoplabError(
                f"{path} has {len(cells):,} lines. It needs one for each of the {count:,} {level}s."
            )
        if kind == "label" and level != "graph":
            cells = "#" + cells  # they number types, and are no amounts
        name = kind if level == "graph" else f"{level}_{kind}"
        columns |= {name if cells.shape[1] == 1 else f"{name}{n}": column for n, column in enumerate(cells.T)}
    return columns


def _read(path: Path, kind: type) -> np.ndarray:
    return pd.read_csv(path, header=None, dtype=kind, skipinitialspace=True, keep_default_na=False).to_numpy()
