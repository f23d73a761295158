"""Which devices a run uses, and whether a launcher has already started one process for each."""

import os
from dataclasses import dataclass

import torch
from pytorch_lightning.plugins.environments import SLURMEnvironment

from hoplab.config.keys import Config
from hoplab.errors import HoplabError
from hoplab.training.placement import count_ranks, rank_environment


@dataclass(frozen=True)
class Devices:
    accelerator: str  # cpu or cuda
    selection: int | list[int]
    num_nodes: int

    @property
    def per_node(self) -> int:
        return self.selection if isinstance(self.selection, int) else len(self.selection)

    @property
    def total(self) -> int:
        return self.per_node * self.num_nodes

    def describe(self) -> str:
        name = torch.cuda.get_device_name() if self.accelerator == "cuda" else "cpu"
        return name if self.total == 1 else f"{self.total} x {name}"


def choose_devices(trainer: Config) -> Devices:
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    wanted, selection, num_nodes = trainer["accelerator"], trainer["devices"], trainer["num_nodes"]
    on_gpu = wanted in ("gpu", "cuda") or (wanted == "auto" and (gpus > 0 or isinstance(selection, list)))
    if on_gpu and not gpus:
        raise HoplabError(
            f"A GPU was asked for, but torch {torch.__version__} finds none. "
            "Choose from: trainer.accelerator=cpu, trainer.accelerator=auto, with a count of devices."
        )
    if isinstance(selection, list) and not on_gpu:
        raise HoplabError("trainer.devices lists GPUs, but trainer.accelerator=cpu. Give a count.")
    if selection in (-1, "auto"):
        selection = count_ranks(selection, gpus if on_gpu else 0)
    if is_rank() and not isinstance(selection, list):
        selection = int(os.environ["LOCAL_WORLD_SIZE"])
        num_nodes = int(os.environ["WORLD_SIZE"]) // selection
    if on_gpu and (max(selection) + 1 if isinstance(selection, list) else selection) > gpus:
        raise HoplabError(
            f"trainer.devices={selection} needs more than the {gpus} GPUs here. Use up to {gpus}."
        )
    return Devices("cuda" if on_gpu else "cpu", selection, num_nodes)


def is_rank() -> bool:
    """Whether this process is one of a group, as torchrun starts them."""
    return {"RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"} <= os.environ.keys()


def join_slurm_tasks(devices: Devices) -> None:
    """If srun started one task for each device, describe this one as torchrun would."""
    if "SLURM_STEP_ID" in os.environ and int(os.environ.get("SLURM_NTASKS", 1)) == devices.total > 1:
        slurm = SLURMEnvironment(auto_requeue=False)
        place = (slurm.global_rank(), devices.total, devices.per_node, slurm.main_address, slurm.main_port)
        os.environ.update(rank_environment(*place))
