import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hoplab.data.tables.user_files import files
from hoplab.data.validation import check_dataset


@pytest.fixture
def read(tmp_path):
    """Write each given text to a file of its own, and read them as `data=files` does."""

    def run(edges, nodes=None, graphs=None, **options):
        for name, content in {"edges": edges, "nodes": nodes, "graphs": graphs}.items():
            if content is not None:
                options[name] = path = tmp_path / f"{name}.csv"
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        graph = files(**options)
        check_dataset(graph)
        return graph

    return run


@pytest.fixture
def papers(tmp_path):
    """Write papers that mostly cite their own topic. Returns the files, by option."""

    def write(name="papers", seed=0, count=150):
        rng = np.random.default_rng(seed)
        topic = rng.integers(3, size=count)
        words = [["cell", "gene", "protein"], ["star", "galaxy", "orbit"], ["proof", "lemma", "ring"]]
        nodes = pd.DataFrame(
            {
                "id": [f"{name}{n:03}" for n in range(count)],
                "pages": (10 + 3 * topic + rng.normal(size=count)).round(2),
                "venue": rng.choice(["north", "south"], count),
                "title": [
                    f"a note on {' '.join(rng.choice(words[t], 3))} w{rng.integers(40)}" for t in topic
                ],
                "topic": np.where(np.arange(count) % 10, np.array(["biology", "space", "maths"])[topic], ""),
            }
        )
        a, b = rng.integers(count, size=(2, 12 * count))
        kept = (a != b) & ((topic[a] == topic[b]) | (rng.random(len(a)) < 0.03))
        ids = nodes["id"].to_numpy()
        edges = pd.DataFrame({"source": ids[a[kept]], "target": ids[b[kept]]})
        paths = {part: tmp_path / f"{name}-{part}.csv" for part in ("edges", "nodes")}
        edges.to_csv(paths["edges"], index=False)
        nodes.to_csv(paths["nodes"], index=False)
        return paths

    return write


@pytest.fixture
def train_on(train):
    def run(paths, *overrides):
        return train("data=files", *(f"data.{key}={path}" for key, path in paths.items()), *overrides)

    return run


@pytest.fixture(scope="session")
def user_files():
    folder = Path(os.environ.get("HOPLAB_DATA", "absent/data")).parent / "user-files"
    if not folder.is_dir():
        pytest.skip("needs the published files: put them in user-files, beside the HOPLAB_DATA folder")
    return folder
