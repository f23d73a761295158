"""What each key may hold. These checks run before torch loads, so a slip costs no wait."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hoplab.config.keys import Config, flatten
from hoplab.errors import HoplabError


@dataclass(frozen=True)
class Rule:
    wanted: str
    accepts: Callable[[Any], bool]

    def or_null(self) -> "Rule":
        return Rule(f"{self.wanted}, or null", lambda value: value is None or self.accepts(value))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _whole(lowest: int) -> Rule:
    return Rule(f"a whole number from {lowest}", lambda value: type(value) is int and lowest <= value < 2**63)


def _one_of(*choices: Any) -> Rule:
    return Rule("one of " + ", ".join(map(str, choices)), lambda value: value in choices)


def _list_of(item: Rule, wanted: str) -> Rule:
    return Rule(wanted, lambda value: isinstance(value, list) and all(map(item.accepts, value)))


_COUNT = _whole(1)
_COUNT_OR_ALL = Rule("a whole number from 1, or -1", lambda value: value == -1 or _COUNT.accepts(value))
_SWITCH = Rule("true or false", lambda value: isinstance(value, bool))
_TEXT = Rule("text", lambda value: isinstance(value, str) and value != "")
_RATE = Rule("a number from 0 to below 1", lambda value: _is_number(value) and 0 <= value < 1)
_POSITIVE = Rule("a number above 0", lambda value: _is_number(value) and value > 0)
_NOT_NEGATIVE = Rule("a number from 0", lambda value: _is_number(value) and value >= 0)
_FRACTIONS = Rule(
    "three shares that sum to at most 1, such as [0.6,0.2,0.2]",
    lambda value: _list_of(_POSITIVE, "").accepts(value) and len(value) == 3 and sum(value) <= 1 + 1e-9,
)
_DEVICES = Rule(
    "a count, a list of GPU indices, or -1 for all",
    lambda value: (
        value in (-1, "auto")
        or _COUNT.accepts(value)
        or bool(value and _list_of(_whole(0), "").accepts(value))
    ),
)
_TAG = Rule("", lambda value: not isinstance(value, list | dict) and 0 < len(str(value)) <= 64)

RULES = {
    "seed": _whole(0),
    "test": _SWITCH,
    "check_memory": _SWITCH,
    "threads": _COUNT.or_null(),
    "model.name": _TEXT,
    "model._target_": _TEXT,
    "model.hidden_channels": _COUNT,
    "model.num_layers": _COUNT,
    "model.heads": _COUNT,
    "model.output_heads": _COUNT.or_null(),
    "model.dropout": _RATE,
    "model.input_dropout": _RATE,
    "model.attention_dropout": _RATE,
    "model.residual": Rule(
        "true, false or linear", lambda value: isinstance(value, bool) or value == "linear"
    ),
    "model.head": _SWITCH,
    "data._target_": _TEXT,
    "data.fold": _whole(0),
    "data.seed": _whole(0),
    "data.fractions": _FRACTIONS.or_null(),
    "data.folds": _whole(2).or_null(),
    "data.labels_per_class": _COUNT.or_null(),
    "data.val_per_class": _COUNT,
    "data.batch_size": _COUNT.or_null(),
    "data.fanout": _list_of(
        _COUNT_OR_ALL, "a count, or -1 for all, for each layer, such as [15,10]"
    ).or_null(),
    "data.normalize": _SWITCH,
    "task.readout_layers": _COUNT,
    "task.embedding_channels": _COUNT,
    "task.hits": _list_of(_COUNT, "a list of whole numbers, such as [10,50]"),
    "optimizer.lr": _NOT_NEGATIVE,
    "optimizer.weight_decay": _NOT_NEGATIVE,
    "scheduler.step_size": _COUNT,
    "scheduler.T_max": _COUNT,
    "trainer.max_steps": _COUNT_OR_ALL,
    "trainer.max_epochs": _COUNT_OR_ALL,
    "trainer.min_epochs": _whole(0).or_null(),
    "trainer.accelerator": _one_of("auto", "cpu", "gpu", "cuda"),
    "trainer.devices": _DEVICES,
    "trainer.num_nodes": _COUNT,
    "trainer.strategy": _one_of("auto", "ddp"),
    "trainer.precision": _one_of("32-true", "bf16-mixed", "16-mixed", "64-true", 32, 64, 16, "bf16"),
    "trainer.check_val_every_n_epoch": _COUNT,
    "trainer.accumulate_grad_batches": _COUNT,
    "trainer.gradient_clip_val": _NOT_NEGATIVE.or_null(),
    "early_stopping.patience": _COUNT.or_null(),
    "checkpoint.every_seconds": _NOT_NEGATIVE,
    "wandb.mode": _one_of("auto", "online", "offline", "disabled"),
    "wandb.project": Rule(
        "up to 128 characters without / \\ # ? % :",
        lambda value: len(str(value)) <= 128 and not {*str(value)} & {*"/\\#?%:"},
    ),
    "wandb.group": Rule("up to 128 characters", lambda value: len(str(value)) <= 128),
    "wandb.tags": _list_of(_TAG, "a list of tags of up to 64 characters, such as [baseline,v2]"),
    "wandb.log_checkpoint": _SWITCH,
    "wandb.timeout": _POSITIVE,
    "sweep.workers": _COUNT.or_null(),
    "sweep.jobs_per_gpu": _COUNT,
    "search.trials": _COUNT,
    "search.seeds": _COUNT,
    "search.final_seeds": _whole(0),
    "search.prune": _SWITCH,
    "search.warmup_epochs": _whole(0),
    "search.per_fold": _SWITCH,
    "search.sampler_seed": _whole(0),
}


def check_config(config: Config) -> None:
    for key, value in flatten(config).items():
        if (rule := RULES.get(key)) and not rule.accepts(value):
            raise HoplabError(f"{key}={'null' if value is None else value} is not valid. Use {rule.wanted}.")
    for section in ("trainer", "early_stopping", "checkpoint", "wandb", "sweep"):
        if not isinstance(config.get(section), dict):
            example = next(key for key in RULES if key.startswith(section))
            raise HoplabError(f"{section} is a group of keys. Set one of them, such as {example}.")
    if "val_check_interval" in config["trainer"]:
        raise HoplabError("Validation runs at the end of an epoch. Use trainer.check_val_every_n_epoch.")
