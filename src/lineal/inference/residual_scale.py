"""How large residuals are along the predictions, for intervals that assume no distribution."""

from dataclasses import dataclass

import numpy as np

from lineal.data import Floats, Indices
from lineal.inference.distributions import critical_value, two_sided_p

# The spread plainly changes when the thirds of the rows differ by this factor, beyond chance.
# Below it, an equal-variance 95% interval still holds about 92% of every third.
PLAIN_RATIO, _CHANCE = 1.25, 1e-3
_FEWEST_ROWS, _MOST_KNOTS, _MOST_QUANTILES = 30, 12, 100
# A knot has a quantile of its own where this many of its rows lie beyond it.
_OWN_TAIL = 15


@dataclass(frozen=True)
class ResidualScale:
    """The mean size of a residual at some predictions (`knots`), with straight lines between.

    `quantiles` has a row for each knot: those of size ÷ mean size, at `levels` of rank ÷ (n + 1),
    as conformal prediction takes them.
    """

    knots: Floats
    sizes: Floats
    levels: Floats
    quantiles: Floats

    @classmethod
    def of(cls, fitted: Floats, sizes: Floats, follow: bool) -> "ResidualScale":
        """From the absolute residuals of some rows. Unless told to `follow`, it is constant."""
        n = len(sizes)
        bins = _bins(_ranks(fitted), int(np.clip(n**0.5 / 4, 3, _MOST_KNOTS)) if follow else 1)
        knots, means = (np.array([values[at].mean() for at in bins]) for values in (fitted, sizes))
        means = np.maximum(means, 1e-3 * sizes.mean() or 1.0)
        ratios = sizes / _along(knots, means, fitted)
        # Every rank near the top, where a level asks for it, and fewer lower down.
        ranks = n + 1 - np.unique(np.geomspace(1, n, _MOST_QUANTILES).round().astype(int))[::-1]
        levels, pooled = ranks / (n + 1), np.sort(ratios)[ranks - 1]
        quantiles = np.tile(pooled, (len(bins), 1))
        for own, at in zip(quantiles, bins, strict=True):  # tails may differ in shape too
            known = (1 - levels) * len(at) >= _OWN_TAIL
            positions = levels[known] * (len(at) + 1) - 1
            own[known] = np.interp(positions, np.arange(len(at)), np.sort(ratios[at]))
        return cls(knots, means, levels, np.maximum.accumulate(quantiles, axis=1))

    @property
    def in_order(self) -> bool:
        """Whether the knots and the levels ascend, as interpolation needs."""
        steps = np.append(np.diff(self.knots), np.diff([*self.levels, 1.0]))
        return bool((steps > 0).all() and self.levels[-1] >= 0.5)

    def reach(self, fitted: Floats, level: float) -> Floats:
        """How far from each prediction a row of weight one falls, with this probability."""
        n = round(self.levels[-1] / (1 - self.levels[-1]))
        ranked = np.ceil(level * (n + 1) - 1e-9) / (n + 1)
        ratios = np.array([np.interp(ranked, self.levels, row) for row in self.quantiles])
        if level > self.levels[-1]:  # too few rows to know: go on as Student's t does
            ratios *= critical_value(level, n) / critical_value(self.levels[-1], n)
        return np.interp(fitted, self.knots, ratios) * _along(self.knots, self.sizes, fitted)


def spread_ratio(along: Floats, sizes: Floats, chance: float = _CHANCE) -> float:
    """The greatest mean size among the thirds of `along` over the least.

    It is 1 unless equal spread gives so clear a pattern less often than `chance`.
    """
    n = len(sizes)
    if n < _FEWEST_ROWS or not np.ptp(sizes):
        return 1.0
    ranks = _ranks(along)
    shapes = np.column_stack([np.sqrt(sizes), ranks, (ranks - 0.5) ** 2])  # a trend, and a bend
    shapes -= shapes.mean(axis=0)
    products = shapes.T @ shapes
    explained = (products[0, 1:] ** 2 / np.maximum(products.diagonal()[1:], 1e-12)).max()
    t = np.sqrt((n - 2) * explained / max(products[0, 0] - explained, 1e-12 * products[0, 0]))
    if two_sided_p(t, n - 2) > chance:
        return 1.0
    thirds = np.array([sizes[at].mean() for at in _bins(ranks, 3)])
    return float(thirds.max() / max(thirds.min(), 1e-3 * thirds.max()))


def _ranks(values: Floats) -> Floats:
    """From 0 to 1. Values that differ only by rounding share a rank."""
    order = values.argsort()
    ordered = values[order]
    tolerance = 1e-9 * (ordered[-1] - ordered[0]) + 1e-14 * np.abs(ordered[[0, -1]]).max()
    tie = np.append(0, np.cumsum(np.diff(ordered) > tolerance))
    counts, ranks = np.bincount(tie), np.empty(len(values))
    ranks[order] = ((counts.cumsum() - counts / 2) / len(values))[tie]
    return ranks


def _bins(ranks: Floats, count: int) -> list[Indices]:
    """The rows in each of so many equal ranges of rank, but for those that ties leave empty."""
    codes = (ranks * count).astype(np.intp)
    return [at for code in range(count) if len(at := np.flatnonzero(codes == code))]


def _along(knots: Floats, sizes: Floats, fitted: Floats) -> Floats:
    """Beyond either end, the line from the middle knot goes on, but down to half at most."""
    inside = np.interp(fitted, knots, sizes)
    if len(knots) < 2:
        return inside
    low, high = len(knots) // 2, (len(knots) - 1) // 2
    below = np.minimum(fitted - knots[0], 0) * ((sizes[low] - sizes[0]) / (knots[low] - knots[0]))
    above = np.maximum(fitted - knots[-1], 0) * (
        (sizes[-1] - sizes[high]) / (knots[-1] - knots[high])
    )
    return np.maximum(inside + below + above, inside / 2)
