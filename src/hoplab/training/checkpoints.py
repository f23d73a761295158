"""Checkpoint files: tensors and plain values only, so that loading one runs no code."""

import io
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from lightning_utilities import apply_to_collection
from pytorch_lightning.plugins.io import TorchCheckpointIO
from torch import Tensor, nn

from hoplab.errors import HoplabError
from hoplab.files import write_atomically
from hoplab.run_files import BEST_CHECKPOINT, CODE_FOLDER
from hoplab.runs.integrity import require_unchanged
from hoplab.runs.migrations import migrate_config
from hoplab.runs.record import FORMAT, Record

Checkpoint = dict[str, Any]
# The name under which the Trainer saves and loads `last.ckpt`.
OWN_CHECKPOINT = "hoplab-run"
# What resuming cannot change.
_FIXED_KEYS = ("seed", "model", "data", "task", "optimizer")


def write_checkpoint(path: Path, content: Checkpoint) -> None:
    # Through memory, so that a full disk is an OSError and not an error of torch's zip writer.
    buffer = io.BytesIO()
    # On the CPU, so that a machine without a GPU can load it.
    torch.save({"format": FORMAT, **apply_to_collection(content, Tensor, Tensor.cpu)}, buffer)
    write_atomically(path, buffer.getvalue())


def read_checkpoint(folder: Path, record: Record, name: str = BEST_CHECKPOINT) -> Checkpoint:
    """A checkpoint that is whole, and is the one that the record describes."""
    require_unchanged(folder, record, name)
    content = _read(folder / name)
    if any(content["config"].get(key) != record.config.get(key) for key in _FIXED_KEYS):
        raise HoplabError(f"{folder / name} is of another run. Restore the run's own, or train again.")
    if name == BEST_CHECKPOINT and content["epoch"] != record.best_epoch:
        raise HoplabError(
            f"{folder / name} is of epoch {content['epoch']}, and the record of epoch {record.best_epoch}. "
            f"If the run is still saving, try again. If it was killed, finish it with resume={folder}."
        )
    return content


def load_weights(task: nn.Module, weights: Mapping[str, Any], folder: Path) -> None:
    if any(getattr(weight, "dtype", None) == torch.float64 for weight in weights.values()):
        task.double()
    try:
        task.load_state_dict(weights)
    except RuntimeError:
        raise HoplabError(
            f"The weights in {folder} do not fit its model, whose code has changed. Use the source in its "
            f"{CODE_FOLDER} folder, and the versions in its result.json."
        ) from None


def _read(path: Path) -> Checkpoint:
    if not path.exists():
        raise HoplabError(f"{path} is missing. Train again with trainer.enable_checkpointing=true.")
    try:
        # torch writes a CRC for each part, and does not check it.
        with path.open("rb") as file:
            is_whole = zipfile.ZipFile(file).testzip() is None
            file.seek(0)
            content = torch.load(file, map_location="cpu", weights_only=True) if is_whole else None
    except PermissionError:
        raise
    except Exception:  # damage can raise nearly anything in the two readers
        content = None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise HoplabError(
            f"{path} is damaged, or is not a hoplab checkpoint. Restore it, or remove it to start over."
        )
    if content["format"] > FORMAT:
        raise HoplabError(f"{path} has format {content['format']}. Upgrade hoplab to read it.")
    if content["format"] < FORMAT:
        return _from_format_1(content)
    return content | {"config": migrate_config(content["config"], FORMAT)}


class RunCheckpointIO(TorchCheckpointIO):
    """Hands the run's own checkpoint to and from the recorder, since only rank 0 sees the run's folder."""

    def __init__(self) -> None:
        self.write: Callable[[Checkpoint], None] | None = None
        self.start_from: Checkpoint | None = None

    def save_checkpoint(self, checkpoint: Checkpoint, path: Any, storage_options: Any = None) -> None:
        if path != OWN_CHECKPOINT:
            return super().save_checkpoint(checkpoint, path, storage_options)
        checkpoint.pop("hyper_parameters", None)  # they may hold any object, and the config has them all
        loop = checkpoint["loops"]["fit_loop"]
        loop["epoch_progress"] = _epochs_done(checkpoint["epoch"] + 1)
        batches = loop["epoch_loop.batch_progress"]
        batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)
        if self.write:
            self.write(checkpoint)

    def load_checkpoint(self, path: Any, *arguments: Any, **options: Any) -> Checkpoint:
        if path == OWN_CHECKPOINT and self.start_from:
            return self.start_from
        return super().load_checkpoint(path, *arguments, **options)


def _epochs_done(count: int) -> dict[str, dict[str, int]]:
    """From an epoch's end, Lightning may repeat or skip a validation. From the next start it does not."""
    progress = dict.fromkeys(["ready", "started", "processed", "completed"], count)
    return {"total": progress, "current": dict(progress)}


def _from_format_1(old: Checkpoint) -> Checkpoint:
    """Its `last.ckpt` was not in Lightning's layout."""
    new = {key: old[key] for key in ("epoch", "state_dict")}
    new |= {"format": FORMAT, "config": migrate_config(old["config"], 1)}
    if "state" not in old:
        return new
    state, schedule, optimizer = old["state"], old["schedule"], old["optimizer"]
    for moments in optimizer["state"].values():
        # Weights were stored by columns, and a fused optimizer reads its state in the weights' order.
        moments.update(
            {name: value.contiguous() for name, value in moments.items() if torch.is_tensor(value)}
        )
    best, is_plateau = state["best"], schedule is not None and "num_bad_epochs" in schedule
    steps = {"ready": old["global_step"], "started": old["global_step"], "completed": old["global_step"]}
    counts = {"total": steps, "current": dict.fromkeys(steps, 0)}
    loop = {
        "epoch_progress": _epochs_done(old["epoch"] + 1),
        "epoch_loop.state_dict": {"_batches_that_stepped": old["global_step"]},
        "epoch_loop.automatic_optimization.optim_progress": {
            "optimizer": {"step": counts, "zero_grad": counts}
        },
    }
    callbacks = {
        "hoplab.History": {"rows": state["history"]},
        "hoplab.BestWeights": {
            "row": best,
            "weights": state["best_weights"],
            "confusion": old["best_confusion"],
        },
        "hoplab.Patience": {"best": best and best[state["monitor"]], "stale": state["stale_validations"]},
    }
    return {
        **new,
        "pytorch-lightning_version": "2.6.0",
        "global_step": old["global_step"],
        "loops": {"fit_loop": loop},
        "callbacks": callbacks | ({"hoplab.Plateau": schedule} if is_plateau else {}),
        "optimizer_states": [optimizer],
        "lr_schedulers": [] if schedule is None or is_plateau else [schedule],
        **({"MixedPrecision": old["precision"]} if old["precision"] else {}),
    }
