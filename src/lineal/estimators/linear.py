"""Ordinary least squares."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from lineal.estimators.base import Regressor
from lineal.estimators.training import read_training
from lineal.fitting.fit import fit
from lineal.fitting.request import Request


@dataclass(eq=False, repr=False)
class LinearRegression(Regressor):
    """Minimises ‖y − Xw − b‖²; of several minimisers, takes the one with the least ‖w‖."""

    _: KW_ONLY
    fit_intercept: bool = True
    positive: bool = False
    se: str = "classical"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit one target or several. Weights are precision weights."""
        with read_training(X, y, sample_weight) as training:
            request = Request(intercept=self.fit_intercept, positive=self.positive)
            self._adopt(fit(training.data, request), training)
        return self
