import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hoplab
from hoplab.config.composing import Composer
from hoplab.config.library import Library
from hoplab.data.datasets.generated import communities, shapes
from hoplab.launch.plan import plan_searches
from hoplab.runs.record import Record

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "scripts"))

from recipes import __main__ as reproduce  # noqa: E402
from recipes import catalogue, running, table  # noqa: E402
from recipes.catalogue import NESTED, RECIPES, Above, Within  # noqa: E402
from recipes.scores import Score  # noqa: E402

each_recipe = pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.name)


def test_the_table_lists_every_shipped_recipe_with_the_score_in_its_file():
    assert sorted(recipe.name for recipe in RECIPES) == Library().groups["experiment"]
    assert table.render(RECIPES) in table.PAGE.read_text("utf-8")


@each_recipe
def test_each_recipe_trains_on_generated_data_of_its_kind(recipe, tmp_path):
    brief = ["trainer.max_epochs=2", "trainer.check_val_every_n_epoch=1", "wandb.mode=disabled"]
    config = hoplab.compose(f"experiment={recipe.name}", f"out={tmp_path}", *brief)
    assert recipe.name.endswith(config["data"]["name"].lower())
    if config["task"]["name"] == "graph":
        data = shapes(num_graphs=30, num_nodes=8)
        fold = {"train": [*range(20)], "validation": [*range(20, 25)]}
        (tmp_path / "folds.json").write_text(json.dumps([{"model_selection": [fold], "test": [25, 26, 27]}]))
        config["data"]["split_file"] = str(tmp_path / "folds.json")
    else:
        data = communities(num_nodes=60, num_edges=240, num_classes=2)
    run = hoplab.train(config=config, data=data)
    assert run.record.epochs == 2 and math.isfinite(run.metrics["test/loss"])


def test_a_nested_recipe_has_a_study_for_each_fold():
    recipe = next(recipe for recipe in RECIPES if recipe.protocol is NESTED)
    plans = plan_searches(recipe.arguments[1:], Composer(Library()))
    assert [plan.splits for plan in plans] == [[[f"data.fold={fold}"]] for fold in range(10)]


def test_a_score_is_over_folds_and_leaves_out_trials(tmp_path):
    runs = [(0, {"test/acc": 0.5}), (0, {"test/acc": 0.7}), (1, {"test/acc": 0.8}), (2, {"val/acc": 1.0})]
    for number, (fold, metrics) in enumerate(runs):
        (tmp_path / str(number)).mkdir()
        Record("finished", {"data": {"fold": fold}}, metrics=metrics).write(tmp_path / str(number))
    assert running.score_in(tmp_path) == Score("acc", 70.0, 14.14, 2)


def test_targets_have_the_edges_that_the_table_shows():
    assert [Within(81.5, 0.7).is_met_by(score) for score in (80.79, 80.8, 82.2, 82.21)] == [0, 1, 1, 0]
    assert [Above(96).is_met_by(score) for score in (96.0, 96.01)] == [0, 1]


def test_reproducing_writes_the_runs_score_into_the_recipe_and_the_page(tmp_path, monkeypatch):
    brief = catalogue.Protocol("brief", ("seed=1,2", "trainer.max_epochs=3"))
    recipe = catalogue.Recipe("mine", brief, 10, Above(10))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(catalogue, "ROOT", tmp_path)
    monkeypatch.setattr(reproduce, "RECIPES", [recipe])
    monkeypatch.setattr(reproduce, "PAGE", Path(shutil.copy(table.PAGE, tmp_path)))
    monkeypatch.setattr(sys, "argv", ["reproduce", "m*", "--out=runs", "--workers=1"])
    recipe.path.parent.mkdir(parents=True)
    recipe.path.write_text("# @package _global_\n# Measured: test/acc 1.00 ± 2.00%, n=3.\nseed: 5\n", "utf-8")

    assert reproduce.main() == 0
    results = [json.loads(path.read_text()) for path in tmp_path.glob("runs/*/*/result.json")]
    first, second = (100 * result["metrics"]["test/acc"] for result in results)
    score = f"{(first + second) / 2:.2f} ± {abs(first - second) / math.sqrt(2):.2f}"
    assert recipe.path.read_text("utf-8").endswith(f"_\n# Measured: test/acc {score}%, n=2.\nseed: 5\n")
    page = reproduce.PAGE.read_text("utf-8")
    assert f"| `mine` | {score} | 2 | 10.0 | above 10.0 | yes |" in page
    assert "| `paper/gcn-cora` |" not in page and "## Defaults" in page


def test_an_unknown_recipe_is_refused_before_anything_runs():
    done = subprocess.run(
        [sys.executable, "-m", "recipes", "best/cora", "best/crao"],
        cwd=ROOT / "scripts",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "Did you mean 'best/cora'" in done.stderr
