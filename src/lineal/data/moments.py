"""Weighted means and cross-products of [X y]: one pass, mergeable, and exact far from zero."""

from dataclasses import dataclass

import numpy as np

from lineal.data.arrays import EPS, Floats, Indices, Mask, to_host
from lineal.data.blocks import middle_value, sample_rows
from lineal.data.cached import lazy
from lineal.data.centring import Centre, far_origin
from lineal.data.device import take_rows
from lineal.data.rows import Rows
from lineal.errors import DataError, NotFiniteError

# Squares of values outside these bounds overflow or vanish.
LARGEST, SMALLEST = 1e140, 1e-140
# An origin costs digits when it leaves this share of a column's squares to cancel.
_CANCELLING = 0.995
# Fewer disjoint columns than this are not worth setting apart.
_FEWEST_DISJOINT = 200


@dataclass(frozen=True)
class Moments:
    """`sums` is AᵀWA for A = [X y 1], with `origin` taken from the columns of X and y.

    The origin is near the mean, so centring cancels no digits. Add moments to merge them.
    """

    n: int
    p: int
    origin: Floats
    sums: Floats

    @classmethod
    def of(cls, rows: Rows) -> "Moments":
        """The moments of one part: `data.reduce(Moments.of)` gives a dataset's."""
        n, p = rows.X.shape
        y = to_host(take_rows(rows.y, sample_rows(n)))
        origin = np.concatenate([rows.X.typical(), middle_value(y)])
        with np.errstate(all="ignore"):
            sums = rows.X.cross(rows.y, rows.weights, origin)
            squares, shift = sums.diagonal()[:-1], sums[-1, :-1] / sums[-1, -1]
            check_magnitudes(origin + shift, squares / sums[-1, -1])
        far = shift * sums[-1, :-1] > _CANCELLING * squares
        if np.count_nonzero(far):  # as when a few rows hold nearly all the weight
            origin = origin + shift * far
            sums = rows.X.cross(rows.y, rows.weights, origin)
        return cls(n, p, origin, sums)

    def __add__(self, other: "Moments") -> "Moments":
        share = other.weight / (self.weight + other.weight)
        mean = self.mean + share * (other.mean - self.mean)
        origin = np.where(self.origin == other.origin, self.origin, mean)
        # Moving A by a row d adds d·tᵀ + t·dᵀ, with t its totals half way there.
        parts = self, other
        steps = np.array([np.append(part.origin - origin, 0.0) for part in parts])
        totals = np.array([part.sums[-1] for part in parts])
        totals += totals[:, -1:] / 2 * steps
        moved = np.flatnonzero(steps.any(axis=0))
        if 8 * len(moved) < len(origin):  # a few numbers beside many categories
            sums, change = self.sums + other.sums, steps[:, moved].T @ totals
            sums[moved] += change
            sums[:, moved] += change.T
        else:
            sums = np.vstack([steps, totals]).T @ np.vstack([totals, steps])
            sums += self.sums
            sums += other.sums
        return Moments(self.n + other.n, self.p, origin, sums)

    @property
    def weight(self) -> float:
        """The sum of the weights."""
        return float(self.sums[-1, -1])

    @lazy
    def shift(self) -> Floats:
        """The mean less the origin, which holds the digits that `mean` rounds away."""
        return self.sums[-1, :-1] / self.sums[-1, -1]

    @lazy
    def mean(self) -> Floats:
        """The mean of each column of X, then of y."""
        return self.origin + self.shift

    @lazy
    def centred(self) -> Floats:
        """Cross-products of [X y] about the mean, with exact zeros for constant columns."""
        products = self.sums[-1, :-1, None] * -self.shift
        products += self.sums[:-1, :-1]
        constant = is_constant(self.mean, products.diagonal() / self.weight)
        if np.count_nonzero(constant):
            products[constant] = products[:, constant] = 0.0
        return products

    @lazy
    def disjoint(self) -> Indices:
        """Hundreds of columns of X that never share a row, as the levels of a category; or none."""
        chosen = []
        if self.p >= _FEWEST_DISJOINT:
            free = (self.origin == 0)[: self.p] & (self.sums.diagonal()[: self.p] > 0)
            meets = self.sums[: self.p, : self.p] != 0
            meetings = meets.view(np.uint8).sum(axis=1, dtype=np.int32)
            for column in np.argsort(meetings, kind="stable"):
                if free[column]:
                    chosen.append(column)
                    free[meets[column]] = False
        return np.array(sorted(chosen) if len(chosen) >= _FEWEST_DISJOINT else [], np.intp)

    def about(self, intercept: bool) -> tuple[Floats, Floats]:
        """The centre that a model fits about (the mean, or zero), and the cross-products there."""
        if intercept:
            return self.mean, self.centred
        return np.zeros_like(self.mean), self.centred + np.outer(self.weight * self.mean, self.mean)

    def centre(self, intercept: bool) -> Centre:
        """The same centre for X alone, with all its digits."""
        spread = np.sqrt(self.centred.diagonal()[: self.p] / self.weight)
        origin = far_origin(self.mean[: self.p] * intercept, spread)
        return Centre(origin, self.shift_from(origin, intercept))

    def shift_from(self, origin: Floats, intercept: bool) -> Floats:
        """That centre less an origin."""
        return (self.origin[: self.p] - origin) + self.shift[: self.p] if intercept else -origin

    def with_intercept(self, directions: Floats, origin: Floats, intercept: bool) -> Floats:
        """Directions of the centred columns, then the unit intercept, for [X − origin, 1]."""
        joined = np.zeros((self.p + 1, directions.shape[1] + 1))
        joined[:-1, :-1] = directions
        joined[-1] = np.append(
            -self.shift_from(origin, intercept) @ directions, intercept / self.weight**0.5
        )
        return joined

    def take(self, columns: Indices, target: int) -> "Moments":
        """Those of some columns and one target."""
        at = np.append(columns, [self.p + target, -1])
        return Moments(self.n, len(columns), self.origin[at[:-1]], self.sums[at[:, None], at])


def is_constant(mean: Floats, variance: Floats) -> Mask:
    """Whether a column varies by no more than the rounding of its own values."""
    return variance <= (EPS * mean) ** 2


def check_magnitudes(mean: Floats, mean_square: Floats) -> None:
    """Refuse columns that are not finite, or whose squares would not be. It needs no pass."""
    size = np.abs(mean) + np.sqrt(mean_square)
    if not np.maximum.reduce(size) < LARGEST:
        raise NotFiniteError(
            f"The data holds NaN, infinity or values beyond {LARGEST:g}. Fix or rescale them."
        )
    if np.minimum.reduce(size) < SMALLEST and size[size < SMALLEST].any():
        raise DataError(f"A column's values are all below {SMALLEST:g}. Use a smaller unit for it.")
