import pytest

import hoplab
from hoplab.runs.job import Job
from hoplab.training.sourcing import load_source

pytestmark = pytest.mark.usefixtures("real_data")


@pytest.mark.parametrize(
    ("overrides", "items", "edges", "features", "classes", "public_folds"),
    [
        (["data=cora"], 2708, 10_556, 1433, 7, 1),
        (["data=citeseer"], 3327, 9104, 3703, 6, 1),
        (["data=planetoid", "data.name=pubmed"], 19_717, 88_648, 500, 3, 1),
        (["data=photo"], 7650, 238_162, 745, 8, 0),
        (["data=texas"], 183, 325, 1703, 5, 10),
        (["data=minesweeper"], 10_000, 78_804, 7, 2, 10),
        (["data=tu", "data.name=mutag"], 188, 7442, 7, 2, 0),
        (["data=proteins"], 1113, 162_088, 3, 2, 0),
        (["data=imdb-binary"], 1000, 193_062, 0, 2, 0),
    ],
)
def test_named_sets_have_their_published_sizes(overrides, items, edges, features, classes, public_folds):
    graph = load_source(Job(hoplab.compose(*overrides)))
    assert (graph.num_items, graph.num_edges, graph.num_features, graph.target.width) == (
        items,
        edges,
        features,
        classes,
    )
    assert (0 if graph.public_splits is None else len(graph.public_splits)) == public_folds


@pytest.mark.parametrize("model", ["gcn", "gat", "sage"])
@pytest.mark.parametrize(
    ("overrides", "metric", "floor"),
    [
        (["data=cora", "trainer.max_epochs=60"], "val/acc", 0.72),
        (["data=cora", "task=link", "trainer.max_epochs=40"], "val/auroc", 0.72),
        (["data=imdb-binary", "trainer.max_epochs=8"], "val/acc", 0.62),
    ],
)
def test_each_model_learns_each_task(train, model, overrides, metric, floor):
    assert train(f"model={model}", *overrides).metrics[metric] > floor


def test_the_shared_folder_is_never_written_to(train, real_data):
    before = sorted(real_data.rglob("*"))
    own = train("model=gcn", "data=texas", "data.fold=3")
    by_class = train(
        "model=gcn",
        "data=pyg",
        "data._target_=torch_geometric.datasets.WebKB",
        "data.name=texas",
        "data.fold=3",
    )
    assert by_class.metrics == own.metrics
    assert sorted(real_data.rglob("*")) == before
