"""A block is some rows of X. Only blocks know whether those are dense, sparse or on a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from lineal.data.arrays import COMPILES, Array, Floats, Indices, to_host
from lineal.data.cached import lazy

# What fits in a core's second-level cache, with room for the results.
TILE_CELLS = 1 << 16
# A sparse block with this many entries repays loading Numba.
COMPILED_ENTRIES = 1 << 19
_SAMPLE_ROWS = 9
# Picking a column reads its whole cache line, which holds this many.
_LINE_CELLS = 8
# Beyond this width, BLAS is as fast as the kernel.
_KERNEL_WIDTH = 1024
# A general product repays its packing from this side, and loading Numba from this much work.
_KERNEL_SIDE, _KERNEL_WORK = 96, 5e8
# A float32 product is quicker in a kernel from so many vectors.
_KERNEL_VECTORS = 5
_KERNEL_TYPES = (np.float64, np.float32, np.int64, np.int32)


class Block(ABC):
    """Arithmetic is float64, whatever is stored, and nothing writes to the stored values.

    Arguments and results with a value for each column are NumPy arrays. Those with a value for
    each row live where the block does.
    """

    shape: tuple[int, int]
    # Whether the whole data is on the host, and large enough to repay loading Numba.
    compiled = False
    # The positions of any sparse columns that stand beside dense ones.
    sparse_at: Indices = np.empty(0, np.intp)

    @property
    def cells(self) -> int:
        """How many numbers are stored: the cost of one product."""
        return self.shape[0] * self.shape[1]

    @property
    def sparse(self) -> bool:
        """Whether most cells are not stored."""
        return 2 * self.cells < self.shape[0] * self.shape[1]

    @property
    def tile_rows(self) -> int:
        """How many rows to work on at a time."""
        return max(16, TILE_CELLS * self.shape[0] // max(self.cells, 1))

    @abstractmethod
    def take(self, rows: slice | Array) -> "Block":
        """The rows of a slice (a view, where possible) or of an array of positions."""

    @abstractmethod
    def columns(self, columns: Indices) -> "Block":
        """The columns at these positions, which ascend."""

    def parted(self) -> "tuple[Block, Block]":
        """The other columns, and those at `sparse_at`."""
        return self, self.columns(self.sparse_at)

    def with_dense(self, values: Floats) -> "Block":
        """With these values in those other columns."""
        return DenseBlock(values, self.compiled)

    def in_use(self, coef: Floats) -> "tuple[Block, Floats]":
        """The block and the coefficients without the columns of zeros, where that saves time."""
        return self, coef

    def for_work(self, multiplications: float) -> "Block":
        """The same block, which may use kernels if they repay loading Numba over this much work."""
        return self

    def for_outputs(self, outputs: int) -> "Block":
        """The same block, laid out for many products with so many vectors at a time."""
        return self

    def converted(self) -> "Block":
        """The same block, stored as its products need it: for a tile that takes several."""
        return self

    @lazy
    def rounded(self) -> "Block":
        """On the host, a twin whose products are float32, for work that only steers."""
        return self

    def row_major(self) -> np.ndarray | None:
        """The stored values, if a kernel can read them row by row as floats."""
        return None

    def beside(self, values: Array) -> Array:
        """Values for each row, as float64 where the block lives."""
        return np.asarray(to_host(values), np.float64)

    @abstractmethod
    def minus(self, origin: Floats) -> "Block":
        """X − origin. A sparse column is filled in unless its origin is zero."""

    @abstractmethod
    def entrywise(self, function: Callable[[Array, Array], Array], by_column: Floats) -> "Block":
        """`function(cell, by_column[its column])`, which must map zero to zero."""

    def squared(self) -> "Block":
        """The square of each cell."""
        return self.entrywise(lambda cells, _: cells * cells, np.zeros(self.shape[1]))

    @abstractmethod
    def typical(self) -> Floats:
        """A central value that each column really holds; zero for a sparse one that is near it."""

    @abstractmethod
    def ranges(self) -> tuple[Floats, Floats]:
        """Each column's least and greatest value."""

    @abstractmethod
    def dot(self, coef: Floats) -> Array:
        """X · coef, for a vector or a matrix."""

    @abstractmethod
    def tdot(self, values: Array) -> Floats:
        """Xᵀ · values, for a vector or a matrix."""

    @abstractmethod
    def cross(self, y: Array, weights: Array | None, origin: Floats) -> Floats:
        """AᵀWA for A = [X y 1], with `origin` taken from the columns of X and y."""

    @abstractmethod
    def quadratic(self, matrix: Floats) -> Array:
        """Each row's xᵀ · matrix · x, for a symmetric matrix."""

    @abstractmethod
    def matrix(self) -> Any:
        """The values on the host, in float64: an array, or a SciPy sparse array."""

    def array(self) -> Floats:
        """The same with its zeros written out."""
        matrix = self.matrix()
        return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


class DenseBlock(Block):
    """A NumPy array of any real dtype and layout."""

    _precision: type = np.float64

    def __init__(self, values: np.ndarray, compiled: bool = False) -> None:
        self.values = values
        self.compiled = compiled
        self.shape = values.shape

    def take(self, rows: slice | Array) -> "DenseBlock":
        # NumPy's take is faster than indexing, but would first copy any other layout whole.
        if isinstance(rows, slice) or not self.values.flags.c_contiguous:
            return type(self)(self.values[rows], self.compiled)
        return type(self)(self.values.take(rows, 0), self.compiled)

    def columns(self, columns: Indices) -> "DenseBlock":
        direct = self.values.flags.c_contiguous
        values = self.values.take(columns, 1) if direct else self.values[:, columns]
        return type(self)(values, self.compiled)

    def in_use(self, coef: Floats) -> tuple[Block, Floats]:
        if self.cells < TILE_CELLS:
            return self, coef
        if _LINE_CELLS * np.count_nonzero(coef) >= coef.size:
            return self, coef
        used = np.flatnonzero(coef.any(axis=1))
        return (
            (self.columns(used), coef[used])
            if _LINE_CELLS * len(used) < len(coef)
            else (self, coef)
        )

    def for_work(self, multiplications: float) -> "DenseBlock":
        return DenseBlock(
            self.values, self.compiled or (multiplications >= _KERNEL_WORK and COMPILES)
        )

    def converted(self) -> "DenseBlock":
        values = self.matrix()
        return self if values is self.values else type(self)(values, self.compiled)

    @lazy
    def rounded(self) -> "DenseBlock":
        values = self.values if self.values.itemsize <= 4 else self.values.astype(np.float32)
        return _RoundedBlock(values, self.compiled)

    def row_major(self) -> np.ndarray | None:
        direct = self.values.flags.c_contiguous and self.values.dtype in _KERNEL_TYPES[:2]
        return self.values if direct else None

    def minus(self, origin: Floats) -> "DenseBlock":
        if not np.count_nonzero(origin):
            return self
        return DenseBlock(self.values - origin, self.compiled)

    def entrywise(self, function: Callable[[Array, Array], Array], by_column: Floats) -> Block:
        return type(self)(function(self.matrix(), by_column), self.compiled)

    def typical(self) -> Floats:
        return middle_value(self.values[sample_rows(self.shape[0])])

    def ranges(self) -> tuple[Floats, Floats]:
        return self.values.min(axis=0).astype(float), self.values.max(axis=0).astype(float)

    def dot(self, coef: Floats) -> Floats:
        coef = coef.astype(self._precision, copy=False)
        if self._suits_blas():
            return self.matrix() @ coef
        return np.concatenate([self.take(rows).matrix() @ coef for rows in self._tiles()])

    def tdot(self, values: Floats) -> Floats:
        values = values.astype(self._precision, copy=False)
        if self._suits_blas():
            is_wide = values.ndim == 2 and values.shape[1] >= _KERNEL_SIDE
            if is_wide and self.compiled and self._precision is np.float64:
                return matrix_product(self.matrix().T, values, np.inf)
            return (values.T @ self.matrix()).T
        return np.sum([values[at].T @ self.take(at).matrix() for at in self._tiles()], axis=0).T

    def cross(self, y: Floats, weights: Floats | None, origin: Floats) -> Floats:
        n, p = self.shape
        width = len(origin) + 1
        if self.compiled and width <= _KERNEL_WIDTH and self.values.dtype in _KERNEL_TYPES:
            from lineal.data.cross_kernel import cross

            return cross(self.values, y, weights, origin)
        # Wide tiles need more rows than the cache holds, to repay adding up their products.
        step = min(n, max(TILE_CELLS // width, 4 * width))
        by_column = self.values.strides[0] < self.values.strides[1] or width < 32
        order: Literal["F", "C"] = "F" if by_column else "C"
        buffer = np.empty((step, width), order=order)
        total = None
        for start in range(0, n, step):
            rows = slice(start, start + step)
            tile = buffer[: n - start]
            np.subtract(self.values[rows], origin[:p], out=tile[:, :p], order=order)
            np.subtract(y[rows], origin[p:], out=tile[:, p:-1], order=order)
            tile[:, -1] = 1.0
            if weights is not None:
                tile *= np.sqrt(weights[rows])[:, None]
            product = tile.T @ tile
            total = product if total is None else np.add(total, product, out=total)
        assert total is not None
        return total

    def quadratic(self, matrix: Floats) -> Floats:
        return np.einsum("ij,ij->i", self.dot(matrix), self.values)

    def matrix(self) -> Floats:
        return np.asarray(self.values, dtype=self._precision)

    def _suits_blas(self) -> bool:
        """Whether a product can run without a converted copy larger than a tile."""
        values = self.values
        in_place = values.dtype == self._precision and values.itemsize in values.strides
        return in_place or self.shape[0] <= self.tile_rows

    def _tiles(self) -> list[slice]:
        step = 4 * self.tile_rows  # fewer calls, so that threads seldom wait for the GIL
        return [slice(start, start + step) for start in range(0, self.shape[0], step)]


class _RoundedBlock(DenseBlock):
    _precision = np.float32

    def dot(self, coef: Floats) -> Floats:
        return self._by_kernel(coef, turned=False) if self._suits(coef) else super().dot(coef)

    def tdot(self, values: Floats) -> Floats:
        return self._by_kernel(values, turned=True) if self._suits(values) else super().tdot(values)

    def _suits(self, vectors: Floats) -> bool:
        several = vectors.ndim == 2 and vectors.shape[1] >= _KERNEL_VECTORS
        return several and self.compiled and self.row_major() is not None

    def _by_kernel(self, vectors: Floats, turned: bool) -> Floats:
        from lineal.data.narrow_kernel import narrow_product

        return narrow_product(self.values, vectors.astype(np.float32, copy=False), turned)


def matrix_product(left: Array, right: Array, multiplications: float) -> Array:
    """left · right, as a part of this much work in all."""
    if multiplications < _KERNEL_WORK or right.ndim == 1:
        return left @ right
    on_host = isinstance(left, np.ndarray) and isinstance(right, np.ndarray)
    if not on_host or min(*left.shape, *right.shape) < _KERNEL_SIDE or not COMPILES:
        return left @ right
    from lineal.data.cross_kernel import multiply

    return multiply(left, right)


def sample_rows(n: int) -> slice:
    """A few evenly spaced rows."""
    return slice(0, n, n // _SAMPLE_ROWS + 1)


def middle_value(sample: np.ndarray) -> Floats:
    """Each column's median, as one of its values, so that a constant column shifts to zero."""
    ordered = sample.astype(np.float64)
    ordered.sort(axis=0)
    return ordered[len(ordered) // 2]
