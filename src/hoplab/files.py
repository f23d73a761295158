"""Writing files so that a crash or a full disk never leaves half of one."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces it only if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def remove_partial_files(folder: Path) -> None:
    """Delete what killed writers left. Call it only while holding the folder's lock."""
    for scratch in folder.glob(".*.partial"):
        scratch.unlink(missing_ok=True)


def first_os_error(error: BaseException | None) -> OSError | None:
    """The error itself, or the one that a library raised it for."""
    while error is not None and not isinstance(error, OSError):
        error = error.__cause__ or error.__context__
    return error


def is_disk_full(error: BaseException) -> bool:
    return getattr(first_os_error(error), "errno", None) in _FULL


def is_unwritable(error: OSError) -> bool:
    return error.errno in (*_FULL, *_READ_ONLY)
