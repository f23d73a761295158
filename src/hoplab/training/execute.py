"""One run, in this process: alone, or as one rank of several."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.exceptions import SIGTERMException

from hoplab.console import console, printable
from hoplab.errors import HoplabError, OutOfMemory
from hoplab.locks import LOCK_FILE
from hoplab.machine import reset_peak_memory
from hoplab.run_files import LAST_CHECKPOINT
from hoplab.runs.folders import ENDED, Claim, claim_folder, find_ended
from hoplab.runs.job import Job, Run
from hoplab.runs.record import Status
from hoplab.tasks import Task
from hoplab.training.assemble import task_for
from hoplab.training.callbacks.best import BestWeights
from hoplab.training.checkpoints import Checkpoint, read_checkpoint
from hoplab.training.describing import choices_made, introduction
from hoplab.training.devices import Devices, choose_devices
from hoplab.training.memory import within_memory
from hoplab.training.progress import epoch_progress, resume_command
from hoplab.training.provenance import check_code, code_of, identify_job
from hoplab.training.recorder import Recorder, describe_run
from hoplab.training.safe_loading import is_safe_to_resume
from hoplab.training.sourcing import load_source
from hoplab.training.stopping import Interrupted
from hoplab.training.trainer import Training, set_threads
from hoplab.training.transfer import start_from_run


def execute(job: Job) -> Run | None:
    """Train, select and test. Rank 0 returns the run, and other ranks nothing."""
    reset_peak_memory()
    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
    config = job.config
    devices = choose_devices(config["trainer"])
    source = load_source(job)
    with within_memory(job, source, devices):
        task = task_for(config, source, job.model)
    set_threads(config["threads"], task, config["model"]["hidden_channels"])
    training = Training(config, devices, task)
    notes = choices_made(job, training, devices)
    if config["init_from"] and not (config["resume"] and Path(config["resume"], LAST_CHECKPOINT).exists()):
        notes.append(start_from_run(task, Path(config["init_from"]).expanduser()))
    trainer = training.trainer
    if devices.total > 1:
        # The ranks meet before training, so that only rank 0 needs to see the run's folder.
        trainer.strategy.connect(task)
        trainer.strategy.setup_environment()
    try:
        if trainer.is_global_zero:
            return _lead(job, devices, training, notes)
        _follow(job, devices, training)
        return None
    except BaseException:
        # Under NCCL, an orderly end would wait for ever for ranks that are in a collective.
        if devices.total > 1 and (group := torch.distributed.group.WORLD):
            group.abort()
        raise
    finally:
        if devices.total > 1 and torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


def _lead(job: Job, devices: Devices, training: Training, notes: list[str]) -> Run:
    task, config, strategy = training.task, job.config, training.trainer.strategy
    prints = identify_job(job, task)
    with ExitStack() as stack:
        ended = find_ended(job, prints["job"]) if job.in_sweep else None
        if not ended:
            claim = claim_folder(job, prints)
            stack.callback(claim.lock.release)
            if claim.earlier and claim.earlier_folder == claim.folder and claim.earlier.status in ENDED:
                ended = claim.folder, claim.earlier
        if ended:
            strategy.broadcast({"skip": True})
            return Run(*ended, skipped=True)

        stack.callback(_remove_if_unused, claim)
        start_from = _last_save(job, claim, task, notes)
        record = describe_run(job, training, prints, devices.describe(), notes)
        recorder = Recorder(job, claim, record, training, start_from)
        strategy.broadcast({"skip": False, "start_from": recorder.start_from})
        training.halting.should_prune = job.should_prune
        if not job.in_sweep:
            for line in [*introduction(task, config["data"]["name"]), *record.notes]:
                console.print(printable(line))
            if config["trainer"]["enable_progress_bar"] and not training.has_progress_bar:
                bar = epoch_progress(job.name, config["trainer"]["max_epochs"], record.monitor)
                training.history.listeners.append(stack.enter_context(bar))
        stack.enter_context(training.halting.stop.listening())
        _record_training(job, devices, training, recorder)
        notice = recorder.tracker.notice if recorder.tracker else None
        signal = training.halting.stop.signal
        needs_trust = record.status == "interrupted" and not is_safe_to_resume(config)
        return Run(
            claim.folder,
            record,
            resumed=bool(start_from),
            signal=signal,
            notice=notice,
            needs_trust=needs_trust,
        )


def _last_save(job: Job, claim: Claim, task: Task, notes: list[str]) -> Checkpoint | None:
    """What to go on from, if it is whole and the code still fits it."""
    folder, earlier = claim.earlier_folder, claim.earlier
    if folder is None or earlier is None:
        return None
    if not (folder / LAST_CHECKPOINT).exists():
        if earlier.epochs:
            notes.append(f"{folder} has no {LAST_CHECKPOINT}, so training starts again from epoch 0.")
        return None
    checkpoint = read_checkpoint(folder, earlier, LAST_CHECKPOINT)
    best = checkpoint["callbacks"][BestWeights.state_key]
    code, loss = code_of(job.config, task, job.model), best["row"] and best["row"]["val/loss"]
    if note := check_code(code, folder, earlier, task, best["weights"], loss):
        notes.append(note)
    return checkpoint


def _remove_if_unused(claim: Claim) -> None:
    """A refused run leaves no empty folder behind."""
    if [path.name for path in claim.folder.iterdir()] == [LOCK_FILE] and claim.earlier:
        shutil.rmtree(claim.folder, ignore_errors=True)


def _record_training(job: Job, devices: Devices, training: Training, recorder: Recorder) -> None:
    datamodule, stop = training.task.datamodule, training.halting.stop
    status: Status
    try:
        try:
            recorder.start()
            with within_memory(job, datamodule.dataset, devices):
                status = training.run()
                if status == "finished":
                    recorder.compare()
        except (Interrupted, SIGTERMException):
            status = "interrupted"
        finally:
            stop.let_finish()
        recorder.end(status, exit_code=128 + stop.signal if status == "interrupted" else 0)
    except BaseException as error:
        recorder.fail(error)
        if isinstance(error, OSError):
            command = resume_command(recorder.folder, not is_safe_to_resume(job.config))
            raise HoplabError(f"{error}. Mend that, then continue with: {command}") from error
        if isinstance(error, HoplabError | MisconfigurationException):
            kind = OutOfMemory if isinstance(error, OutOfMemory) else HoplabError
            raise kind(f"{error}\nThe run failed: {recorder.folder}") from error
        if isinstance(error, SystemExit):
            raise HoplabError(f"Code in the run called exit. The run failed: {recorder.folder}") from error
        raise


def _follow(job: Job, devices: Devices, training: Training) -> None:
    orders: Any = training.trainer.strategy.broadcast(None)
    if not orders["skip"]:
        training.checkpoints.start_from = orders["start_from"]
        with training.halting.stop.listening(), within_memory(job, training.task.datamodule.dataset, devices):
            training.run()
