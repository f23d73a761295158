"""Imports point the way that data flows."""

import ast
from pathlib import Path

import pytest

import hoplab

ORDER = ["config", "sparse", "data", "models", "tasks", "runs", "analysis", "sweeps", "commands"]
FRAMEWORKS = {"pytorch_lightning", "hydra", "omegaconf", "wandb"}


def imported_by(package):
    for path in (Path(hoplab.__file__).parent / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield node.module.split(".")
            elif isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_those_before_it(package):
    used = {parts[1] for parts in imported_by(package) if parts[0] == "hoplab" and len(parts) > 1}
    assert used and not used & set(ORDER[ORDER.index(package) + 1 :])


@pytest.mark.parametrize("package", ["sparse", "data", "models"])
def test_models_and_data_know_no_framework(package):
    assert not {parts[0] for parts in imported_by(package)} & FRAMEWORKS
