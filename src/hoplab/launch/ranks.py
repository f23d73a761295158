"""Starting one fresh process per device. Lightning's own launcher would repeat the whole command line."""

import signal
from concurrent.futures import wait
from dataclasses import replace
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory

from lightning_fabric.plugins.environments.lightning import find_free_network_port
from torch import nn

from hoplab.errors import HoplabError, OutOfMemory
from hoplab.launch.workers import KILL, Worker, describe_failure, has_died, thread_limit, wait_awake
from hoplab.machine import allowed_threads
from hoplab.run_files import BEST_CHECKPOINT
from hoplab.runs.failures import folder_on_ticket, record_death
from hoplab.runs.folders import find_ended
from hoplab.runs.job import Job, Run
from hoplab.training.assemble import build_task
from hoplab.training.checkpoints import read_checkpoint
from hoplab.training.devices import Devices, choose_devices, is_rank, join_slurm_tasks
from hoplab.training.execute import execute
from hoplab.training.placement import rank_environment
from hoplab.training.provenance import identify_job
from hoplab.training.stopping import cause_of_stop, on_stop_signal

# How long the other ranks get to notice that one has failed.
_STRAGGLER_SECONDS = 5


def run_job(job: Job) -> Run | None:
    """Run a job on all its devices. Under an outside launcher, ranks other than 0 return nothing."""
    if not is_rank():
        join_slurm_tasks(choose_devices(job.config["trainer"]))
    devices = choose_devices(job.config["trainer"])
    if devices.total == 1 or is_rank():
        return execute(job)
    if devices.num_nodes > 1:
        raise HoplabError(
            f"trainer.num_nodes={devices.num_nodes} needs a launcher. Start it with torchrun or srun."
        )
    # Built here first, so that bad input is reported once and a finished job starts no process.
    task = build_task(job)
    if job.in_sweep and (ended := find_ended(job, identify_job(job, task)["job"])):
        return Run(*ended, skipped=True)
    with TemporaryDirectory() as scratch:
        run = _supervise(replace(job, ticket=job.ticket or Path(scratch, "ticket")), devices)
    if isinstance(job.model, nn.Module) and (run.folder / BEST_CHECKPOINT).exists():
        # The ranks trained copies of it.
        task.load_state_dict(read_checkpoint(run.folder, run.record)["state_dict"])
    return run


def _supervise(job: Job, devices: Devices) -> Run:
    count, port, received = devices.total, find_free_network_port(), []
    threads = thread_limit(allowed_threads() // count)
    ranks = [
        Worker(rank_environment(rank, count, count, "127.0.0.1", port) | threads) for rank in range(count)
    ]

    def pass_on(number: int) -> None:
        received.append(number)
        for rank in ranks:
            rank.send(signal.SIGTERM)

    with on_stop_signal(pass_on):
        futures = [rank.submit(execute, job) for rank in ranks]
        first = wait_awake(futures)
        done = wait(futures, timeout=_STRAGGLER_SECONDS).done
        # The others fail because one did: a death is the cause, or else the earliest error.
        by_blame = sorted(done, key=lambda call: (not has_died(call.exception()), call not in first))
        errors = [error for call in by_blame if (error := call.exception())]
        for rank, future in zip(ranks, futures, strict=True):
            if not future.done():
                rank.send(KILL)
            rank.close()
    if not errors:
        run = futures[0].result()
        assert run is not None
        return replace(run, signal=reduce(cause_of_stop, received)) if received else run
    if received:
        return replace(record_death(job, None, "interrupted"), signal=reduce(cause_of_stop, received))
    if isinstance(leaders := futures[0].exception(), HoplabError):
        raise leaders
    cause = describe_failure(errors[0])
    where = f"\nThe run failed: {record_death(job, cause).folder}" if folder_on_ticket(job) else ""
    raise (OutOfMemory if isinstance(errors[0], OutOfMemory) else HoplabError)(
        f"A rank failed: {cause}{where}"
    ) from errors[0]
