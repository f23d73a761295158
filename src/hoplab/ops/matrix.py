"""A sparse matrix that multiplies dense tensors, and the choice between sparse and dense features."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar, cast

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from hoplab.ops.csr import CSR, check_size
from hoplab.ops.product import weighted_sum
from hoplab.ops.ranges import Ranges, host
from hoplab.ops.sending import send

# Past this density, or below this width, a dense product is as fast.
MAX_SPARSE_DENSITY = 0.2
MIN_SPARSE_WIDTH = 100


@dataclass(eq=False)
class SparseMatrix:
    pattern: CSR
    values: Tensor
    _transposed_values: Tensor | None = field(default=None, init=False, repr=False)

    @classmethod
    def from_scipy(cls, matrix: scipy.sparse.sparray) -> Self:
        """Convert any SciPy format, summing repeated entries."""
        rows = scipy.sparse.csr_array(matrix)
        rows.sum_duplicates()
        check_size(rows.nnz)
        ptr, col = torch.from_numpy(rows.indptr).int(), torch.from_numpy(rows.indices).int()
        return cls(CSR(ptr, col, rows.shape[1]), torch.from_numpy(rows.data).float())

    @classmethod
    def of_ones(cls, pattern: CSR) -> Self:
        return cls(pattern, torch.ones(len(pattern.col), device=pattern.col.device))

    @classmethod
    def picking(cls, rows: Tensor, count: int) -> Self:
        """Times a matrix of `count` rows, it gives the chosen `rows`."""
        return cls.of_ones(CSR.one_per_row(rows, count))

    def to_scipy(self) -> scipy.sparse.csr_array:
        arrays = (host(self.values), host(self.pattern.col), host(self.pattern.ptr))
        return scipy.sparse.csr_array(arrays, self.shape)

    def to_torch(self) -> Tensor:
        parts = (self.pattern.ptr, self.pattern.col, self.values)
        return torch.sparse_csr_tensor(*parts, self.shape, check_invariants=False)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.num_rows, self.pattern.num_cols

    @cached_property
    def is_weighted(self) -> bool:
        """Whether a value may differ from 1. A GPU is not waited for."""
        return not self.values.is_cpu or bool((self.values != 1).any())

    @cached_property
    def averaging(self) -> "SparseMatrix":
        """With rows that sum to 1, or are empty."""
        totals = self.row_sums()
        return SparseMatrix(self.pattern, self.values).scale_rows(
            totals.masked_fill(totals == 0, 1).reciprocal()
        )

    @property
    def masked(self) -> "SparseMatrix":
        """What a maximum reads. Only an `Adjacency` has a mask."""
        return self

    @property
    def scales_messages(self) -> bool:
        """Whether the values matter, to the result or as something to take a gradient for."""
        return self.values.requires_grad or self.is_weighted

    def __matmul__(self, x: Tensor) -> Tensor:
        return self.times(x)

    def times(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """`self @ x + bias`, in one pass."""
        return weighted_sum(self.pattern, self.values, x, bias, self._transpose_values)

    def __getitem__(self, rows: Tensor | Ranges | slice) -> "SparseMatrix":
        """Select rows by index or by ranges, or the first ones by `[:count]`."""
        if isinstance(rows, slice):
            if rows.stop == self.shape[0]:
                return self
            ptr = self.pattern.ptr[: rows.stop + 1]
            end = int(self.pattern.host_ptr[: rows.stop + 1][-1])
            return SparseMatrix(CSR(ptr, self.pattern.col[:end], self.shape[1]), self.values[:end])
        is_index = isinstance(rows, Tensor)
        pattern, entries = self.pattern.select_rows(rows) if is_index else self.pattern.select_ranges(rows)  # type: ignore[arg-type]
        return SparseMatrix(pattern, entries.take(self.values))

    def row_sums(self) -> Tensor:
        return self.values.new_zeros(self.shape[0]).index_add_(0, self.pattern.row, self.values)

    def scale_rows(self, factors: Tensor) -> Self:
        return replace(self, values=self.values * factors.index_select(0, self.pattern.row))

    def to(self, device: torch.device) -> Self:
        return self if self.values.device == device else send(self, device)

    def dense(self) -> Tensor:
        zeros = self.values.new_zeros(self.shape).view(-1)
        places = self.pattern.row.long() * self.shape[1] + self.pattern.col
        return zeros.index_add_(0, places, self.values).view(self.shape)

    def _transpose_values(self) -> Tensor:
        if self._transposed_values is None:
            self._transposed_values = self.values.detach().index_select(0, self.pattern.transposed[1])
        return self._transposed_values


Features = Tensor | SparseMatrix
Rows = TypeVar("Rows", bound=Features)


def first_rows(x: Rows, count: int) -> Rows:
    """`x[:count]`, skipping the slice (and its costly gradient) when that is all of `x`."""
    return x if x.shape[0] == count else cast(Rows, x[:count])


def select_rows(x: Features, rows: Tensor | Ranges) -> Features:
    if isinstance(x, SparseMatrix):
        return x[rows]
    return rows.take(x) if isinstance(rows, Ranges) else x.index_select(0, send(rows, x.device))


def compact(x: Tensor | scipy.sparse.sparray) -> Tensor:
    """Float32 features as a dense or a CSR tensor, whichever is faster to drop out and project."""
    rows, width = x.shape
    stored = int(np.count_nonzero(host(x))) if isinstance(x, Tensor) else x.nnz
    if width < MIN_SPARSE_WIDTH or stored > MAX_SPARSE_DENSITY * rows * width:
        return x if isinstance(x, Tensor) else to_dense(SparseMatrix.from_scipy(x))
    return SparseMatrix.from_scipy(scipy.sparse.csr_array(host(x)) if isinstance(x, Tensor) else x).to_torch()


def as_features(x: Tensor) -> Features:
    """What the operators read: a matrix of floats, with a row for each row of `x`."""
    if x.layout == torch.strided and (x.dtype != torch.float32 or x.dim() != 2):
        x = compact(as_columns(x))
    if x.layout == torch.strided:
        return x
    return SparseMatrix(CSR(x.crow_indices(), x.col_indices(), x.shape[1]), x.values())


def as_columns(values: Tensor) -> Tensor:
    return (values.unsqueeze(1) if values.dim() == 1 else values.flatten(1)).float().contiguous()


def to_dense(x: Features) -> Tensor:
    return x if isinstance(x, Tensor) else x.dense()
