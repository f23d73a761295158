"""Writing a run down as it goes: its record, history, checkpoints and W&B run. Only rank 0 has one."""

import time
import traceback
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import torch

from hoplab.checksums import checksums_of
from hoplab.config.keys import setting
from hoplab.config.user_code import fingerprints_of
from hoplab.errors import describe
from hoplab.files import write_atomically
from hoplab.hashing import digest
from hoplab.machine import peak_memory
from hoplab.metric_info import MetricInfo
from hoplab.run_files import BEST_CHECKPOINT, DATA_FILES, ERROR_FILE, HISTORY_FILE, LAST_CHECKPOINT
from hoplab.runs.environment import git_state, library_versions, now, slurm_job
from hoplab.runs.folders import Claim
from hoplab.runs.job import Job
from hoplab.runs.record import Record, Row, Status, write_history
from hoplab.training.checkpoints import Checkpoint, write_checkpoint
from hoplab.training.comparing import baseline_scores
from hoplab.training.monitor import choose_metric
from hoplab.training.provenance import code_of
from hoplab.training.run_folder import store_code, store_data
from hoplab.training.tracking import Tracker
from hoplab.training.trainer import Training

_CHANGING_FILES = (HISTORY_FILE, BEST_CHECKPOINT, LAST_CHECKPOINT)


def describe_run(
    job: Job, training: Training, fingerprints: dict[str, str], device: str, notes: list[str]
) -> Record:
    task = training.task
    split, target = task.datamodule.split, task.datamodule.target
    shared = digest(setting(job.config), fingerprints["data"], fingerprints["code"])
    return Record(
        status="running",
        config=job.config,
        name=job.name,
        group=f"{job.subject}-{shared[:8]}",
        metric=choose_metric(job.config, task),
        monitor=training.monitor.name,
        metric_info={name: asdict(info) for name, info in task.metrics.items()},
        target={
            "level": getattr(task, "level", None),
            "kind": target.kind if target else None,
            "positive": target.positive_class if target else None,
        },
        notes=notes,
        chosen=list(job.chosen.overrides),
        parameters=sum(parameter.numel() for parameter in task.parameters()),
        split={"kind": split.kind, "fold": split.fold, "folds": split.folds, **split.sizes},
        fingerprints=fingerprints,
        command=job.command,
        search=job.search,
        selection=job.selection,
        directory=str(Path.cwd()),
        slurm_job=slurm_job(),
        versions=library_versions(),
        git=git_state(),
        device=device,
        started=now(),
    )


class Recorder:
    def __init__(
        self, job: Job, claim: Claim, record: Record, training: Training, start_from: Checkpoint | None
    ) -> None:
        self.job, self.folder, self.record, self.training = job, claim.folder, record, training
        self.start_from, self._code = start_from, code_of(job.config, training.task, job.model)
        record.code = fingerprints_of(self._code)
        self._continue(claim)
        # Checkpoints that are there already are kept current, or they would fall behind the record.
        self._saves = (
            job.config["trainer"]["enable_checkpointing"] or (self.folder / LAST_CHECKPOINT).exists()
        )
        if self._saves and not job.config["trainer"]["enable_checkpointing"]:
            record.notes.append("The run has checkpoints, so it goes on writing them.")
        self._clock_zero = time.perf_counter() - record.seconds.get("total", 0.0)
        self.tracker: Tracker | None = None
        self._final_metrics: Row = {}
        training.checkpoints.start_from, training.checkpoints.write = self.start_from, self.save
        training.history.listeners.append(self.log)
        training.logger.folder = str(self.folder)
        if self.start_from:  # the record keeps these, even if the run fails before Lightning restores them
            for callback in (training.history, training.best):
                callback.load_state_dict(self.start_from["callbacks"][callback.state_key])

    def start(self) -> None:
        source, history = self.training.task.datamodule.source, self.training.history
        kept = [] if source.is_shipped else [store_data(source, self.folder)]
        kept += store_code(self._code, self.folder, len(history.rows))
        self.record.files = checksums_of(self.folder, kept)
        self._write_best()
        self._write_progress()
        for stale in {self.folder / ERROR_FILE, *self.folder.glob(DATA_FILES)} - {*kept}:
            stale.unlink(missing_ok=True)
        if self.job.ticket:
            write_atomically(self.job.ticket, str(self.folder))
        self.tracker = Tracker(self.record, self.job.out)
        self.training.logger.wandb_run = self.tracker.run
        for row in history.rows[self.tracker.epochs_sent :]:
            self.log(row)
        if self.record.wandb:
            self.record.write(self.folder)

    def log(self, row: Row) -> None:
        if self.tracker:
            self.tracker.log(row)

    def save(self, checkpoint: Checkpoint) -> None:
        """`last.ckpt` goes first and is all that resuming reads, so a kill between files loses nothing."""
        if self._saves:
            write_checkpoint(self.folder / LAST_CHECKPOINT, checkpoint | {"config": self.job.config})
            self._write_best()
        self._write_progress()

    def compare(self) -> None:
        """Score the baselines, on the test items only if the model is tested."""
        if self.job.config["baselines"]:
            stages = ["val", "test"] if self.job.config["test"] else ["val"]
            self.record.baselines = baseline_scores(
                self.training.task, stages, self.record.fingerprints["code"]
            )

    def end(self, status: Status, exit_code: int = 0) -> None:
        """The local record is complete before W&B, which may be slow, is told."""
        try:
            self._note_results(is_tested=status == "finished" and self.job.config["test"])
            self._complete_checkpoints()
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

    def _continue(self, claim: Claim) -> None:
        earlier, record = claim.earlier, self.record
        if earlier is None:
            return
        if claim.earlier_folder == claim.folder:
            record.wandb = earlier.wandb
            record.files = {
                name: known for name, known in earlier.files.items() if name not in _CHANGING_FILES
            }
        if self.start_from is None:
            return
        record.started, record.seconds, record.chosen = earlier.started, earlier.seconds, earlier.chosen
        record.notes = list(dict.fromkeys([*earlier.notes, *record.notes]))
        for part in ("job", "code"):
            if earlier.fingerprints.get(part, record.fingerprints[part]) != record.fingerprints[part]:
                # Trained partly under other options or code, it must not pass for a clean run of either.
                record.fingerprints[part] = digest(earlier.fingerprints[part], record.fingerprints[part])

    def _note_results(self, is_tested: bool) -> None:
        task = self.training.task
        self._final_metrics = task.results if is_tested else {}
        matrix, target = (
            task.confusion if is_tested else self.training.best.confusion,
            task.datamodule.dataset.target,
        )
        if matrix is not None and target:
            stage = "test" if is_tested else "val"
            self.record.confusion = {"split": stage, "classes": target.class_names, "matrix": matrix.tolist()}

    def _complete_checkpoints(self) -> None:
        """A resumed run that had no epoch left has not saved, and the last validation may follow the save."""
        if self._saves and self.start_from and not (self.folder / LAST_CHECKPOINT).exists():
            write_checkpoint(self.folder / LAST_CHECKPOINT, self.start_from)
        self._write_best()

    def _write_best(self) -> None:
        if self._saves and (best := self.training.best).row:
            content = {"epoch": best.epoch, "state_dict": best.weights, "config": self.job.config}
            write_checkpoint(self.folder / BEST_CHECKPOINT, content)
        else:
            (self.folder / BEST_CHECKPOINT).unlink(missing_ok=True)

    def _write_progress(self) -> None:
        record, history, best = self.record, self.training.history, self.training.best
        record.epochs, record.best_epoch = len(history.rows), best.epoch
        record.metrics = best.metrics | self._final_metrics
        for name in record.metrics:  # those that the user logs
            is_better = name != record.monitor or self.training.monitor.sign > 0
            record.metric_info.setdefault(name.partition("/")[2] or name, asdict(MetricInfo(is_better)))
        record.seconds = {"total": round(time.perf_counter() - self._clock_zero, 3), "train": history.seconds}
        record.peak_memory_mb = {"host": round(peak_memory() / 2**20, 1)}
        if torch.cuda.is_initialized():
            record.peak_memory_mb["device"] = round(torch.cuda.max_memory_allocated() / 2**20, 1)
        write_history(self.folder, history.rows)
        if record.status != "running":  # until then, a kill between two files would look like damage
            record.files |= checksums_of(
                self.folder, filter(Path.exists, map(self.folder.joinpath, _CHANGING_FILES))
            )
        record.write(self.folder)
