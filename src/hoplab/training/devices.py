"""Which devices a run uses, and whether a launcher has already started one process for each."""

import os
import re
from dataclasses import dataclass

import torch
from pytorch_lightning.plugins.environments import SLURMEnvironment

from hoplab.config.keys import Config
from hoplab.errors import HoplabError
from hoplab.training.placement import count_ranks, has_nvidia_card, rank_environment

# SLURM numbers its batch, extern and interactive steps from here.
_SPECIAL_STEPS = 0xFFFFFFF0


@dataclass(frozen=True)
class Devices:
    accelerator: str  # cpu or cuda
    selection: int | list[int]
    num_nodes: int
    note: str = ""  # why a GPU that is there is not used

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
            f"A GPU was asked for, but {_why_no_gpu()} "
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
    if on_gpu:
        for index in selection if isinstance(selection, list) else range(selection):
            _require_kernels(index)
        return Devices("cuda", selection, num_nodes)
    is_missed = wanted == "auto" and has_nvidia_card() and "CUDA_VISIBLE_DEVICES" not in os.environ
    return Devices(
        "cpu", selection, num_nodes, f"The run is on the CPU, as {_why_no_gpu()}" if is_missed else ""
    )


def is_rank() -> bool:
    """Whether this process is one of a group, as torchrun starts them."""
    return {"RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"} <= os.environ.keys()


def join_slurm_tasks(devices: Devices) -> None:
    """If srun started one task for each device, describe this one as torchrun would.

    A batch script and an interactive shell also have SLURM_NTASKS, but each is one process.
    """
    step = os.environ.get("SLURM_STEP_ID", "")
    if devices.total == 1 or not step.isdecimal() or int(step) >= _SPECIAL_STEPS:
        return
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS") or os.environ.get("SLURM_NTASKS", "1"))
    if tasks == 1 or not SLURMEnvironment.detect():
        return
    if tasks != devices.total:
        raise HoplabError(
            f"srun started {tasks} tasks for {devices.total} devices. Start one task for each, or one in all."
        )
    # Lightning's class cannot be built under a plain `srun -n`, so this follows its rules.
    nodes = os.environ.get("SLURM_STEP_NODELIST") or os.environ.get("SLURM_NODELIST", "127.0.0.1")
    address = os.environ.get("MASTER_ADDR") or SLURMEnvironment.resolve_root_node_address(nodes)
    port = int(os.environ.get("MASTER_PORT") or 15000 + int(os.environ["SLURM_JOB_ID"][-4:]))
    rank = int(os.environ["SLURM_PROCID"])
    os.environ.update(rank_environment(rank, devices.total, devices.per_node, address, port))


def _why_no_gpu() -> str:
    torch_name = f"torch {torch.__version__}"
    if not has_nvidia_card() or "CUDA_VISIBLE_DEVICES" in os.environ:
        return f"{torch_name} finds none."
    if torch.version.cuda is None:
        return f"{torch_name} is built without CUDA. Install a CUDA build to use this machine's GPU."
    return (
        f"{torch_name} cannot start CUDA {torch.version.cuda} on this machine's GPU. Update the driver, or "
        "install a torch that is built for the CUDA version that nvidia-smi shows."
    )


def _require_kernels(index: int) -> None:
    """A card runs code for its own generation, or PTX for an earlier one."""
    built = torch.cuda.get_arch_list()
    if torch.version.hip or not built:
        return
    major, minor = torch.cuda.get_device_capability(index)
    for kind, digits in (re.findall(r"[a-z]+|\d+", name)[:2] for name in built):
        if int(digits) <= 10 * major + minor and (kind == "compute" or int(digits) // 10 == major):
            return
    raise HoplabError(
        f"torch {torch.__version__} cannot drive the {torch.cuda.get_device_name(index)} "
        f"(sm_{major}{minor}). It is built for {', '.join(built)}. "
        "Install a build for another CUDA version, or add trainer=cpu."
    )
