"""Writing a run down as it goes: its record, history, checkpoints and W&B run. Only rank 0 has one."""

import time
import traceback
from contextlib import suppress

import torch

from hoplab.config.keys import setting
from hoplab.errors import describe
from hoplab.files import write_atomically
from hoplab.hashing import digest
from hoplab.machine import peak_memory
from hoplab.runs.environment import git_state, library_versions, now
from hoplab.runs.folders import Claim
from hoplab.runs.job import Job
from hoplab.runs.record import BEST_CHECKPOINT, LAST_CHECKPOINT, Record, Status, write_history
from hoplab.tasks import Task
from hoplab.training.checkpoints import Checkpoint, read_checkpoint, write_checkpoint
from hoplab.training.state import Row, State
from hoplab.training.tracking import Tracker

ERROR_FILE = "error.log"
MAX_CONFUSION_CLASSES = 200


def describe_run(
    job: Job, task: Task, fingerprints: dict[str, str], metric: str, monitor: str, device: str
) -> Record:
    split = task.problem.split
    shared = digest(setting(job.config), fingerprints["data"], fingerprints["code"])
    return Record(
        status="running",
        config=job.config,
        name=job.name,
        group=f"{job.subject}-{shared[:8]}",
        metric=metric,
        monitor=monitor,
        parameters=sum(parameter.numel() for parameter in task.parameters()),
        split={"kind": split.kind, "fold": split.fold, "folds": split.folds, **split.sizes},
        fingerprints=fingerprints,
        command=job.command,
        search=job.search,
        versions=library_versions(),
        git=git_state(),
        device=device,
        started=now(),
    )


class Recorder:
    def __init__(self, job: Job, claim: Claim, record: Record, state: State) -> None:
        self.job, self.folder, self.record, self.state = job, claim.folder, record, state
        self.start_from = self._continue(claim)
        self._clock_zero = time.perf_counter() - record.seconds.get("total", 0.0)
        self.tracker: Tracker | None = None
        self._final_metrics: Row = {}

    def start(self) -> None:
        self.record.write(self.folder)
        (self.folder / ERROR_FILE).unlink(missing_ok=True)
        if self.job.ticket:
            write_atomically(self.job.ticket, str(self.folder))
        is_new_in_wandb = self.record.wandb is None
        self.tracker = Tracker(self.record, self.job.out)
        if self.start_from and is_new_in_wandb:
            for row in self.start_from["state"]["history"]:
                self.log(row)
        if self.record.wandb:
            self.record.write(self.folder)

    def log(self, row: Row) -> None:
        if self.tracker:
            self.tracker.log(row)

    def save(self, checkpoint: Checkpoint) -> None:
        """`last.ckpt` goes first and is all that resuming reads, so a kill between files loses nothing."""
        if self.job.config["trainer"]["enable_checkpointing"]:
            write_checkpoint(self.folder / LAST_CHECKPOINT, checkpoint | {"config": self.job.config})
            self._write_best()
        self._write_progress()

    def note_test(self, metrics: Row) -> None:
        self._final_metrics = metrics

    def note_confusion(self, matrix: torch.Tensor | None, classes: list[str], stage: str) -> None:
        if matrix is not None and len(classes) <= MAX_CONFUSION_CLASSES:
            self.record.confusion = {"split": stage, "classes": classes, "matrix": matrix.tolist()}

    def end(self, status: Status, exit_code: int = 0) -> None:
        """The local record is complete before W&B, which may be slow, is told."""
        try:
            if (
                status == "finished"
                and self.start_from
                and self.job.config["trainer"]["enable_checkpointing"]
            ):
                self._complete_checkpoints(self.start_from)
            self.record.status, self.record.ended = status, now()
            self._write_progress()
        except OSError:
            self.record.status, exit_code = "failed", 1
            raise
        finally:
            if self.tracker:
                self.tracker.finish(self.folder, exit_code)

    def fail(self, error: BaseException) -> None:
        self.record.error = describe(error)
        # On a full disk even this may fail. The record then reads as interrupted, since its lock is free.
        with suppress(OSError):
            self.end("failed", exit_code=1)
            write_atomically(self.folder / ERROR_FILE, "".join(traceback.format_exception(error)))

    def _continue(self, claim: Claim) -> Checkpoint | None:
        earlier, record = claim.earlier, self.record
        if earlier is None or claim.earlier_folder is None:
            return None
        if earlier.fingerprints.get("job", record.fingerprints["job"]) != record.fingerprints["job"]:
            # Trained partly under other options or code, it must not pass for a clean run of either.
            record.fingerprints["job"] = digest(earlier.fingerprints["job"], record.fingerprints["job"])
        record.started, record.seconds = earlier.started, earlier.seconds
        if claim.earlier_folder == claim.folder:
            record.wandb = earlier.wandb
        last = claim.earlier_folder / LAST_CHECKPOINT
        return read_checkpoint(last) if last.exists() else None

    def _complete_checkpoints(self, start_from: Checkpoint) -> None:
        """A resumed run that had no epoch left to train has not saved."""
        if not (self.folder / LAST_CHECKPOINT).exists():
            write_checkpoint(self.folder / LAST_CHECKPOINT, start_from)
        self._write_best()

    def _write_best(self) -> None:
        if self.state.best:
            best = {
                "epoch": self.state.best_epoch,
                "state_dict": self.state.best_weights,
                "config": self.job.config,
            }
            write_checkpoint(self.folder / BEST_CHECKPOINT, best)

    def _write_progress(self) -> None:
        record, state = self.record, self.state
        record.epochs, record.best_epoch = len(state.history), state.best_epoch
        record.metrics = state.best_metrics | self._final_metrics
        record.seconds = {"total": round(time.perf_counter() - self._clock_zero, 3), "train": state.seconds}
        record.peak_memory_mb = {"host": round(peak_memory() / 2**20, 1)}
        if torch.cuda.is_initialized():
            record.peak_memory_mb["device"] = round(torch.cuda.max_memory_allocated() / 2**20, 1)
        write_history(self.folder, state.history)
        record.write(self.folder)
