"""What the families of two classes and of grouped trials have in common."""

import numpy as np

from lineal.data import Array, Floats, namespace
from lineal.families.family import SURE, Family


class LogOdds(Family):
    """z is the log-odds of a success, of which y is the share."""

    name, title, link, ratio = "logistic", "Logistic", "logit", "odds"
    has_firth, takes_expression = True, False
    strata = 2

    def curvature(self, z: Array) -> Array:
        odds = namespace(z).exp(-abs(z))
        return odds / (1.0 + odds) ** 2

    def near(self, y: Floats, totals: Floats) -> Floats:
        """With half a trial added to each side, as R starts from."""
        return np.log((y + 0.5) / (1.5 - y))

    def bounded(self, z: Array) -> Array:
        return namespace(z).clip(z, -SURE, SURE)
