"""What each key may hold. These checks run before torch loads, so a slip costs no wait."""

import math
from collections.abc import Callable, Mapping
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


def _number(lowest: float, highest: float) -> Rule:
    return Rule(
        f"a number from {lowest} to {highest}", lambda value: _is_number(value) and lowest <= value <= highest
    )


def _either(first: Rule, second: Rule, wanted: str) -> Rule:
    return Rule(wanted, lambda value: first.accepts(value) or second.accepts(value))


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
_COLUMN = Rule("a column's name or position", lambda value: type(value) in (str, int, float))
_COLUMNS = _either(_COLUMN, _list_of(_COLUMN, ""), "a column's name or position, or a list of them")
_PATH = Rule("a file's path", _COLUMN.accepts)
_TAG = Rule("", lambda value: not isinstance(value, list | dict) and 0 < len(str(value)) <= 64)

RULES = {
    "seed": _whole(0),
    "test": _SWITCH,
    "baselines": _SWITCH,
    "check_memory": _SWITCH,
    "init_from": Rule("a run's folder", _TEXT.accepts).or_null(),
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
    "model.num_hops": _COUNT.or_null(),
    "model.stack": _TEXT.or_null(),
    "model.method": _TEXT.or_null(),
    "model.compile": _either(_SWITCH, _one_of({}), "true, false or options such as {backend:eager}"),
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
    "data.structure": _one_of("identity", "degree"),
    "data.derived": _list_of(
        _one_of("structure", "labels"), "[], [structure], [labels] or [structure,labels]"
    ),
    "data.extra_features": _list_of(_TEXT, "a list of node attributes, such as [pos]").or_null(),
    "data.edge_weight": _either(_TEXT, _one_of(False), "an edge attribute's name, or false").or_null(),
    "task.target": _one_of("class", "multilabel", "regression").or_null(),
    "task.positive": _either(_COLUMN, _SWITCH, "a class's name").or_null(),
    "task.class_weight": _either(
        _one_of("balanced"),
        _list_of(_NOT_NEGATIVE, ""),
        "balanced, or a number for each class, such as [1,5]",
    ).or_null(),
    "task.extra_losses": Rule("entries such as +task.extra_losses.NAME={_target_:...}", _one_of({}).accepts),
    "task.extra_metrics": Rule(
        "entries such as +task.extra_metrics.NAME={_target_:...}", _one_of({}).accepts
    ),
    "task.readout_layers": _COUNT,
    "task.embedding_channels": _COUNT,
    "task.hits": _list_of(_COUNT, "a list of whole numbers, such as [10,50]"),
    "optimizer.lr": _NOT_NEGATIVE,
    "optimizer.weight_decay": _NOT_NEGATIVE,
    "scheduler.step_size": _COUNT,
    "scheduler.T_max": _COUNT.or_null(),
    "scheduler.interval": _one_of("epoch", "step").or_null(),
    "scheduler.warmup": _whole(0),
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
    "early_stopping.mode": _one_of("min", "max").or_null(),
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
    "search.minutes": _POSITIVE,
    "search.trials": _COUNT,
    "search.seeds": _COUNT,
    "search.final_seeds": _whole(0),
    "search.prune": _SWITCH,
    "search.warmup_epochs": _whole(0),
    "search.per_fold": _SWITCH,
    "search.sampler_seed": _whole(0),
}


# These hold where the section's `_target_` is hoplab's. Another class may mean something else by the name.
SHIPPED_RULES = {
    **{f"model.{key}": _SWITCH for key in ("share_weights", "train_eps")},
    **{f"model.{key}": _NOT_NEGATIVE for key in ("theta", "negative_slope")},
    **{f"model.{key}": _COUNT.or_null() for key in ("aggr_channels", "edge_channels")},
    **{f"model.{key}_layers": _whole(0) for key in ("edge", "node", "global")},
    **{f"model.{key}": _COUNT for key in ("K", "hops", "max_iter")},
    "model.max_leaf_nodes": _whole(2),
    "model.learning_rate": _POSITIVE,
    "model.l2_regularization": _NOT_NEGATIVE,
    "model.max_features": _number(0.001, 1),
    "model.decay": _number(0, 1),
    "task.common_neighbours": _SWITCH,
    "model.alpha": _number(0, 1),
    "model.hop_weight": _number(0, 10),
    "model.node_dropout": _number(0, 0.99),
    **{
        f"task.{key}": _COUNT
        for key in ("passes", "ramp_epochs", "walk_length", "walks_per_node", "negatives")
    },
    "task.consistency": _NOT_NEGATIVE,
    "task.temperature": Rule("a number above 0, up to 1", lambda value: _is_number(value) and 0 < value <= 1),
    **{
        f"data.num_{key}": _COUNT
        for key in ("nodes", "features", "classes", "graphs", "base_nodes", "houses")
    },
    **{f"data.{key}": _COUNT for key in ("neighbours", "base_degree")},
    **{f"data.{key}": _whole(0) for key in ("num_edges", "graph_seed")},
    "data.homophily": _RATE,
    **{f"data.{key}": _PATH.or_null() for key in ("edges", "nodes", "graphs", "graph", "path")},
    **{f"data.{key}": _COLUMN.or_null() for key in ("source", "target", "id", "graph_id", "split", "smiles")},
    **{
        f"data.{key}": _COLUMNS.or_null()
        for key in (
            "label",
            "features",
            "ignore",
            "keep",
            "categories",
            "lists",
            "text",
            "edge_features",
            "missing",
        )
    },
    **{f"data.{key}": _SWITCH.or_null() for key in ("directed", "header", "day_first", "join")},
    "data.text_model": Rule("a model's name or folder", _TEXT.accepts).or_null(),
    **{
        f"data.{key}": _either(_COLUMN, _one_of(False), "a column's name or position, or false").or_null()
        for key in ("weight", "link")
    },
    "data.decimal": _one_of("point", "comma").or_null(),
    "data.unknown": _one_of("error", "drop", "add").or_null(),
    "data.repeated": _one_of("error", "first").or_null(),
    "data.scaffolds": _one_of("shuffled", "ordered", "off").or_null(),
}


def check_values(values: Mapping[str, Any], foreign: tuple[str, ...] = ()) -> None:
    """Check values by their dotted keys. In the sections `foreign`, the class is not hoplab's."""
    for key, value in values.items():
        rule = RULES.get(key) or (None if key.startswith(foreign) else SHIPPED_RULES.get(key))
        if rule and not rule.accepts(value):
            raise HoplabError(f"{key}={'null' if value is None else value} is not valid. Use {rule.wanted}.")


def check_config(config: Config) -> None:
    values = flatten(config)
    targets = {section: str(values.get(f"{section}._target_")) for section in ("model", "data", "task")}
    check_values(values, tuple(name for name, target in targets.items() if not target.startswith("hoplab.")))
    for section in (
        "model",
        "data",
        "task",
        "optimizer",
        "trainer",
        "early_stopping",
        "checkpoint",
        "wandb",
        "sweep",
    ):
        if not isinstance(config.get(section), dict):
            example = next(key for key in RULES if key.startswith(section))
            raise HoplabError(f"{section} is a group of keys. Set one of them, such as {example}.")
