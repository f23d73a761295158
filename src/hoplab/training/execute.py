"""One run, in this process: alone, or as one rank of several."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.exceptions import SIGTERMException

from hoplab.console import console, printable
from hoplab.data.stored import store_dataset
from hoplab.errors import HoplabError
from hoplab.machine import reset_peak_memory
from hoplab.runs.folders import ENDED, claim_folder, find_ended
from hoplab.runs.job import Job, Run
from hoplab.runs.record import LAST_CHECKPOINT, Status
from hoplab.training.assemble import identify_job, load_source, task_for
from hoplab.training.describing import choices_made, introduction
from hoplab.training.devices import Devices, choose_devices
from hoplab.training.memory import advise, require_memory
from hoplab.training.progress import epoch_progress
from hoplab.training.recorder import Recorder, describe_run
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
    if config["check_memory"]:
        require_memory(source, config, devices)
    task = task_for(config, source, job.model)
    set_threads(config["threads"], task, config["model"]["hidden_channels"])
    training = Training(config, devices, task)
    notes = choices_made(training)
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
        _follow(training)
        return None
    finally:
        if torch.distributed.is_initialized():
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

        record = describe_run(job, training, prints, devices.describe(), notes)
        recorder = Recorder(job, claim, record, training)
        strategy.broadcast({"skip": False, "start_from": recorder.start_from})
        training.halting.should_prune = job.should_prune
        if not job.in_sweep:
            for line in [*introduction(task, config["data"]["name"]), *notes]:
                console.print(printable(line))
            if config["trainer"]["enable_progress_bar"] and not training.has_progress_bar:
                bar = epoch_progress(job.name, config["trainer"]["max_epochs"], record.monitor)
                training.history.listeners.append(stack.enter_context(bar))
        stack.enter_context(training.halting.stop.listening())
        _record_training(job, training, recorder)
        notice = recorder.tracker.notice if recorder.tracker else None
        signal = training.halting.stop.signal
        return Run(claim.folder, record, resumed=bool(recorder.start_from), signal=signal, notice=notice)


def _record_training(job: Job, training: Training, recorder: Recorder) -> None:
    datamodule, stop = training.task.datamodule, training.halting.stop
    status: Status
    try:
        try:
            recorder.start()
            if not datamodule.source.is_shipped:
                store_dataset(datamodule.source, recorder.folder)
            status = training.run()
        except (Interrupted, SIGTERMException):
            status = "interrupted"
        finally:
            stop.let_finish()
        recorder.end(status, exit_code=128 + stop.signal if status == "interrupted" else 0)
    except BaseException as error:
        recorder.fail(error)
        if isinstance(error, torch.OutOfMemoryError):
            raise HoplabError(
                f"The GPU ran out of memory. {advise(datamodule.dataset, job.config)}"
            ) from error
        if isinstance(error, OSError):
            raise HoplabError(f"{error}. Mend that, then continue with resume={recorder.folder}") from error
        if isinstance(error, HoplabError | MisconfigurationException):
            raise HoplabError(f"{error}\nThe run failed: {recorder.folder}") from error
        if isinstance(error, SystemExit):
            raise HoplabError(f"Code in the run called exit. The run failed: {recorder.folder}") from error
        raise


def _follow(training: Training) -> None:
    orders: Any = training.trainer.strategy.broadcast(None)
    if not orders["skip"]:
        training.checkpoints.start_from = orders["start_from"]
        with training.halting.stop.listening():
            training.run()
