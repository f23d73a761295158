"""What a worker is asked to do. The imports are inside, since the parent only names these functions."""

import gc

from hoplab.runs.job import Choice, Job, Run


def train(job: Job) -> Run | None:
    from hoplab.launch.ranks import run_job

    try:
        return run_job(job)
    finally:
        # A trainer and its module refer to each other, so only the collector frees their tensors.
        gc.collect()


def find_task(job: Job) -> str:
    from hoplab.data.datamodule import natural_task
    from hoplab.training.sourcing import load_source

    return natural_task(load_source(job))


def choose_model(job: Job) -> Choice:
    from hoplab.training.choosing import choose_for
    from hoplab.training.sourcing import load_source

    return choose_for(job.config, load_source(job))


def identify(job: Job) -> tuple[dict[str, str], str, bool]:
    """The job's fingerprints, the metric that picks its best epoch, and whether higher is better."""
    from hoplab.training.assemble import build_task
    from hoplab.training.monitor import choose_monitor
    from hoplab.training.provenance import identify_job

    task = build_task(job)
    monitor = choose_monitor(job.config, task)
    return identify_job(job, task), monitor.name, monitor.sign > 0
