"""Gradient descent that keeps its history, and says so when it has not found the minimum."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

from lineal.data import Dataset
from lineal.descent.driver import Run, State, descend_further, run_descent
from lineal.descent.history import History
from lineal.descent.schedule import Schedule, ScheduleFields
from lineal.errors import ConvergenceError, DataError, DivergenceError
from lineal.estimators.base import LinearModel, Regressor
from lineal.estimators.classifier import Classifier
from lineal.estimators.keywords import read_request
from lineal.estimators.protocol import sklearn_class
from lineal.estimators.training import Training
from lineal.fitting.request import Request


@dataclass(eq=False, repr=False, kw_only=True)
class _Descent(ScheduleFields, LinearModel):
    alpha: float = 0.0
    l1_ratio: float = 0.0
    scale: str | None = "standard"
    fit_intercept: bool = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Descend from `start`."""
        with self._read(X, y, sample_weight) as training:
            self._descend(training, run_descent)
        return self

    @property
    def history_(self) -> History:
        """The loss, gradient norm, coefficients and intercept by epoch, from epoch 0."""
        if not hasattr(self, "_state"):
            self._refuse_unfitted()
        return self._state.recorder.history(flat=self.coef_.ndim == 1)

    def _further(self, data: Dataset, request: Request, schedule: Schedule) -> Run:
        return descend_further(data, request, schedule, getattr(self, "_state", None))

    def _descend(
        self, training: Training, how: Callable[[Dataset, Request, Schedule], Run]
    ) -> None:
        schedule = Schedule(**{one.name: getattr(self, one.name) for one in fields(Schedule)})
        params = vars(self) | {"tol": None}  # that is the schedule's, a length of the gradient
        request = read_request(params, training, alpha=self.alpha, l1_ratios=(self.l1_ratio,))
        run = how(training.data, request, schedule)
        if run.message is not None:
            if run.diverged:
                flat = training.one_target and training.classes is None
                raise DivergenceError(run.message, run.state.recorder.history(flat))
            if run.outcome == "failed":
                raise ConvergenceError(run.message)
            warnings.warn(run.message, sklearn_class("ConvergenceWarning"), 3)
        self._adopt(run.fit, training)
        self._state: State = run.state
        self.n_iter_, self.converged_ = run.fit.iterations, run.outcome == "converged"
        self.learning_rate_, self.stable_rate_ = run.rate, run.stable_rate


@dataclass(eq=False, repr=False, kw_only=True)
class GradientDescentRegressor(_Descent, Regressor):
    """Minimises ‖r‖²/n + 2·alpha·P(w), which is twice `ElasticNet`'s objective.

    With a number for `learning_rate`, each batch makes the textbook step w ← w − rate · gradient,
    plus `momentum` times the last step. With "auto", the rate comes from the curvature, momentum is
    Nesterov's, and batches are corrected by the full gradient, so that they too converge.

    `epochs=None` runs until the gradient on standardised data is below `tol`; `tol=None` runs every
    epoch. `start` is one number or one for each coefficient, optionally followed by the intercept.
    After a fit, `stable_rate_` is the largest rate at which full batches do not diverge.
    """

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Go on with more rows: for one epoch, or with the rate "auto" until they are fitted."""
        with self._read(X, y, sample_weight, more=True) as training:
            self._descend(training, self._further)
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class GradientDescentClassifier(_Descent, Classifier):
    """Minimises the mean log loss + alpha·P(w). See `GradientDescentRegressor` for the schedule."""

    class_weight: Any = None

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on with more rows. The first call needs `classes` unless its rows hold them all."""
        known = getattr(self, "classes_", None)
        classes = known if classes is None else classes
        with self._read(X, y, sample_weight, True, classes=classes) as training:
            assert training.classes is not None
            if known is not None and known.tolist() != training.classes.tolist():
                raise DataError(f"classes must stay {known.tolist()}, as in the first call.")
            self._descend(training, self._further)
        return self
