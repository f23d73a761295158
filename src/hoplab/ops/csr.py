"""Where a sparse matrix has entries."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from hoplab.errors import HoplabError
from hoplab.ops.kernels import Kernel, has_kernel
from hoplab.ops.ranges import Ranges, host

MAX_ENTRIES = 2**31 - 1
_TRANSPOSE = Kernel("indexing.transpose")


@dataclass(eq=False)
class CSR:
    """Compressed rows: row `i` has the columns `col[ptr[i]:ptr[i + 1]]`. Both are int32."""

    ptr: Tensor
    col: Tensor
    num_cols: int
    _stacks: dict[int, "CSR"] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.ptr, self.col = self.ptr.int().contiguous(), self.col.int().contiguous()
        if self.ptr.is_cpu:  # so that a copy on a GPU knows its rows' sizes with no wait
            self.host_ptr = self.ptr.numpy()

    @staticmethod
    def one_per_row(col: Tensor, num_cols: int) -> "CSR":
        ptr = torch.arange(len(col) + 1, dtype=torch.int32, device=col.device)
        return CSR(ptr, col, num_cols)

    @staticmethod
    def from_entries(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["CSR", Tensor]:
        """Group entries by row, keeping repeats. Also return the order that they were put in."""
        check_size(len(row))
        check_indices(row, shape[0])
        check_indices(col, shape[1])
        grouped, order = CSR.one_per_row(row, shape[0]).transposed
        return CSR(grouped.ptr, col.int().index_select(0, order), shape[1]), order

    @property
    def num_rows(self) -> int:
        return self.ptr.shape[0] - 1

    @property
    def num_entries(self) -> int:
        return self.col.shape[0]

    @cached_property
    def host_ptr(self) -> np.ndarray:
        return host(self.ptr)

    @cached_property
    def row(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.ptr.diff(), output_size=self.num_entries)

    @cached_property
    def positions(self) -> Tensor:
        return torch.arange(self.num_entries, dtype=torch.int32, device=self.col.device)

    @cached_property
    def transposed(self) -> tuple["CSR", Tensor]:
        """The transpose, and the position here of each of its entries."""
        if has_kernel(self.col):
            ptr, col, order = self.col.new_zeros(self.num_cols + 2), *map(torch.empty_like, [self.col] * 2)
            _TRANSPOSE(1, self.ptr, self.col, self.num_rows, self.num_cols, ptr, col, order)
            return CSR(ptr[:-1], col, self.num_rows), order
        columns, order = self.col.sort(stable=True)
        bounds = torch.arange(self.num_cols + 1, dtype=torch.int32, device=order.device)
        ptr = torch.searchsorted(columns, bounds, out_int32=True)
        return CSR(ptr, self.row.index_select(0, order), self.num_rows), order.int()

    def stacked(self, heads: int) -> "CSR":
        """One copy of the rows per head, reading from features viewed as [nodes * heads, width]."""
        if heads not in self._stacks:
            check_size(heads * max(self.num_entries, self.num_cols))
            head = torch.arange(heads, dtype=torch.int32, device=self.col.device).unsqueeze(1)
            ptr = torch.cat([self.ptr[:1], self.ptr[1:].add(head, alpha=self.num_entries).view(-1)])
            self._stacks[heads] = CSR(ptr, head.add(self.col, alpha=heads).view(-1), self.num_cols * heads)
        return self._stacks[heads]

    def select_rows(self, rows: Tensor) -> tuple["CSR", Ranges]:
        """The given rows, and the ranges of their entries here."""
        entries = Ranges.of_rows(self.host_ptr, host(rows), self.col.device)
        selected = CSR(entries.ptr, entries.take(self.col), self.num_cols)
        selected.host_ptr = entries.host_ptr
        return selected, entries

    def select_ranges(self, rows: Ranges, is_block_diagonal: bool = False) -> tuple["CSR", Ranges]:
        """As `select_rows`. If each range of rows has only its own columns, those move with it."""
        entries = rows.within(self.host_ptr)
        ptr = torch.cat([rows.take(self.ptr, entries.moves), entries.ptr[-1:]])
        if is_block_diagonal:
            return CSR(ptr, entries.take(self.col, rows.moves), rows.size), entries
        return CSR(ptr, entries.take(self.col), self.num_cols), entries


class Segments(CSR):
    """Row `i` has the columns from `ptr[i]` to below `ptr[i + 1]`, so its transpose needs no sort."""

    @classmethod
    def between(cls, ptr: Tensor, size: int) -> "Segments":
        """`size` is the last value of `ptr`, which a GPU would take a wait to tell."""
        return cls(ptr, torch.arange(size, dtype=torch.int32, device=ptr.device), size)

    @cached_property
    def transposed(self) -> tuple[CSR, Tensor]:
        return CSR.one_per_row(self.row, self.num_rows), self.col


def check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise HoplabError(
            f"The graph needs {entries:,} sparse entries, and the limit is {MAX_ENTRIES:,}. "
            "Use a smaller graph."
        )


def check_indices(indices: Tensor, count: int) -> None:
    """A kernel would read past the end. On a GPU, torch checks without a wait."""
    if indices.is_cpu and indices.numel():
        lowest, highest = map(int, indices.aminmax())
        if lowest < 0 or highest >= count:
            raise IndexError(f"The indices run from {lowest} to {highest}, and there are {count} rows.")


def check_shape(name: str, tensor: Tensor, *shape: int) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{name} has the shape {list(tensor.shape)}, and needs {list(shape)}.")
