"""A dataset: a source of rows with its sizes. It is all that a solver knows of the data."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from lineal.data.arrays import Array, namespace, to_host
from lineal.data.blocks import DenseBlock
from lineal.data.device import DeviceBlock
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource, Source
from lineal.errors import DataError

R = TypeVar("R")

# Below this, starting threads costs more than it saves.
_THREADED_CELLS = 1 << 18
# Bounds the copy that selecting rows makes in each thread.
_PART_CELLS = 1 << 21
_DEVICE_PART_CELLS = 1 << 26


@dataclass(slots=True)
class Dataset:
    """No part is empty, and no row has a weight of zero.

    `sizes` has the rows in each part, and `cells` about how many numbers X stores. `whole` is the
    same rows in one piece, where the caller holds them so.
    """

    source: Source[Rows]
    sizes: Sequence[int]
    p: int
    targets: int
    cells: int
    whole: Rows | None = None
    on_device: bool = False

    @classmethod
    def of(cls, rows: Rows) -> "Dataset":
        """Rows that are in memory, cut into parts that do not depend on the number of threads."""
        n, p = rows.X.shape
        parts = list(rows.tiles(-(-n // _count_parts(rows))))
        sizes = [len(part) for part in parts]
        data = cls(LocalSource.of(parts), sizes, p, rows.y.shape[1], rows.X.cells, rows)
        data.on_device = isinstance(rows.X, DeviceBlock)
        if rows.weights is None or namespace(rows.weights).all(rows.weights > 0):
            return data
        return data.where(has_weight)

    @classmethod
    def over(cls, source: Source[Rows]) -> "Dataset":
        """Any source of rows with positive weights. Counting them takes one pass."""
        sizes, cells, columns, targets = zip(*source.results(_measure), strict=True)
        return cls.counted(source, sizes, columns[0], targets[0], sum(cells))

    @classmethod
    def counted(
        cls, source: Source[Rows], sizes: Sequence[int], p: int, targets: int, cells: int
    ) -> "Dataset":
        """A source whose sizes are known already; its empty parts are left out."""
        filled = [position for position, size in enumerate(sizes) if size]
        if not filled:
            raise DataError("There are no rows to fit.")
        return cls(source.pick(filled), [sizes[at] for at in filled], p, targets, cells)

    @property
    def n(self) -> int:
        """The number of rows."""
        return sum(self.sizes)

    @property
    def starts(self) -> list[int]:
        """The position of each part's first row."""
        return list(accumulate(self.sizes[:-1], initial=0))

    def reduce(self, function: Callable[[Rows], R], merge: Callable[[R, R], R] = operator.add) -> R:
        """One pass. `function` may run on another machine: it should capture only small values."""
        return self.source.reduce(function, merge)

    def map(self, function: Callable[..., Rows], *extras: Sequence[Any]) -> "Dataset":
        """The same rows, changed in each pass by `function(part, *its extras)`. Shapes stay."""
        return replace(self, source=self.source.map(function, *extras), whole=None)

    def where(self, mask: Callable[[Rows], Array]) -> "Dataset":
        """The rows that `mask` keeps, picked anew in each pass so that X is never copied whole."""
        sizes = list(self.source.results(partial(_count_kept, mask)))
        source = self.source.map(partial(_select, mask))
        kept = self.counted(source, sizes, self.p, self.targets, self.cells * sum(sizes) // self.n)
        return replace(kept, on_device=self.on_device)

    def keep(self) -> "Dataset":
        """Compute the parts once, for a fit that makes many passes."""
        if self.whole is not None or self.on_device:
            return self
        return replace(self, source=self.source.keep())

    def collect(self) -> Rows:
        """All the rows in this process, for data that is wide or small. X is dense or sparse."""
        if self.whole is not None and not self.on_device:
            return self.whole
        matrices, *vectors = zip(*self.source.results(_on_host), strict=True)
        joined: list[Any] = [None if v[0] is None else np.concatenate(v) for v in vectors]
        if isinstance(matrices[0], np.ndarray):
            return Rows(DenseBlock(np.concatenate(matrices)), *joined)
        from scipy.sparse import vstack

        from lineal.data.sparse import SparseBlock

        return Rows(SparseBlock(vstack(matrices, format="csr")), *joined)


def has_weight(rows: Rows) -> Array:
    """A zero weight is the same as no row."""
    assert rows.weights is not None
    return rows.weights > 0


def _count_parts(rows: Rows) -> int:
    (n, p), cells = rows.X.shape, rows.X.cells
    if isinstance(rows.X, DeviceBlock):
        return cells // _DEVICE_PART_CELLS + 1
    if cells < _THREADED_CELLS:
        return 1
    # Each part returns a summary of up to p² numbers, which must stay small beside the part.
    summary = 8 * p * min(p, cells // n)
    if cells < 2 * summary:
        return 1
    return 2 * max(1, cells // (2 * max(_PART_CELLS, summary)))


def _measure(rows: Rows) -> tuple[int, int, int, int]:
    return len(rows), rows.X.cells, rows.X.shape[1], rows.y.shape[1]


def _count_kept(mask: Callable[[Rows], Array], rows: Rows) -> int:
    kept = mask(rows)
    return int(namespace(kept).count_nonzero(kept))


def _select(mask: Callable[[Rows], Array], rows: Rows) -> Rows:
    return rows.where(mask(rows))


def _on_host(rows: Rows) -> tuple[Any, ...]:
    vectors = (rows.y, rows.weights, rows.folds, rows.clusters)
    return rows.X.matrix(), *(None if v is None else to_host(v) for v in vectors)
