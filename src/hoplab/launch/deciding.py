"""What only the user's own data can tell: its task, and a model for it if they named none."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from hoplab.config.composing import Composer, config_without_task
from hoplab.config.keys import REPEAT_KEYS, SHIPPED_MODULES, Config, without
from hoplab.config.library import SHIPPED
from hoplab.config.overrides import command_line, key_of
from hoplab.launch import calls
from hoplab.runs.job import Choice, Job
from hoplab.runs.record import read_stored_record

# It runs one of `calls` on a job, in a process that has torch.
Ask = Callable[[Callable[[Job], Any], Job], Any]
NAMING_A_MODEL = ("model", "model._target_", "model.name", "model.stack", "experiment", "preset", "domain")


def job_for(overrides: Sequence[str], composer: Composer, number: int = 0) -> Job:
    shown = [text for text in overrides if not key_of(text).startswith("sweep.")]
    return Job(composer.compose(overrides, number), command_line([*composer.library.arguments, *shown]))


class Decider:
    """Makes jobs from overrides. It asks about each data set and split once."""

    def __init__(self, composer: Composer, ask: Ask) -> None:
        self.composer, self._ask = composer, ask
        self._answers: dict[str, Any] = {}

    def job(self, overrides: Sequence[str], number: int = 0) -> Job:
        """`number` is its place in a sweep."""
        overrides = self.with_task(overrides)
        chosen = self.choice(overrides)
        return replace(job_for([*chosen.overrides, *overrides], self.composer, number), chosen=chosen)

    def with_task(self, overrides: Sequence[str]) -> list[str]:
        if not (config := config_without_task(overrides, self.composer)):
            return list(overrides)
        task = self._answer(calls.find_task, config, without(config, REPEAT_KEYS)["data"])
        return [*overrides, f"task={task}"]

    def choice(self, overrides: Sequence[str]) -> Choice:
        """What the user gives for a key wins over what is chosen."""
        given = {key_of(text): text for text in overrides}
        if given.keys() & NAMING_A_MODEL or self.composer.library.config_name != "config":
            return Choice()
        config = self.composer.compose(overrides)
        if not self._is_open(config, given.get("data", "")):
            return Choice()
        if config["init_from"]:
            chosen = Choice(read_stored_record(Path(config["init_from"]).expanduser()).chosen)
        else:
            chosen = self._answer(calls.choose_model, config, [config["data"], config["task"]])
        return chosen._replace(overrides=[text for text in chosen.overrides if key_of(text) not in given])

    def _is_open(self, config: Config, data: str) -> bool:
        """Named sets have their presets, and a user's task or data file may have values of its own."""
        if config["data"]["_target_"].rpartition(".")[0] in SHIPPED_MODULES:
            return False
        if config["task"]["_target_"] not in (
            f"hoplab.tasks.{name}Task" for name in ("Node", "Edge", "Graph", "Link")
        ):
            return False
        if not (SHIPPED / "task" / f"{config['task']['name']}.yaml").is_file():
            return False
        if not data or (SHIPPED / "data" / f"{data.partition('=')[2]}.yaml").is_file():
            return True
        own, plain = (self.composer.compose_groups(text, "task=node") for text in (data, "data=files"))
        return without(own, ("data",)) == without(plain, ("data",))

    def _answer(self, call: Callable[[Job], Any], config: Config, about: Any) -> Any:
        if (key := json.dumps([call.__name__, about])) not in self._answers:
            self._answers[key] = self._ask(call, Job(config))
        return self._answers[key]


@contextmanager
def deciding_apart(composer: Composer) -> Iterator[Decider]:
    """A sweep's parent stays without torch, so a child reads the data. It starts only if it is needed."""
    from hoplab.launch.workers import Worker

    with ExitStack() as stack:

        @cache
        def probe() -> Worker:
            stack.callback((worker := Worker({})).close)
            return worker

        yield Decider(composer, lambda call, job: probe().submit(call, job).result())
