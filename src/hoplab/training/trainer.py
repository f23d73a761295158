"""Lightning's Trainer, with hoplab's callbacks around the user's."""

import logging
import warnings
from contextlib import nullcontext
from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning.callbacks import ProgressBar, StochasticWeightAveraging
from pytorch_lightning.loggers import Logger, WandbLogger
from pytorch_lightning.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from pytorch_lightning.profilers import PassThroughProfiler
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from hoplab.config.keys import Config
from hoplab.errors import HoplabError
from hoplab.machine import allowed_threads
from hoplab.runs.record import Status
from hoplab.signatures import call_with_options
from hoplab.tasks import Task
from hoplab.training.callbacks.best import BestWeights
from hoplab.training.callbacks.halting import Halting
from hoplab.training.callbacks.history import History
from hoplab.training.callbacks.patience import Patience
from hoplab.training.callbacks.plateau import Plateau
from hoplab.training.callbacks.reseeding import Reseeding
from hoplab.training.callbacks.saving import Saving
from hoplab.training.callbacks.scoring import Scoring
from hoplab.training.checkpoints import OWN_CHECKPOINT, RunCheckpointIO
from hoplab.training.devices import Devices
from hoplab.training.logger import RunLogger
from hoplab.training.monitor import choose_monitor
from hoplab.training.objects import build_objects
from hoplab.training.optimizers import build_optimizer, build_plateau, configure_optimizers, is_plateau

# Below this many values in a hidden state, a second thread costs more than it saves.
_VALUES_PER_THREAD = 250_000
_FITTED_ONCE = {
    **dict.fromkeys(["max_epochs", "check_val_every_n_epoch", "accumulate_grad_batches"], 1),
    **dict.fromkeys(["min_epochs", "gradient_clip_val"]),
    "precision": "32-true",
}


class Training:
    """One task's Trainer, with the parts through which a run is recorded, stopped and resumed."""

    def __init__(self, config: Config, devices: Devices, task: Task) -> None:
        self.config, self.task, self.monitor = config, task, choose_monitor(config, task)
        self.logger, self.checkpoints = RunLogger(), RunCheckpointIO()
        self.history, self.best = History(self.logger), BestWeights(self.monitor)
        self.halting = Halting(self.best, Saving(config["checkpoint"]["every_seconds"]))
        given = {key: build_objects(value, f"trainer.{key}") for key, value in config["trainer"].items()}
        callbacks, loggers = _parts(given, "callbacks", pl.Callback), _parts(given, "logger", Logger)
        if config["wandb"]["mode"] != "disabled" and any(isinstance(entry, WandbLogger) for entry in loggers):
            raise HoplabError(
                "The run logs to W&B already, and `self.logger.experiment` is its W&B run. Leave out the "
                "WandbLogger and use the wandb keys, or set wandb.mode=disabled."
            )
        self.has_swa = any(isinstance(entry, StochasticWeightAveraging) for entry in callbacks)
        self.has_progress_bar = any(isinstance(entry, ProgressBar) for entry in callbacks)
        parts: Config = {
            "callbacks": [Scoring(), Reseeding(config["seed"]), *callbacks, *self._later_callbacks()],
            "logger": [*loggers, self.logger],
            "plugins": [self.checkpoints, *_parts(given, "plugins", object)],
            "enable_progress_bar": self.has_progress_bar,
        }
        if task.settings.model.is_baseline:
            if devices.total > 1:
                raise HoplabError("A baseline is fitted in one process. Set trainer.devices=1.")
            parts |= _FITTED_ONCE
        self.trainer = _build_trainer(given | parts, devices, task)

    def run(self) -> Status:
        """Train, and leave the best weights in the task. With `test`, score them."""
        trainer, task, start_from = self.trainer, self.task, self.checkpoints.start_from
        for logger in trainer.loggers:
            logger.log_hyperparams(self.config)
        if start_from:
            self._prepare_to_resume(start_from)
        trainer.fit(task, ckpt_path=OWN_CHECKPOINT if start_from else None)
        if self.halting.is_interrupted:
            return "interrupted"
        if self.halting.is_pruned:
            return "pruned"
        self._validate_last_weights()
        if self.best.row is None:
            raise HoplabError(
                f"No validation gave a value of {self.monitor.name}. Check the trainer's limits."
            )
        task.load_state_dict(self.best.weights)
        if self.config["test"]:
            trainer.test(task, verbose=False)
            logged = {name: float(value) for name, value in trainer.callback_metrics.items()}
            own = task.results
            task.results = (
                own | {_in_test(name): value for name, value in logged.items() if name not in own} | own
            )
        return "finished"

    def _later_callbacks(self) -> list[pl.Callback]:
        config = self.config
        # SWA's average exists only after the last epoch.
        patience = Patience(self.monitor, None if self.has_swa else config["early_stopping"]["patience"])
        callbacks = [self.best, patience, self.history, self.halting.saving, self.halting]
        if self.task.settings.model.is_baseline:
            return callbacks
        # These are built here too, so that a bad option is refused before the run has a folder.
        configure_optimizers(config, self.task, steps=1 + (config["scheduler"] or {}).get("warmup", 0))
        if is_plateau(config["scheduler"]):
            build = partial(build_plateau, config["scheduler"], self.monitor.sign > 0)
            build(build_optimizer(config, self.task))
            callbacks.append(Plateau(self.monitor, build))
        return callbacks

    def _prepare_to_resume(self, start_from: dict[str, Any]) -> None:
        try:
            self.task.load_state_dict(start_from["state_dict"])
        except RuntimeError:
            raise HoplabError(
                "The model's code no longer fits this run's weights. Start a new run."
            ) from None
        if 0 <= (self.trainer.max_epochs or -1) <= start_from["epoch"]:
            self.trainer.fit_loop.max_epochs = start_from["epoch"] + 1

    def _validate_last_weights(self) -> None:
        """Those of epochs after the last validation may be the best. SWA's average is always the one kept."""
        trainer, rows = self.trainer, self.history.rows
        is_averaged = self.has_swa and not trainer.should_stop
        if not rows or ("val/loss" in rows[-1] and not is_averaged):
            return
        if is_averaged:
            self.best.row = None
        trainer.validate(self.task, verbose=False)
        if "val/loss" in self.task.results:
            self.history.complete_last_row(self.task.results)


class _NoProfiler(PassThroughProfiler):
    """Lightning's own starts a generator around every hook."""

    _nothing = nullcontext()

    def profile(self, action_name: str) -> Any:
        return self._nothing


def set_threads(wanted: int | None, task: Task, width: int) -> None:
    """Use no more threads than this process's share of the cores, or than the graph can keep busy."""
    dataset = task.datamodule.dataset
    share = min(1, (task.settings.batch_size or dataset.num_graphs) / dataset.num_graphs)
    useful = int(dataset.num_nodes * share * width / _VALUES_PER_THREAD) + 1
    torch.set_num_threads(wanted or min(useful, allowed_threads()))


def _build_trainer(options: Config, devices: Devices, task: Task) -> pl.Trainer:
    _quieten_lightning()
    is_group = devices.total > 1
    arguments = {
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        "log_every_n_steps": 1,  # an epoch often has one step
        "profiler": _NoProfiler(),
        # Batches are built once and shared between stages, so they must stay usable in training.
        "inference_mode": False,
        # Ranks of a collection see different graphs. On one graph, each normalises over all of it.
        "sync_batchnorm": is_group
        and devices.accelerator == "cuda"
        and task.datamodule.dataset.is_collection,
        **options,
        "accelerator": devices.accelerator,
        "devices": devices.selection,
        "num_nodes": devices.num_nodes,
        "strategy": DDPStrategy(find_unused_parameters=_has_foreign_code(task)) if is_group else "auto",
        "plugins": [TorchElasticEnvironment() if is_group else LightningEnvironment(), *options["plugins"]],
        "use_distributed_sampler": False,
        "enable_checkpointing": True,
    }
    try:
        return call_with_options(pl.Trainer, arguments, "trainer")
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise HoplabError(f"Lightning refused the trainer's options: {error}") from None


def _parts(options: Config, key: str, base: type) -> list[Any]:
    """A list, a mapping by name, or one."""
    given = options.get(key)
    given = list(given.values()) if isinstance(given, dict) else given if isinstance(given, list) else [given]
    parts = [part for part in given if part is not None and not isinstance(part, bool)]
    for part in parts:
        if not isinstance(part, base):
            raise HoplabError(
                f"trainer.{key} has a {type(part).__name__}, which is no pytorch_lightning {base.__name__}. "
                "Name one by _target_. If it derives from the `lightning` package, import pytorch_lightning "
                "instead."
            )
    return parts


def _in_test(name: str) -> str:
    return name if name.startswith("test/") else f"test/{name}"


def _has_foreign_code(task: Task) -> bool:
    """Our modules use all their parameters, and others may not."""
    return not all(type(module).__module__.startswith(("hoplab.", "torch.nn.")) for module in task.modules())


def _quieten_lightning() -> None:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    for name in ("profilers", "callbacks"):  # these speak only if the user has added them
        logging.getLogger(f"pytorch_lightning.{name}").setLevel(logging.INFO)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", r"`isinstance\(treespec, LeafSpec\)` is deprecated")
    warnings.filterwarnings("ignore", "`LightningModule.configure_optimizers` returned `None`")
    warnings.filterwarnings("ignore", "GPU available but not used")
