"""Logistic regression of grouped trials: y is the share of successes, weighted by the trials."""

import numpy as np

from lineal.data import Array, Dataset, Floats, Indices, Rows, namespace, to_host
from lineal.families.categorical import Categorical
from lineal.families.family import LEAST_CURVATURE, LEAST_OBSERVED, Family, log_or_zero
from lineal.families.log_odds import LogOdds


class Proportion(LogOdds):
    """z is the log-odds of success. As in R, the deviance is against each row's own share."""

    outside_message = "is not a share between 0 and 1. For a count of successes, give --trials."
    degenerate_message = "Every trial has the same outcome, so there are no odds to estimate."
    separation_message = Categorical.separation_message

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        xp, (log_success, log_failure) = namespace(z), _log_chances(z)
        loss = _saturated(y) - y * log_success - (1 - y) * log_failure
        slope = (1 - y) * xp.exp(log_success) - y * xp.exp(log_failure)
        return xp.maximum(loss, 0.0)[..., 0], slope

    def mean(self, z: Array) -> Array:
        return namespace(z).exp(_log_chances(z)[0])

    def outside(self, y: Array) -> Array:
        return (y < 0) | (y > 1)

    def start(self, totals: Floats) -> Floats:
        """An outcome that the rows lack counts as half a trial."""
        _, trials, successes = totals.sum(axis=1)
        return np.log([(successes or 0.5) / (trials - successes or 0.5)])

    def floor(self, totals: Floats) -> float:
        return float(self.curvature(self.start(totals))[0])

    def steering(self, z: Array, y: Array) -> Array:
        least = LEAST_OBSERVED * abs(self.mean(z) - y) + LEAST_CURVATURE
        return namespace(z).maximum(self.curvature(z), least)

    def stratum(self, y: Array) -> Array:
        return namespace(y).astype(y[:, 0] > 0, y.dtype)

    def as_classes(self, rows: Rows) -> Rows:
        return rows.in_classes(rows.y[:, 0] < 1, rows.y[:, 0] > 0)

    def among(self, data: Dataset, totals: Floats) -> tuple[Family, Dataset, Indices] | None:
        return super().among(data, totals) if 0 < totals[2].sum() < totals[1].sum() else None

    def likelihood_sum(self, rows: Rows) -> float:
        """The log-likelihood of a model that fits every share exactly."""
        from scipy.special import gammaln

        y, n = to_host(rows.y)[:, 0], rows.own_weights
        orders = gammaln(n + 1) - gammaln(n * y + 1) - gammaln(n * (1 - y) + 1)
        return float(rows.total(rows.X.beside(orders / n + _saturated(y))))


def _log_chances(z: Array) -> tuple[Array, Array]:
    """Of success and of failure."""
    xp = namespace(z)
    shared = xp.log1p(xp.exp(-xp.abs(z)))
    return xp.minimum(z, 0.0) - shared, xp.minimum(-z, 0.0) - shared


def _saturated(y: Array) -> Array:
    return y * log_or_zero(y) + (1 - y) * log_or_zero(1 - y)
