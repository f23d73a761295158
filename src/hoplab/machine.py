"""What this process may use of the machine, and starting torch quickly on it."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

import psutil

# In bytes, under the names by which the environment can set them instead.
HEAP_SETTINGS = {"MALLOC_MMAP_THRESHOLD_": 2**25, "MALLOC_TRIM_THRESHOLD_": 2**28}
_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD = -3, -1
_CGROUP, _PROCESS = Path("/sys/fs/cgroup"), Path("/proc/self")
# A thread's stack and buffers are reserved, and hardly used.
_RESERVED_PER_THREAD = 2**25


def count_cores() -> int:
    """Cores within the process's affinity and its container's quota."""
    from loky import cpu_count

    return cpu_count()


def allowed_threads() -> int:
    """This process's share of the cores."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(count_cores(), int(limit)) if limit.isdigit() else count_cores()


def available_memory() -> int:
    """Free bytes, within the limits that a container or a SLURM job sets."""
    return max(0, min([psutil.virtual_memory().available, *_room_in_cgroups()]))


def own_memory() -> int:
    """What this process holds, other than mapped files."""
    return _status("RssAnon") or psutil.Process().memory_info().rss


@contextmanager
def allocations_within(room: int) -> Iterator[None]:
    """On Linux, make an allocation fail that would grow this process by more than `room`."""
    if not (reserved := _status("VmData")):
        yield
        return
    process = psutil.Process()
    soft, hard = process.rlimit(psutil.RLIMIT_DATA)
    limit = reserved + room + _RESERVED_PER_THREAD * (allowed_threads() + 2)
    process.rlimit(psutil.RLIMIT_DATA, (limit if soft == psutil.RLIM_INFINITY else min(soft, limit), hard))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_DATA, (soft, hard))


def reset_peak_memory() -> None:
    """On Linux, keep a worker's earlier jobs out of this job's peak."""
    with suppress(OSError):
        (_PROCESS / "clear_refs").write_text("5")


def peak_memory() -> int:
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    usage = psutil.Process().memory_info()
    return _status("VmHWM") or getattr(usage, "peak_wset", usage.rss)


def load_training_code() -> None:
    """Import torch and Lightning. Their many objects live for ever, so the collector skips them."""
    if "torch" in sys.modules:
        return
    # Without huge pages, page faults take 40% of an epoch on a large graph.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    _keep_freed_memory()
    gc.disable()
    try:
        import_module("hoplab.training.execute")
    finally:
        gc.freeze()
        gc.enable()


def _keep_freed_memory() -> None:
    """Left alone, glibc returns each step's tensors to the kernel, which clears them again for the next."""
    if platform.libc_ver()[0] == "glibc" and not HEAP_SETTINGS.keys() & os.environ.keys():
        for parameter, size in zip(
            (_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD), HEAP_SETTINGS.values(), strict=True
        ):
            ctypes.CDLL(None).mallopt(parameter, size)


def _status(name: str) -> int | None:
    """A size in Linux's account of this process."""
    with suppress(OSError, IndexError):
        return 1024 * int((_PROCESS / "status").read_text().partition(f"\n{name}:")[2].split()[0])
    return None


def _room_in_cgroups() -> Iterator[int]:
    """At each level that has a limit, in either version of cgroups."""
    with suppress(OSError, ValueError):
        for line in (_PROCESS / "cgroup").read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            if not controllers:
                root, limit, used = _CGROUP, "memory.max", "anon"
            elif "memory" in controllers.split(","):
                root, limit, used = _CGROUP / "memory", "memory.limit_in_bytes", "total_rss"
            else:
                continue
            path = Path(own.lstrip("/"))
            for group in (root / level for level in [path, *path.parents]):
                with suppress(OSError, ValueError, KeyError):  # no limit at this level
                    usage = dict(entry.split() for entry in (group / "memory.stat").read_text().splitlines())
                    yield int((group / limit).read_text()) - int(usage[used])
