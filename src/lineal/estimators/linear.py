"""Ordinary least squares."""

from dataclasses import dataclass

import numpy as np

from lineal.data import Floats
from lineal.errors import LinealError
from lineal.estimators.incremental import Incremental
from lineal.estimators.keywords import CopyX, Jobs, Tolerance, read_request
from lineal.estimators.training import Training
from lineal.fitting.estimate import estimate
from lineal.rules import check_se
from lineal.solvers.factorisation import Factorisation
from lineal.solvers.result import Fit


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegression(Tolerance, CopyX, Jobs, Incremental):
    """Minimises ‖y − Xw − b‖²; of several minimisers, takes the one with the least ‖w‖.

    `se` is the kind of standard error that `summary` shows: "classical", or "HC0" to "HC3".
    """

    fit_intercept: bool = True
    positive: bool = False
    se: str = "classical"

    @property
    def singular_(self) -> Floats:
        """The singular values of X, centred if there is an intercept, where a factor holds them."""
        if not isinstance(self._factor, Factorisation):
            raise AttributeError("singular_")
        values = 1 / np.linalg.svdvals(self._factor.shortest(self._factor.root))[::-1]
        return np.pad(values, (0, self.n_features_in_ - len(values)))

    def _solve(self, training: Training) -> Fit:
        inference = check_se(self.se) != "classical" or not training.sparse
        return estimate(training.data, read_request(vars(self), training, inference=inference))

    def _adopt(self, fit: Fit, training: Training) -> None:
        if training.stands_for and self.se != "classical":
            raise LinealError("Robust errors need all the rows at once: use fit, not partial_fit.")
        super()._adopt(fit, training)
        self._factor = fit.factorisation
        self.rank_ = self._factor.rank if self._factor else fit.rank
