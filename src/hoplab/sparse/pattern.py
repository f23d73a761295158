"""Where a sparse matrix has entries. Index arithmetic runs on the host, in NumPy and SciPy."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from hoplab.errors import HoplabError

MAX_ENTRIES = 2**31 - 1
_MAX_KEPT_STACK = 2**21  # a larger one is cheaper to make again than to hold


@dataclass(eq=False)
class Pattern:
    """Compressed rows: row `i` has the columns `col[ptr[i]:ptr[i + 1]]`. Both are int32."""

    ptr: Tensor
    col: Tensor
    num_cols: int
    _stacks: dict[int, "Pattern"] = field(default_factory=dict, init=False, repr=False)

    @staticmethod
    def from_entries(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["Pattern", Tensor]:
        """Group entries by row, keeping repeats. Also return the order that they were put in."""
        check_size(len(row))
        one_per_row = Pattern(torch.arange(len(row) + 1, dtype=torch.int32), row.int(), shape[0])
        grouped, order = one_per_row.transposed
        return Pattern(grouped.ptr, col.int().index_select(0, order), shape[1]), order

    @property
    def num_rows(self) -> int:
        return self.ptr.shape[0] - 1

    @cached_property
    def row(self) -> Tensor:
        """The row of each entry."""
        rows = np.arange(self.num_rows, dtype=np.int32).repeat(np.diff(host(self.ptr)))
        return self._beside(rows)

    @cached_property
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The transpose, and the position here of each of its entries."""
        positions = np.arange(len(self.col), dtype=np.int32)
        shape = (self.num_rows, self.num_cols)
        by_column = scipy.sparse.csr_array((positions, host(self.col), host(self.ptr)), shape).tocsc()
        pattern = Pattern(self._beside(by_column.indptr), self._beside(by_column.indices), self.num_rows)
        return pattern, self._beside(by_column.data)

    def stacked(self, heads: int) -> "Pattern":
        """One copy of the rows per head, reading from features viewed as [nodes * heads, width]."""
        if heads == 1:
            return self
        if heads in self._stacks:
            return self._stacks[heads]
        entries = len(self.col)
        check_size(max(entries, self.num_cols) * heads)
        head = torch.arange(heads, dtype=torch.int32, device=self.col.device).unsqueeze(1)
        ptr = torch.cat([self.ptr[:1], self.ptr[1:].add(head, alpha=entries).view(-1)])
        stack = Pattern(ptr, head.add(self.col, alpha=heads).view(-1), self.num_cols * heads)
        if entries * heads <= _MAX_KEPT_STACK:
            self._stacks[heads] = stack
        return stack

    def select_rows(self, rows: Tensor) -> tuple["Pattern", Tensor]:
        """The given rows, and the position here of each of their entries."""
        ptr, chosen = host(self.ptr), host(rows)
        new_ptr, positions = join_ranges(ptr[chosen], ptr[chosen + 1])
        entries = self._beside(positions)
        return Pattern(self._beside(new_ptr), self.col.index_select(0, entries), self.num_cols), entries

    def to(self, device: torch.device) -> "Pattern":
        if self.col.device == device:
            return self
        return type(self)(self.ptr.to(device), self.col.to(device), self.num_cols)

    def _beside(self, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(indices).to(self.col.device, torch.int32)


class Ranges(Pattern):
    """Row `i` has the columns from `ptr[i]` to below `ptr[i + 1]`, so its transpose needs no sort."""

    @classmethod
    def between(cls, ptr: Tensor) -> "Ranges":
        size = int(ptr[-1])
        return cls(ptr, torch.arange(size, dtype=torch.int32, device=ptr.device), size)

    @cached_property
    def transposed(self) -> tuple[Pattern, Tensor]:
        ptr = torch.arange(self.num_cols + 1, dtype=torch.int32, device=self.col.device)
        return Pattern(ptr, self.row, self.num_rows), self.col


def host(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy()


def join_ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate `range(start, end)` for each pair. Return where each one begins, and the result."""
    sizes = ends - starts
    ptr = np.zeros(len(sizes) + 1, dtype=np.int32)
    np.cumsum(sizes, out=ptr[1:])
    joined = (starts - ptr[:-1]).astype(np.int32, copy=False).repeat(sizes)
    joined += np.arange(len(joined), dtype=np.int32)
    return ptr, joined


def check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise HoplabError(
            f"The graph needs {entries:,} sparse entries (edges x heads), and the limit is {MAX_ENTRIES:,}. "
            "Use fewer heads or a smaller graph."
        )
