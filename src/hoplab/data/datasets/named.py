"""Public benchmark families. We fetch and check their files, and PyG's classes parse them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

from hoplab.data.cache import cached_dataset, shared_folder
from hoplab.data.convert import from_pyg
from hoplab.data.dataset import Dataset
from hoplab.data.datasets.download import RawFiles
from hoplab.errors import HoplabError, describe, unknown
from hoplab.files import is_disk_full
from hoplab.hashing import file_sha256

_PLANETOID_URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
_SHCHUR_URL = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
_GEOM_GCN_URL = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/master"
_HETEROPHILOUS_URL = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data"
_TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"


def planetoid(name: str, url: str | None = None) -> Dataset:
    return _parse(planetoid_files(name, url))


def planetoid_files(name: str, url: str | None = None) -> RawFiles:
    name = member(name, ["Cora", "CiteSeer", "PubMed"])
    # These files are pickles, so nothing but the known bytes is ever loaded.
    lines = map(str.split, Path(__file__).with_name("planetoid.sha256").read_text().splitlines())
    known = {file: sha256 for sha256, file in lines if file.startswith(f"ind.{name.lower()}.")}
    return replace(_files("Planetoid", name, url or _PLANETOID_URL, list(known)), sha256=known)


def amazon(name: str, url: str | None = None) -> Dataset:
    name = member(name, ["Computers", "Photo"])
    return _parse(_files("Amazon", name, url or _SHCHUR_URL, [f"amazon_electronics_{name.lower()}.npz"]))


def coauthor(name: str, url: str | None = None) -> Dataset:
    name = member(name, ["CS", "Physics"])
    return _parse(_files("Coauthor", name, url or _SHCHUR_URL, [f"ms_academic_{name[:3].lower()}.npz"]))


def webkb(name: str, url: str | None = None) -> Dataset:
    name = member(name, ["cornell", "texas", "wisconsin"])
    tables = [f"new_data/{name}/out1_{table}.txt" for table in ("node_feature_label", "graph_edges")]
    splits = [f"splits/{name}_split_0.6_0.2_{fold}.npz" for fold in range(10)]
    return _parse(_files("WebKB", name, url or _GEOM_GCN_URL, tables + splits))


def heterophilous(name: str, url: str | None = None) -> Dataset:
    name = member(name, ["roman_empire", "amazon_ratings", "minesweeper", "tolokers", "questions"])
    return _parse(_files("HeterophilousGraphDataset", name, url or _HETEROPHILOUS_URL, [f"{name}.npz"]))


def tu(name: str, url: str | None = None, use_node_attr: bool = False) -> Dataset:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise HoplabError(f"'{name}' is not the name of a TU data set. Use one such as MUTAG, DD or NCI109.")
    # The collection is open-ended, so only the sets at hand can mend a name's letter case.
    shared = shared_folder()
    at_hand = {folder.name.lower(): folder.name for folder in shared.glob("TUDataset/*")} if shared else {}
    name = at_hand.get(name.lower(), name)
    required = [f"{name}_A.txt", f"{name}_graph_indicator.txt"]
    files = RawFiles(PurePosixPath("TUDataset", name, "raw"), required, [f"{url or _TU_URL}/{name}.zip"])
    return _parse(files, use_node_attr=use_node_attr)


def member(name: str, members: Iterable[str]) -> str:
    by_spelling = {known.lower().replace("-", "_"): known for known in members}
    spelling = name.lower().replace("-", "_")
    if spelling not in by_spelling:
        raise unknown("data.name", name, list(by_spelling.values()))
    return by_spelling[spelling]


def _files(family: str, name: str, url: str, paths: list[str]) -> RawFiles:
    names = [PurePosixPath(path).name for path in paths]
    return RawFiles(
        PurePosixPath(family, name, "raw"), names, [f"{url.rstrip('/')}/{path}" for path in paths]
    )


def _parse(files: RawFiles, **options: Any) -> Dataset:
    raw = files.obtain()
    family, name, _ = files.folder.parts

    def build() -> Dataset:
        import torch_geometric.datasets

        # PyG writes processed/ beside raw/, so it works on a link in a scratch folder.
        with TemporaryDirectory() as root:
            Path(root, name).mkdir()
            Path(root, name, "raw").symlink_to(raw.resolve(), target_is_directory=True)
            quiet = type(family, (getattr(torch_geometric.datasets, family),), {"log": _NEVER})
            try:
                return from_pyg(quiet(root, name, **options))
            except HoplabError:
                raise
            except Exception as error:
                if is_disk_full(error):
                    raise HoplabError(
                        f"There is no room in {gettempdir()} to process {name}. Free some, or set TMPDIR."
                    ) from None
                raise HoplabError(
                    f"Could not read the files in {raw} ({describe(error)}). "
                    f"Replace them with those from {files.urls[0].rpartition('/')[0]}."
                ) from error

    contents = {path.name: file_sha256(path) for path in sorted(raw.glob("[!.]*")) if path.is_file()}
    return cached_dataset(name, (family, contents, options), build)


# PyG's constructors switch their "Processing..." lines on, with no argument to say otherwise.
_NEVER = property(lambda self: False, lambda self, value: None)
