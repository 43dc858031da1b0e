"""The columns of a working set, centred and weighted, with the products that a lasso needs."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from lineal.data import sparse_kernels
from lineal.data.arrays import Floats, Indices
from lineal.data.blocks import DenseBlock
from lineal.data.centring import far_origin
from lineal.data.column_moments import ColumnMoments
from lineal.data.moments import is_constant
from lineal.data.rows import Rows
from lineal.data.sparse import SparseBlock
from lineal.data.threads import parallel_map

# The cells that one thread multiplies at a time.
_RUN_CELLS = 1 << 18
_CACHED_PRODUCTS = 1 << 20


class WorkingColumns(ABC):
    """Columns only ever join. Weights sum to 1; without an intercept, `means` are zero."""

    def __init__(self, weights: Floats, intercept: bool) -> None:
        self.weights, self.intercept = weights, intercept
        self.columns, self.means, self.squares = np.empty(0, np.intp), np.empty(0), np.empty(0)
        self._gram, self._in_gram = np.empty((0, 0)), 0

    @staticmethod
    def of(rows: Rows, weights: Floats, intercept: bool) -> "WorkingColumns":
        """None of the columns of these rows, yet."""
        kind = _Dense if isinstance(rows.X, DenseBlock) else _Sparse
        return kind(rows, weights, intercept)

    def choose(self, columns: Indices) -> None:
        """Take in those at the end of `columns` that are new."""
        if len(new := columns[len(self.columns) :]):
            means, squares = self._admit(new)
            self.columns = columns
            self.means, self.squares = (
                np.append(self.means, means),
                np.append(self.squares, squares),
            )

    def gram(self) -> Floats:
        """The chosen columns' cross-products, in the corner of a matrix with room to grow."""
        old, k = self._in_gram, len(self.columns)
        if k > len(self._gram):
            known, self._gram = self._gram[:old, :old], np.empty((k + k // 2,) * 2)
            self._gram[:old, :old] = known
        if k > old:
            self._gram[old:k, :k] = products = self._products(old)
            self._gram[:old, old:k], self._in_gram = products[:, :old].T, k
        return self._gram

    @abstractmethod
    def neg_gradients(self, y: Floats, coef: Floats) -> Floats:
        """XᵀW(y − fitted) on the columns not chosen, for each row of `coef`. y is centred."""

    @abstractmethod
    def linear(self, y: Floats) -> Floats:
        """XᵀWy on the chosen columns."""

    @abstractmethod
    def compressed(self) -> tuple[Any, Floats]:
        """The chosen columns times the weights' roots, as CSC, and the means left in them."""

    @property
    def suits_gram(self) -> bool:
        """Whether a sweep over the cross-products is likely to beat one over the columns."""
        return True

    @abstractmethod
    def _admit(self, new: Indices) -> tuple[Floats, Floats]:
        """Store new columns; give their means, and their mean squares about those."""

    @abstractmethod
    def _products(self, old: int) -> Floats:
        """The products of the columns from `old` on with all the chosen ones."""


class _Dense(WorkingColumns):
    def __init__(self, rows: Rows, weights: Floats, intercept: bool) -> None:
        super().__init__(weights, intercept)
        self._X, self._roots, self._store = rows.X, np.sqrt(weights), np.empty((0, len(rows)))

    def neg_gradients(self, y: Floats, coef: Floats) -> Floats:
        residuals = self._roots * (self._roots * y - coef @ self._values)
        return self._X.tdot(residuals.T).T

    def linear(self, y: Floats) -> Floats:
        return self._values @ (self._roots * y)

    def compressed(self) -> tuple[Any, Floats]:
        return sparse.csr_array(self._values).T, np.zeros(len(self.columns))

    @property
    def _values(self) -> Floats:
        return self._store[: len(self.columns)]

    def _admit(self, new: Indices) -> tuple[Floats, Floats]:
        old, k = len(self.columns), len(self.columns) + len(new)
        if k > len(self._store):
            known, self._store = self._values, np.empty((2 * k, len(self._roots)))
            self._store[:old] = known
        values, means = self._store[old:k], np.zeros(len(new))
        values[:] = self._X.columns(new).matrix().T
        for _ in range(2 * self.intercept):  # the second round takes what rounding left
            offset = values @ self.weights
            values -= offset[:, None]
            means += offset
        values *= self._roots
        squares = np.einsum("ij,ij->i", values, values)
        constant = is_constant(means, squares)
        values[constant] = squares[constant] = 0.0
        return means, squares

    def _products(self, old: int) -> Floats:
        return self._values[old:] @ self._values.T


class _Sparse(WorkingColumns):
    def __init__(self, rows: Rows, weights: Floats, intercept: bool) -> None:
        super().__init__(weights, intercept)
        self._X = rows.X.matrix().tocsc()
        self._origin = np.zeros(self._X.shape[1])
        # A mean can dwarf the spread only in a column that holds most of the weight.
        (full,) = np.nonzero(np.diff(self._X.indptr) * weights.max() > 0.5)
        if intercept and len(full):
            columns = SparseBlock(self._X[:, full])
            found = ColumnMoments.of(replace(rows, X=columns, y=rows.y[:, :1], weights=weights))
            self._origin[full] = far_origin(found.mean, np.sqrt(found.variance))[:-1]
            self._X = SparseBlock(self._X).minus(self._origin).values.tocsc()
        self._values, self._arrays = self._X[:, :0], (self._X.data, self._X.indices, self._X.indptr)
        counts = np.bincount(self._X.indices, minlength=len(rows))
        self._ends = np.cumsum(counts) - counts
        self._by_row = np.empty(self._X.nnz), np.empty(self._X.nnz, np.int32), self._ends.copy()

    def neg_gradients(self, y: Floats, coef: Floats) -> Floats:
        residuals = self._values @ -coef.T
        residuals += y[:, None]
        residuals += coef @ self._offsets
        residuals *= self.weights[:, None]
        if len(coef) == 1:
            return (self._X.T @ residuals).T
        out = np.zeros((len(coef), self._X.shape[1]))
        others = np.delete(np.arange(out.shape[1]), self.columns)
        cells = np.cumsum(np.diff(self._X.indptr)[others])
        runs = np.split(others, np.searchsorted(cells, range(_RUN_CELLS, self._X.nnz, _RUN_CELLS)))
        multiply = partial(sparse_kernels.multiply_columns, self._arrays, residuals, out)
        list(parallel_map(multiply, runs) if len(runs) > 1 else map(multiply, runs))
        return out

    def linear(self, y: Floats) -> Floats:
        return (self._values.T @ (self.weights * y)) * (self.squares > 0)

    def compressed(self) -> tuple[Any, Floats]:
        values = self._values.copy()
        values.data *= np.sqrt(self.weights)[values.indices]
        return values, self._offsets

    @property
    def suits_gram(self) -> bool:
        return len(self.columns) ** 2 <= max(self._values.nnz, _CACHED_PRODUCTS)

    @property
    def _offsets(self) -> Floats:
        return self.means - self._origin[self.columns]

    def _admit(self, new: Indices) -> tuple[Floats, Floats]:
        self._values = self._X[:, np.concatenate([self.columns, new])]
        values = self._values[:, len(self.columns) :].T
        offsets = (values @ self.weights) * self.intercept
        means, squares = self._origin[new] + offsets, values.power(2) @ self.weights - offsets**2
        return means, np.where(is_constant(means, squares), 0.0, squares)

    def _products(self, old: int) -> Floats:
        new, offsets, varies = self.columns[old:], self._offsets, self.squares > 0
        out = np.zeros((len(new), len(self.columns)))
        sparse_kernels.extend_gram(self._arrays, new, self.weights, self._by_row, self._ends, out)
        out[:, old:] += np.tril(out[:, old:], -1).T
        out -= np.outer(offsets[old:], offsets)
        out[~varies[old:]] = out[:, ~varies] = 0.0
        return out
