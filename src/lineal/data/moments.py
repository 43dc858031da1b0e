"""Weighted means and cross-products of [X y]: one pass, mergeable, and exact far from zero."""

from dataclasses import dataclass, fields, replace
from functools import partial
from operator import call

import numpy as np

from lineal.data.arrays import EPS, Floats, Indices, Mask, beside, namespace, to_host
from lineal.data.blocks import middle_value, sample_rows
from lineal.data.cached import lazy
from lineal.data.centring import Centre, far_origin
from lineal.data.device import take_rows
from lineal.data.matrices import is_on_device
from lineal.data.rows import Rows
from lineal.data.slices import even_slices
from lineal.data.threads import parallel_map
from lineal.errors import DataError, NotFiniteError

# Squares of values outside these bounds overflow or vanish.
LARGEST, SMALLEST = 1e140, 1e-140
# An origin costs digits when it leaves this share of a column's squares to cancel.
_CANCELLING = 0.995
# Up to this many targets, their products with each other cost less than a second reading of X.
_FEW_TARGETS = 32
# A slab of y takes a few megabytes. Threads repay their start from so many multiplications.
_SLAB_ROWS, _SLAB_TARGETS, _THREADED = 4096, 256, 5e7
# Where the mean weight is this many times the least, light rows keep under ten digits in a sum.
_LOPSIDED = 1e6


@dataclass
class Moments:
    """`sums` is [X 1]ᵀW[X y 1], and `squares` the diagonal of [X y]ᵀW[X y], both about `origin`.

    No fit needs the products of two targets. The origin is near the mean, so centring cancels no
    digits. `lightest` is the least weight. Add moments to merge them.
    """

    n: int
    p: int
    origin: Floats
    sums: Floats
    squares: Floats
    lightest: float

    @classmethod
    def of(cls, rows: Rows) -> "Moments":
        """The moments of one part: `data.reduce(Moments.of)` gives a dataset's."""
        with np.errstate(all="ignore"):  # as a decorator, it would stop cloudpickle
            return cls._of(rows)

    @classmethod
    def _of(cls, rows: Rows) -> "Moments":
        n, p = rows.X.shape
        y = to_host(take_rows(rows.y, sample_rows(n)))
        origin = np.concatenate([rows.X.typical(), middle_value(y)])
        multiply = _at_once if y.shape[1] <= _FEW_TARGETS else _in_slabs
        found = cls(n, p, origin, *multiply(rows, origin), least_weight(rows))
        check_magnitudes(found.mean, found.squares / found.weight)
        far = found.excess > _CANCELLING * found.squares
        if not np.count_nonzero(far):
            return found
        origin = origin + found.shift * far  # as when a few rows hold nearly all the weight
        return cls(n, p, origin, *multiply(rows, origin), found.lightest)

    @classmethod
    def of_centred(
        cls, products: Floats, target: float, n: int, weight: float, lightest: float
    ) -> "Moments":
        """Of columns whose means are zero, from XᵀW[X y] and the squares of the one `target`."""
        sums, squares = np.pad(products, (0, 1)), np.append(products.diagonal(), target)
        sums[-1, -1] = weight
        return cls(n, len(products), np.zeros_like(squares), sums, squares, lightest)

    def __post_init__(self) -> None:
        totals = self.sums[-1, :-1]
        self.weight = float(self.sums[-1, -1])
        # The mean less the origin, which holds the digits that `mean` rounds away.
        self.shift = totals / self.weight
        # Of each column of X, then of y; and what its squares have over those about that mean.
        self.mean, self.excess = self.origin + self.shift, totals * self.shift

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Without what can be derived again, which is as large."""
        return Moments, tuple(getattr(self, field.name) for field in fields(self))

    def __add__(self, other: "Moments") -> "Moments":
        share = other.weight / (self.weight + other.weight)
        mean = self.mean + share * (other.mean - self.mean)
        origin = np.where(self.origin == other.origin, self.origin, mean)
        # Moving A by a row d adds d·tᵀ + t·dᵀ, with t its totals half way there.
        parts, kept = (self, other), np.append(np.arange(self.p), -1)
        steps = np.array([np.append(part.origin - origin, 0.0) for part in parts])
        totals = np.array([part.sums[-1] for part in parts])
        totals += totals[:, -1:] / 2 * steps
        moved = np.flatnonzero(steps.any(axis=0))
        if 8 * len(moved) < len(origin):  # a few numbers beside many categories
            sums, in_x = self.sums + other.sums, moved[moved < self.p]
            sums[in_x] += steps[:, in_x].T @ totals
            sums[:, moved] += totals[:, kept].T @ steps[:, moved]
        else:
            sums = np.vstack([steps, totals])[:, kept].T @ np.vstack([totals, steps])
            sums += self.sums
            sums += other.sums
        squares = self.squares + other.squares + 2 * (steps * totals).sum(axis=0)[:-1]
        lightest = min(self.lightest, other.lightest)
        return Moments(self.n + other.n, self.p, origin, sums, squares, lightest)

    @lazy
    def centred_squares(self) -> Floats:
        """Each column's squares about its mean, for X and then y. A constant column's are zero."""
        squares = self.squares - self.excess
        squares[is_constant(self.mean, squares, self.weight)] = 0.0
        return squares

    @lazy
    def centred(self) -> Floats:
        """XᵀW[X y] about the mean, with exact zeros for constant columns."""
        products = self.sums[-1, : self.p, None] * self.shift
        np.subtract(self.sums[:-1, :-1], products, out=products)
        if np.count_nonzero(self.centred_squares) < len(self.origin):
            constant = self.centred_squares == 0
            products[constant[: self.p]] = products[:, constant] = 0.0
        return products

    @lazy
    def _about_zero(self) -> tuple[Floats, Floats, Floats]:
        totals = self.weight * self.mean
        products = self.centred + np.outer(totals[: self.p], self.mean)
        return np.zeros_like(totals), products, self.centred_squares + totals * self.mean

    def about(self, intercept: bool) -> tuple[Floats, Floats, Floats]:
        """The centre that a model fits about (the mean, or zero); XᵀW[X y] and squares there."""
        return (self.mean, self.centred, self.centred_squares) if intercept else self._about_zero

    def centre(self, intercept: bool) -> Centre:
        """The same centre for X alone, with all its digits."""
        spread = np.sqrt(self.centred_squares[: self.p] / self.weight)
        origin = far_origin(self.mean[: self.p] * intercept, spread)
        return Centre(origin, self.shift_from(origin, intercept))

    def shift_from(self, origin: Floats, intercept: bool) -> Floats:
        """That centre less an origin."""
        return (self.origin[: self.p] - origin) + self.shift[: self.p] if intercept else -origin

    def with_intercept(self, directions: Floats, origin: Floats, intercept: bool) -> Floats:
        """Directions of the centred columns, then the unit intercept, for [X − origin, 1]."""
        joined = np.zeros((self.p + 1, directions.shape[1] + 1))
        joined[:-1, :-1] = directions
        joined[-1, :-1] = -self.shift_from(origin, intercept) @ directions
        joined[-1, -1] = intercept / self.weight**0.5
        return joined

    def scaled(self, factors: Floats) -> "Moments":
        """Those of X's columns times these factors."""
        both = np.pad(factors, (0, len(self.origin) - self.p), constant_values=1.0)
        sums = self.sums * np.append(factors, 1.0)[:, None] * np.append(both, 1.0)
        return replace(self, origin=self.origin * both, sums=sums, squares=self.squares * both**2)

    def take(self, columns: Indices, targets: Indices | int) -> "Moments":
        """Those of some columns and some targets."""
        at = np.append(columns, self.p + targets)
        sums = self.sums[np.append(columns, -1)[:, None], np.append(at, -1)]
        return Moments(self.n, len(columns), self.origin[at], sums, self.squares[at], self.lightest)


def least_weight(rows: Rows) -> float:
    """Without weights, 1."""
    return 1.0 if rows.weights is None else float(namespace(rows.weights).min(rows.weights))


def is_lopsided(n: int, weight: float, lightest: float) -> bool:
    """Whether rounding in the products of heavy rows may hide all that light rows add to them."""
    return weight / n > _LOPSIDED * lightest


def _at_once(rows: Rows, origin: Floats) -> tuple[Floats, Floats]:
    products, p = rows.X.cross(rows.y, rows.weights, origin), rows.X.shape[1]
    squares = products.diagonal()[:-1].copy()
    products[p] = products[-1]
    return products[: p + 1], squares


def _in_slabs(rows: Rows, origin: Floats) -> tuple[Floats, Floats]:
    """The same without the products of two targets, on all threads."""
    p, work = rows.X.shape[1], rows.X.cells * len(origin)
    sums, squares = np.zeros((p + 1, len(origin) + 1)), np.zeros(len(origin))
    rows = replace(rows, X=rows.X.for_work(work))

    def of_columns() -> None:
        own, squares[:p] = _at_once(replace(rows, y=rows.y[:, :0]), origin[:p])
        sums[:, :p], sums[:, -1] = own[:, :p], own[:, -1]

    def of_targets(tile: Rows, slab: slice) -> None:
        xp, at = namespace(tile.y), slice(p + slab.start, p + slab.stop)
        y = tile.y[:, slab] - beside(origin[at], tile.y)
        weighted = tile.weighted(y)
        sums[:p, at] += tile.X.tdot(weighted)
        sums[p, at] += to_host(xp.sum(weighted, axis=0))
        y *= weighted
        squares[at] += to_host(xp.sum(y, axis=0))

    run = map if is_on_device(rows.y) or work < _THREADED else parallel_map
    slabs, jobs = even_slices(len(origin) - p, _SLAB_TARGETS), [partial(of_columns)]
    for tile in rows.tiles(max(_SLAB_ROWS, p)):
        shifted = tile.about(origin[:p])
        jobs += [partial(of_targets, shifted, slab) for slab in slabs]
        list(run(np.errstate(all="ignore")(call), jobs))
        jobs = []
    return sums, squares


def is_constant(mean: Floats, squares: Floats, weight: float = 1.0) -> Mask:
    """Whether a column, with these squares about its mean, varies by no more than its rounding."""
    return squares <= np.square(EPS * weight**0.5 * mean)


def largest(values: Floats) -> float:
    """Of a vector of sizes: 0 if it has none, NaN if any is. `max` takes thrice as long to call."""
    return values.item(values.argmax()) if len(values) else 0.0


def check_magnitudes(mean: Floats, mean_square: Floats) -> None:
    """Refuse columns that are not finite, or whose squares would not be. It needs no pass."""
    size = np.abs(mean) + np.sqrt(mean_square)
    if not largest(size) < LARGEST:
        raise NotFiniteError(
            f"The data holds NaN, infinity or values beyond {LARGEST:g}. Fix or rescale them."
        )
    if size[size.argmin()] < SMALLEST and size[size < SMALLEST].any():
        raise DataError(f"A column's values are all below {SMALLEST:g}. Use a smaller unit for it.")
