"""A warm child process that runs one call at a time, and never outlives its parent."""

import os
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import suppress
from typing import Any, TypeVar

from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

from hoplab.console import protect_output
from hoplab.errors import describe
from hoplab.machine import allowed_threads, load_training_code
from hoplab.training.stopping import OPTIONAL_SIGNALS

T = TypeVar("T")
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows, that kills
_WAKE_SECONDS = 0.2
# loky takes a worker that has grown by 300 MB for a leak and replaces it, with the data that it holds.
_KEEP_LARGE_WORKERS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
# A worker gets its parent's import path, and must not begin with the current folder instead.
_SAFE_PATH = {"PYTHONSAFEPATH": "1"}


class Worker:
    """Each has a pool of its own, since one killed process breaks the whole of a pool."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._pool = ProcessPoolExecutor(
            1,
            initializer=_start,
            initargs=(os.getpid(),),
            env={**environment, **_KEEP_LARGE_WORKERS, **_SAFE_PATH},
        )
        self._pool.submit(load_training_code)

    @property
    def is_alive(self) -> bool:
        return not self._pool._flags.broken

    def submit(self, function: Callable[..., T], *arguments: Any) -> "Future[T]":
        return self._pool.submit(function, *arguments)

    def send(self, number: int) -> None:
        for pid in list(self._pool._processes or ()):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def close(self) -> None:
        self._pool.shutdown(wait=True)


def wait_awake(futures: Sequence["Future[T]"]) -> set["Future[T]"]:
    """Wait for all, or for the first failure, and return those that are done.

    A signal that lands on another thread does not wake the main one, which alone runs its handler.
    """
    while True:
        done, pending = wait(futures, _WAKE_SECONDS, FIRST_EXCEPTION)
        if not pending or any(future.exception() for future in done):
            return done


def has_died(error: BaseException | None) -> bool:
    return isinstance(error, TerminatedWorkerError)


def describe_failure(error: BaseException) -> str:
    if not has_died(error):
        return describe(error)
    cause = str(error).partition("exit codes of the workers are {")[2].partition("}")[0] or "no exit code"
    hint = " The machine may have run out of memory." if "SIGKILL" in cause else ""
    return f"Its process died ({cause}).{hint}"


def thread_limit(threads: int) -> dict[str, str]:
    return {
        f"{library}_NUM_THREADS": str(max(1, min(threads, allowed_threads())))
        for library in ("OMP", "MKL", "OPENBLAS")
    }


def _start(parent: int) -> None:
    # These reach the whole process group. The parent passes them on, as SIGTERM, to those with work to save.
    for number in OPTIONAL_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    protect_output()
    threading.Thread(target=_stop_when_orphaned, args=(parent,), daemon=True).start()


def _stop_when_orphaned(parent: int) -> None:
    while True:
        time.sleep(0.5)
        if os.getppid() != parent:
            os.kill(os.getpid(), signal.SIGTERM)
