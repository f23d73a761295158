"""Hydra's flags and resolvers, and defaults that do not depend on names."""

import json
import sys

import pytest
import yaml
from runs_on_disk import records

import hoplab
from hoplab.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))

    def write(path, text):
        (tmp_path / "conf" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "conf" / path).write_text(text)

    return write


@pytest.fixture
def shown(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        assert ended.value.code == 0
        return capsys.readouterr().out

    return run


def test_cfg_prints_a_package_or_hydras_own_node(shown):
    assert yaml.safe_load(shown("train", "model=gat", "--cfg", "job", "-p", "model"))["heads"] == 8
    assert yaml.safe_load(shown("train", "--cfg", "-p", "optimizer.lr")) == 0.01
    assert yaml.safe_load(shown("train", "--cfg", "hydra"))["hydra"]["runtime"]["choices"]["model"] == "gcn"


def test_info_shows_the_defaults_and_the_preset(cli):
    assert "preset/citation/node-gat" in cli("train", "--info", "defaults", "model=gat", "data=cora").stdout
    assert "Config search path" in cli("train", "--info").stdout


def test_a_primary_config_of_ones_own(folder, shown, tmp_path):
    folder(
        "mine.yaml", "defaults: [config, _self_, override model: gat]\nseed: 7\ntrainer: {max_epochs: 2}\n"
    )
    shown("train", "--config-name", "mine", "wandb.mode=disabled", "model.heads=2")
    (record,) = records(tmp_path / "outputs").values()
    assert (record["name"], record["epochs"], record["config"]["model"]["heads"]) == (
        "gat-digits-node-seed7",
        2,
        2,
    )
    assert "--config-name=mine" in record["command"]


def test_the_hydra_resolver(folder, tmp_path):
    config = hoplab.compose("model=sage", "out=${hydra:runtime.cwd}/${hydra:runtime.choices.model}")
    assert config["out"] == f"{tmp_path}/sage"


def regularisation(*options):
    config = hoplab.compose("data=cora", *options)
    return config["model"]["dropout"], config["model"]["input_dropout"], config["optimizer"]["weight_decay"]


@pytest.mark.parametrize(("model", "pygs"), [("gcn", "GCNConv"), ("gat", "GATConv"), ("gin", "GINConv")])
def test_a_preset_follows_the_layer_under_any_name(folder, model, pygs):
    target = hoplab.compose(f"model={model}")["model"]["_target_"]
    folder("model/mine.yaml", f"name: mine\n_target_: {target}\n")
    renamed = [["model=mine"], [f"model._target_={target}"], [f"model._target_=torch_geometric.nn.{pygs}"]]
    assert {regularisation(*options) for options in renamed} == {regularisation(f"model={model}")}


def test_any_other_model_gets_the_preset_of_the_data_and_task_unless_it_has_its_own(folder):
    folder("model/mine.yaml", "name: mine\n_target_: unheard.Of\n")
    assert regularisation("model=mine") == regularisation("model=gcn") == (0.8, 0.8, 5e-4)
    assert regularisation("model=mine", "~preset") == (0.5, 0, 0)
    folder("preset/citation/node-mine.yaml", "# @package _global_\nmodel: {dropout: 0.1}\n")
    assert regularisation("model=mine") == (0.1, 0, 0)


def test_a_subclassed_task_has_its_parents_defaults_and_board(folder, train, shown, tmp_path):
    folder("task/smooth.yaml", "name: smooth\n_target_: user_models.SmoothTask\n")
    assert regularisation("task=smooth") == regularisation()
    assert hoplab.compose("task=smooth")["model"] == hoplab.compose()["model"]
    for task in ("node", "smooth", "link"):
        train(f"task={task}")
    shown("compare", "-o", "boards.json")
    boards = json.loads((tmp_path / "boards.json").read_text())["boards"]
    assert [sorted(row["label"] for row in board["rows"]) for board in boards] == [
        ["gcn"],
        ["gcn task=node", "gcn task=smooth"],
    ]
