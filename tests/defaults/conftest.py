import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def planted(tmp_path):
    """Three communities with one column of noise, and a given split. Returns the overrides that read them."""

    def write(name="planted", seed=0, shuffle_test=False, with_split=True):
        rng, size = np.random.default_rng(seed), 240
        group, stage = rng.integers(3, size=size), np.array(["train", "train", "val", "test"] * (size // 4))
        a, b = rng.integers(size, size=(2, 16 * size))
        kept = (a != b) & ((group[a] == group[b]) | (rng.random(len(a)) < 0.04))
        edges = pd.DataFrame({"source": a[kept], "target": b[kept]}).drop_duplicates()
        nodes = pd.DataFrame({"id": range(size), "noise": rng.normal(size=size), "label": group})
        if shuffle_test:
            nodes.loc[stage == "test", "label"] = rng.permutation(group[stage == "test"])
        paths = {part: tmp_path / f"{name}-{part}.csv" for part in ("edges", "nodes")}
        edges.to_csv(paths["edges"], index=False)
        (nodes.assign(split=stage) if with_split else nodes).to_csv(paths["nodes"], index=False)
        return ["data=files", *(f"data.{key}={path}" for key, path in paths.items())]

    return write
