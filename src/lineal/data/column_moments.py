"""Each column's weighted mean, variance and range, which need no cross-products."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from lineal.data.arrays import Floats, Mask, namespace, to_host
from lineal.data.moments import Moments, check_magnitudes, is_constant
from lineal.data.rows import Rows


@dataclass(frozen=True)
class ColumnMoments:
    """The diagonal of `Moments`, for X and then y. `squares` are about the mean. Add to merge."""

    weight: float
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, rows: Rows) -> "ColumnMoments":
        """The statistics of one part: `data.reduce(ColumnMoments.of)` gives a dataset's."""
        with np.errstate(all="ignore"):
            of_tile = partial(_of_tile, rows.X.typical() != 0)
            columns = reduce(add, map(of_tile, rows.tiles(max(rows.X.tile_rows, 64))))
            check_magnitudes(columns.mean, columns.squares / columns.weight)
        return columns

    @classmethod
    def within(cls, moments: Moments) -> "ColumnMoments":
        """Those that cross-products hold."""
        squares = moments.squares - moments.weight * moments.shift**2
        return cls(moments.weight, moments.mean, np.maximum(squares, 0.0))

    def __add__(self, other: "ColumnMoments") -> "ColumnMoments":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        squares = self.squares + other.squares + self.weight * share * gap**2
        return ColumnMoments(weight, self.mean + share * gap, squares)

    @property
    def variance(self) -> Floats:
        """Exactly zero for a constant column."""
        variance = self.squares / self.weight
        return np.where(is_constant(self.mean, variance), 0.0, variance)

    def about(self, intercept: bool) -> tuple[Floats, Floats]:
        """The centre that a model fits about (the mean, or zero), and the deviations from it."""
        centre = self.mean * intercept
        return centre, np.sqrt(self.variance + (self.mean - centre) ** 2)


@dataclass(frozen=True)
class Ranges:
    """The least and the greatest value of each column of X. Add to merge."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, rows: Rows) -> "Ranges":
        """Those of one part."""
        return cls(*rows.X.ranges())

    def __add__(self, other: "Ranges") -> "Ranges":
        return Ranges(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


def _of_tile(shifted: Mask, rows: Rows) -> ColumnMoments:
    xp = namespace(rows.y)
    weights = xp.ones_like(rows.y[:, 0]) if rows.weights is None else rows.weights
    weight = float(xp.sum(weights))
    # The heaviest row is a real one, and as near to the weighted mean as any need be.
    heaviest = int(xp.argmax(weights))
    origin = np.where(shifted, rows.X.take(slice(heaviest, heaviest + 1)).array()[0], 0.0)
    X, y = rows.X.minus(origin), rows.y - rows.y[heaviest, :]
    sums = np.concatenate([X.tdot(weights), to_host(weights @ y)])
    squares = np.concatenate([X.squared().tdot(weights), to_host(weights @ (y * y))])
    mean = np.concatenate([origin, to_host(rows.y[heaviest, :])]) + sums / weight
    return ColumnMoments(weight, mean, np.maximum(squares - sums**2 / weight, 0.0))
