"""A run is what it says it is: the same job means the same result, and changed code is never silent."""

import importlib
import os
import random
import shutil
import sys
from pathlib import Path

import pytest
from damage import DAMAGES
from graphs import ring
from hypothesis import given
from hypothesis import strategies as st
from user_models import Net

import hoplab
from hoplab.compare.collect import collect
from hoplab.compare.leaderboard import compare
from hoplab.config.user_code import code_fingerprint
from hoplab.errors import HoplabError
from hoplab.launch.ranks import run_job
from hoplab.launch.space import Dimension
from hoplab.launch.study import SharedStudy
from hoplab.runs.job import Job

LAYER = """
from torch_geometric.nn import GCNConv

class Mine(GCNConv):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)

    def forward(self, x, edge_index):
        return SCALE * super().forward(x, edge_index)
"""
RING = """
import torch
from torch_geometric.data import Data, InMemoryDataset

class Ring(InMemoryDataset):
    processed_file_names = ["ring.pt"]

    def __init__(self, root):
        super().__init__(root, log=False)
        self.load(self.processed_paths[0])

    def process(self):
        nodes = torch.arange(SIZE)
        edges = torch.stack([nodes, nodes.roll(1)])
        self.save([Data(x=torch.eye(SIZE), edge_index=edges, y=nodes % 2)], self.processed_paths[0])
"""
MINE = "model._target_=mine.Mine"


def layer(scale):
    return LAYER.replace("SCALE", str(scale))


def row_sizes(out):
    return sorted(len(row.runs) for board in compare(collect([out])).boards for row in board.rows)


def test_an_edit_that_changes_the_model_is_refused_and_the_old_source_is_kept(train, project, monkeypatch):
    project("mine", layer(1))
    run = train(MINE)
    before = hoplab.load(run.folder, trust=True).predict()
    project("mine", layer(-1))
    with pytest.raises(HoplabError, match=r"mine\.py has changed .* PYTHONPATH="):
        hoplab.load(run.folder, trust=True)
    with pytest.raises(HoplabError, match=r"mine\.py has changed"):
        hoplab.train(f"resume={run.folder}", "trainer.max_epochs=9", trust=True)
    assert list(run.folder.parent.iterdir()) == [run.folder]
    del sys.modules["mine"]
    monkeypatch.syspath_prepend(run.folder / "code")
    assert hoplab.load(run.folder, trust=True).predict().equals(before)


def test_an_edit_that_leaves_the_model_alone_is_said_and_goes_on(train, project, capsys):
    project("mine", layer(1))
    run = train(MINE)
    project("mine", f"{layer(1)}\nclass Other(Mine): ...")
    assert hoplab.load(run.folder, trust=True).evaluate()["test"]["acc"] == run.metrics["test/acc"]
    assert "mine.py has changed" in capsys.readouterr().err
    further = hoplab.train(f"resume={run.folder}", "trainer.max_epochs=9", trust=True).record
    assert any("mine.py has changed" in note for note in further.notes)
    assert further.fingerprints["code"] not in (
        run.record.fingerprints["code"],
        train(MINE).record.fingerprints["code"],
    )


def test_rows_follow_the_code_that_ran(train, project, tmp_path):
    project("mine", layer(1))
    train(MINE)
    project("mine", f'"""Mine."""\n# To do.\n{layer(1)}\n\n')
    train(MINE, "seed=1")
    Path("mine.py").write_text(layer(0.5))  # not yet what runs
    assert (train(MINE, "seed=2").folder / "code/mine.py").read_text().count("0.5") == 0
    assert row_sizes(tmp_path / "outputs") == [3]
    importlib.reload(sys.modules["mine"])
    assert (train(MINE, "seed=3").folder / "code/mine.py").read_text() == layer(0.5)
    assert row_sizes(tmp_path / "outputs") == [1, 3]


def test_a_module_that_was_edited_before_it_was_first_seen_must_be_reloaded(train, project):
    project("mine", layer(1))
    importlib.import_module("mine")
    Path("mine.py").write_text(layer(2))
    with pytest.raises(HoplabError, match=r"importlib\.reload\(mine\)"):
        train(MINE)


def test_classes_of_a_notebook_are_told_apart_by_what_they_do(train, tmp_path):
    def defined(scale, comment=""):
        cell = {"__name__": "__main__"}
        exec(f"{comment}\nSCALE = {scale}\n{LAYER}", cell)
        return cell["Mine"]

    run = train(model=defined(1))
    train("seed=1", model=defined(1, "# again\nunused = 3"))
    train("seed=2", model=defined(2))
    assert row_sizes(tmp_path / "outputs") == [1, 2]
    with pytest.raises(HoplabError, match="Mine has changed"):
        hoplab.load(run.folder, model=defined(2))


def test_built_models_are_told_apart_by_their_options(train):
    def code(normalize):
        model = Net(6, 3)
        model.first.normalize = normalize
        return train("trainer.max_epochs=1", data=ring(), model=model).record.fingerprints["code"]

    assert code(True) == code(True) != code(False)


@given(st.lists(st.sampled_from(["", "# note", "    # note"]), min_size=11, max_size=11))
def test_comments_and_blank_lines_are_no_part_of_the_code(extras):
    lines = (f"{line}\n{extra}" for line, extra in zip(layer(1).split("\n"), extras, strict=False))
    assert code_fingerprint("\n".join(lines).encode()) == code_fingerprint(layer(1).encode())
    assert code_fingerprint(layer(1.0).encode()) != code_fingerprint(layer(1).encode())


def test_a_sweep_skips_only_what_gives_all_that_is_wanted(tables, tmp_path, monkeypatch):
    def is_skipped(*overrides):
        quick = [f"out={tmp_path / 'out'}", "wandb.mode=disabled", "trainer.max_epochs=1"]
        importlib.import_module("hoplab.training.sourcing")._load_once.cache_clear()  # as a new command does
        return run_job(Job(hoplab.compose(*overrides, *quick), in_sweep=True)).skipped

    unsaved = "trainer.enable_checkpointing=false"
    assert [is_skipped(*tables(), *more) for more in ([unsaved], [unsaved], [], [], [unsaved])] == [
        *(False, True, False, True, True)
    ]
    assert not is_skipped(*tables(classes=["dog", "eel", "fox"]))
    assert not is_skipped(*tables(prefix="other"))


def nodes_of(train, *overrides):
    record = train("data=pyg", "data._target_=dataset.Ring", "trainer.max_epochs=1", *overrides).record
    return sum(record.split[stage] for stage in ("train", "val", "test"))


def test_an_edited_data_set_class_is_processed_again(train, project, tmp_path):
    for size in (40, 50):
        project("dataset", RING.replace("SIZE", str(size)))
        assert nodes_of(train) == size
    assert nodes_of(train, "+data.root=own") == 50
    theirs = tmp_path / "own/processed/ring.pt"
    os.utime(theirs, (0, 0))
    project("dataset", RING.replace("SIZE", "60"))
    assert nodes_of(train, "+data.root=own") == 60 and theirs.stat().st_mtime == 0


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_root_of_a_data_set_class_is_made_again(train, project, tmp_path, monkeypatch, damage):
    monkeypatch.setenv("HOPLAB_CACHE", str(tmp_path / "cache"))
    project("dataset", RING.replace("SIZE", "100"))
    setting = ["data=pyg", "data._target_=dataset.Ring", "trainer.max_epochs=1"]
    before = train(*setting).record.fingerprints
    damage(next(tmp_path.glob("cache/pyg/*/root/processed/ring.pt")), random.Random(0))
    assert train(*setting).record.fingerprints == before


@pytest.mark.parametrize("header", ["", "# @package _global_\n", "\ufeff# Mine.\n# @package _global_\n"])
def test_a_recipe_applies_with_or_without_its_package_line(project, header):
    Path("mine.yaml").write_text(f"{header}defaults:\n  - override /model: gat\noptimizer:\n  lr: 0.5\n")
    Path("conf/experiment").mkdir(parents=True)
    shutil.copy("mine.yaml", "conf/experiment")
    for name in ("mine.yaml", "mine"):
        config = hoplab.compose(f"experiment={name}")
        assert (config["optimizer"]["lr"], config["model"]["name"]) == (0.5, "gat")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("optimiser: {lr: 0.5}", "Did you mean 'optimizer'"),
        ("lr: 0.5", "Unknown key 'lr'"),
        ("early_stopping: {patients: 1}", "Did you mean 'early_stopping.patience'"),
        ("wandb: {projet: x}", "Did you mean 'wandb.project'"),
        ("checkpoint: {every: 1}", "Unknown key 'checkpoint.every'"),
        ("model: {hiden_channels: 8}", "model.hiden_channels"),
        ("data: {batchsize: 8}", "data.batchsize"),
        ("task: {metrik: f1}", "task.metrik"),
        ("optimizer: {learning_rate: 1}", "optimizer.learning_rate"),
        ("trainer: {max_epoch: 1}", "trainer.max_epoch"),
        ("model: gat", "override /model: gat"),
    ],
)
def test_a_misspelt_key_of_a_recipe_is_refused(train, project, text, message):
    Path("mine.yaml").write_text(text)
    with pytest.raises(HoplabError, match=message):
        train("experiment=mine.yaml")


def test_a_key_of_the_users_own_is_kept_and_named(train, project):
    Path("mine.yaml").write_text("width: 8\nmodel:\n  hidden_channels: ${width}\n")
    record = train("experiment=mine.yaml", "+remark=first").record
    assert record.config["model"]["hidden_channels"] == 8 and "width, remark" in record.notes[-1]
    with pytest.raises(HoplabError, match="Did you mean 'optimizer'"):
        train("+optimiser.lr=0.5")


@given(st.integers(1, 4), st.integers(1, 3), st.integers(0, 99))
def test_a_search_tries_each_setting_once(tmp_path_factory, rates, depths, seed):
    choices = ",".join(f"0.{n + 1}" for n in range(rates))
    space = [
        Dimension(f"optimizer.lr=choice({choices})"),
        Dimension(f"model.num_layers=range(1,{depths + 1})"),
    ]
    study, tried = SharedStudy(tmp_path_factory.mktemp("study"), space, True, seed), []
    while trial := study.claim(50):
        tried.append(tuple(trial.user_attrs["overrides"]))
        study.end(trial, trial.params["model.num_layers"])
    assert len(tried) == len(set(tried)) == rates * depths


def test_a_trial_belongs_to_one_process_until_that_lets_go(tmp_path):
    one, other = (SharedStudy(tmp_path, [Dimension("seed=interval(0.1,1)")], True, 0) for _ in range(2))
    assert [one.claim(2).number, other.claim(2).number, other.claim(2)] == [0, 1, None]
    one.release()
    assert other.claim(2).number == 0


def test_another_graph_with_the_same_ids_is_not_taken_for_the_known_one(train, tables, tmp_path):
    run = hoplab.load(train("model=gcn", *tables(), "data.features=[]"))
    known = (tmp_path / "edges.csv").read_text()
    others = [f"node{n:02},node{(n + 7) % 90:02}" for n in range(90)]
    (tmp_path / "grown.csv").write_text("\n".join([known, *others, "node00,new"]))
    assert len(run.predict(edges=tmp_path / "grown.csv")) == 91
    (tmp_path / "other.csv").write_text("\n".join(["source,target", *others]))
    with pytest.raises(HoplabError, match="only 0 of the 90 edges"):
        run.predict(edges=tmp_path / "other.csv")
