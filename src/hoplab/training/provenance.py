"""What a job is made from: its data, initial weights and code, and whether that code has changed since."""

import copy
import math
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from hoplab.checksums import file_checksum
from hoplab.config.definitions import Reach
from hoplab.config.keys import BOOKKEEPING_KEYS, Config, without
from hoplab.config.user_code import UserCode, fingerprints_of, targets_in, user_code
from hoplab.errors import HoplabError
from hoplab.hashing import digest
from hoplab.models.calling import uncompiled
from hoplab.run_files import BEST_CHECKPOINT, CODE_FOLDER
from hoplab.runs.identity import fingerprints
from hoplab.runs.job import Job
from hoplab.runs.record import Record
from hoplab.tasks import Task
from hoplab.training.checkpoints import load_weights

# How far a loss may move by rounding alone, as between a GPU and a CPU.
_ROUNDING, _HALF_PRECISION_ROUNDING = 2e-4, 2e-2


def code_of(config: Config, task: Task, model: Any = None) -> UserCode:
    """The user's code that `config` names, and that of a `model` which was given in Python."""
    given = [] if model is None else [type(part) for part in task.modules()]
    if model is not None and not isinstance(model, nn.Module):
        given.append(model if hasattr(model, "__qualname__") else type(model))
    return user_code(targets_in(without(config, BOOKKEEPING_KEYS)), dict.fromkeys(given))


def code_to_predict(config: Config, task: Task, model: Any = None) -> UserCode:
    """Without the source of the data, and what only training needs."""
    transforms = [config["data"][key] for key in ("pre_transform", "transform")]
    return code_of({"model": config["model"], "task": config["task"], "data": transforms}, task, model)


def identify_job(job: Job, task: Task) -> dict[str, str]:
    source, split = task.datamodule.source, task.datamodule.split
    of_data = {"data": source.fingerprint, "protocol": split.protocol, "split": split.fingerprint}
    of_code: list[Any] = [fingerprints_of(code_of(job.config, task, job.model))]
    inputs: list[Any] = [source.names_fingerprint]
    if isinstance(job.model, nn.Module):
        of_code.append(_structure(uncompiled(job.model)))
        inputs += [
            entry.detach().cpu().to_dense().double()
            for entry in (*job.model.parameters(), *job.model.buffers())
        ]
    if (start := job.config["init_from"]) and (path := Path(start).expanduser() / BEST_CHECKPOINT).exists():
        inputs.append(file_checksum(path))
    return fingerprints(job, of_data, of_code, digest(*inputs))


def check_code(
    code: UserCode, folder: Path, record: Record, task: Task, weights: Mapping[str, Any], loss: float | None
) -> str | None:
    """If the code differs from the run's, refuse it unless it gives the `loss` that `weights` had.

    Returns what to tell the user.
    """
    current, recorded = fingerprints_of(code), record.code
    changed = ", ".join(name for name in current if (recorded or {}).get(name) != current[name])
    if not changed or (loss is None and recorded is None):
        return None
    if loss is None:
        return f"{changed} has changed since {folder} was started."
    trial = copy.deepcopy(task)
    load_weights(trial, weights, folder)
    found, is_half = validation_loss(trial), "16" in str(record.config["trainer"]["precision"])
    is_same = math.isclose(
        found, loss, rel_tol=_HALF_PRECISION_ROUNDING if is_half else _ROUNDING, abs_tol=1e-6
    )
    effect = f"its best weights now have a validation loss of {found:.6g}, not {loss:.6g}"
    if recorded is None:  # an earlier release kept no source, and its runs always open
        return None if is_same else f"{changed} may have changed since {folder} was trained: {effect}."
    if is_same:
        return f"{changed} has changed since {folder} was trained, but gives the same validation loss."
    kept = shlex.quote(str(folder / CODE_FOLDER))
    raise HoplabError(
        f"{changed} has changed since {folder} was trained: {effect}. Undo the change, or train again. "
        f"The source as it was is in {kept}; to run that, put PYTHONPATH={kept} before the command."
    )


@torch.no_grad()
def validation_loss(task: Task) -> float:
    task.eval()
    parts = [(float(task.summed_loss(task(batch), batch.y)), len(batch.y)) for batch in task.batches("val")]
    return sum(loss for loss, _ in parts) / sum(count for _, count in parts)


def _structure(model: nn.Module) -> list[Any]:
    """Its parts, with the options that each was built with."""
    options = [
        {name: value for name, value in vars(part).items() if name[0] != "_" and name != "training"}
        for part in model.modules()
    ]
    return [repr(model), Reach("__main__").describe(options)]
