"""A request for one run, and what came of it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hoplab.config.keys import Config
from hoplab.runs.record import Record


class Choice(NamedTuple):
    """The overrides that were chosen for a user who named no model, and the sentence that says why."""

    overrides: Sequence[str] = ()
    note: str | None = None


@dataclass(frozen=True)
class Job:
    config: Config
    command: str = ""
    # Data given in Python, in place of the config's source.
    data: Any = None
    # A module or its class, given in Python in place of the config's.
    model: Any = None
    # In a sweep, an equal run is skipped if it has ended and continued if not, and nothing is printed.
    in_sweep: bool = False
    search: dict[str, Any] | None = None
    # The search that chose this job's setting.
    selection: dict[str, Any] | None = None
    # Whether the config may name any code. That of a resumed run came from its folder.
    is_trusted: bool = True
    # The bytes that it may take, where other jobs run beside it.
    memory: int | None = None
    # Given each validation's epoch and the best score so far.
    should_prune: Callable[[int, float], bool] | None = None
    # A file to write the run's folder to, for a parent process that may outlive this one.
    ticket: Path | None = None
    chosen: Choice = field(default_factory=Choice)

    @property
    def out(self) -> Path:
        return Path(self.config["out"]).expanduser()

    @property
    def subject(self) -> str:
        return "-".join(slug(self.config[section]["name"]) for section in ("model", "data", "task"))

    @property
    def name(self) -> str:
        trial = f"-trial{slug(str(self.search['trial']))}" if self.search else ""
        fold = f"-fold{fold}" if (fold := self.config["data"]["fold"]) else ""
        return f"{self.subject}{trial}{fold}-seed{self.config['seed']}"


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record
    skipped: bool = False  # it had ended before this job was asked for
    resumed: bool = False
    signal: int = 0  # the one that interrupted it
    notice: str | None = None  # what the user must know about its W&B run
    needs_trust: bool = False  # to be resumed or loaded
    model: Any = None  # as it was given in Python

    @property
    def metrics(self) -> dict[str, float]:
        return self.record.metrics


def slug(name: str) -> str:
    """A short, lower-case form of `name` that is safe in a path and in a W&B group."""
    return re.sub(r"[^a-z0-9_]+", "-", name.lower())[-32:].strip("-") or "unnamed"
