"""Importing what a `_target_` names."""

import sys
from pathlib import Path
from typing import Any

from hydra.utils import get_object

from hoplab.errors import HoplabError
from hoplab.run_files import run_around

_LIBRARIES = (
    "hoplab",
    "torch",
    "torch_geometric",
    "torchmetrics",
    "pytorch_lightning",
    "lightning",
    "builtins",
)


def locate(target: str) -> Any:
    target = importable(target)
    try:
        return get_object(target)
    except (ImportError, ValueError) as error:
        fix = "Write it as module.Name, with the module installed or in the current folder."
        if run_around(Path.cwd()):
            fix = "Nothing is imported from a run's folder. Work in the folder that has your code."
        raise HoplabError(f"Cannot import _target_ {target} ({error.__cause__ or error}). {fix}") from None


def importable(target: str) -> str:
    """The name to import. For the user's own module, the current folder joins the import path."""
    if not is_library(target) and str(Path.cwd()) not in sys.path and not run_around(Path.cwd()):
        sys.path.append(str(Path.cwd()))
    return same_lightning(target)


def same_lightning(target: str) -> str:
    """Lightning ships the same code under two names, whose classes do not mix."""
    rest = target.removeprefix("lightning.pytorch.")
    return target if rest == target else f"pytorch_lightning.{rest}"


def is_library(name: str) -> bool:
    return name.partition(".")[0] in _LIBRARIES
