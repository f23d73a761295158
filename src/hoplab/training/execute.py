"""One run, in this process: alone, or as one rank of several."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch

from hoplab.config.keys import Config
from hoplab.console import console
from hoplab.errors import HoplabError, unknown
from hoplab.machine import reset_peak_memory
from hoplab.runs.folders import ENDED, claim_folder, find_ended
from hoplab.runs.identity import fingerprints
from hoplab.runs.job import Job, Run
from hoplab.runs.record import Status
from hoplab.tasks import Task
from hoplab.training.assemble import build_schedule, load_source, task_for
from hoplab.training.devices import Devices, choose_devices
from hoplab.training.keeper import EpochKeeper
from hoplab.training.memory import advise, require_memory
from hoplab.training.progress import epoch_progress
from hoplab.training.recorder import Recorder, describe_run
from hoplab.training.state import State
from hoplab.training.stopping import Interrupted, StopRequest
from hoplab.training.trainer import build_trainer, set_threads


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
    task = task_for(config, source)
    set_threads(config["threads"], task, config["model"]["hidden_channels"])
    keeper = _build_keeper(config, task)
    trainer = build_trainer(config["trainer"], devices, task, keeper)
    if devices.total > 1:
        # The ranks meet before training, so that only rank 0 needs to see the run's folder.
        trainer.strategy.connect(task)
        trainer.strategy.setup_environment()
    try:
        if trainer.is_global_zero:
            return _lead(job, devices, trainer, keeper)
        _follow(job, trainer, keeper)
        return None
    finally:
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


def choose_metrics(config: Config, task: Task) -> tuple[str, str]:
    """The headline metric, and what picks the best epoch. Test metrics are not among the choices."""
    names = task.scores.names
    metric = config["task"]["metric"] or task.default_metric
    if metric not in names:
        raise unknown("task.metric", metric, names)
    monitor = config["early_stopping"]["monitor"] or task.default_monitor or f"val/{metric}"
    if monitor not in (monitors := task.monitors):
        raise unknown("early_stopping.monitor", monitor, monitors)
    return metric, monitor


def _build_keeper(config: Config, task: Task) -> EpochKeeper:
    state = State(choose_metrics(config, task)[1])
    keeper = EpochKeeper(
        task,
        state,
        StopRequest(),
        config["early_stopping"]["patience"],
        config["checkpoint"]["every_seconds"],
    )
    # Built once here too, so that a bad option is refused before the run has a folder.
    optimizer = task.configure_optimizers()
    if config["scheduler"]:
        keeper.make_schedule = partial(build_schedule, config["scheduler"], maximize=state.maximize)
        keeper.make_schedule(optimizer)
    return keeper


def _lead(job: Job, devices: Devices, trainer: pl.Trainer, keeper: EpochKeeper) -> Run:
    task, config = keeper.task, job.config
    prints = fingerprints(job, task.problem)
    with ExitStack() as stack:
        ended = find_ended(job, prints["job"]) if job.in_sweep else None
        if not ended:
            claim = claim_folder(job, prints)
            stack.callback(claim.lock.release)
            if claim.earlier and claim.earlier_folder == claim.folder and claim.earlier.status in ENDED:
                ended = claim.folder, claim.earlier
        if ended:
            trainer.strategy.broadcast({"skip": True})
            return Run(*ended, skipped=True)

        record = describe_run(job, task, prints, *choose_metrics(config, task), devices.describe())
        recorder = Recorder(job, claim, record, keeper.state)
        trainer.strategy.broadcast({"skip": False, "start_from": recorder.start_from})
        keeper.start_from, keeper.save, keeper.should_prune = (
            recorder.start_from,
            recorder.save,
            job.should_prune,
        )
        keeper.listeners.append(recorder.log)
        if not job.in_sweep:
            console.print(task.describe(config["data"]["name"]))
            if config["trainer"]["enable_progress_bar"]:
                bar = epoch_progress(job.name, config["trainer"]["max_epochs"], record.monitor)
                keeper.listeners.append(stack.enter_context(bar))
        stack.enter_context(keeper.stop.listening())
        _record_training(job, trainer, keeper, recorder)
        notice = recorder.tracker.notice if recorder.tracker else None
        return Run(
            claim.folder, record, resumed=bool(keeper.start_from), signal=keeper.stop.signal, notice=notice
        )


def _record_training(job: Job, trainer: pl.Trainer, keeper: EpochKeeper, recorder: Recorder) -> None:
    task = keeper.task
    try:
        try:
            recorder.start()
            task.store_data(recorder.folder)
            status = _fit_and_test(job, trainer, keeper)
        except Interrupted:
            status = "interrupted"
        finally:
            keeper.stop.let_finish()
        if status == "finished" and job.config["test"]:
            recorder.note_test(task.results)
            recorder.note_confusion(task.scores.last_confusion, task.problem.graph.class_names, "test")
        else:
            recorder.note_confusion(keeper.best_confusion, task.problem.graph.class_names, "val")
        recorder.end(status, exit_code=128 + keeper.stop.signal if status == "interrupted" else 0)
    except BaseException as error:
        recorder.fail(error)
        if isinstance(error, torch.OutOfMemoryError):
            raise HoplabError(
                f"The GPU ran out of memory. {advise(task.problem.graph, job.config)}"
            ) from error
        if isinstance(error, OSError):
            raise HoplabError(f"{error}. Mend that, then continue with resume={recorder.folder}") from error
        if isinstance(error, HoplabError):
            raise HoplabError(f"{error}\nThe run failed: {recorder.folder}") from error
        if isinstance(error, SystemExit):
            raise HoplabError(f"Code in the run called exit. The run failed: {recorder.folder}") from error
        raise


def _follow(job: Job, trainer: pl.Trainer, keeper: EpochKeeper) -> None:
    orders: Any = trainer.strategy.broadcast(None)
    if not orders["skip"]:
        keeper.start_from = orders["start_from"]
        with keeper.stop.listening():
            _fit_and_test(job, trainer, keeper)


def _fit_and_test(job: Job, trainer: pl.Trainer, keeper: EpochKeeper) -> Status:
    trainer.fit(keeper.task)
    if keeper.is_interrupted:
        return "interrupted"
    if keeper.is_pruned:
        return "pruned"
    if keeper.state.best is None:
        raise HoplabError("Training ended before any validation. Lower trainer.check_val_every_n_epoch.")
    if job.config["test"]:
        keeper.task.load_state_dict(keeper.state.best_weights)
        trainer.test(keeper.task, verbose=False)
    return "finished"
