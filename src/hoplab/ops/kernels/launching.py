"""Calling a kernel, on torch's own threads."""

import ctypes
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from math import ceil
from typing import Any

import torch

from hoplab.ops.kernels.machine_code import HEADER, has_wide_vectors, load

# In values that are read or written. Less work does not repay waking a thread.
_WORK_PER_PART = 2**16
_MOST_PARTS = 64
MOST_LANES = 1024  # a longer vector takes too long to compile
_NAMES = {int: "int", bool: "int", float: "float"}


class Lanes(int):
    """An argument that reaches a kernel as a vector of this many zeros. Each number is compiled apart."""


class Kernel:
    """The function `module.name` of this folder, compiled for each kind of arguments that it is given."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._compiled: dict[tuple[Any, ...], tuple[Any, Callable[..., Any], Any]] = {}

    def __call__(self, parts: int, *arguments: Any) -> None:
        """It takes numbers, `Lanes` and contiguous tensors. None and an empty tensor are null pointers."""
        kinds: list[Any] = []
        values: list[int | float] = []
        for argument in arguments:
            kind = type(argument)
            if kind is int or kind is float or kind is bool:
                kinds.append(kind)
                values.append(argument)
            elif argument is None or kind is Lanes:
                kinds.append(argument or torch.float32)
                values.append(0)
            elif argument.is_cpu and argument.is_contiguous():
                kinds.append(argument.dtype)
                values.append(argument.data_ptr())
            else:
                raise TypeError(f"Argument {len(kinds)} of {self.name} is no contiguous tensor on the CPU.")
        entry, pack, slots_type = self._compiled.get(key := tuple(kinds)) or self._load(key)
        slots, (in_parallel, thread_number) = slots_type(), _openmp()
        threads = torch.get_num_threads() if parts > 1 and in_parallel else 1
        pack(slots, 0, 0, parts, threads, thread_number, *values)
        if threads > 1:
            in_parallel(entry, slots, threads, 0)
        else:
            entry(slots)

    def _load(self, kinds: tuple[Any, ...]) -> tuple[Any, Callable[..., Any], Any]:
        names = [_NAMES.get(kind) or str(kind).removeprefix("torch.") for kind in kinds]
        layout = struct.Struct("".join("d" if name == "float" else "q" for name in [*HEADER, *names]))
        self._compiled[kinds] = load(self.name, names), layout.pack_into, ctypes.c_int64 * (layout.size // 8)
        return self._compiled[kinds]


def parts_for(work: int, most: int = _MOST_PARTS) -> int:
    """It does not depend on the number of threads, so neither does a sum over the parts."""
    parts = min(work // _WORK_PER_PART, most, _MOST_PARTS)
    return 1 if parts < 2 else 1 << parts.bit_length() - 1


def tile_for(width: int, widest: int = 64) -> Lanes:
    """How many columns to hold in registers. `widest` is for AVX-512, and others get a quarter."""
    widest = widest if has_wide_vectors() else max(16, widest // 4)
    tiles = max(1, ceil(width / widest))
    return Lanes(16 * max(1, ceil(width / tiles / 16)))


@cache
def _openmp() -> tuple[Any, int]:
    """A second pool of threads would fight torch's for the cores. Without OpenMP, kernels use one thread."""
    with suppress(OSError, AttributeError):
        library = ctypes.CDLL(torch._C.__file__)
        return library.GOMP_parallel, ctypes.cast(library.omp_get_thread_num, ctypes.c_void_p).value or 0
    return None, 0
