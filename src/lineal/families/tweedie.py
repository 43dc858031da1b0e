"""Tweedie regression: any quantity whose variance is proportional to a power of its mean."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lineal.data import Array, Dataset, Floats, Indices, Rows, namespace
from lineal.errors import DataError
from lineal.families.family import LEAST_CURVATURE, LEAST_OBSERVED, SURE, Family, log_or_zero

# Where the loss is not convex, no row steers with less than this share of its expected curvature.
_LEAST_SHARE = 0.1
# How many times a usual row's loss the mean loss may be, before a line search sees only rounding.
_STEEPEST = 1e11


@dataclass(frozen=True)
class Tweedie(Family):
    """z is the log of the mean. Below a power of 2 the target may be zero, and from 0 down less.

    Its likelihood has no closed form, and R gives none.
    """

    power: float = 1.5

    name: ClassVar[str] = "tweedie"
    link, ratio = "log", "rate"
    has_dispersion = True
    degenerate_message = "The target's mean is not above zero, so it has no logarithm. Check it."
    separation_message = (
        "Some rows whose target is never above zero are set apart by {}. The fit improves for ever "
        "as their mean falls, so no estimate exists unless those rows are merged with others or "
        "left out."
    )

    @property
    def title(self) -> str:
        return f"Tweedie (power {self.power:g})"

    @property
    def outside_message(self) -> str:
        if self.power >= 2:
            return (
                "is not above zero, as a gamma model or a power of 2 or more needs. For amounts "
                "with zeros, fit a Tweedie model with a power between 1 and 2."
            )
        return "is negative, and a Tweedie model needs amounts of zero or more." * (self.power > 0)

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        xp, power = namespace(z), self.power
        expected, observed = self._sides(z, y)
        if not power:
            return (xp.exp(z) - y)[..., 0] ** 2 / 2, expected - observed
        gap = log_or_zero(y) - z
        loss = observed * _box_cox(gap, 1 - power) - expected * _box_cox(gap, 2 - power)
        if power < 2:
            at_zero = expected / (2 - power)
            loss = xp.where(y > 0, loss, at_zero - observed / (1 - power) if power < 0 else at_zero)
        # Rounding could take the loss of an exact fit below zero.
        return xp.maximum(loss, 0.0)[..., 0], expected - observed

    def curvature(self, z: Array) -> Array:
        return namespace(z).exp((2 - self.power) * z)

    def outside(self, y: Array) -> Array:
        return y <= 0 if self.power >= 2 else (y < 0) & (self.power > 0)

    @np.errstate(over="ignore", invalid="ignore")
    def totals(self, rows: Rows) -> Floats:
        """Two more rows have the sides of the gradient, where the offset is the whole model.

        Above a power of 2, a last one has y^(2 − power), to which a small y's loss comes.
        """
        y = rows.y[:, 0]
        sides = (
            (namespace(y).ones_like(y), y) if rows.offset is None else self._sides(rows.offset, y)
        )
        steep = [y ** (2 - self.power)] if self.power > 2 else []
        return self._by_stratum(rows, y, *sides, *steep)

    def start(self, totals: Floats) -> Floats:
        """The best intercept. Rows that are all zero are given half a unit."""
        rows, weight, total, expected, observed, *steep = totals.sum(axis=1)
        if steep and not steep[0] / weight < _STEEPEST * (total / weight) ** (2 - self.power):
            raise DataError(
                f"At a power of {self.power:g}, the smallest targets have so much of the deviance "
                "that rounding hides the rest. Use a power nearer 2."
            )
        if not (0 < expected < np.inf and np.isfinite(observed)):
            raise DataError(
                "The offset is too far from zero to be the logarithm of an exposure. If it is the "
                "exposure itself, give it as --exposure, or take its logarithm."
            )
        return np.log([(observed if observed > 0 else weight / rows / 2) / expected])

    def near(self, y: Floats, totals: Floats) -> Floats:
        return np.log(np.where(y > 0, y, abs(totals[2].sum()) / totals[1].sum() / 10))

    def typical_gradient(self, totals: Floats) -> float:
        return self.floor(totals)

    def floor(self, totals: Floats) -> float:
        """The mean curvature at the start, to which the loss's rounding is proportional too."""
        _, weight, _, expected, observed = totals[:5].sum(axis=1)
        return float(expected / weight * (max(observed, 0.0) / expected) ** (2 - self.power))

    def steering(self, z: Array, y: Array) -> Array:
        xp, power = namespace(z), self.power
        expected, observed = self._sides(z, y)
        if power < 1:
            return expected + LEAST_CURVATURE
        least = _LEAST_SHARE * expected if power > 2 else LEAST_OBSERVED * (expected + observed)
        return xp.maximum((2 - power) * expected + (power - 1) * observed, least + LEAST_CURVATURE)

    @property
    def strata(self) -> int:
        return 2 if self.power < 2 else 1

    def stratum(self, y: Array) -> Array:
        return namespace(y).astype((y[:, 0] > 0) & (self.power < 2), y.dtype)

    def as_classes(self, rows: Rows) -> Rows:
        """Every row resists a higher mean, as class 0 does. One above zero also resists a lower."""
        return rows.in_classes(rows.y[:, 0] < np.inf, rows.y[:, 0] > 0)

    def bounded(self, z: Array) -> Array:
        return namespace(z).maximum(z, -SURE / (2 - self.power)) if self.power < 2 else z

    def among(self, data: Dataset, totals: Floats) -> tuple[Family, Dataset, Indices] | None:
        return super().among(data, totals) if totals[2].sum() > 0 else None

    def _sides(self, z: Array, y: Array) -> tuple[Array, Array]:
        """μ^(2 − power) and y·μ^(1 − power). The gradient is the first less the second."""
        xp = namespace(z)
        return xp.exp((2 - self.power) * z), y * xp.exp((1 - self.power) * z)


def _box_cox(logs: Array, exponent: float) -> Array:
    """(xᵃ − 1) / a, which keeps its digits as a nears 0."""
    return namespace(logs).expm1(exponent * logs) / exponent if exponent else logs
