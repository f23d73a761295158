"""Adding a picture to the W&B run of a finished run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hoplab.errors import HoplabError
from hoplab.run_files import HISTORY_FILE
from hoplab.runs.integrity import require_unchanged
from hoplab.runs.record import Record, read_history
from hoplab.training.tracking import Tracker


def require_wandb_run(record: Record) -> None:
    if not record.wandb:
        raise HoplabError("The run was trained with W&B disabled, so it has no W&B run. Leave out --wandb.")
    if record.status == "running":
        raise HoplabError("The run has not ended, and W&B takes one writer at a time. Wait, or resume it.")


def log_picture(record: Record, folder: Path, name: str, picture: Path, caption: str) -> str:
    """Open the W&B run again, and close it as it was. Returns where the picture went."""
    import wandb

    logged = record.wandb
    assert logged is not None
    options = record.config["wandb"] | {
        "project": logged["project"],
        "entity": logged["entity"] or None,
        # A run that still waits for `wandb sync` must not be started on the server without its history.
        "mode": "auto" if logged["mode"] == "online" else "offline",
        "log_checkpoint": False,
    }
    again = replace(record, config=record.config | {"wandb": options})
    tracker = Tracker(again, _wandb_home(folder.resolve(), logged["id"]), keeps_id=True)
    if tracker.run and tracker.run.offline:  # its steps begin at 0, and take the place of the earlier log's
        require_unchanged(folder, record, HISTORY_FILE)
        for earlier in read_history(folder):
            tracker.log(earlier)
    row: dict[str, Any] = {name: wandb.Image(str(picture), caption=caption)}
    tracker.log(row | {"epoch": record.epochs - 1})  # or the summary would go back to epoch 0
    tracker.finish(folder, exit_code=int(record.status not in ("finished", "pruned")))
    if (tracker.notice or "").startswith("W&B failed"):
        raise HoplabError(tracker.notice)
    if tracker.run is None:
        raise HoplabError("W&B is disabled, so the picture was not logged. Unset WANDB_MODE.")
    return tracker.notice or f"W&B: {(again.wandb or {})['url']}"


def _wandb_home(folder: Path, run_id: str) -> Path:
    """Beside the run's first log, so that one `wandb sync` uploads both. Never inside the run."""
    for parent in folder.parents:
        if (parent / "wandb").is_dir() and any(
            log.name.endswith(run_id) for log in (parent / "wandb").iterdir()
        ):
            return parent
    return folder.parent
