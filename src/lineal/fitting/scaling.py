"""Scales learned from training rows. No column is ever rescaled: its penalty is."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from lineal.data.arrays import Array, Floats, namespace, to_host
from lineal.data.dataset import Dataset
from lineal.data.moments import Moments, is_constant
from lineal.data.rows import Rows
from lineal.errors import NotFiniteError

Ranges = tuple[Floats, Floats]


@dataclass(frozen=True)
class Spread:
    """Each column's weighted mean and variance, found without cross-products. Add to merge."""

    weight: Floats | float
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, rows: Rows) -> "Spread":
        """The spread of one part: `data.reduce(Spread.of)` gives a dataset's."""
        with np.errstate(all="ignore"):
            return reduce(add, map(cls._of_tile, rows.tiles()))

    @classmethod
    def _of_tile(cls, rows: Rows) -> "Spread":
        xp = namespace(rows.y)
        weights = xp.ones_like(rows.y[:, 0]) if rows.weights is None else rows.weights
        weight, origin = float(to_host(xp.sum(weights))), rows.X.typical()
        for _ in range(2):
            X = rows.X.minus(origin)
            offset = X.tdot(weights) / weight
            squares = X.entrywise(_square, origin).tdot(weights) / weight
            mean, variance = origin + offset, np.maximum(squares - offset**2, 0.0)
            far = variance < 1e-3 * squares  # as when a few rows hold nearly all the weight
            if not far.any():
                break
            origin = np.where(far, mean, origin)
        return cls(weight, mean, variance)

    def __add__(self, other: "Spread") -> "Spread":
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / np.where(weight, weight, 1.0)
        variance = (1 - share) * (self.variance + share * step**2) + share * other.variance
        return Spread(weight, self.mean + share * step, variance)


@dataclass(frozen=True)
class Scaling:
    """A scaled column is (x − shift) / scale.

    A constant column is scaled by its own size, so that its unit matters no more than another's.
    """

    shift: Floats
    scale: Floats

    @classmethod
    def standard(cls, spread: Spread) -> "Scaling":
        """To a mean of 0 and a variance of 1."""
        return cls._by(spread.mean, np.sqrt(spread.variance))

    @classmethod
    def minmax(cls, ranges: Ranges) -> "Scaling":
        """To values from 0 to 1."""
        low, high = ranges
        return cls._by(low, high - low)

    @classmethod
    def _by(cls, shift: Floats, scale: Floats) -> "Scaling":
        if not np.isfinite(scale).all():
            raise NotFiniteError("The data holds NaN, infinity or values too large to square.")
        size = np.where(shift == 0, 1.0, np.abs(shift))
        return cls(shift, np.where(is_constant(shift, scale**2), size, scale))


def learn_scaling(data: Dataset, kind: str | None, moments: Moments | None = None) -> Scaling:
    """The scaling of these rows. `moments` are theirs, if a pass has found them already."""
    if kind is None:
        return Scaling(np.zeros(data.p), np.ones(data.p))
    if kind == "minmax":
        return Scaling.minmax(data.reduce(ranges_of, widest))
    return Scaling.standard(data.reduce(Spread.of) if moments is None else spread_in(moments))


def spread_in(moments: Moments) -> Spread:
    """The spread that moments hold."""
    p, weight = moments.p, moments.weight
    variance = moments.sums.diagonal()[:p] / weight - moments.offset[:p] ** 2
    return Spread(weight, moments.mean[:p], np.maximum(variance, 0.0))


def ranges_of(rows: Rows) -> Ranges:
    """Each column's least and greatest value in one part."""
    return rows.X.ranges()


def widest(left: Ranges, right: Ranges) -> Ranges:
    """The merge for ranges."""
    return np.minimum(left[0], right[0]), np.maximum(left[1], right[1])


def _square(cells: Array, _: Array) -> Array:
    return cells * cells
