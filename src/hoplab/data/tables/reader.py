"""Reading a user's data: to train on it, or with the encoding of a trained run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from hoplab.data.dataset import LABELLED_EDGE_KEYS, STANDARD_KEYS, Dataset
from hoplab.data.tables.adjacency_tables import read_adjacency
from hoplab.data.tables.arrivals import joined
from hoplab.data.tables.assembly import assemble
from hoplab.data.tables.documents import read_document
from hoplab.data.tables.given_frames import Frame
from hoplab.data.tables.graph_tables import Tables, from_networkx
from hoplab.data.tables.joins import find_ends
from hoplab.data.tables.molecules import read_molecules
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.row_files import with_row_files
from hoplab.data.tables.sql import database
from hoplab.data.tables.table_options import Options, is_graph_file, require_file
from hoplab.errors import HoplabError

# How the user wants their data read, which holds for new files too.
_LASTING_OPTIONS = ("directed", "missing", "header", "unknown", "repeated")


def read_dataset(
    options: Options,
    network: Any = None,
    fitted: Mapping[str, Any] | None = None,
    wants_labels: bool = True,
    stored: Dataset | None = None,
) -> Dataset:
    """Read the files that `options` name, or `network`, which is a networkx graph or a list of them.

    `fitted` is the encoding of a trained run, and `stored` its graph, which new nodes may join.
    """
    for path in options.files:
        require_file(path)
    with database() as db:
        reading = Reading(db, options, fitted, wants_labels, stored)
        if options.path:
            fields = read_molecules(reading, reading.read(options.path, "molecules"))
        elif network is not None:
            fields = assemble(reading, from_networkx(db, network, "networkx"))
        else:
            fields = assemble(reading, _read_tables(reading))
    if options.text_model:
        _note_text_model(reading, options.text_model)
    lasting = {key: getattr(options, key) for key in _LASTING_OPTIONS}
    lasting["link"] = False if options.link is False else None
    keeps = fields.pop("keeps", None)
    attributes = {key: fields.pop(key, None) for key in ("num_nodes", *STANDARD_KEYS, *LABELLED_EDGE_KEYS)}
    dataset = Dataset(
        Data(**{key: value for key, value in attributes.items() if value is not None}),
        level=reading.encoding["level"],
        encoding=reading.encoding | {"options": lasting},
        notes=reading.summary(),
        **fields,
    )
    return dataset if stored is None or keeps is None else joined(stored, dataset, keeps)


def read_new_dataset(
    trained_on: Dataset,
    given: Mapping[str, Any],
    network: Any,
    wants_labels: bool,
    has_rows: bool,
    is_trusted: bool,
) -> Dataset:
    """`has_rows` is false for the stand-in of an export. With `is_trusted`, its text model may be run."""
    assert trained_on.encoding is not None
    target = trained_on.target
    fitted: dict[str, Any] = trained_on.encoding | {
        "level": trained_on.level,
        "labels": target.columns if target else {},
    }
    fitted["kind"] = target and target.kind
    # A run may be someone else's, so it settles only these. For earlier runs, every row was an edge.
    lasting = {key: fitted["options"].get(key) for key in _LASTING_OPTIONS}
    lasting["link"] = fitted["options"].get("link", False)
    if _embeds_text(fitted) and not given.get("text_model"):
        model = fitted.get("text_model")
        if not is_trusted:
            raise HoplabError(
                f"The run embeds text with the model {model!r}, which would be fetched and run. If you trust "
                "it, add --trust (in Python, trust=True), or name it yourself with data.text_model."
            )
        given = {**given, "text_model": model}
    if given.get("unknown") == "drop":
        lasting["join"] = False
    options = Options.checked(lasting | dict(given))
    stored = trained_on if has_rows and not trained_on.is_collection else None
    if options.join and stored is None:
        raise HoplabError("data.join needs a run on one graph, and not its export. Give the whole graph.")
    if fitted.get("is_molecular") and not options.path:
        raise HoplabError("The run was trained on molecules. Give new ones as data.path=FILE.")
    if options.path and not fitted.get("is_molecular"):
        raise HoplabError("The run was not trained on molecules. Give data.edges=FILE or data.graph=FILE.")
    for key in ("ignore", "keep", "categories", "lists", "text", "edge_features", "split"):
        if getattr(options, key) is not None:
            raise HoplabError(f"data.{key} was settled in training. Leave it out.")
    return read_dataset(options, network, fitted, wants_labels, stored)


def read_pairs(source: Path | Frame, fitted: Mapping[str, Any] | None) -> list[list[str]]:
    """The source ids and the target ids in a table that is laid out like one of edges."""
    with database() as db:
        reading = Reading(db, Options(), fitted)
        table = reading.read(source, "pairs")
        if len(table.names) == 2 and not any(table.header):
            return [table.text(end).tolist() for end in (0, 1)]
        return [table.text(end).tolist() for end in find_ends(reading, table)]


def _embeds_text(encoding: Mapping[str, Any]) -> bool:
    return any(
        entry["kind"] == "embeddings" for part in ("nodes", "edges") for entry in encoding.get(part, [])
    )


def _note_text_model(reading: Reading, model: str) -> None:
    if _embeds_text(reading.encoding):
        folder = Path(model).expanduser()
        reading.encoding["text_model"] = str(folder.resolve()) if folder.is_dir() else model
    elif not reading.fitted:
        reading.notes.append("No column is text, so data.text_model is not used. Name one with data.text.")


def _read_tables(reading: Reading) -> Tables:
    options = reading.options
    if options.graph and (options.edges or options.nodes or options.graphs):
        raise HoplabError(
            "data.graph holds the whole graph. Leave out data.edges, data.nodes and data.graphs or, to use "
            "only its edges, give it as data.edges."
        )
    if not (source := options.graph or options.edges):
        raise HoplabError("Add data.edges=FILE for a table of edges, or data.graph=FILE for a graph file.")
    nodes, graphs = (
        reading.read(name, role) if (name := getattr(options, role)) else None for role in ("nodes", "graphs")
    )
    whole: Tables | None
    if isinstance(source, str) and is_graph_file(source):
        whole = read_document(reading, source)
    elif (whole := read_adjacency(reading, edges := reading.read(source, "edges"))) is None:
        if options.graph:
            raise HoplabError(
                "data.graph takes GraphML, GEXF, GML, Pajek, node-link JSON, .npz, .mat, .mtx, an adjacency "
                f"matrix or a TU folder. If {source} is a table of edges, use data.edges."
            )
        return with_row_files(reading, Tables(edges, nodes, graphs))
    if whole.graphs is not None and (nodes is not None or graphs is not None):
        raise HoplabError(f"{source} has its own nodes and graphs. Leave out data.nodes and data.graphs.")
    if nodes is not None:
        reading.notes.append(f"The nodes are those of {nodes.title}, so only the edges of {source} are used.")
        whole = Tables(whole.edges, nodes, graphs, is_directed=whole.is_directed)
    elif graphs is not None:
        raise HoplabError(f"{source} is one graph. Leave out data.graphs.")
    return with_row_files(reading, whole)
