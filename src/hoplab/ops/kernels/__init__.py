"""Compiled CPU versions of the operators, and the one place that chooses between those and the definitions.

A kernel is a plain function in a module of this folder, which Numba compiles on first use. It is called as
`kernel(part, parts, *arguments)` for each part of the work. Tensors arrive as pointers, and nothing checks
an index, so the operator must. Only compiling imports those modules.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from hoplab.ops.kernels.buffers import new_floats
from hoplab.ops.kernels.launching import MOST_LANES, Kernel, Lanes, parts_for, tile_for

__all__ = [
    "MOST_LANES",
    "Kernel",
    "Lanes",
    "definitions_only",
    "has_kernel",
    "new_floats",
    "parts_for",
    "tile_for",
]

_TYPES, _DTYPES = (Tensor, nn.Parameter), (torch.float32, torch.int32, torch.int64)
_suspensions = 0  # for all threads, as a backward pass or a loader may run in another


def has_kernel(*inputs: Tensor | None) -> bool:
    """Whether kernels can read these tensors. If not, an operator runs its definition in torch."""
    for tensor in inputs:
        if tensor is not None and not (tensor.is_cpu and tensor.dtype in _DTYPES and type(tensor) in _TYPES):
            return False
    return not _suspensions and not torch.compiler.is_compiling()


@contextmanager
def definitions_only() -> Iterator[None]:
    """Run every operator as a GPU would."""
    global _suspensions
    _suspensions += 1
    try:
        yield
    finally:
        _suspensions -= 1
