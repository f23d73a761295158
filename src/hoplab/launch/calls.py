"""What a worker is asked to do. The imports are inside, since the parent only names these functions."""

import gc

from hoplab.runs.job import Job, Run


def train(job: Job) -> Run | None:
    from hoplab.launch.ranks import run_job

    try:
        return run_job(job)
    finally:
        # A trainer and its module refer to each other, so only the collector frees their tensors.
        gc.collect()


def estimate_memory(job: Job) -> int:
    from hoplab.training.assemble import load_source
    from hoplab.training.memory import estimate

    graph = load_source(job)
    return estimate(graph, job.config).total + graph.num_bytes


def find_task(job: Job) -> str:
    from hoplab.data.datamodule import natural_task
    from hoplab.training.assemble import load_source

    return natural_task(load_source(job))


def identify(job: Job) -> dict[str, str]:
    """The job's fingerprints, with the metric that picks its best epoch."""
    from hoplab.runs.identity import fingerprints
    from hoplab.training.assemble import build_task
    from hoplab.training.execute import choose_metrics

    task = build_task(job)
    return fingerprints(job, task.problem) | {"monitor": choose_metrics(job.config, task)[1]}
