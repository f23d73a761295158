"""Cutting ranges of rows from a tensor and joining them, as for the graphs of a batch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from hoplab.ops.kernels import Kernel, has_kernel, parts_for

_TAKE = Kernel("indexing.take_ranges")
_NONE = torch.empty(0, dtype=torch.int32)


@dataclass(eq=False)
class Ranges:
    """Range `n` begins at `starts[n]`, and goes to `ptr[n]:ptr[n + 1]` of the result. Both are int32."""

    starts: Tensor
    ptr: Tensor
    host_starts: np.ndarray
    host_ptr: np.ndarray

    @classmethod
    def between(cls, starts: np.ndarray, ends: np.ndarray, device: torch.device | None = None) -> Self:
        """The bounds are added up on the host, so that a GPU need not be asked for the size."""
        count, both = len(starts), np.zeros(2 * len(starts) + 1, dtype=np.int32)
        both[:count] = starts
        np.cumsum(ends - starts, out=both[count + 1 :])
        placed = torch.from_numpy(both).to(device, non_blocking=True)
        return cls(placed[:count], placed[count:], both[:count], both[count:])

    @classmethod
    def of_rows(cls, ptr: np.ndarray, rows: np.ndarray, device: torch.device | None = None) -> Self:
        return cls.between(ptr[:-1].take(rows), ptr[1:].take(rows), device)

    @cached_property
    def size(self) -> int:
        return int(self.host_ptr[-1])

    def within(self, ptr: np.ndarray) -> "Ranges":
        """Where these are ranges of a sparse matrix's rows, the ranges of their entries."""
        ends = self.host_starts + np.diff(self.host_ptr)
        return Ranges.between(ptr.take(self.host_starts), ptr.take(ends), self.ptr.device)

    @cached_property
    def owners(self) -> Tensor:
        """The range that each place of the result is from."""
        return torch.repeat_interleave(self.ptr.diff(), output_size=self.size)

    @cached_property
    def moves(self) -> Tensor:
        """How far each range moves."""
        return self.ptr[:-1] - self.starts

    @cached_property
    def index(self) -> Tensor:
        """Where each place of the result is from."""
        if has_kernel(self.starts):
            return self._copy(_NONE, 1, _NONE)
        places = torch.arange(self.size, dtype=torch.int32, device=self.ptr.device)
        return places - self.moves.index_select(0, self.owners)

    def take(self, values: Tensor, shifts: Tensor | None = None) -> Tensor:
        """The rows of `values`. To int32 indices, `shifts` adds a number for each range."""
        if has_kernel(values) and values.is_contiguous() and values.numel() and not values.requires_grad:
            words = values.view(-1).view(torch.int32)
            taken = self._copy(words, words.shape[0] // values.shape[0], _NONE if shifts is None else shifts)
            return taken.view(values.dtype).view(self.size, *values.shape[1:])
        taken = values.index_select(0, self.index)
        return taken if shifts is None else taken + shifts.index_select(0, self.owners)

    def _copy(self, words: Tensor, width: int, shifts: Tensor) -> Tensor:
        out = self.ptr.new_empty(self.size * width)
        _TAKE(parts_for(len(out)), self.starts, self.ptr, len(self.starts), words, width, shifts, out)
        return out


def host(tensor: Tensor) -> np.ndarray:
    return tensor.numpy() if tensor.is_cpu else tensor.cpu().numpy()
