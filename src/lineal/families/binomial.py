"""Logistic regression of two classes."""

import math

import numpy as np

from lineal.data import Array, Floats, Rows, namespace
from lineal.families.categorical import Categorical
from lineal.families.family import LEAST_CURVATURE, LEAST_OBSERVED
from lineal.families.log_odds import LogOdds

# Beyond this width the exponentials are nothing beside the products, which BLAS does better.
_SWEPT_COLUMNS = 1000


class Binomial(LogOdds, Categorical):
    """z is the log-odds of class 1."""

    most_curvature = 0.25

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        xp = namespace(z)
        sign = 1.0 - 2.0 * y
        against = sign * z
        value = xp.maximum(against, 0.0) + xp.log1p(xp.exp(-xp.abs(z)))
        return value[..., 0], sign * xp.exp(against - value)

    def probabilities(self, z: Array) -> Array:
        xp = namespace(z)
        with np.errstate(over="ignore"):  # infinite odds give the right limit
            return 1.0 / (1.0 + xp.exp(xp.concat([z, -z], axis=-1)))

    def log_probabilities(self, z: Array) -> Array:
        xp = namespace(z)
        return xp.concat([-z - abs(z), z - abs(z)], axis=-1) / 2 - xp.log1p(xp.exp(-abs(z)))

    def log_odds(self, z: Floats) -> Floats:
        return z

    def most_probable(self, z: Array) -> Array:
        return namespace(z).astype(z[:, 0] > 0, namespace(z).int64)

    def steering(self, z: Array, y: Array) -> Array:
        against = namespace(z).minimum(z * (1.0 - 2.0 * y), -math.log(LEAST_OBSERVED))
        return self.curvature(against) + LEAST_CURVATURE

    def swept(self, coef: Floats, rows: Rows) -> tuple[Floats, Floats] | None:
        if rows.offset is not None or not rows.X.compiled or (X := rows.X.row_major()) is None:
            return None
        if X.shape[1] > _SWEPT_COLUMNS:
            return None
        from lineal.families.log_loss_kernel import swept_log_loss

        return swept_log_loss(X, coef, rows)

    def residuals(self, z: Floats, y: Floats) -> tuple[Floats, Floats]:
        return self.mean(z)[:, 0], -self.evaluate(z, y)[1][:, 0]
