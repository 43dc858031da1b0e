"""Poisson regression, of counts and rates."""

from dataclasses import dataclass

import numpy as np

from lineal.data import Array, Floats, Rows, namespace, to_host
from lineal.families.family import log_or_zero
from lineal.families.tweedie import Tweedie


@dataclass(frozen=True)
class Poisson(Tweedie):
    """The variance is the mean. A count need not be whole, as a rate with weights is not."""

    power: float = 1.0

    name, title = "poisson", "Poisson"
    has_dispersion = False
    outside_message = "is negative, and a Poisson model needs counts of zero or more."
    degenerate_message = "Every count is zero, so there is no rate to estimate. Check the target."
    separation_message = (
        "Some rows that all count zero are set apart by {}. The fit improves for ever as their "
        "rate falls, so no estimate exists unless those rows are merged with others or left out."
    )

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        """Tweedie's, with one exponential in place of three."""
        xp = namespace(z)
        excess = xp.exp(z) - y
        return xp.maximum(excess - y * (z - log_or_zero(y)), 0.0)[..., 0], excess

    def near(self, y: Floats, totals: Floats) -> Floats:
        """R adds a tenth, which would swamp small rates."""
        return np.log(y + min(totals[2].sum() / totals[1].sum(), 1.0) / 10)

    def typical_gradient(self, totals: Floats) -> float:
        """A count's is at most its unit."""
        return min(self.floor(totals), 1.0)

    def likelihood_sum(self, rows: Rows) -> float:
        """The log-likelihood of a model that fits every count exactly."""
        from scipy.special import gammaln

        y = to_host(rows.y)[:, 0]
        return float(rows.total(rows.X.beside(y * (log_or_zero(y) - 1) - gammaln(y + 1))))

    def _sides(self, z: Array, y: Array) -> tuple[Array, Array]:
        return namespace(z).exp(z), y
