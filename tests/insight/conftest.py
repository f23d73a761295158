from types import SimpleNamespace

import networkx as nx
import pytest
from compare.records import HOSTILE

import hoplab
from hoplab import cli

BRIEF = ["wandb.mode=disabled", "trainer.max_epochs=15", "model.hidden_channels=16"]


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `hoplab ...` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            cli.main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert ended.value.code == code, out + err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Train once for each set of overrides, and give the run's folder."""
    out, folders = tmp_path_factory.mktemp("runs"), {}

    def run(overrides, data=None):
        if overrides not in folders:
            folders[overrides] = hoplab.train(f"out={out}", *BRIEF, *overrides.split(), data=data).folder
        return folders[overrides]

    return run


@pytest.fixture(scope="session")
def nodes(trained):
    return trained("data=generated-nodes data.num_nodes=90 data.num_edges=400 data.num_classes=3")


@pytest.fixture(scope="session")
def collection(trained):
    return trained("data=generated-graphs data.num_graphs=45 data.num_nodes=8")


@pytest.fixture(scope="session")
def hostile(trained):
    """A directed graph whose ids, classes and features are all markup of some kind."""
    graph = nx.DiGraph()
    names = [*HOSTILE, *(f"{n:03}" for n in range(30))]
    for n, name in enumerate(names):
        graph.add_node(name, topic=[HOSTILE[0], r"_$\broken{$"][n % 2], **{HOSTILE[3]: n % 2 + n / 50})
    graph.add_edges_from(
        (name, names[(n + step) % len(names)]) for n, name in enumerate(names) for step in (1, 2)
    )
    return trained("model=gat +data.label=topic", graph)
