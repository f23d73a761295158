import json
import os
import re
from unittest import mock

import networkx as nx
import numpy as np
import pytest
import torch
import wandb
from compare.records import HOSTILE
from graphs import dataset_of, graphs
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist
from wandb_server import WandbServer

import hoplab
from hoplab.inference.subsets import connected_sample
from hoplab.viz.overview import graph_scene
from hoplab.viz.plot_data import Colouring
from hoplab.viz.positions import lay_out, pack, project


def page_data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])


@settings(max_examples=25)
@given(graphs(), st.integers(1, 10))
def test_any_graph_is_drawn_with_exactly_the_edges_among_its_sample(graph, limit):
    scene = graph_scene(dataset_of(graph), limit, seed=0)
    assert len(set(scene.items)) == min(limit, graph.num_nodes)
    assert ("sample" in scene.note) == (limit < graph.num_nodes)
    node_at = dict(zip(map(tuple, scene.xy), scene.items, strict=True))
    lines = scene.strokes[0].xy.reshape(-1, 3, 2)[:, :2]
    drawn = sorted(sorted(node_at[tuple(end)] for end in line) for line in lines)
    edges = {(min(a, b), max(a, b)) for a, b in graph.edge_index.T.tolist() if a != b}
    assert drawn == sorted(list(edge) for edge in edges if set(edge) <= set(scene.items))


@given(st.lists(st.tuples(st.floats(0, 20), st.floats(0, 20)), min_size=2, max_size=12))
def test_packed_drawings_keep_their_size_and_do_not_overlap(sizes):
    boxes = np.array(pack([np.array([(0, 0), size]) for size in sizes]))
    np.testing.assert_allclose(boxes[:, 1] - boxes[:, 0], sizes, atol=1e-9)
    overlaps = ((boxes[:, None, 0] <= boxes[None, :, 1]) & (boxes[None, :, 0] <= boxes[:, None, 1])).all(2)
    np.testing.assert_array_equal(overlaps, np.eye(len(sizes)))


@pytest.mark.parametrize("side", [5, 15])
def test_a_grid_is_laid_out_as_a_grid(side):
    grid = nx.grid_2d_graph(side, side)
    xy = lay_out(nx.to_scipy_sparse_array(grid, dtype=bool))
    assert np.corrcoef(pdist(xy), pdist(list(grid)))[0, 1] > 0.97


def test_a_sample_hangs_together():
    links = nx.to_scipy_sparse_array(nx.barabasi_albert_graph(2000, 2, seed=0))
    nodes = connected_sample(links, 100, seed=0)
    assert (len(nodes), connected_components(links[nodes][:, nodes])[0]) == (100, 1)


@pytest.mark.parametrize("shape", [(1, 1), (2, 4), (30, 3)])
def test_too_few_distinct_points_for_tsne_are_projected_linearly(shape):
    xy, method = project(np.ones(shape), "tsne", seed=0)
    assert (xy.shape, method, np.isfinite(xy).all()) == ((shape[0], 2), "PCA", True)


def test_the_rarest_of_many_classes_share_one_legend_entry():
    y = np.array([*range(50), *range(10, 50), -1])
    groups = Colouring.of_classes("class", [f"c{n}" for n in range(50)], y, y).groups(np.arange(len(y)))
    assert [category.name for category, _ in groups] == [*(f"c{n}" for n in range(10, 50)), "all others"]
    assert sorted(groups[-1][1]) == [*range(10), 90]


def test_the_page_colours_each_point_as_the_run_has_it(command, nodes, tmp_path):
    command("plot", nodes, "--max-points", 50, "-k", 3)
    data, run = page_data(tmp_path / f"{nodes.name}-plot.html"), hoplab.load(nodes)
    table = run.predict().assign(cluster=run.cluster(3).table["cluster"].astype(str)).set_index("id")
    outcome = np.where(table.prediction == table.label, "right", "wrong")
    table = table.assign(
        error=np.where(table.split == "train", "trained on", outcome), **{"class": table.label}
    )
    assert data["colourings"] == ["class", "prediction", "error", "cluster"]
    for scene in data["scenes"]:
        assert "50 of 90 nodes" in scene["note"]
        assert scene["facts"] == table.loc[scene["ids"], data["colourings"]].to_numpy().tolist()
        for name, groups in scene["groups"].items():
            shown = {scene["ids"][point]: group["name"] for group in groups for point in group["points"]}
            assert shown == table.loc[scene["ids"], name].to_dict()


def test_a_collection_is_a_gallery_of_whole_graphs(command, collection, tmp_path):
    command("plot", collection, "--view", "graph", "-k", 2, "-o", "a.html")
    (scene,) = page_data(tmp_path / "a.html")["scenes"]
    sizes = hoplab.load(collection).graph.ptr.diff()
    counts = torch.tensor(list(map(int, scene["ids"]))).bincount(minlength=45)
    assert "30 of 45 graphs" in scene["note"] and len(scene["captions"]) == 30
    assert ((counts == sizes) | (counts == 0)).all()


def test_a_run_that_predicts_no_class_offers_other_colours(command, trained):
    folder = trained("data=generated-nodes data.num_nodes=60 data.num_edges=200 task=link")
    assert "Choose from: class, cluster" in command("plot", folder, "--color", "error", code=1).err


def test_figures_are_files_of_their_format_whatever_the_names(command, hostile, tmp_path):
    command("plot", hostile, "--projection", "pca", "-o", "a.png", "-o", "a.pdf")
    command("explain", hostile, "--node", HOSTILE[3], "-o", "b.svg", "-o", "b.csv")
    assert (0, 114, 178) in {colour for _, colour in Image.open("a.png").convert("RGB").getcolors(2**24)}
    assert (pdf := (tmp_path / "a.pdf").read_bytes()).startswith(b"%PDF") and b"/Type3" not in pdf
    assert r"_$\broken{$" in (svg := (tmp_path / "b.svg").read_text()) and "<img" not in svg
    assert (
        (tmp_path / "b.csv").read_text().startswith("kind,source,target,feature,importance,layer,attention\n")
    )


def test_an_id_cannot_steer_where_the_page_goes(command, hostile, tmp_path):
    command("explain", hostile, "--node", HOSTILE[0])
    assert [path.name for path in tmp_path.iterdir()] == [
        f"{hostile.name}-explain-__script__img_src_x_oner.html"
    ]


@pytest.fixture
def plot_to_wandb(command):
    """W&B reads its environment once, so each call gets a fresh client."""

    def run(folder, environment):
        wandb.teardown()
        with mock.patch.dict(os.environ, environment):
            try:
                return command("plot", folder, "--wandb", "-k", 2, "--projection", "pca")
            finally:
                wandb.teardown()

    return run


def test_the_picture_joins_the_runs_wandb_run(plot_to_wandb, train, tmp_path):
    folder = train("data=generated-nodes", "data.num_nodes=40", "data.num_edges=90").folder
    record = json.loads((folder / "result.json").read_text())
    del record["checksum"]
    record["wandb"] = {"id": "abc123", "mode": "online", "project": "mine", "entity": "team", "url": None}
    (folder / "result.json").write_text(json.dumps(record))
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    with WandbServer() as server:
        plot_to_wandb(folder, server.environment)
    summary = server.lines("abc123", "wandb-summary.json")[-1]
    assert list(server.runs) == ["abc123"] and server.exit_code("abc123") == 0
    assert server.uploads[summary["embeddings"]["path"]].startswith(b"\x89PNG")
    assert (summary["test/acc"], summary["epoch"]) == (record["metrics"]["test/acc"], record["epochs"] - 1)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before

    assert "not logged in" in plot_to_wandb(folder, {}).err
    assert len(list(tmp_path.glob("outputs/wandb/offline-run-*-abc123/files/media/images/*.png"))) == 1
