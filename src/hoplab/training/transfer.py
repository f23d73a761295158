"""`init_from=RUN`: starting from another run's backbone."""

from pathlib import Path

from torch import is_tensor

from hoplab.errors import HoplabError
from hoplab.runs.record import Record, read_stored_record
from hoplab.tasks import Task
from hoplab.training.checkpoints import read_checkpoint

_PREFIX = "encoder."


def start_from_run(task: Task, folder: Path) -> str:
    """Copy every weight of the backbone that has the same name and shape, and say which were not."""
    record = read_stored_record(folder)
    _refuse_leak(task, record, folder)
    stored = read_checkpoint(folder, record)["state_dict"]
    theirs = {key.removeprefix(_PREFIX): value for key, value in stored.items() if key.startswith(_PREFIX)}
    own = task.encoder.state_dict()
    fitting = {
        key: theirs[key]
        for key, value in own.items()
        if is_tensor(value) and is_tensor(theirs.get(key)) and theirs[key].shape == value.shape
    }
    if not any(value.dim() > 1 for value in fitting.values()):
        raise HoplabError(
            f"No layer of {folder} fits this model. Use its model options, and data with the same features."
        )
    task.encoder.load_state_dict(fitting, strict=False)
    note = f"Started from {len(fitting)} of the backbone's {len(own)} tensors in {folder}."
    if fresh := [key for key in own if key not in fitting]:
        note += f" These have another name or shape there, and start anew: {', '.join(fresh)}."
    return note


def _refuse_leak(task: Task, record: Record, folder: Path) -> None:
    """On the same data, the other run must not have learned what this one holds out."""
    source, split, level = task.datamodule.source, task.datamodule.split, record.target.get("level")
    if record.fingerprints.get("data") != source.fingerprint:
        return
    is_other_split = level == task.level != "embed" and record.fingerprints.get("split") != split.fingerprint
    if is_other_split or (level, task.level) == ("embed", "link"):
        raise HoplabError(
            f"{folder} was trained on {task.unit} that this run holds out, so the scores would be too high. "
            "Start from a run with the same task and split, or from one on other data."
        )
