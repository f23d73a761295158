"""Where a sparse matrix has entries. Index arithmetic runs on the host, in NumPy and SciPy."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from hoplab.errors import HoplabError

MAX_ENTRIES = 2**31 - 1


@dataclass(eq=False)
class CSR:
    """Compressed rows: row `i` has the columns `col[ptr[i]:ptr[i + 1]]`. Both are int32."""

    ptr: Tensor
    col: Tensor
    num_cols: int
    _stacks: dict[int, "CSR"] = field(default_factory=dict, init=False, repr=False)

    @staticmethod
    def one_per_row(col: Tensor, num_cols: int) -> "CSR":
        return CSR(torch.arange(len(col) + 1, dtype=torch.int32), col.int(), num_cols)

    @staticmethod
    def from_entries(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["CSR", Tensor]:
        """Group entries by row, keeping repeats. Also return the order that they were put in."""
        check_size(len(row))
        grouped, order = CSR.one_per_row(row, shape[0]).transposed
        return CSR(grouped.ptr, col.int().index_select(0, order), shape[1]), order

    @property
    def num_rows(self) -> int:
        return self.ptr.shape[0] - 1

    @cached_property
    def row(self) -> Tensor:
        """The row of each entry."""
        rows = np.arange(self.num_rows, dtype=np.int32).repeat(np.diff(host(self.ptr)))
        return self._beside(rows)

    @cached_property
    def positions(self) -> Tensor:
        return torch.arange(self.col.shape[0], dtype=torch.int32, device=self.col.device)

    @cached_property
    def transposed(self) -> tuple["CSR", Tensor]:
        """The transpose, and the position here of each of its entries."""
        positions = np.arange(len(self.col), dtype=np.int32)
        entries = (positions, host(self.col), host(self.ptr))
        columns = scipy.sparse.csr_array(entries, (self.num_rows, self.num_cols)).tocsc()
        ptr, col, order = map(self._beside, (columns.indptr, columns.indices, columns.data))
        return CSR(ptr, col, self.num_rows), order

    def stacked(self, heads: int) -> "CSR":
        """One copy of the rows per head, reading from features viewed as [nodes * heads, width]."""
        if heads == 1:
            return self
        if heads not in self._stacks:
            head = torch.arange(heads, dtype=torch.int32, device=self.col.device).unsqueeze(1)
            ptr = torch.cat([self.ptr[:1], self.ptr[1:].add(head, alpha=len(self.col)).view(-1)])
            self._stacks[heads] = CSR(ptr, head.add(self.col * heads).view(-1), self.num_cols * heads)
        return self._stacks[heads]

    def select_rows(self, rows: Tensor) -> tuple["CSR", Tensor]:
        """The given rows, and the position here of each of their entries."""
        ptr, chosen = host(self.ptr), host(rows)
        new_ptr, positions = join_ranges(ptr.take(chosen), ptr[1:].take(chosen))
        entries = self._beside(positions)
        return CSR(self._beside(new_ptr), self.col.index_select(0, entries), self.num_cols), entries

    def to(self, device: torch.device) -> "CSR":
        if self.col.device == device:
            return self
        return type(self)(self.ptr.to(device), self.col.to(device), self.num_cols)

    def _beside(self, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(indices).to(self.col.device, torch.int32)


class Segments(CSR):
    """Row `i` has the columns from `ptr[i]` to below `ptr[i + 1]`, so its transpose needs no sort."""

    @classmethod
    def between(cls, ptr: Tensor) -> "Segments":
        size = int(ptr[-1])
        return cls(ptr, torch.arange(size, dtype=torch.int32, device=ptr.device), size)

    @cached_property
    def transposed(self) -> tuple[CSR, Tensor]:
        ptr = torch.arange(self.num_cols + 1, dtype=torch.int32, device=self.col.device)
        return CSR(ptr, self.row, self.num_rows), self.col


def host(tensor: Tensor) -> np.ndarray:
    return tensor.numpy() if tensor.is_cpu else tensor.cpu().numpy()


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
            f"The graph needs {entries:,} sparse entries, and the limit is {MAX_ENTRIES:,}. "
            "Use a smaller graph."
        )
