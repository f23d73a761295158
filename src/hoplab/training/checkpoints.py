"""Checkpoint files: tensors and plain values only, so that loading one runs no code."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch

from hoplab.errors import HoplabError
from hoplab.files import write_atomically
from hoplab.runs.record import FORMAT

Checkpoint = dict[str, Any]


def write_checkpoint(path: Path, content: Checkpoint) -> None:
    # Through memory, so that a full disk is an OSError and not an error of torch's zip writer.
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, **content}, buffer)
    write_atomically(path, buffer.getvalue())


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise HoplabError(f"{path} is missing. Train again with trainer.enable_checkpointing=true.") from None
    except (OSError, RuntimeError, EOFError, KeyError, IndexError, pickle.UnpicklingError):
        content = None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise HoplabError(
            f"{path} is damaged, or is not a hoplab checkpoint. Restore it, or remove it to start over."
        )
    if content["format"] > FORMAT:
        raise HoplabError(f"{path} has format {content['format']}. Upgrade hoplab to read it.")
    return content
