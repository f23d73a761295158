"""How many jobs run at once, on which devices, and within how much memory."""

import os
from collections.abc import Sequence
from pathlib import Path

from hoplab.config.keys import Config
from hoplab.launch.workers import Worker, thread_limit
from hoplab.machine import available_memory, count_cores
from hoplab.training.placement import count_ranks

# A process with torch, Lightning and W&B loaded.
PROCESS_BYTES = 600 * 2**20
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


def visible_gpus() -> list[str]:
    """Asking torch takes seconds, so it is asked only where there is a driver."""
    if not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return []
    probe = Worker({})
    try:
        count = probe.submit(_count_gpus).result()
    finally:
        probe.close()
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else [str(index) for index in range(count)]


def plan_slots(
    configs: Sequence[Config], most: int, gpus: Sequence[str], cores: int, memory: int
) -> list[dict[str, str]]:
    """The environment of each worker: one per GPU or group of GPUs, or else one per core."""
    options, trainers = configs[0]["sweep"], [config["trainer"] for config in configs]
    if all(trainer["accelerator"] == "cpu" for trainer in trainers):
        gpus = []
    ranks = max(count_ranks(trainer["devices"], len(gpus)) for trainer in trainers)
    places: list[dict[str, str]] = [{}]  # jobs that name their GPUs see all of them
    if gpus and ranks <= len(gpus) and not any(isinstance(trainer["devices"], list) for trainer in trainers):
        groups = [gpus[start : start + ranks] for start in range(0, len(gpus) - ranks + 1, ranks)]
        places = [{"CUDA_VISIBLE_DEVICES": ",".join(group)} for group in groups]
    natural = len(places) * options["jobs_per_gpu"] if gpus else cores // ranks
    processes = 1 if ranks == 1 else ranks + 1
    count = max(1, min(options["workers"] or natural, most, memory // (PROCESS_BYTES * processes * 2)))
    return [places[index % len(places)] | thread_limit(cores // count) for index in range(count)]


def plan_slots_here(configs: Sequence[Config], most: int) -> list[dict[str, str]]:
    wants_gpu = any(config["trainer"]["accelerator"] != "cpu" for config in configs)
    return plan_slots(configs, most, visible_gpus() if wants_gpu else [], count_cores(), available_memory())


def _count_gpus() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
