"""The passes that take the absorbed effects out of X and a target, and the fit of what is left."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from lineal.absorbing.level_equations import TOLERANCE, LevelEquations
from lineal.absorbing.level_kernels import add_less_levels, add_to_levels, less_levels
from lineal.absorbing.linkage import Linkage
from lineal.absorbing.sparse_columns import (
    Swept,
    in_small_parts,
    sparse_columns,
    swept_columns,
    with_sparse_columns,
    with_swept,
)
from lineal.data import (
    EPS,
    Dataset,
    Floats,
    Indices,
    LocalSource,
    Moments,
    Rows,
    Source,
    check_magnitudes,
    itself,
)
from lineal.solvers.factorisation import Factorisation, factorise
from lineal.solvers.least_squares import least_squares
from lineal.solvers.result import Fit

# From some rows to the same rows with the target and the weights of a least-squares problem.
Working = Callable[[Rows], Rows]

# A column that shrinks to under this share of its size is solved for again, to keep its digits.
_SHRUNK, _MOST_ROUNDS = 1e-2, 4
# A column's error from its solve, over its size; and over the rounding of its levels' entries.
_RESOLUTION, _ROUNDINGS = 30 * TOLERANCE, 64.0


@dataclass(frozen=True)
class WithinFit:
    """`table` has each level's effect on each column of X, and last on the target.

    `data` has the rows with X less those effects, and `fit` the least squares on them.
    """

    fit: Fit
    factor: Factorisation
    table: Floats
    data: Dataset
    # The squares of what the effects alone leave of the target.
    variation: float
    # The weight of each level.
    totals: Floats

    @property
    def effects(self) -> Floats:
        """Of each level, beside the coefficients."""
        return self.table[:, -1] - self.table[:, :-1] @ self.fit.coef[:, 0]


class _LevelSums(NamedTuple):
    """What a part adds to the levels with these codes; its columns' squares; its rows' weights."""

    codes: tuple[Indices, ...]
    values: Floats
    squares: Floats
    row_weights: Floats | None


class Absorber:
    """Least squares beside the effects, for rows that are all kept. Each fit starts the next.

    A column that the effects shrink to under `resolution` times its size is explained by them.
    """

    def __init__(
        self, data: Dataset, linkage: Linkage, in_memory: bool, resolution: float = _RESOLUTION
    ) -> None:
        self.data, self.linkage, self._in_memory = data, linkage, in_memory
        self._resolution, self._barely_linked = resolution, False
        self._start(sparse_columns(data, linkage))

    def _start(self, sparse: Indices) -> None:
        """The `sparse` columns stay out of the sweeps."""
        self._sparse, typical = sparse, np.delete(self.data.typical, sparse)
        self.data = self.data if len(sparse) else in_small_parts(self.data)
        self._table = np.zeros((len(self.linkage.rows), len(typical) + 1), order="F")
        self._table[self.linkage.spans[0], :-1] = typical

    def fit(self, working: Working) -> WithinFit:
        """Of the target and under the weights that `working` gives."""
        swept = self._sweep(working)
        if len(self._sparse):
            if not (whole := with_sparse_columns(swept, self._sparse, self.linkage)):
                self._start(self._sparse[:0])
                return self.fit(working)
            swept = whole
        table, totals, data, left, before = swept
        after, rounding = np.sqrt(left.moments.about(False)[2]), _rounding(table, totals)
        blur = rounding + self._resolution * before * (after > rounding)
        if (explained := (after <= blur)[:-1]).any():
            factors, moments = np.where(explained, 0.0, 1.0), left.moments
            left, data = (rows.map(partial(_times, factors)) for rows in (left, data))
            left.moments = moments.scaled(factors)
        factor = factorise(left, False, blur=blur[:-1])
        fit = least_squares(left, False, factor=factor)
        assert fit.deviance is not None
        fit.deviance *= fit.deviance > (blur @ np.append(np.abs(fit.coef), 1.0)) ** 2
        variation = float(after[-1] ** 2 * (after[-1] > blur[-1]))
        return WithinFit(fit, factor, table, data, variation, totals)

    def _sweep(self, working: Working) -> Swept:
        table, equations = self._table.copy("F"), None
        table[:, -1] = 0.0
        for _ in range(_MOST_ROUNDS):
            sums, before, weights = self._sums(working, table)
            if equations is None:
                totals = self._totals(weights)
                equations = LevelEquations(self.linkage, weights, totals, self._barely_linked)
            table = table + equations.solve(sums, before**2)
            parts = held(self.data.source.map(partial(_within, working, table)), self._in_memory)
            left = self._dataset(parts.map(itemgetter(1)), has_offset=False)
            left.moments = parts.reduce(itemgetter(2))
            after = np.delete(np.sqrt(left.moments.about(False)[2]), self._sparse)
            if not ((after < _SHRUNK * before) & (after > _rounding(table, totals))).any():
                break
        assert equations is not None
        self._table, self._barely_linked = table, equations.barely_linked
        data = self._dataset(parts.map(itemgetter(0)), self.data.has_offset)
        return Swept(table, totals, data, left, before)

    def _dataset(self, parts: Source[Rows], has_offset: bool) -> Dataset:
        cells = self.data.n * self.data.p
        return replace(self.data, source=parts, cells=cells, whole=None, has_offset=has_offset)

    def _sums(self, working: Working, table: Floats) -> tuple[Floats, Floats, Floats | None]:
        """Of what the table leaves: each level's sums, the columns' norms and the rows' weights."""
        sums, squares, weights = np.zeros_like(table), np.zeros(table.shape[1]), []
        for part in self.data.source.results(partial(_level_sums, working, table)):
            _add(part.codes, part.values, sums)
            squares += part.squares
            weights += [] if part.row_weights is None else [part.row_weights]
        check_magnitudes(np.zeros(1), np.array([squares.max() / self.data.n]))
        return sums, np.sqrt(squares), np.concatenate(weights) if weights else None

    def _totals(self, weights: Floats | None) -> Floats:
        if weights is None:
            return self.linkage.rows.astype(float)
        totals = np.zeros((len(self._table), 1))
        _add(self.linkage.codes, weights[:, None], totals)
        return totals[:, 0]


def held(parts: Source, in_memory: bool) -> Source:
    """Computed once. Rows that came in one piece do not go to disk."""
    return LocalSource.of(list(parts.results(itself))) if in_memory else parts.keep()


def without_target(rows: Rows) -> Rows:
    """For a fit that is only to factorise their columns."""
    return replace(rows, y=np.zeros_like(rows.y), offset=None)


def codes_of(rows: Rows) -> tuple[Indices, ...]:
    """Each effect's, as the kernels take them."""
    assert rows.absorbed is not None
    return tuple(map(np.ascontiguousarray, rows.absorbed.T))


def _rounding(table: Floats, totals: Floats) -> Floats:
    return _ROUNDINGS * EPS * np.sqrt(totals @ np.square(table))


def _add(codes: tuple[Indices, ...], values: Floats, sums: Floats) -> None:
    for column, own_sums in zip(values.T, sums.T, strict=True):
        for levels in codes:
            add_to_levels(levels, column, own_sums)


def _columns(table: Floats, rows: Rows) -> Iterator[Floats]:
    """Those of [X y] that the table is for, as the kernels take them."""
    for column in (*swept_columns(rows.X, table.shape[1] - 1).T, rows.y[:, 0]):
        yield np.require(column, requirements=("C", "W"))


def _left(table: Floats, rows: Rows) -> Floats:
    """[X y], less the table's entries for each row's levels."""
    left, codes = np.empty((len(rows), table.shape[1]), order="F"), codes_of(rows)
    for column, effects, own in zip(_columns(table, rows), table.T, left.T, strict=True):
        less_levels(codes, column, effects, own)
    return left


@np.errstate(all="ignore")
def _level_sums(working: Working, table: Floats, rows: Rows) -> _LevelSums:
    rows = working(rows)
    codes, weights = codes_of(rows), rows.weights
    if len(rows) < len(table):  # its rows are shorter than a sum for every level
        weighted = rows.weighted(left := _left(table, rows))
        return _LevelSums(codes, weighted, np.vecdot(left.T, weighted.T), weights)
    sums = np.zeros_like(table)
    squares = [
        add_less_levels(codes, column, weights, effects, own)
        for column, effects, own in zip(_columns(table, rows), table.T, sums.T, strict=True)
    ]
    return _LevelSums((np.arange(len(table), dtype=np.int32),), sums, np.array(squares), weights)


def _within(working: Working, table: Floats, rows: Rows) -> tuple[Rows, Rows, Moments]:
    """The rows with X less the effects; as least squares is to see them; and their moments."""
    problem = working(rows)
    left = _left(table, problem)
    X = with_swept(rows.X, left[:, :-1])
    within = Rows(X, left[:, -1:], problem.weights, absorbed=rows.absorbed)
    if len(X.sparse_at) or within.weights is not None:
        moments = Moments.of(within)
    else:  # which needs no copy of the columns
        products = left.T @ left
        moments = Moments.of_centred(products[:-1], products[-1, -1], len(left), len(left), 1.0)
    return replace(rows, X=X, gaps=None), within, moments


def _times(factors: Floats, rows: Rows) -> Rows:
    return replace(rows, X=rows.X.entrywise(np.multiply, factors))
