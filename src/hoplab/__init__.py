"""Fast, tracked and comparable graph neural network experiments."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `--help` and `compare` never pay for torch.
_HOMES = {
    "HoplabError": "hoplab.errors",
    "compose": "hoplab.config.composing",
    "train": "hoplab.launch.single",
    "load": "hoplab.inference.trained",
    "load_runs": "hoplab.compare.frame",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hoplab' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
