"""Node property sets of the Open Graph Benchmark (Hu et al., 2020), read from its raw tables."""

from pathlib import Path, PurePosixPath

import numpy as np
import torch
from torch_geometric.data import Data

from hoplab.data.cache import cached_dataset
from hoplab.data.dataset import Dataset
from hoplab.data.datasets.download import RawFiles
from hoplab.data.datasets.named import member
from hoplab.data.targets import ClassTarget
from hoplab.errors import HoplabError
from hoplab.hashing import file_sha256
from hoplab.ops import Adjacency

_URL = "https://snap.stanford.edu/ogb/data/nodeproppred"
_OFFICIAL_SPLITS = {"ogbn-arxiv": "time", "ogbn-products": "sales_ranking"}


def ogb(name: str, url: str | None = None) -> Dataset:
    name = member(name, _OFFICIAL_SPLITS)
    tables = [f"raw/{table}.csv.gz" for table in ("edge", "node-feat", "node-label")]
    tables += [f"split/{_OFFICIAL_SPLITS[name]}/{stage}.csv.gz" for stage in ("train", "valid", "test")]
    archive = f"{url or _URL}/{name.removeprefix('ogbn-')}.zip"
    folder = RawFiles(PurePosixPath(name.replace("-", "_")), tables, [archive]).obtain()
    paths = [folder / table for table in tables]
    return cached_dataset(name, str(folder), lambda: _build(*paths), [file_sha256(path) for path in paths])


def _build(edges: Path, features: Path, labels: Path, *stages: Path) -> Dataset:
    x, y = _read(features, np.float32), _read(labels, np.int64).reshape(-1)
    masks = torch.zeros(1, 3, len(x), dtype=torch.bool)
    for mask, stage in zip(masks[0], stages, strict=True):
        mask[_read(stage, np.int64)] = True
    # Both sets list an edge once, and their published baselines use it in both directions.
    one_way = _read(edges, np.int32).T
    both_ways = Adjacency.merged(torch.cat([one_way, one_way.flip(0)], dim=1), None, len(x))
    data = Data(x=x, edge_index=both_ways.edge_index, y=y)
    return Dataset(data, ClassTarget.numbered(int(y.max()) + 1), public_splits=masks)


def _read(path: Path, dtype: type[np.number]) -> torch.Tensor:
    try:
        return torch.from_numpy(np.loadtxt(path, dtype, delimiter=",", ndmin=2))
    except (OSError, EOFError, ValueError) as error:
        raise HoplabError(f"Could not read {path} ({error}). Replace it with OGB's own file.") from None
