"""Reading a user's data: to train on it, or with the encoding of a trained run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from hoplab.data.dataset import LABELLED_EDGE_KEYS, STANDARD_KEYS, Dataset
from hoplab.data.tables.assembly import assemble
from hoplab.data.tables.documents import Tables, from_networkx, read_document
from hoplab.data.tables.joins import find_ends
from hoplab.data.tables.molecules import read_molecules
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.row_files import with_row_files
from hoplab.data.tables.sql import database
from hoplab.data.tables.table_options import Options, require_file
from hoplab.errors import HoplabError

# How the user wants their data read, which holds for new files too.
_LASTING_OPTIONS = ("directed", "missing", "header", "unknown", "repeated")


def read_dataset(
    options: Options, network: Any = None, fitted: Mapping[str, Any] | None = None, wants_labels: bool = True
) -> Dataset:
    """Read the files that `options` name, or `network`, which is a networkx graph or a list of them."""
    for path in options.files:
        require_file(path)
    with database() as db:
        reading = Reading(db, options, fitted, wants_labels)
        if options.path:
            fields = read_molecules(reading, reading.read(options.path))
        elif network is not None:
            fields = assemble(reading, from_networkx(db, network, "networkx"))
        else:
            fields = assemble(reading, _read_tables(reading))
    lasting = {key: getattr(options, key) for key in _LASTING_OPTIONS}
    attributes = {key: fields.pop(key, None) for key in ("num_nodes", *STANDARD_KEYS, *LABELLED_EDGE_KEYS)}
    return Dataset(
        Data(**{key: value for key, value in attributes.items() if value is not None}),
        level=reading.encoding["level"],
        encoding=reading.encoding | {"options": lasting},
        notes=reading.summary(),
        **fields,
    )


def read_new_dataset(
    trained_on: Dataset, given: Mapping[str, Any], network: Any, wants_labels: bool
) -> Dataset:
    assert trained_on.encoding is not None
    target = trained_on.target
    fitted: dict[str, Any] = trained_on.encoding | {
        "level": trained_on.level,
        "labels": target.columns if target else {},
    }
    fitted["kind"] = target and target.kind
    options = Options.checked({**fitted["options"], **given})
    if fitted.get("is_molecular") and not options.path:
        raise HoplabError("The run was trained on molecules. Give new ones as data.path=FILE.")
    if options.path and not fitted.get("is_molecular"):
        raise HoplabError("The run was not trained on molecules. Give data.edges=FILE or data.graph=FILE.")
    for key in ("ignore", "categories", "edge_features", "split"):
        if getattr(options, key) is not None:
            raise HoplabError(f"data.{key} was settled in training. Leave it out.")
    return read_dataset(options, network, fitted, wants_labels)


def read_pairs(path: Path, fitted: Mapping[str, Any] | None) -> list[list[str]]:
    """The source ids and the target ids in a table that is laid out like one of edges."""
    with database() as db:
        reading = Reading(db, Options(), fitted)
        table = reading.read(path)
        if len(table.names) == 2 and not any(table.header):
            return [table.text(end).tolist() for end in (0, 1)]
        return [table.text(end).tolist() for end in find_ends(reading, table)]


def _read_tables(reading: Reading) -> Tables:
    options = reading.options
    if options.graph:
        if options.edges or options.nodes or options.graphs:
            raise HoplabError(
                "data.graph holds the whole graph. Leave out data.edges, data.nodes and data.graphs."
            )
        return read_document(reading.db, Path(options.graph).expanduser())
    if not options.edges:
        raise HoplabError("Add data.edges=FILE for a table of edges, or data.graph=FILE for a graph file.")
    nodes, graphs = (reading.read(name) if name else None for name in (options.nodes, options.graphs))
    return with_row_files(reading, Tables(reading.read(options.edges), nodes, graphs))
