"""Running out of memory as an error that names the fix, before the system kills the process."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from hoplab.config.keys import Config
from hoplab.data.dataset import Dataset
from hoplab.data.loaders.sampling import DEFAULT_BATCH_SIZE, suggest_fanout
from hoplab.errors import OutOfMemory
from hoplab.machine import allocations_within, available_memory, own_memory
from hoplab.runs.job import Job
from hoplab.training.devices import Devices

# How torch's allocator, C++ and oneDNN say it.
_FAILED_ALLOCATIONS = (
    "can't allocate memory",
    "bad_alloc",
    "could not create a",
    "could not execute a primitive",
)


@contextmanager
def within_memory(job: Job, dataset: Dataset, devices: Devices) -> Iterator[None]:
    """On a CPU, hold the process to its share of what is free. A GPU refuses too much by itself."""
    room = available_memory() // devices.per_node
    if job.memory is not None:
        room = max(0, min(room, job.memory // devices.per_node - own_memory()))
    is_limited = job.config["check_memory"] and devices.accelerator == "cpu"
    try:
        with allocations_within(room) if is_limited else nullcontext():
            yield
    except torch.OutOfMemoryError as error:
        raise OutOfMemory(f"The GPU ran out of memory. {_advice(dataset, job.config)}") from error
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(words in str(error) for words in _FAILED_ALLOCATIONS):
            raise
        raise OutOfMemory(
            f"This run needs more than the {room * devices.per_node / 2**30:.1f} GB of memory that are free. "
            + _advice(dataset, job.config)
            + (" To try all the same, add check_memory=false." if is_limited else "")
        ) from error


def _advice(dataset: Dataset, config: Config) -> str:
    if dataset.is_collection or config["data"]["fanout"]:
        return "Lower data.batch_size or model.hidden_channels."
    fanout = suggest_fanout(config["model"]["num_layers"])
    return (
        f"Train on sampled batches with {fanout} data.batch_size={DEFAULT_BATCH_SIZE}, "
        "or lower model.hidden_channels."
    )
