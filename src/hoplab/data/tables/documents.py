"""Files that hold a whole graph."""

import json
import re
from pathlib import Path
from typing import Any

from hoplab.data.tables.arrays import read_matlab, read_matrix_market, read_npz
from hoplab.data.tables.graph_tables import Tables, from_networkx, from_rows
from hoplab.data.tables.layout import open_text
from hoplab.data.tables.pajek import read_pajek
from hoplab.data.tables.reading import Reading
from hoplab.data.tables.table_options import path_and_part, suffix_of
from hoplab.data.tables.tu_folders import read_tu_folder
from hoplab.errors import HoplabError

_GML_START = re.compile(r'"[^"]*"|#.*|(\bgraph\s*\[)')


def read_document(reading: Reading, name: str) -> Tables:
    path, part = path_and_part(name)
    try:
        return _read(reading, path, part)
    except (HoplabError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise HoplabError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except Exception as error:  # the libraries pass on whatever their parsers raise
        raise HoplabError(f"Cannot read {path} ({type(error).__name__}: {error}). Export it again.") from None


def _read(reading: Reading, path: Path, part: str | None) -> Tables:
    import networkx as nx

    if path.is_dir():
        return read_tu_folder(reading, path)
    match suffix_of(path):
        case ".npz":
            return read_npz(reading, path)
        case ".mat":
            return read_matlab(reading, path, part)
        case ".mtx":
            return read_matrix_market(reading, path)
        case ".graphml":
            return from_networkx(reading.db, nx.read_graphml(path), str(path))
        case ".gexf":
            return from_networkx(reading.db, nx.read_gexf(path), str(path))
        case ".gml":
            return from_networkx(reading.db, _parse_gml(_text_of(path)), str(path))
        case ".json":
            return _from_node_link(reading, path, json.loads(_text_of(path)))
    return read_pajek(reading, str(path), _text_of(path))


def _text_of(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def _parse_gml(text: str) -> Any:
    """Nodes go by their labels if those can serve as ids."""
    import networkx as nx

    # networkx refuses a repeated edge unless the file announces those, which few programs do.
    start = next((found.end() for found in _GML_START.finditer(text) if found[1]), 0)
    graph = nx.parse_gml(f"{text[:start]} multigraph 1 {text[start:]}", label="id")
    labels = nx.get_node_attributes(graph, "label")
    return nx.relabel_nodes(graph, labels) if len(set(map(str, labels.values()))) == len(graph) else graph


def _from_node_link(reading: Reading, path: Path, stored: Any) -> Tables:
    """As networkx and D3 write it. Links name their ends by id, or in older files by position."""
    links = stored.get("links", stored.get("edges")) if isinstance(stored, dict) else None
    if not isinstance(links, list) or not isinstance(nodes := stored.get("nodes"), list):
        raise HoplabError(
            f'{path} is not node-link JSON, as in {{"nodes": [{{"id": "a"}}, {{"id": "b"}}], "links": '
            '[{"source": "a", "target": "b"}]}. Save it so, or as CSV.'
        )
    usual = (
        key for key in ("id", "name") if len({str(node[key]) for node in nodes if key in node}) == len(nodes)
    )
    key = "id" if all("id" in node for node in nodes) else next(usual, None)
    ids = [node.pop(key, n) for n, node in enumerate(nodes)]
    ends = [(link.pop("source"), link.pop("target")) for link in links]
    mentioned = [end for pair in ends for end in pair]
    are_positions = all(type(end) is int and 0 <= end < len(ids) for end in mentioned)
    if are_positions and not set(map(str, mentioned)) <= set(map(str, ids)):
        ends = [(ids[source], ids[target]) for source, target in ends]
    node_rows = [((name,), node) for name, node in zip(ids, nodes, strict=True)]
    return from_rows(
        reading.db, str(path), [*zip(ends, links, strict=True)], node_rows, stored.get("directed")
    )
