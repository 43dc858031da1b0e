"""Logistic regression of three classes or more."""

from dataclasses import replace
from functools import partial

import numpy as np

from lineal.data import Array, Dataset, Floats, Indices, Rows, beside, look_up, namespace
from lineal.families.categorical import Categorical
from lineal.families.family import LEAST_CURVATURE, LEAST_OBSERVED, SURE, Family


class Multinomial(Categorical):
    """The probabilities are the softmax of z, which has a score for each class."""

    title, link = "Multinomial logistic", "softmax"
    coupled = True
    offset_message = "An offset adds the same to every class's score: leave it out."
    most_curvature = 0.5

    @property
    def strata(self) -> int:
        return self.outputs

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        xp, observed = namespace(z), self._one_hot(y)
        gaps = z - xp.max(z, axis=-1, keepdims=True)
        own, gradient = xp.vecdot(gaps, observed), xp.exp(gaps) * (1.0 - observed)
        # Summing the other classes apart keeps their digits where the row's own is nearly sure.
        mine, others = xp.exp(own), xp.vecdot(gradient, 1.0 - observed)
        gradient -= observed * others[..., None]
        gradient /= (others + mine)[..., None]
        return xp.log1p(others + (mine - 1.0)) - own, gradient

    def curvature(self, z: Array) -> Array:
        logs = self.log_probabilities(z)
        return -namespace(z).exp(logs) * namespace(z).expm1(logs)

    def log_probabilities(self, z: Array) -> Array:
        xp = namespace(z)
        gaps = z - xp.max(z, axis=-1, keepdims=True)
        # The largest term is one: leaving it out of the sum keeps the digits of the rest.
        top = xp.astype(gaps == 0, xp.float64)
        rest = xp.sum(xp.exp(gaps) - top, axis=-1, keepdims=True)
        return gaps - xp.log1p(rest + (xp.sum(top, axis=-1, keepdims=True) - 1.0))

    def probabilities(self, z: Array) -> Array:
        xp = namespace(z)
        odds = xp.exp(z - xp.max(z, axis=-1, keepdims=True))
        odds /= xp.sum(odds, axis=-1, keepdims=True)
        return odds

    def log_odds(self, z: Floats) -> Floats:
        logs = self.log_probabilities(z)
        return logs - np.log(np.maximum(-np.expm1(logs), 1e-300))

    def most_probable(self, z: Array) -> Array:
        return namespace(z).argmax(z, axis=1)

    def steering(self, z: Array, y: Array) -> Array:
        least = self._one_hot(y) * LEAST_OBSERVED + LEAST_CURVATURE
        return namespace(z).maximum(self.probabilities(z), least)

    def bounded(self, z: Array) -> Array:
        xp = namespace(z)
        return xp.clip(z - xp.max(z, axis=-1, keepdims=True), -SURE, SURE)

    def among(self, data: Dataset, totals: Floats) -> tuple[Family, Dataset, Indices] | None:
        present = np.flatnonzero(totals[0])
        if len(present) in (1, self.outputs):
            return super().among(data, totals)
        recode = partial(_recoded, np.cumsum(totals[0] > 0) - 1.0)
        return Multinomial(len(present)), data.map(recode), present

    def residuals(self, z: Floats, y: Floats) -> tuple[Floats, Floats]:
        """What is fitted is the probability of the row's own class."""
        fitted = np.exp(-self.evaluate(z, y)[0])
        return fitted, 1 - fitted

    def _one_hot(self, y: Array) -> Array:
        xp = namespace(y)
        return xp.astype(y == beside(np.arange(float(self.outputs)), y), xp.float64)


def _recoded(codes: Floats, rows: Rows) -> Rows:
    return replace(rows, y=look_up(codes, rows.y[:, 0])[:, None])
