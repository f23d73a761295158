import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplab
from hoplab.config.composing import Composer
from hoplab.config.library import Library
from hoplab.config.overrides import expand
from hoplab.errors import HoplabError
from hoplab.launch.plan import plan_searches
from hoplab.training.assemble import locate

OPTIONS = [
    (group, option) for group, options in Library().groups.items() for option in options if group != "preset"
]
NEEDED = {"pyg": ["data._target_=torch_geometric.datasets.KarateClub"], "smiles": ["data.path=molecules.csv"]}


@pytest.mark.parametrize(("group", "option"), OPTIONS)
def test_every_shipped_config_composes_and_names_real_code(group, option):
    config = hoplab.compose(f"{group}={option}", *NEEDED.get(option, []))
    sections = [section for section in config.values() if isinstance(section, dict) and "_target_" in section]
    assert len(sections) >= 4
    assert all(callable(locate(section["_target_"])) for section in sections)


@pytest.mark.parametrize("preset", Library().groups["preset"])
def test_every_preset_is_reached_and_sets_only_known_keys(preset):
    domain, _, rest = preset.partition("/")
    task, _, model = rest.partition("-")
    case, named = [f"domain={domain}", f"task={task}", f"model={model or 'gcn'}"], []
    if domain == "auto":
        case, named = ["task=node"], [f"preset={preset}"]
    config, plain = hoplab.compose(*case, *named), hoplab.compose(*case, "~preset")
    assert config != plain
    assert {key: set(config[key]) for key in ("model", "optimizer")} == {
        key: set(plain[key]) for key in ("model", "optimizer")
    }


@pytest.mark.parametrize(
    "space", [name for name in Library().groups["search"] if name not in ("auto", "custom")]
)
def test_every_search_space_fits_its_model(space):
    (plan,) = plan_searches([f"search={space}"], Composer(Library()))
    assert f"model={space}" in plan.fixed
    assert len(plan.space) >= 3


def test_the_task_follows_the_data_unless_it_is_named():
    assert hoplab.compose("data=proteins")["task"]["name"] == "graph"
    assert hoplab.compose("data=cora")["task"]["name"] == "node"
    assert hoplab.compose("data=cora", "task=link")["task"]["name"] == "link"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=gta"], r"Unknown model 'gta'. Did you mean 'gat'\? Choose from: .*gcn"),
        (["data=Cora"], "Did you mean 'cora'"),
        (["model.hiden_channels=3"], r"Did you mean 'model.hidden_channels'\? Choose from: .*model.dropout"),
        (["model.heads=4"], "Unknown key 'model.heads'"),
        (["sed=1"], "Did you mean 'seed'"),
        (["scheduler.gamma=0.1"], "needs a scheduler"),
        (["model.dropout=1.5"], "from 0 to below 1"),
        (["seed=abc"], "whole number"),
        (["data.fractions=[0.8,0.3,0.1]"], "sum to at most 1"),
        (["model=gcn,gat"], "Add -m"),
        (["gat"], "KEY=VALUE"),
        (["data.fractions=[0.5,"], "Cannot read"),
        (["data=pyg"], "needs a value"),
        (["out=${nowhere}"], "Cannot resolve out"),
        (["experiment=missing.yaml"], "is not a file"),
        ([f"wandb.group={'g' * 129}"], "128 characters"),
        ([f"wandb.tags=[{'t' * 65}]"], "64 characters"),
    ],
)
def test_bad_overrides_name_the_cause(overrides, message):
    with pytest.raises(HoplabError, match=message):
        hoplab.compose(*overrides)


def test_values_as_people_and_sweep_agents_write_them():
    config = hoplab.compose(
        "out=résultats (new)", "early_stopping.patience=None", "scheduler=null", "test=False"
    )
    assert (config["out"], config["early_stopping"]["patience"]) == ("résultats (new)", None)
    assert (config["scheduler"], config["test"]) == (None, False)


COMPOSER = Composer(Library())


@given(
    epochs=st.integers(1, 99),
    model=st.sampled_from(["gcn", "gat"]),
    hits=st.lists(st.integers(1, 9), max_size=2),
)
def test_a_sweeps_shortcut_composes_what_hydra_does(epochs, model, hits):
    overrides = [
        f"model={model}",
        "early_stopping.patience=${trainer.max_epochs}",
        f"trainer.max_epochs={epochs}",
        "task=link",
        f"task.hits={hits}",
    ]
    config = COMPOSER.compose(overrides)
    assert config["early_stopping"]["patience"] == epochs
    if epochs % 5 == 0:
        assert config == hoplab.compose(*overrides)


def test_sweeps_expand_in_order_and_have_a_limit():
    assert expand(["a=x,y", "b=range(2)"]) == [["a=x", "b=0"], ["a=x", "b=1"], ["a=y", "b=0"], ["a=y", "b=1"]]
    with pytest.raises(HoplabError, match="over 100,000 jobs"):
        expand(["a=range(1000)", "b=range(1000000000)"])


def test_a_users_file_cannot_be_hidden_silently(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/gcn.yaml").write_text("name: mine\n")
    with pytest.raises(HoplabError, match="Give it another name"):
        hoplab.compose("model=gcn", library=Library([tmp_path]))


@pytest.mark.parametrize(
    ("argument", "code", "text"),
    [("--help", 0, "model=gat data=citeseer"), ("modle=gat", 1, "Did you mean 'model'")],
)
def test_help_and_slips_need_no_torch(argument, code, text):
    command = [sys.executable, "-X", "importtime", "-m", "hoplab", "train", argument]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == code
    assert text in done.stdout + done.stderr
    assert "| torch" not in done.stderr.replace("  ", "") and " torch\n" not in done.stderr
    assert "Traceback" not in done.stderr
