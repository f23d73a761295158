import importlib
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent
NOWHERE = "http://127.0.0.1:9"

# Set before anything imports wandb, and inherited by every child: nothing leaves the machine,
# and neither the developer's login nor their cache is touched.
_HOME = tempfile.TemporaryDirectory(prefix="hoplab-tests-")
for name in [name for name in os.environ if name.startswith("WANDB_")]:
    del os.environ[name]
os.environ.update(
    WANDB_ERROR_REPORTING="false",
    WANDB_BASE_URL=NOWHERE,
    WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL=NOWHERE,
    NETRC=f"{_HOME.name}/netrc",
    HOPLAB_CACHE=f"{_HOME.name}/cache",
    OMP_NUM_THREADS="1",
    **{f"WANDB_{kind}_DIR": f"{_HOME.name}/wandb-{kind}" for kind in ("CONFIG", "CACHE", "DATA")},
)
# Kernels take seconds to compile, so the workers share those of the first process.
_KERNELS = Path(os.environ.setdefault("HOPLAB_TEST_KERNELS", f"{_HOME.name}/kernels"))
for folder in (_KERNELS, Path(os.environ["HOPLAB_CACHE"])):
    folder.mkdir(exist_ok=True)
Path(os.environ["HOPLAB_CACHE"], "kernels").symlink_to(_KERNELS)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of raw benchmark sets."""
    folder = os.environ.get("HOPLAB_DATA")
    if not folder or not Path(folder, "Planetoid").is_dir():
        pytest.skip("needs the real data sets: set HOPLAB_DATA to their folder")
    return Path(folder)


@pytest.fixture
def train(tmp_path):
    """Train in this process, briefly and without W&B unless the overrides say otherwise."""
    import hoplab

    def run(*overrides, **keywords):
        defaults = [f"out={tmp_path / 'outputs'}", "wandb.mode=disabled", "trainer.max_epochs=5"]
        given = {text.partition("=")[0] for text in overrides}
        kept = [text for text in defaults if text.partition("=")[0] not in given]
        return hoplab.train(*kept, *overrides, **keywords)

    return run


@pytest.fixture
def cli(tmp_path):
    """Run `hoplab ARGUMENTS` as a user would, in an empty folder."""

    def run(*arguments, code=0, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "hoplab", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Work in an empty folder, and write the user's modules there. Each is imported afresh."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def write(name, text):
        (tmp_path / f"{name}.py").write_text(text)
        names.add(name)
        sys.modules.pop(name, None)
        importlib.invalidate_caches()

    yield write
    for name in names:
        sys.modules.pop(name, None)


@pytest.fixture
def tables(tmp_path):
    """Write a small graph as two tables, and return the overrides that read them."""

    def write(prefix="node", classes=("ant", "bee", "cat")):
        rng = random.Random(0)
        rows = [f"{prefix}{n:02},{rng.gauss(n % 3, 0.5):.4f},{classes[n % 3]}" for n in range(90)]
        edges = [f"{prefix}{n:02},{prefix}{(n + 3) % 90:02}" for n in range(90)]
        (tmp_path / "nodes.csv").write_text("\n".join(["id,size,kind", *rows]))
        (tmp_path / "edges.csv").write_text("\n".join(["source,target", *edges]))
        return [
            "data=files",
            *(f"data.{key}={tmp_path / key}.csv" for key in ("edges", "nodes")),
            "data.label=kind",
        ]

    return write
