"""The optimizer and its schedule, as Lightning's `configure_optimizers` returns them."""

from inspect import signature
from typing import Any

from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import (
    CyclicLR,
    LinearLR,
    LRScheduler,
    OneCycleLR,
    ReduceLROnPlateau,
    SequentialLR,
)

from hoplab.config.keys import Config
from hoplab.config.targets import locate
from hoplab.errors import HoplabError, unknown
from hoplab.signatures import call_with_options
from hoplab.training.objects import options_of

_OWN_KEYS = ("decay_only", "interval", "warmup", "schedulers")


def configure_optimizers(config: Config, module: Any, steps: int | None = None) -> Any:
    """`steps` is the length of training. By default, the module's trainer is asked."""
    optimizer, section = build_optimizer(config, module), config["scheduler"] or {}
    epochs, warmup = config["trainer"]["max_epochs"], section.get("warmup", 0)
    interval = section.get("interval") or _usual_interval(section, epochs)
    if "_target_" not in section and section.keys() - {"warmup", "interval"}:
        raise HoplabError("The scheduler has options, but no class. Choose one, as in scheduler=cosine.")
    schedules: list[LRScheduler] = []
    if "_target_" in section and not is_plateau(section):
        length = (steps or module.trainer.estimated_stepping_batches) if interval == "step" else epochs
        # A short trial run may end within its warm-up.
        schedules.append(_build_schedule(section, optimizer, max(length - warmup, min(length, 1))))
    if warmup:
        schedules.insert(0, LinearLR(optimizer, start_factor=1 / (warmup + 1), total_iters=warmup))
    if not schedules:
        return optimizer
    schedule = schedules[0] if len(schedules) == 1 else SequentialLR(optimizer, schedules, [warmup])
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": interval}}


def build_optimizer(config: Config, module: nn.Module) -> Optimizer:
    groups: list[Any] = list(module.parameters())
    if (prefix := config["optimizer"].get("decay_only")) is not None:
        decayed = _parameters_under(module, str(prefix))
        groups = [
            {"params": [entry for entry in groups if entry in decayed]},
            {"params": [entry for entry in groups if entry not in decayed], "weight_decay": 0.0},
        ]
    trainer = config["trainer"]
    # In mixed precision, Lightning cannot clip the gradients of a fused optimizer.
    fused = not (trainer["gradient_clip_val"] and "16" in str(trainer["precision"]))
    return _build(config["optimizer"], "optimizer", params=groups, fused=fused)


def is_plateau(section: Config | None) -> bool:
    return _is_subclass(section or {}, ReduceLROnPlateau)


def build_plateau(section: Config, maximize: bool, optimizer: Optimizer) -> ReduceLROnPlateau:
    return _build(section, "scheduler", optimizer=optimizer, mode="max" if maximize else "min")


def _usual_interval(section: Config, epochs: int) -> str:
    """torch's cycles are meant for steps, unless one is laid out over the epochs."""
    is_cycle = _is_subclass(section, OneCycleLR | CyclicLR) and section.get("total_steps") != epochs
    return "step" if is_cycle else "epoch"


def _build_schedule(section: Config, optimizer: Optimizer, length: float) -> LRScheduler:
    """A schedule whose own length is left open spans `length` epochs or steps."""
    names = signature(locate(section["_target_"])).parameters
    open_ended = [key for key in ("T_max", "total_steps") if key in names and section.get(key) is None]
    if open_ended and "steps_per_epoch" not in section:
        if not 0 < length < float("inf"):
            raise HoplabError(
                f"The schedule has no length. Set trainer.max_epochs, or scheduler.{open_ended[0]}."
            )
        section = section | dict.fromkeys(open_ended, int(length))
    parts = [_build_schedule(part, optimizer, length) for part in section.get("schedulers", [])]
    schedule = _build(section, "scheduler", optimizer=optimizer, schedulers=parts)
    if isinstance(schedule, OneCycleLR) and length > schedule.total_steps:
        raise HoplabError(
            f"The cycle has only {schedule.total_steps:,} steps, and training has {length:,}. Leave out "
            "scheduler.total_steps, .epochs and .steps_per_epoch, and it will fit."
        )
    return schedule


def _is_subclass(section: Config, base: Any) -> bool:
    found = locate(section["_target_"]) if "_target_" in section else None
    return isinstance(found, type) and issubclass(found, base)


def _parameters_under(module: nn.Module, prefix: str) -> set[nn.Parameter]:
    named = dict(module.named_parameters())
    if chosen := {entry for name, entry in named.items() if f"{name}.".startswith(f"{prefix}.")}:
        return chosen
    raise unknown(
        "optimizer.decay_only", prefix, list(dict.fromkeys(name.rpartition(".")[0] for name in named))
    )


def _build(section: Config, group: str, **offered: Any) -> Any:
    try:
        return call_with_options(locate(section["_target_"]), options_of(section, *_OWN_KEYS), group, offered)
    except (ValueError, TypeError) as error:
        raise HoplabError(f"Cannot build the {group}: {error}") from None
