"""Locks between processes. The system frees one when its process dies."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from hoplab.console import Unbreakable, printable

LOCK_FILE = ".lock"
_SILENT_SECONDS = 2


def folder_lock(folder: Path) -> BaseFileLock:
    return FileLock(folder / LOCK_FILE)


def wait_for_lock(lock: BaseFileLock, holder: str) -> None:
    """Take the lock, and say why if that takes long. `holder` completes "another process that ..."."""
    try:
        lock.acquire(timeout=_SILENT_SECONDS)
    except Timeout:
        print(printable(f"Waiting for another process that {holder}."), file=Unbreakable(sys.stderr))
        lock.acquire()


@contextmanager
def holding(lock: BaseFileLock, holder: str) -> Iterator[None]:
    wait_for_lock(lock, holder)
    try:
        yield
    finally:
        lock.release()
