"""What this process may use of the machine, and starting torch quickly on it."""

import ctypes
import gc
import os
import platform
import resource
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

# In bytes, under the names by which the environment can set them instead.
HEAP_SETTINGS = {"MALLOC_MMAP_THRESHOLD_": 2**25, "MALLOC_TRIM_THRESHOLD_": 2**28}
_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD = -3, -1
_CGROUP = Path("/sys/fs/cgroup")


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
    available = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for group in (_CGROUP / path for path in [own, *own.parents]):
            with suppress(OSError, ValueError, KeyError):  # no limit at this level
                usage = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                available = min(available, int((group / "memory.max").read_text()) - int(usage["anon"]))
    return available


def reset_peak_memory() -> None:
    """On Linux, keep a worker's earlier jobs out of this job's peak."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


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
