"""Poisson regression, of counts and rates."""

from dataclasses import replace

import numpy as np

from lineal.data import Array, Dataset, Floats, Indices, Rows, namespace, to_host
from lineal.errors import DataError
from lineal.families.family import LEAST_CURVATURE, LEAST_OBSERVED, SURE, Family


class Poisson(Family):
    """z is the log of the mean. A count need not be whole, as a rate with weights is not."""

    name, title, link, ratio = "poisson", "Poisson", "log", "rate"
    outside_message = "is negative, and a Poisson model needs counts of zero or more."
    degenerate_message = "Every count is zero, so there is no rate to estimate. Check the target."
    separation_message = (
        "Some rows that all count zero are set apart by {}. The fit improves for ever as their "
        "rate falls, so no estimate exists unless those rows are merged with others or left out."
    )

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        xp = namespace(z)
        excess = xp.exp(z) - y
        # Rounding could take the loss of an exact fit below zero.
        return xp.maximum(excess - y * (z - _log(y)), 0.0)[..., 0], excess

    def curvature(self, z: Array) -> Array:
        return namespace(z).exp(z)

    def outside(self, y: Array) -> Array:
        return y < 0

    @np.errstate(over="ignore")
    def totals(self, rows: Rows) -> Floats:
        """A fourth row has the weighted exposures."""
        xp, y = namespace(rows.y), rows.y[:, 0]
        return self._by_stratum(
            rows, y, xp.ones_like(y) if rows.offset is None else xp.exp(rows.offset)
        )

    def start(self, totals: Floats) -> Floats:
        """The overall rate. Rows that all count zero are given half a count."""
        rows, weight, count, exposure = totals.sum(axis=1)
        if not 0 < exposure < np.inf:
            raise DataError(
                "The offset is too far from zero to be the logarithm of an exposure. If it is the "
                "exposure itself, give it as --exposure, or take its logarithm."
            )
        return np.log([(count or weight / rows / 2) / exposure])

    def floor(self, totals: Floats) -> float:
        """The mean count, to which both the curvature and the loss's rounding are proportional."""
        return float(totals[2].sum() / totals[1].sum())

    def steering(self, z: Array, y: Array) -> Array:
        return namespace(z).maximum(self.curvature(z), LEAST_OBSERVED * y + LEAST_CURVATURE)

    @property
    def strata(self) -> int:
        return 2

    def stratum(self, y: Array) -> Array:
        return namespace(y).astype(y[:, 0] > 0, y.dtype)

    def as_classes(self, rows: Rows) -> Rows:
        """Every row resists a higher mean, as class 0 does. One above zero also resists a lower."""
        xp = namespace(rows.y)
        (counted,) = xp.nonzero(rows.y[:, 0] > 0)
        both = rows.take(xp.concat([xp.arange(len(rows), device=counted.device), counted]))
        later = xp.arange(len(both), device=counted.device) >= len(rows)
        return replace(both, y=xp.astype(later, rows.y.dtype)[:, None])

    def bounded(self, z: Array) -> Array:
        return namespace(z).maximum(z, -SURE)

    def among(self, data: Dataset, totals: Floats) -> tuple[Family, Dataset, Indices] | None:
        return super().among(data, totals) if totals[0, 1] else None

    def likelihood_sum(self, rows: Rows) -> float:
        """The log-likelihood of a model that fits every count exactly."""
        from scipy.special import gammaln

        y = to_host(rows.y)[:, 0]
        return float(rows.total(rows.X.beside(y * (_log(y) - 1) - gammaln(y + 1))))


def _log(y: Array) -> Array:
    """Zero for a count of zero, by which it is always multiplied."""
    xp = namespace(y)
    return xp.log(xp.where(y > 0, y, 1.0))
