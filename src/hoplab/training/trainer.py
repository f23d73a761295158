"""Lightning's Trainer, with what hoplab does itself switched off."""

import logging
import warnings
from contextlib import nullcontext
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from pytorch_lightning.profilers import PassThroughProfiler
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from hoplab.config.keys import Config
from hoplab.errors import HoplabError
from hoplab.machine import allowed_threads
from hoplab.models.conv.pyg import PyGLayer
from hoplab.signatures import call_with_options
from hoplab.tasks import Task
from hoplab.training.assemble import build_objects
from hoplab.training.devices import Devices

# Below this many values in a hidden state, a second thread costs more than it saves.
_VALUES_PER_THREAD = 250_000


class _NoProfiler(PassThroughProfiler):
    """Lightning's own starts a generator around every hook."""

    def profile(self, action_name: str) -> Any:
        return nullcontext()


def build_trainer(options: Config, devices: Devices, task: Task, keeper: pl.Callback) -> pl.Trainer:
    _silence_lightning()
    given = {key: build_objects(value, f"trainer.{key}") for key, value in options.items()}
    is_group = devices.total > 1
    arguments = {
        "logger": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        "profiler": _NoProfiler(),
        # Batches are built once and shared between stages, so they must stay usable in training.
        "inference_mode": False,
        # Ranks of a graph task see different graphs. Those of other tasks each normalise the whole graph.
        "sync_batchnorm": is_group and devices.accelerator == "cuda" and task.problem.graph.is_collection,
        **given,
        "accelerator": devices.accelerator,
        "devices": devices.selection,
        "num_nodes": devices.num_nodes,
        "strategy": DDPStrategy(find_unused_parameters=_has_foreign_layer(task)) if is_group else "auto",
        "plugins": [
            TorchElasticEnvironment() if is_group else LightningEnvironment(),
            *given.get("plugins", []),
        ],
        "callbacks": [*given.get("callbacks", []), keeper],
        "use_distributed_sampler": False,
        "enable_checkpointing": True,
        "enable_progress_bar": False,
    }
    try:
        trainer: Any = call_with_options(pl.Trainer, arguments, "trainer")
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise HoplabError(f"Lightning refused the trainer's options: {error}") from None
    # Its SIGTERM handler exits with 0 and saves nothing, and there is no option to leave it out.
    trainer._signal_connector.register_signal_handlers = lambda: None
    # Before each validation it would inspect the hooks' signatures, for the sake of further loaders.
    trainer.fit_loop.epoch_loop.val_loop._verify_dataloader_idx_requirement = lambda: None
    return trainer


def set_threads(wanted: int | None, task: Task, width: int) -> None:
    """Use no more threads than this process's share of the cores, or than the graph can keep busy."""
    graph = task.problem.graph
    batch_share = (
        (task.settings.batch_size or graph.num_items) / graph.num_items if graph.is_collection else 1
    )
    useful = int(graph.num_nodes * min(batch_share, 1) * width / _VALUES_PER_THREAD) + 1
    torch.set_num_threads(wanted or min(useful, allowed_threads()))


def _has_foreign_layer(task: Task) -> bool:
    """Ours use all their parameters, and PyG's may not."""
    return any(isinstance(module, PyGLayer) for module in task.modules())


def _silence_lightning() -> None:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", r"`isinstance\(treespec, LeafSpec\)` is deprecated")
    warnings.filterwarnings("ignore", "GPU available but not used")
