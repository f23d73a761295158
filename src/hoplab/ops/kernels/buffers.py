"""Memory for kernels' large results. The system would clear each page again whenever one is made."""

import weakref
from collections import deque
from contextlib import suppress
from math import prod

import torch
from torch import Tensor

# In values. The C library keeps smaller blocks by itself, and larger ones are too much to hold idle.
_SMALLEST, _LARGEST = 2**23, 2**25
_SLACK = 1.25
_idle: deque[Tensor] = deque(maxlen=2)


def new_floats(*shape: int) -> Tensor:
    """`torch.empty` of float32 on the CPU. A large one may take the memory of one that has been freed."""
    size = prod(shape)
    if not _SMALLEST <= size <= _LARGEST:
        return torch.empty(shape, dtype=torch.float32, device="cpu")
    block = _take_idle(size)
    if block is None:  # with room for a later batch that is a little larger
        block = torch.empty(size + size // 16, dtype=torch.float32, device="cpu")
    # The array lives for exactly as long as the result's storage does.
    array = block.numpy()[:size].reshape(shape)
    weakref.finalize(array, _idle.append, block)
    return torch.from_numpy(array)


def _take_idle(size: int) -> Tensor | None:
    with suppress(IndexError):  # another thread was first
        for _ in range(len(_idle)):
            block = _idle.popleft()
            if size <= len(block) <= _SLACK * size:
                return block
            _idle.append(block)
    return None
