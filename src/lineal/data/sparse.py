"""Sparse blocks, and mixed ones: dense numbers beside the sparse indicators of categories."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from lineal.data.arrays import COMPILES, Array, Floats, Indices
from lineal.data.blocks import (
    COMPILED_ENTRIES,
    TILE_CELLS,
    Block,
    DenseBlock,
    middle_value,
    sample_rows,
)
from lineal.data.cached import lazy

# From so many outputs, a product waits on memory more than it works.
_SEVERAL = 3
_RUN_ROWS = 1 << 13


class SparseBlock(Block):
    """A float64 CSR or CSC array without duplicate entries.

    One that is `eager` uses kernels even for a single product, which would not repay loading Numba.
    """

    def __init__(self, values: Any, eager: bool = False) -> None:
        self.values, self.eager = values, eager
        self.shape = values.shape
        self.compiled = values.nnz >= COMPILED_ENTRIES

    @property
    def cells(self) -> int:
        return self.values.nnz

    @property
    def tile_rows(self) -> int:
        return max(self.shape[0], 1)  # slicing copies, which costs more than the cache saves

    def take(self, rows: slice | Array) -> "SparseBlock":
        old = self.values
        if not isinstance(rows, slice) or rows.step or old.format != "csr":
            return SparseBlock(old[rows], self.eager)
        # SciPy would test each entry's column as it copied the run.
        first, last, _ = rows.indices(self.shape[0])
        starts = old.indptr[first : last + 1]
        span = slice(starts[0], starts[-1])
        # SciPy also copies a view of under half an array, unless a buffer stands between them.
        cells, columns = (np.asarray(values[span].data) for values in (old.data, old.indices))
        entries = cells, columns, starts - starts[0]
        run = sparse.csr_array(entries, shape=(last - first, self.shape[1]))
        return SparseBlock(run, self.eager)

    def columns(self, columns: Indices) -> "SparseBlock":
        return SparseBlock(self.values[:, columns], self.eager)

    def in_use(self, coef: Floats) -> tuple[Block, Floats]:
        return (self, coef) if coef.any() else (DenseBlock(np.empty((self.shape[0], 0))), coef[:0])

    def for_work(self, multiplications: float) -> "SparseBlock":
        return SparseBlock(self.values, self.eager or multiplications == np.inf)

    def for_outputs(self, outputs: int) -> "SparseBlock":
        n, p = self.shape
        # A product jumps about in one side's values. If both fit the cache, long runs matter more.
        in_cache = max(n, p) * outputs <= TILE_CELLS and self.cells < COMPILED_ENTRIES
        by_column = p < n if in_cache else outputs >= _SEVERAL and n < p
        return SparseBlock(self.values.tocsc() if by_column else self.values.tocsr(), self.eager)

    @lazy
    def rounded(self) -> "SparseBlock":
        return self._with_cells(self.values.data.astype(np.float32))

    def squared(self) -> "SparseBlock":
        return self._with_cells(np.square(self.values.data))

    def minus(self, origin: Floats) -> "SparseBlock":
        if not origin.any():
            return self
        ones = sparse.csr_array(np.ones((self.shape[0], 1)))
        return SparseBlock(self.values - ones @ sparse.csr_array(origin[None, :]), self.eager)

    def entrywise(self, function: Callable[[Array, Array], Array], by_column: Floats) -> Block:
        old = self.values.tocsr()
        cells = function(old.data, by_column[old.indices])
        return SparseBlock(sparse.csr_array((cells, old.indices, old.indptr), shape=self.shape))

    def typical(self) -> Floats:
        sample, middle = self.values[sample_rows(self.shape[0])], np.zeros(self.shape[1])
        full = np.flatnonzero(sample.count_nonzero(axis=0) == sample.shape[0])
        cells = sample[:, full].toarray()
        # Taking it away fills the column in, which only a distance from zero repays.
        middle[full] = middle_value(cells) * (np.abs(cells).min(axis=0) > np.ptp(cells, axis=0))
        if middle.any():
            middle[2 * self.values.count_nonzero(axis=0) < self.shape[0]] = 0.0
        return middle

    def ranges(self) -> tuple[Floats, Floats]:
        return self.values.min(axis=0).toarray().ravel(), self.values.max(axis=0).toarray().ravel()

    def dot(self, coef: Floats) -> Floats:
        return self.values @ coef.astype(self.values.dtype, copy=False)

    def tdot(self, values: Floats) -> Floats:
        return self._turned @ values.astype(self.values.dtype, copy=False)

    def cross(self, y: Floats, weights: Floats | None, origin: Floats) -> Floats:
        no_numbers = DenseBlock(np.empty((self.shape[0], 0)))
        return MixedBlock(no_numbers, self, np.arange(self.shape[1])).cross(y, weights, origin)

    def quadratic(self, matrix: Floats) -> Floats:
        # Visits only the pairs of entries within a row: first the squares, then each next distance.
        values = self.values.tocsr()
        cells, columns = values.data, values.indices
        row = np.repeat(np.arange(self.shape[0]), np.diff(values.indptr))
        total: Any = np.bincount(row, cells**2 * matrix[columns, columns], self.shape[0])
        left, distance = np.arange(len(cells)), 1
        while len(left := left[left + distance < values.indptr[row[left] + 1]]):
            right = left + distance
            pairs = cells[left] * cells[right] * matrix[columns[left], columns[right]]
            total += 2 * np.bincount(row[left], pairs, self.shape[0])
            distance += 1
        return total

    def matrix(self) -> Any:
        return self.values

    @lazy
    def _turned(self) -> Any:
        return self.values.T

    def _with_cells(self, cells: np.ndarray) -> "SparseBlock":
        old = self.values
        return SparseBlock(type(old)((cells, old.indices, old.indptr), shape=self.shape))


class MixedBlock(Block):
    """The sparse columns stand at the ascending positions `sparse_at`; the dense fill the rest."""

    def __init__(self, dense: DenseBlock, thin: SparseBlock, sparse_at: Indices) -> None:
        self.dense, self.thin, self.sparse_at = dense, thin, sparse_at
        self.shape = (dense.shape[0], dense.shape[1] + thin.shape[1])
        self.compiled = self.cells >= COMPILED_ENTRIES

    @lazy
    def dense_at(self) -> Indices:
        """The positions of the dense columns."""
        is_dense = np.ones(self.shape[1], bool)
        is_dense[self.sparse_at] = False
        return np.flatnonzero(is_dense)

    @property
    def cells(self) -> int:
        return self.dense.cells + self.thin.cells

    @property
    def tile_rows(self) -> int:
        return self.thin.tile_rows

    def take(self, rows: slice | Array) -> "MixedBlock":
        taken = MixedBlock(self.dense.take(rows), self.thin.take(rows), self.sparse_at)
        taken.compiled = self.compiled
        return taken

    def columns(self, columns: Indices) -> "MixedBlock":
        return MixedBlock(
            self.dense.columns(np.flatnonzero(np.isin(self.dense_at, columns))),
            self.thin.columns(np.flatnonzero(np.isin(self.sparse_at, columns))),
            np.flatnonzero(np.isin(columns, self.sparse_at)),
        )

    def for_work(self, multiplications: float) -> "MixedBlock":
        return MixedBlock(self.dense, self.thin.for_work(multiplications), self.sparse_at)

    @lazy
    def rounded(self) -> "MixedBlock":
        return MixedBlock(self.dense.rounded, self.thin.rounded, self.sparse_at)

    def parted(self) -> tuple[Block, Block]:
        return self.dense, self.thin

    def with_dense(self, values: Floats) -> "MixedBlock":
        return MixedBlock(DenseBlock(values, self.compiled), self.thin, self.sparse_at)

    def minus(self, origin: Floats) -> "MixedBlock":
        if not origin.any():
            return self
        dense, thin = self.dense.minus(origin[self.dense_at]), origin[self.sparse_at]
        return MixedBlock(dense, self.thin.minus(thin), self.sparse_at)

    def entrywise(self, function: Callable[[Array, Array], Array], by_column: Floats) -> Block:
        dense: Any = self.dense.entrywise(function, by_column[self.dense_at])
        thin: Any = self.thin.entrywise(function, by_column[self.sparse_at])
        return MixedBlock(dense, thin, self.sparse_at)

    def typical(self) -> Floats:
        return self._interleave(self.dense.typical(), self.thin.typical())

    def ranges(self) -> tuple[Floats, Floats]:
        low, high = map(self._interleave, self.dense.ranges(), self.thin.ranges())
        return low, high

    def dot(self, coef: Floats) -> Floats:
        return self.dense.dot(coef[self.dense_at]) + self.thin.dot(coef[self.sparse_at])

    def tdot(self, values: Floats) -> Floats:
        return self._interleave(self.dense.tdot(values), self.thin.tdot(values))

    def cross(self, y: Floats, weights: Floats | None, origin: Floats) -> Floats:
        (n, p), width = self.shape, len(origin) + 1
        full, total = np.append(self.dense_at, np.arange(p, width)), np.zeros((width, width))
        thin, shift = self.thin.minus(origin[self.sparse_at]).values, origin[full[:-1]]
        # Weights come with Newton's method, whose several products repay loading Numba.
        if COMPILES and (self.thin.eager or (weights is not None and self.compiled)):
            from lineal.data.mixed_kernel import sparse_products

            weights = np.ones(n) if weights is None else weights
            between = sparse_products(
                thin.tocsr(), self.sparse_at, self.dense.matrix(), y, shift, weights, total
            )
            total[np.ix_(full, full)] = self.dense.cross(y, weights, shift)
        else:
            # Written straight into the layout that SciPy's sparse product reads.
            side = np.empty((n, len(full)))
            np.subtract(self.dense.values, origin[self.dense_at], out=side[:, : len(self.dense_at)])
            np.subtract(y, origin[p:], out=side[:, len(self.dense_at) : -1])
            side[:, -1] = 1.0
            if weights is not None:
                root = np.sqrt(weights)
                side *= root[:, None]
                thin = sparse.diags_array(root) @ thin
            pairs, between = (thin.T @ thin).tocoo(), thin.T @ side
            total[np.ix_(full, full)] = side.T @ side
            total[self.sparse_at[pairs.row], self.sparse_at[pairs.col]] = pairs.data
        total[np.ix_(self.sparse_at, full)] = between
        total[np.ix_(full, self.sparse_at)] = between.T
        return total

    def quadratic(self, matrix: Floats) -> Floats:
        dense, thin = self.dense_at, self.sparse_at
        between = self.thin.dot(matrix[np.ix_(thin, dense)])
        return (
            self.dense.quadratic(matrix[np.ix_(dense, dense)])
            + 2 * np.einsum("ij,ij->i", between, self.dense.values)
            + self.thin.quadratic(matrix[np.ix_(thin, thin)])
        )

    def matrix(self) -> Any:
        joined = sparse.hstack([sparse.csr_array(self.dense.matrix()), self.thin.values], "csr")
        return joined[:, np.argsort(np.concatenate([self.dense_at, self.sparse_at]))]

    def array(self) -> Floats:
        if not len(self.sparse_at):
            return self.dense.array()
        return self._interleave(self.dense.array().T, self.thin.values.T.toarray(order="C")).T

    def _interleave(self, dense: Floats, thin: Floats) -> Floats:
        joined = np.empty((self.shape[1], *dense.shape[1:]), dense.dtype)
        joined[self.dense_at], joined[self.sparse_at] = dense, thin
        return joined


def indicators(factors: Sequence[tuple[np.ndarray, int, Floats | None]]) -> SparseBlock:
    """Columns from category codes: for each factor its codes, its width and a multiplier or None.

    A negative code, the baseline's, has no column.
    """
    n = len(factors[0][0])
    factors = [factor for factor in factors if factor[1]]
    columns, cells = np.empty((n, len(factors)), np.int32), np.empty((n, len(factors)))
    # A run of rows stays in cache while each factor's cells are written between the others'.
    for first in range(0, n, _RUN_ROWS):
        rows, start = slice(first, first + _RUN_ROWS), 0
        for at, (codes, width, multiplier) in enumerate(factors):
            columns[rows, at], present = np.maximum(codes[rows], 0) + start, codes[rows] >= 0
            cells[rows, at] = (
                present if multiplier is None else np.where(present, multiplier[rows], 0)
            )
            start += width
    entries = cells.ravel(), columns.ravel(), np.arange(n + 1, dtype=np.int32) * len(factors)
    return SparseBlock(sparse.csr_array(entries, shape=(n, sum(each[1] for each in factors))))
