"""Imports point the way that data flows, and names are not shared."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import hoplab

ROOT = Path(hoplab.__file__).parent
ORDER = "config ops data models tasks runs training compare launch inference viz cli".split()  # noqa: SIM905
FRAMEWORKS = {"pytorch_lightning", "hydra", "omegaconf", "wandb"}
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for path in ROOT.rglob("*.py")
}


def imports_of(module):
    """Wherever they stand: also inside functions, and under TYPE_CHECKING."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom):
            named = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in named)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def imported_by(package):
    modules = [module for module in TREES if f"{module}.".startswith(f"hoplab.{package}.")]
    return [name.split(".") for module in modules for name in imports_of(module)]


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_those_before_it(package):
    used = {parts[1] for parts in imported_by(package) if parts[0] == "hoplab" and len(parts) > 1}
    assert used and not used & set(ORDER[ORDER.index(package) + 1 :])


def test_no_modules_import_one_another_in_a_circle():
    needs = {module: set(imports_of(module)) & TREES.keys() for module in TREES}
    assert len(list(TopologicalSorter(needs).static_order())) == len(TREES)


@pytest.mark.parametrize("package", ["ops", "data", "models"])
def test_models_and_data_know_no_framework(package):
    assert not {parts[0] for parts in imported_by(package)} & FRAMEWORKS


@pytest.mark.parametrize("package", ["config", "runs", "compare"])
def test_what_reads_configs_and_records_needs_no_torch(package):
    used = {".".join(parts[:2]) if parts[0] == "hoplab" else parts[0] for parts in imported_by(package)}
    assert not used & {"torch", "hoplab.ops", "hoplab.data", "hoplab.models", "hoplab.tasks"}


def test_no_two_modules_or_classes_share_a_name():
    modules = Counter(path.stem for path in ROOT.rglob("[!_]*.py"))
    classes = Counter(
        node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in (modules + classes).items() if count > 1] == []
