"""Handing jobs to a Hydra launcher plugin, such as submitit's for SLURM."""

import json
import os
import uuid
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from hoplab.checksums import sealed, unsealed
from hoplab.config.composing import compose_with_hydra, hydra_context
from hoplab.config.library import Library
from hoplab.config.overrides import quote
from hoplab.console import console
from hoplab.errors import HoplabError, describe
from hoplab.files import write_atomically
from hoplab.launch.display import SweepDisplay
from hoplab.launch.pool import open_pool
from hoplab.launch.requeue import requeue_if_warned
from hoplab.runs.job import Job, Run
from hoplab.training.placement import rank_environment


def launch_with_hydra(jobs: Sequence[Job], for_hydra: Sequence[str], display: SweepDisplay) -> None:
    """Jobs travel as files of finished configs, so an edit to a YAML file cannot change a queued job."""
    folder = jobs[0].out.resolve() / "launches" / f"{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
    quiet = ["hydra.output_subdir=null", "hydra/job_logging=disabled", "hydra/hydra_logging=disabled"]
    overrides = [f"hydra.sweep.dir={quote(str(folder))}", *quiet, *for_hydra]
    compose_with_hydra(overrides, Library())  # for its short errors
    folder.mkdir(parents=True)
    paths = [folder / f"job-{index}.json" for index in range(len(jobs))]
    for job, path in zip(jobs, paths, strict=True):
        write_atomically(path, json.dumps(sealed({"config": job.config, "command": job.command})))

    console.print(f"Submitting {len(jobs)} jobs. Their logs are in {folder}")
    with hydra_context():
        setup_globals()
        loader = GlobalHydra.instance().config_loader()
        config = loader.load_configuration("config", overrides, RunMode.MULTIRUN)
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=HydraContext(loader, Callbacks(config)), task_function=_run_job_file, config=config
        )
        try:
            returns = launcher.launch(
                [[f"+job_file={quote(str(path))}"] for path in paths], initial_job_idx=0
            )
            runs = [returned.return_value for returned in returns]
        except Exception as error:
            raise HoplabError(
                f"The launcher failed or lost a job ({describe(error).splitlines()[0]}). See {folder}. "
                "Other jobs go on; run the same command again to finish the rest."
            ) from None
    for job, run in zip(jobs, runs, strict=True):
        display.report(job, run)


def _run_job_file(config: DictConfig) -> Run | None:
    """The job runs in a child, so that its death is recorded and is not the launcher's."""
    try:
        job = Job(**unsealed(json.loads(Path(config.job_file).read_bytes())), in_sweep=True)
    except (OSError, ValueError, AttributeError):
        raise HoplabError(f"{config.job_file} is damaged or gone. Submit the sweep again.") from None
    with open_pool([_describe_task_as_rank()]) as pool:
        run = pool.attempt(pool.slots[0], job)
    requeue_if_warned(pool.signal)
    return run


def _describe_task_as_rank() -> dict[str, str]:
    """Where submitit has started several tasks for one job, each is a rank, as under torchrun."""
    if "SUBMITIT_EXECUTOR" not in os.environ:
        return {}
    import submitit

    if submitit.JobEnvironment().num_tasks == 1:
        return {}
    place = submitit.helpers.TorchDistributedEnvironment()
    return rank_environment(
        place.rank, place.world_size, place.local_world_size, place.master_addr, place.master_port
    )
