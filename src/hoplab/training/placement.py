"""How many processes a run has, and how each learns its place. Nothing here loads torch."""

from pathlib import Path


def has_nvidia_card() -> bool:
    return any(Path("/dev").glob("nvidia[0-9]*"))


def count_ranks(devices: int | str | list[int], gpus: int) -> int:
    """Processes for a value of `trainer.devices`. Without a GPU, "all devices" is two."""
    if isinstance(devices, list):
        return len(devices)
    if isinstance(devices, int) and devices > 0:
        return devices
    return gpus or (2 if devices == -1 else 1)


def rank_environment(rank: int, ranks: int, per_node: int, address: str, port: int) -> dict[str, str]:
    """A rank's place in its group, in the variables that torchrun sets."""
    place = {"RANK": rank, "LOCAL_RANK": rank % per_node, "GROUP_RANK": rank // per_node}
    group = {"WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": per_node, "MASTER_ADDR": address, "MASTER_PORT": port}
    return {name: str(value) for name, value in {**place, **group}.items()}
