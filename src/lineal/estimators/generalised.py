"""What estimators of one quantity share where its family is not the linear one."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from lineal.data import Array, block_of
from lineal.errors import LinealError
from lineal.estimators.base import Regressor
from lineal.estimators.dask_input import is_dask
from lineal.estimators.inputs import as_vector
from lineal.estimators.keywords import Iterations, Scale, Verbosity, WarmStart
from lineal.estimators.splits import read_request
from lineal.estimators.training import warn_of_column
from lineal.families import family_named
from lineal.fitting.estimate import estimate
from lineal.inference.evaluation import score
from lineal.solvers.result import Fit


@dataclass(eq=False, repr=False, kw_only=True)
class GeneralisedRegressor(Iterations, WarmStart, Verbosity, Regressor):
    """Minimises the mean deviance / 2 + alpha·(l1_ratio·‖w‖₁ + ½(1 − l1_ratio)·‖w‖²).

    A subclass names its family.
    """

    _rules: ClassVar = {"solver": "glm_solver"}
    _had_offset = False
    alpha: float = 1.0
    l1_ratio: float = 0.0
    fit_intercept: bool = True
    scale: Scale = None
    penalty_factor: Any = None
    se: str = "classical"
    solver: str = "lbfgs"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """`offset` is added to each row's linear predictor, as the log of an exposure is."""
        with self._read(X, y, sample_weight, offset=offset) as training:
            if not training.one_target:
                warn_of_column()
            penalty = {"alpha": self.alpha, "l1_ratios": (self.l1_ratio,)}
            request = read_request(
                vars(self),
                family=training.family,
                names=training.names,
                start=self._start(training),
                **penalty,
            )
            fit = estimate(training.data, request)
            self._adopt(fit, replace(training, one_target=True))
        self.n_iter_, self.optimality_ = self._iterations(fit), fit.optimality
        self._had_offset = offset is not None
        return self

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Each row's mean. A model that was fitted with an offset needs one; 0 gives the rate."""
        z = self._outputs(X)
        self._require_offset(offset)
        if offset is not None:
            z = z + (offset if is_dask(z) else as_vector(offset, "offset", block_of(z[:, None])))
        return family_named(self._family_name).mean(z)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of the deviance that is explained, D². It is 0 where there is none."""
        coef, intercept = self._coefficients()
        self._require_offset(offset)
        with self._read(self._line_up(X), y, sample_weight, offset=offset) as rows:
            self._check_width(rows.data.p)
            fit = Fit(coef.reshape(-1, 1), np.atleast_1d(intercept), rows.family)
            return score(rows.data, fit).deviance_explained or 0.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        tags.target_tags.positive_only = bool(family_named(self._family_name).outside_message)
        return tags

    def _require_offset(self, offset: Any) -> None:
        if offset is None and self._had_offset:
            raise LinealError("This model was fitted with an offset. Give offset=, or offset=0.")
