"""From one combination of overrides to a job of a sweep."""

import json
from collections.abc import Sequence

from hoplab.config.composing import Composer, config_without_task
from hoplab.config.keys import REPEAT_KEYS, without
from hoplab.config.overrides import command_line, key_of
from hoplab.launch import calls
from hoplab.launch.workers import Worker
from hoplab.runs.job import Job

_task_of_data: dict[str, str] = {}


def make_job(overrides: Sequence[str], composer: Composer, number: int = 0) -> Job:
    own = [text for text in overrides if not key_of(text).startswith("sweep.")]
    return Job(
        composer.compose(overrides, number), command_line([*composer.library.arguments, *own]), in_sweep=True
    )


def with_task(overrides: Sequence[str], composer: Composer) -> list[str]:
    """Add the task that the user's own data is for, which a child process reads the data to learn."""
    if not (config := config_without_task(overrides, composer)):
        return list(overrides)
    data = json.dumps(without(config, REPEAT_KEYS)["data"])
    if data not in _task_of_data:
        probe = Worker({})
        try:
            _task_of_data[data] = probe.submit(calls.find_task, Job(config)).result()
        finally:
            probe.close()
    return [*overrides, f"task={_task_of_data[data]}"]
