"""A copy of a run that predicts on new data, and holds none of the rows that it was trained on."""

import copy
import shutil
import sys
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from hoplab.checksums import checksums_of
from hoplab.config.user_code import SCRIPT, fingerprints_of
from hoplab.console import printable
from hoplab.data.label_inputs import without_known_labels
from hoplab.errors import HoplabError
from hoplab.inference.applied import Applied
from hoplab.inference.blueprints import NoPlainForm
from hoplab.inference.new_data import prepare_new
from hoplab.inference.plain_export import write_plain_module
from hoplab.inference.predictions import label_scores
from hoplab.inference.stand_in import NODES, fitted_on, stand_in_for, task_on_stand_in
from hoplab.run_files import BEST_CHECKPOINT, HISTORY_FILE, run_around
from hoplab.runs.integrity import require_unchanged
from hoplab.runs.sharing import without_paths
from hoplab.tasks import SupervisedTask
from hoplab.training.checkpoints import load_weights, write_checkpoint
from hoplab.training.provenance import code_to_predict, validation_loss
from hoplab.training.run_folder import store_code, store_data
from hoplab.training.seeding import seed_globally


def export(run: Applied, folder: Path) -> None:
    check_export_folder(folder)
    if run.record.is_export:
        raise HoplabError(f"{run.folder} is an export already. Copy the folder.")
    scratch = folder.resolve().with_name(f".{folder.resolve().name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        scratch.mkdir(parents=True)
        notices = [_cost_of_no_labels(run), _add_plain_module(run, scratch)]
        _write(run, scratch)
        scratch.replace(folder.resolve())
    except OSError as error:
        raise HoplabError(f"Cannot write {folder} ({error.strerror}). Give another folder with -o.") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for notice in filter(None, notices):
        print(printable(notice), file=sys.stderr)


def check_export_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HoplabError(f"{folder} exists already. Give a new or empty folder with -o.")
    if run := run_around(folder.resolve()):
        raise HoplabError(f"{folder} is within the run {run}. Give another folder with -o.")


def _cost_of_no_labels(run: Applied) -> str | None:
    """The training labels are rows of the data, so an export leaves them out."""
    training, task = run.training, run.task
    if not training.setup.reads_labels or training.dataset.known_labels is None or training.source.is_shipped:
        return None
    assert isinstance(task, SupervisedTask)
    blind = prepare_new(training.source, replace(training, dataset=without_known_labels(training.dataset)))
    with torch.no_grad():
        scores = label_scores(task.on(replace(training, dataset=blind)), training.split.val)
    key = f"val/{run.record.metric}"
    return (
        "The model reads nearby labels, and the export has none, so give it data with those that are known. "
        f"With none, {key} is {scores[run.record.metric]:.4f}, not {run.record.metrics[key]:.4f}."
    )


def _add_plain_module(run: Applied, folder: Path) -> str | None:
    """Returns what to tell the user if there is none."""
    try:
        write_plain_module(run.task, folder)
    except NoPlainForm as reason:
        return f"The export has no plain module: {reason}. It still loads with hoplab."
    return None


def _write(run: Applied, folder: Path) -> None:
    record = without_paths(run.record, run.folder)
    checkpoint = {"epoch": record.best_epoch, "state_dict": run.weights, "config": record.config}
    if not run.training.source.is_shipped:
        checkpoint["stand_in"] = _store_stand_in(run, folder)
    write_checkpoint(folder / BEST_CHECKPOINT, checkpoint)
    # The code that read the data may hold some, and so may the script that gave the model.
    code = code_to_predict(run.config, run.task, run.model)
    store_code({name: source for name, source in code.items() if name != SCRIPT}, folder)
    if (run.folder / HISTORY_FILE).exists():
        require_unchanged(run.folder, run.record, HISTORY_FILE)
        shutil.copyfile(run.folder / HISTORY_FILE, folder / HISTORY_FILE)
    files = checksums_of(folder, filter(Path.is_file, folder.rglob("*")))
    private: dict[str, Any] = dict.fromkeys(["git", "wandb", "slurm_job", "error"])
    replace(record, is_export=True, files=files, code=fingerprints_of(code), **private).write(folder)


def _store_stand_in(run: Applied, folder: Path) -> dict[str, Any]:
    """Returns what the checkpoint needs beside it, with a loss by which changed code shows."""
    fitted = fitted_on(run.training)
    for num_nodes in (NODES, run.training.source.num_nodes):  # a model may have a weight for each node
        seed_globally(0)
        stand_in = stand_in_for(run.training, num_nodes)
        task = task_on_stand_in(run.config, stand_in, fitted, copy.deepcopy(run.model))
        shapes = {name: weight.shape for name, weight in task.state_dict().items() if torch.is_tensor(weight)}
        if all(run.weights[name].shape == shape for name, shape in shapes.items() if name in run.weights):
            load_weights(task, run.weights, run.folder)
            store_data(stand_in, folder)
            return fitted | {"loss": validation_loss(task)}
        if run.training.source.is_collection:
            break
    raise HoplabError(
        "The model's shape follows from the rows of its data, so it cannot be built without them."
    )
