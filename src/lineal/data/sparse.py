"""Sparse blocks, and mixed ones: dense numbers beside the sparse indicators of categories."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from lineal.data.arrays import Array, Floats, Indices
from lineal.data.blocks import COMPILED_ENTRIES, Block, DenseBlock, middle_value, sample_rows


class SparseBlock(Block):
    """A float64 CSR or CSC array without duplicate entries."""

    def __init__(self, values: Any) -> None:
        self.values = values
        self.shape = values.shape
        self.compiled = values.nnz >= COMPILED_ENTRIES

    @property
    def cells(self) -> int:
        return self.values.nnz

    @property
    def tile_rows(self) -> int:
        return max(self.shape[0], 1)  # slicing copies, which costs more than the cache saves

    def take(self, rows: slice | Array) -> "SparseBlock":
        return SparseBlock(self.values[rows])

    def columns(self, columns: Indices) -> "SparseBlock":
        return SparseBlock(self.values[:, columns])

    def minus(self, origin: Floats) -> "SparseBlock":
        if not origin.any():
            return self
        ones = sparse.csr_array(np.ones((self.shape[0], 1)))
        return SparseBlock(self.values - ones @ sparse.csr_array(origin[None, :]))

    def entrywise(self, function: Callable[[Array, Array], Array], by_column: Floats) -> Block:
        old = self.values.tocsr()
        cells = function(old.data, by_column[old.indices])
        return SparseBlock(sparse.csr_array((cells, old.indices, old.indptr), shape=self.shape))

    def typical(self) -> Floats:
        middle = middle_value(self.values[sample_rows(self.shape[0])].toarray())
        if middle.any():
            middle[2 * self.values.count_nonzero(axis=0) < self.shape[0]] = 0.0
        return middle

    def ranges(self) -> tuple[Floats, Floats]:
        return self.values.min(axis=0).toarray().ravel(), self.values.max(axis=0).toarray().ravel()

    def dot(self, coef: Floats) -> Floats:
        return self.values @ coef

    def tdot(self, values: Floats) -> Floats:
        return self.values.T @ values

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


class MixedBlock(Block):
    """The sparse columns stand at the ascending positions `sparse_at`; the dense fill the rest."""

    def __init__(self, dense: DenseBlock, thin: SparseBlock, sparse_at: Indices) -> None:
        self.dense, self.thin, self.sparse_at = dense, thin, sparse_at
        self.shape = (dense.shape[0], dense.shape[1] + thin.shape[1])
        self.compiled = self.cells >= COMPILED_ENTRIES
        self.dense_at = np.delete(np.arange(self.shape[1]), sparse_at)

    @property
    def cells(self) -> int:
        return self.dense.cells + self.thin.cells

    @property
    def tile_rows(self) -> int:
        return self.thin.tile_rows

    def take(self, rows: slice | Array) -> "MixedBlock":
        return MixedBlock(self.dense.take(rows), self.thin.take(rows), self.sparse_at)

    def columns(self, columns: Indices) -> "MixedBlock":
        return MixedBlock(
            self.dense.columns(np.flatnonzero(np.isin(self.dense_at, columns))),
            self.thin.columns(np.flatnonzero(np.isin(self.sparse_at, columns))),
            np.flatnonzero(np.isin(columns, self.sparse_at)),
        )

    def minus(self, origin: Floats) -> "MixedBlock":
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
        width = len(origin) + 1
        full = np.concatenate([self.dense_at, np.arange(self.shape[1], width)])
        # Written straight into the layout that SciPy's sparse product reads.
        side = np.empty((self.shape[0], len(full)))
        np.subtract(self.dense.values, origin[self.dense_at], out=side[:, : len(self.dense_at)])
        np.subtract(y, origin[self.shape[1] :], out=side[:, len(self.dense_at) : -1])
        side[:, -1] = 1.0
        thin = self.thin.minus(origin[self.sparse_at]).values
        if weights is not None:
            root = np.sqrt(weights)[:, None]
            side *= root
            thin = sparse.diags_array(root[:, 0]) @ thin
        total = np.zeros((width, width))
        pairs = (thin.T @ thin).tocoo()
        total[self.sparse_at[pairs.row], self.sparse_at[pairs.col]] = pairs.data
        between = thin.T @ side
        total[np.ix_(self.sparse_at, full)] = between
        total[np.ix_(full, self.sparse_at)] = between.T
        total[np.ix_(full, full)] = side.T @ side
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

    def _interleave(self, dense: Floats, thin: Floats) -> Floats:
        joined = np.empty((self.shape[1], *dense.shape[1:]))
        joined[self.dense_at], joined[self.sparse_at] = dense, thin
        return joined


def indicators(factors: Sequence[tuple[np.ndarray, int, Floats | None]]) -> SparseBlock:
    """Columns from category codes: for each factor its codes, its width and a multiplier or None.

    A negative code, the baseline's, has no column.
    """
    columns, cells, start = [], [], 0
    for codes, width, multiplier in factors:
        if width:
            columns.append(np.maximum(codes, 0) + start)
            cells.append(np.where(codes >= 0, 1.0 if multiplier is None else multiplier, 0.0))
        start += width
    n = len(factors[0][0])
    if not columns:
        return SparseBlock(sparse.csr_array((n, 0)))
    offsets = np.arange(n + 1, dtype=np.int32) * len(columns)
    entries = np.stack(cells, axis=1).ravel(), np.stack(columns, 1, dtype=np.int32).ravel(), offsets
    return SparseBlock(sparse.csr_array(entries, shape=(n, start)))
