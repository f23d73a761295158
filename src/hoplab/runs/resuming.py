"""The job that `resume=RUN` asks for: the stored config, with the few changes that a run can take."""

import shlex
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

from hoplab.config.keys import BOOKKEEPING_KEYS, Config, flatten, without
from hoplab.config.overrides import key_of, parse
from hoplab.config.schema import check_config
from hoplab.errors import HoplabError, unknown
from hoplab.runs.folders import ENDED
from hoplab.runs.job import Job, Run
from hoplab.runs.record import read_record

_CHANGEABLE = (
    "trainer.",
    "early_stopping.patience",
    "wandb.",
    "checkpoint.",
    "threads",
    "check_memory",
    "test",
    "baselines",
    "out",
)
_SCHEDULE_LENGTHS = ("T_max", "total_steps")


def find_resume(overrides: Sequence[str]) -> Path | None:
    values = [parse(text).value() for text in overrides if key_of(text) == "resume"]
    return Path(str(values[-1])).expanduser() if values and values[-1] is not None else None


def resume_job(folder: Path, overrides: Sequence[str], trust: bool) -> Job | Run:
    """The job that continues the run, or the run itself if it has finished and nothing was changed."""
    record = read_record(folder)
    if record.is_export:
        raise HoplabError(
            f"{folder} is an export, which has no data. To start from it, use init_from={folder}."
        )
    config: Config = deepcopy(record.config) | {"resume": str(folder), "out": str(folder.resolve().parent)}
    changes = [text for text in overrides if key_of(text) != "resume"]
    for text in changes:
        _apply(text, config)
    check_config(config)

    planned = record.config["trainer"]["max_epochs"]
    schedule = config["scheduler"] or {}
    has_length = schedule.keys() & _SCHEDULE_LENGTHS or str(schedule.get("_target_")).endswith("OneCycleLR")
    if config["trainer"]["max_epochs"] > planned and has_length:
        raise HoplabError(
            f"This run's schedule was planned for {planned} epochs. Start a new run to train longer."
        )
    is_same = without(config, BOOKKEEPING_KEYS) == without(record.config, BOOKKEEPING_KEYS)
    if record.status in ENDED and is_same and config["test"] == record.config["test"]:
        return Run(folder, record, skipped=True)
    command = f"{record.command} {shlex.join(changes)}".strip()
    return Job(config, command, search=record.search, selection=record.selection, is_trusted=trust)


def _apply(text: str, config: Config) -> None:
    override = parse(text)
    key = override.key_or_group
    if not key.startswith(_CHANGEABLE) or override.is_sweep_override() or override.is_delete():
        allowed = ", ".join(f"{name}*" if name.endswith(".") else name for name in _CHANGEABLE)
        raise HoplabError(
            f"A resumed run keeps its config, so {text} cannot apply. It may change: {allowed}."
        )
    known = [name for name in flatten(config) if name.startswith(_CHANGEABLE)]
    if key not in known and not (text.startswith("+") and key.startswith("trainer.")):
        raise unknown("key", key, known)
    section, _, name = key.rpartition(".")
    (config[section] if section else config)[name] = override.value()
