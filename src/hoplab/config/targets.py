"""Importing what a `_target_` names."""

import sys
from pathlib import Path
from typing import Any

from hydra.utils import get_object

from hoplab.errors import HoplabError


def locate(target: str) -> Any:
    allow_local_imports()
    try:
        return get_object(same_lightning(target))
    except (ImportError, ValueError) as error:
        raise HoplabError(
            f"Cannot import _target_ {target} ({error.__cause__ or error}). "
            "Write it as module.Name, with the module installed or in the current folder."
        ) from None


def same_lightning(target: str) -> str:
    """Lightning ships the same code under two names, whose classes do not mix."""
    rest = target.removeprefix("lightning.pytorch.")
    return target if rest == target else f"pytorch_lightning.{rest}"


def allow_local_imports() -> None:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
