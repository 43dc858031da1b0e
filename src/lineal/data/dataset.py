"""A dataset: a source of rows with its sizes. It is all that a solver knows of the data."""

import operator
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from operator import attrgetter, methodcaller
from typing import Any, TypeVar

import numpy as np

from lineal.data.arrays import COMPILES, Array, Floats, Indices, namespace, to_host
from lineal.data.blocks import DenseBlock
from lineal.data.cached import lazy
from lineal.data.column_moments import ColumnMoments, Ranges
from lineal.data.device import DeviceBlock
from lineal.data.matrices import block_of, stacked
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource, Source, itself
from lineal.errors import DataError

R = TypeVar("R")

# Below this, starting threads costs more than it saves.
_THREADED_CELLS = 1 << 18
# Bounds the copy that selecting rows makes in each thread.
_PART_CELLS = 1 << 21
# A larger sample's parts are long enough as they are, and joining them would copy it twice.
_JOINED_CELLS = 5 << 20
# A device wants few, large calls. A part's float64 copy takes 2 GB of it.
_DEVICE_PART_CELLS = 1 << 28


@dataclass
class Dataset:
    """No part is empty, and no row has a weight of zero.

    `sizes` has the rows in each part, and `cells` about how many numbers X stores. `whole` is the
    same rows in one piece, where the caller holds them so. The weight, moments and ranges each
    take a pass when they are first asked for, unless they have been set.
    """

    source: Source[Rows]
    sizes: Sequence[int]
    p: int
    targets: int
    cells: int
    whole: Rows | None = None
    on_device: bool = False
    has_offset: bool = False
    has_frequency: bool = False

    @classmethod
    def of(cls, rows: Rows) -> "Dataset":
        """Rows that are in memory, cut into parts that do not depend on the number of threads."""
        n, p = rows.X.shape
        parts = list(rows.tiles(-(-n // _count_parts(rows))))
        sizes = list(map(len, parts))
        data = cls(LocalSource.of(parts), sizes, p, rows.y.shape[1], rows.X.cells, rows)
        data.on_device, data.has_offset = isinstance(rows.X, DeviceBlock), rows.offset is not None
        data.has_frequency = rows.frequency is not None
        if rows.weights is None or namespace(rows.weights).all(rows.weights > 0):
            return data
        return data.where(has_weight)

    @classmethod
    def over(cls, source: Source[Rows]) -> "Dataset":
        """Any source of rows with positive weights. Counting them takes one pass."""
        sizes, cells, columns, targets, vectors = zip(*source.results(_measure), strict=True)
        data = cls(source, sizes, columns[0], targets[0], sum(cells))
        data.has_offset, data.has_frequency = "offset" in vectors[0], "frequency" in vectors[0]
        return data.subset(source, sizes)

    @property
    def n(self) -> int:
        """The number of rows."""
        return sum(self.sizes)

    @lazy
    def repeated_sizes(self) -> Sequence[int]:
        """The `sizes` that the parts would have, were each row repeated by its frequency."""
        if not self.has_frequency:
            return self.sizes
        return list(self.source.results(attrgetter("observations")))

    @property
    def repeated_starts(self) -> list[int]:
        """And their `starts`."""
        return list(accumulate(self.repeated_sizes[:-1], initial=0))

    @property
    def observations(self) -> int:
        """The number of rows that these stand for."""
        return sum(self.repeated_sizes)

    @property
    def starts(self) -> list[int]:
        """The position of each part's first row."""
        return list(accumulate(self.sizes[:-1], initial=0))

    @property
    def sparse(self) -> bool:
        """Whether most cells are not stored."""
        return 2 * self.cells < self.n * self.p

    @lazy
    def weight(self) -> float:
        """The sum of the weights."""
        known = vars(self).get("moments")  # a pass may have to encode every row anew
        return self.add_up(_weight) if known is None else known.weight

    @lazy
    def moments(self) -> Moments:
        """The means and cross-products of [X y]."""
        return self.reduce(Moments.of)

    @lazy
    def column_moments(self) -> ColumnMoments:
        """The mean and variance of each column of X, then of y."""
        return self.reduce(ColumnMoments.of)

    @lazy
    def ranges(self) -> Ranges:
        """The least and the greatest value of each column of X."""
        return self.reduce(Ranges.of)

    @property
    def typical(self) -> Floats:
        """A central value that each column of X holds, from the first part."""
        return self.source.pick([0]).reduce(lambda rows: rows.X.typical())

    def reduce(self, function: Callable[[Rows], R], merge: Callable[[R, R], R] = operator.add) -> R:
        """One pass. `function` may run on another machine: it should capture only small values."""
        return self.source.reduce(function, merge)

    def add_up(self, function: Callable[[Rows], R]) -> R:
        """A pass so light that rows in one piece are not worth sharing among threads."""
        return self.reduce(function) if self.whole is None else function(self.whole)

    def map(self, function: Callable[..., Rows], *extras: Sequence[Any]) -> "Dataset":
        """The same rows, changed in each pass by `function(part, *its extras)`. Shapes stay."""
        return replace(self, source=self.source.map(function, *extras), whole=None)

    def with_kernels(self) -> "Dataset":
        """The same rows, for work that loads Numba in any case. What is known of them stays."""
        data = copy(self)
        data.source = self.source.map(_with_kernels)
        data.whole = self.whole and _with_kernels(self.whole)
        return data

    def on_columns(self, columns: Indices) -> "Dataset":
        """With only these columns of X, which ascend."""
        narrowed = self.map(methodcaller("on_columns", columns))
        return replace(narrowed, p=len(columns), cells=self.cells * len(columns) // max(self.p, 1))

    def of_target(self, target: int) -> "Dataset":
        """With only this column of y."""
        return replace(self.map(partial(_of_target, target)), targets=1)

    def less_offset(self) -> "Dataset":
        """With any offset taken from y."""
        if not self.has_offset:
            return self
        whole = self.whole and self.whole.less_offset()
        return replace(self.map(Rows.less_offset), whole=whole, has_offset=False)

    def where(self, mask: Callable[[Rows], Array]) -> "Dataset":
        """The rows that `mask` keeps, picked anew in each pass so that X is never copied whole."""
        sizes = list(self.source.results(partial(_count_kept, mask)))
        return self.subset(self.source.map(partial(_select, mask)), sizes)

    def subset(self, source: Source[Rows], sizes: Sequence[int]) -> "Dataset":
        """Other rows like these, whose sizes are known already. Empty parts are left out."""
        filled = [position for position, size in enumerate(sizes) if size]
        if not filled:
            raise DataError("There are no rows to fit.")
        kept, cells = [sizes[at] for at in filled], self.cells * sum(sizes) // self.n
        return replace(self, source=source.pick(filled), sizes=kept, cells=cells, whole=None)

    def sample(self, draw: Callable[..., Rows], *extras: Sequence[Any]) -> "Dataset":
        """The few rows that `draw(part, *its extras)` picks, kept where the parts are."""
        drawn = self.source.map(draw, *extras)
        if self.whole is None or self.on_device or self.sparse:
            sample = Dataset.over(drawn if self.on_device else drawn.keep())
            return replace(sample, on_device=self.on_device)
        drawn = LocalSource.of(drawn.results(itself))
        if (sample := Dataset.over(drawn)).cells > _JOINED_CELLS:
            return sample
        rows = _joined(drawn)  # as fewer parts
        return Dataset.of(replace(rows, X=DenseBlock(rows.X.array(), compiled=COMPILES)))

    def keep(self) -> "Dataset":
        """Compute the parts once, for a fit that makes many passes."""
        if self.whole is not None or self.on_device:
            return self
        return replace(self, source=self.source.keep())

    def collect(self) -> Rows:
        """All the rows in this process, dense or sparse. Only the table of routes calls this."""
        return _joined(self.source) if self.whole is None or self.on_device else self.whole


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


def _with_kernels(rows: Rows) -> Rows:
    return replace(rows, X=rows.X.for_work(np.inf))


def _weight(rows: Rows) -> float:
    return float(len(rows) if rows.weights is None else namespace(rows.weights).sum(rows.weights))


def _measure(rows: Rows) -> tuple[int, int, int, int, set[str]]:
    return len(rows), rows.X.cells, rows.X.shape[1], rows.y.shape[1], set(rows.vectors)


def _count_kept(mask: Callable[[Rows], Array], rows: Rows) -> int:
    kept = mask(rows)
    return int(namespace(kept).count_nonzero(kept))


def _select(mask: Callable[[Rows], Array], rows: Rows) -> Rows:
    return rows.where(mask(rows))


def _of_target(target: int, rows: Rows) -> Rows:
    return replace(rows, y=rows.y[:, target : target + 1])


def _joined(parts: Source[Rows]) -> Rows:
    matrices, vectors = zip(*parts.results(_on_host), strict=True)
    joined: dict[str, Array] = {
        name: np.concatenate([part[name] for part in vectors]) for name in vectors[0]
    }
    return Rows(block_of(stacked(matrices)), **joined)


def _on_host(rows: Rows) -> tuple[Array, dict[str, Array]]:
    return rows.X.matrix(), {name: to_host(values) for name, values in rows.vectors.items()}
