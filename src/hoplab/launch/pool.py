"""Running jobs side by side on warm workers, so that one job's failure or death costs only that job."""

import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from loky.process_executor import BrokenProcessPool

from hoplab.errors import OutOfMemory
from hoplab.launch import calls
from hoplab.launch.budget import MemoryBudget
from hoplab.launch.display import SweepDisplay
from hoplab.launch.workers import KILL, Worker, describe_failure, wait_awake
from hoplab.machine import available_memory
from hoplab.runs.failures import forget_unstarted, record_death
from hoplab.runs.job import Job, Run
from hoplab.training.stopping import cause_of_stop, on_stop_signal

T = TypeVar("T")
# Jobs that run one after another. It is sent each one's run, and may stop early.
Chain = Generator[Job, Run, None]


class Slot:
    """A place for one job at a time. Its worker is replaced when it dies."""

    def __init__(self, environment: dict[str, str], ticket: Path) -> None:
        self.environment, self.ticket = environment, ticket
        self.worker: Worker | None = Worker(environment)

    def call(self, function: Callable[[Job], T], job: Job) -> T:
        if self.worker and not self.worker.is_alive:
            self.close()
        self.worker = self.worker or Worker(self.environment)
        try:
            return wait_awake([self.worker.submit(function, job)]).pop().result()
        except BrokenProcessPool:
            self.close()
            raise

    def send(self, number: int) -> None:
        if worker := self.worker:
            worker.send(number)

    def close(self) -> None:
        worker, self.worker = self.worker, None
        if worker:
            worker.close()


class Pool:
    def __init__(self, slots: Sequence[Slot], memory: int) -> None:
        self.slots, self.signal = slots, 0
        self._budget = MemoryBudget(memory, len(slots))
        # Chains compose configs and update a study, neither of which two threads may do at once.
        self._turn = threading.Lock()

    def run(self, chains: Iterable[Chain], display: SweepDisplay) -> None:
        """Run all chains, or stop early on a signal."""
        pending = iter(chains)
        with ThreadPoolExecutor(len(self.slots)) as threads:
            drivers = [threads.submit(self._drive, slot, pending, display) for slot in self.slots]
            if len(wait_awake(drivers)) < len(drivers):
                self.stop(signal.SIGTERM)
            for driver in drivers:
                driver.result()

    def attempt(self, slot: Slot, job: Job) -> Run | None:
        """Run one job to an end of some kind. Only ranks other than 0 of an outside launcher get nothing."""
        job = replace(job, ticket=slot.ticket)
        slot.ticket.unlink(missing_ok=True)
        forget_unstarted(job)
        try:
            try:
                return self._train(slot, job, amount := self._budget.amount_for(job))
            except OutOfMemory:
                if amount == self._budget.total:
                    raise
                return self._train(slot, job, self._budget.total)
        except BaseException as error:  # a job's own `sys.exit` arrives here too
            if not self.signal:
                return record_death(job, describe_failure(error))
        return record_death(job, None, "interrupted")

    def _train(self, slot: Slot, job: Job, memory: int) -> Run | None:
        with self._budget.reserve(memory):
            if self.signal:
                return record_death(job, None, "interrupted")
            run = slot.call(calls.train, replace(job, memory=memory if len(self.slots) > 1 else None))
            if run:
                self._budget.learn(job, run)
            return run

    def stop(self, number: int) -> None:
        """Ask the jobs to save and end. A second Ctrl-C does not wait for them."""
        is_impatient = bool(self.signal) and number == signal.SIGINT
        self.signal = cause_of_stop(self.signal, number)
        for slot in self.slots:
            slot.send(KILL if is_impatient else signal.SIGTERM)

    def _drive(self, slot: Slot, pending: Iterator[Chain], display: SweepDisplay) -> None:
        while not self.signal:
            with self._turn:
                if (chain := next(pending, None)) is None:
                    return
                job = next(chain, None)
            while job and not self.signal:
                with display.running(job):
                    run = self.attempt(slot, job)
                assert run is not None
                with self._turn:
                    display.report(job, run)
                    if run.record.status == "interrupted" and self.signal:
                        return
                    job = _send(chain, run)
            if not self.signal:
                display.advance()


@contextmanager
def open_pool(environments: Sequence[dict[str, str]]) -> Iterator[Pool]:
    memory = available_memory()
    with TemporaryDirectory() as scratch:
        slots = [
            Slot(environment, Path(scratch, str(index))) for index, environment in enumerate(environments)
        ]
        pool = Pool(slots, memory)
        with on_stop_signal(pool.stop):
            try:
                yield pool
            finally:
                with ThreadPoolExecutor(len(slots)) as threads:
                    threads.map(Slot.close, slots)


def alone(job: Job) -> Chain:
    yield job


def _send(chain: Chain, run: Run) -> Job | None:
    try:
        return chain.send(run)
    except StopIteration:
        return None
