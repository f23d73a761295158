"""Sharing the machine's memory among the jobs of a sweep, by what they are measured to take."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hoplab.config.keys import flatten, setting
from hoplab.runs.job import Job, Run
from hoplab.training.placement import count_ranks

_MARGIN = 1.25


class MemoryBudget:
    """A job is held to an equal share. If one of its shape has taken more, it waits for that much."""

    def __init__(self, total: int, slots: int) -> None:
        self.total, self._share, self._used = total, total // slots, 0
        self._peaks: dict[str, int] = {}
        self._changed = threading.Condition()
        self._queue = threading.Lock()  # so that small jobs do not keep passing a large one

    def amount_for(self, job: Job) -> int:
        return min(self.total, max(self._share, int(_MARGIN * self._peaks.get(_shape(job), 0))))

    def learn(self, job: Job, run: Run) -> None:
        ranks = count_ranks(job.config["trainer"]["devices"], 0)
        peak = int(run.record.peak_memory_mb.get("host", 0) * 2**20) * ranks
        self._peaks[_shape(job)] = max(peak, self._peaks.get(_shape(job), 0))

    @contextmanager
    def reserve(self, amount: int) -> Iterator[None]:
        with self._queue, self._changed:
            self._changed.wait_for(lambda: self._used + amount <= self.total)
            self._used += amount
        try:
            yield
        finally:
            with self._changed:
                self._used -= amount
                self._changed.notify_all()


def _shape(job: Job) -> str:
    """Seeds, folds and rates do not change how much a job takes."""
    values = flatten(setting(job.config))
    return json.dumps({key: value for key, value in values.items() if not isinstance(value, float)})
