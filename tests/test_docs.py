"""The documented commands run, and the documents link to what exists."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from graphs import ring
from runs_on_disk import history, records
from torch_geometric.nn import TransformerConv

from hoplab.cli import main
from hoplab.config.composing import Composer
from hoplab.config.keys import flatten
from hoplab.config.library import Library
from hoplab.config.overrides import expand, is_for_hydra
from hoplab.launch.plan import plan_searches

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BRIEF = ["trainer.max_epochs=1", "wandb.mode=disabled"]
# These need the reader's own files or runs. Their pages' own tests make such files and run them.
NEEDS_THE_READERS_FILES = re.compile(
    r"resume=|data=(files|smiles|ring|ogbn)|model=(sum|gated)|=transformer\.|[A-Z]{3,}\b(?<!CONV)|\.\.\."
)


def blocks(page, language=r"\w*"):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [body for tag, body in fenced if re.fullmatch(language, tag)]


def training_commands():
    text = "\n".join(block for page in PAGES for block in blocks(page)).replace("\\\n", " ")
    lines = re.findall(r"^(?:\$ )?(?:hoplab train|python train\.py|scripts/train)(.*)$", text, re.M)
    commands = {shlex.join(shlex.split(line, comments=True)) for line in lines}
    return sorted(command for command in commands if not NEEDS_THE_READERS_FILES.search(command))


@pytest.mark.parametrize("command", training_commands())
def test_documented_training_commands(command, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    arguments = shlex.split(command)
    overrides = [text for text in arguments if text != "-m" and not is_for_hydra(text)]
    composer = Composer(Library())
    # Sweeps have tests of their own, so one job stands for each.
    if "search=auto" in overrides:
        overrides = [text for text in overrides if not text.startswith("search")]
    elif any(text.startswith("search=") for text in overrides):
        plan = plan_searches(overrides, composer)[0]
        overrides = [*plan.fixed, *(dimension.examples[0] for dimension in plan.space), *plan.repeats[0]]
    elif "-m" in arguments:
        overrides = expand(overrides)[-1]
    is_run = not any(text.startswith("--") for text in overrides)
    if is_run and composer.compose(overrides)["data"]["_target_"].startswith("hoplab.data.datasets.named"):
        request.getfixturevalue("real_data")
    with pytest.raises(SystemExit) as ended:
        main(["train", *overrides, *BRIEF])
    assert ended.value.code == 0
    assert [record["status"] for record in records(tmp_path / "outputs").values()] == ["finished"] * is_run


def test_the_examples_of_a_new_model_data_set_and_task(tmp_path):
    page = ROOT / "docs/architecture.md"
    for block in blocks(page, "python|yaml"):
        path = tmp_path / block.splitlines()[0].removeprefix("# ")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block)
    (command,) = (shlex.split(block) for block in blocks(page) if block.startswith("hoplab train"))
    subprocess.run([sys.executable, "-m", *command, "trainer.max_epochs=30"], cwd=tmp_path, check=True)
    (record,) = records(tmp_path / "outputs").values()
    assert record["name"] == "sum-ring-smooth-seed0" and record["metrics"]["val/auroc"] > 0.9


def test_the_python_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_MODE", "disabled")
    (example,) = blocks(ROOT / "docs/configuration.md", "python")
    subprocess.run([sys.executable, "-c", example], check=True)
    assert sorted(
        record["config"]["optimizer"]["lr"] for record in records(tmp_path / "outputs").values()
    ) == [0.003, 0.01]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_every_shipped_key_is_documented():
    text, library = "\n".join(page.read_text() for page in PAGES), Library()
    composer, undocumented = Composer(library), set()
    for group in ("model", "task", "search"):
        for option in library.groups[group]:
            for key in flatten(composer.compose([f"{group}={option}"])):
                name = key.rpartition(".")[2]
                is_passed_on = key.startswith(("trainer.", "search.space")) or name in (
                    "name",
                    "_target_",
                    "stack",
                )
                if not is_passed_on and not re.search(rf"[`. ]{name}[`=:\s]", text):
                    undocumented.add(key)
    assert not undocumented


def test_the_example_of_a_whole_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_MODE", "disabled")
    (example,) = blocks(ROOT / "docs/pyg.md", "python")
    exec(example, names := {})
    tested = names["predictions"].query("split == 'test'")
    assert (tested.prediction == tested.label).mean() == pytest.approx(names["run"].metrics["test/acc"])


def test_the_example_of_a_loss_term_and_a_metric(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/lightning.md"
    (tmp_path / "conf/experiment").mkdir(parents=True)
    (tmp_path / "conf/experiment/confident.yaml").write_text(*blocks(page, "yaml"))
    (tmp_path / "terms.py").write_text(*blocks(page, "python"))
    with pytest.raises(SystemExit):
        main(["train", "experiment=confident", *BRIEF])
    ((folder, record),) = records(tmp_path / "outputs").items()
    assert record["monitor"] == "val/mcc" and history(tmp_path / "outputs" / folder)[0]["train/entropy"] > 0


@pytest.mark.parametrize("concat", [True, False])
def test_the_example_of_an_attention_layer(train, project, concat):
    (code,) = blocks(ROOT / "docs/operators.md", "python")
    project("transformer", code)
    assert (
        train("model._target_=transformer.Transformer", "+model.heads=4", "trainer.max_epochs=30").metrics[
            "val/acc"
        ]
        > 0.8
    )
    data, theirs = ring(), TransformerConv(6, 5, heads=3, concat=concat)
    ours = sys.modules["transformer"].Transformer(6, 5, 3, concat)
    ours.load_state_dict(theirs.state_dict())
    torch.testing.assert_close(ours(data.x, ours.connect(data)), theirs(data.x, data.edge_index))
