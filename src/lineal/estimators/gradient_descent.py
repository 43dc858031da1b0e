"""Gradient descent that keeps its history, and says so when it has not found the minimum."""

import warnings
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from lineal.descent.driver import Run, State, descend_further, run_descent
from lineal.descent.history import History
from lineal.descent.settings import Parameters, Settings
from lineal.errors import ConvergenceError, DataError, DivergenceError
from lineal.estimators.base import LinearModel, Regressor
from lineal.estimators.classifier import Classifier
from lineal.estimators.protocol import sklearn_class
from lineal.estimators.summaries import Summarised
from lineal.estimators.training import Training


class _Descent(Parameters, Summarised, LinearModel):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Descend from `start`."""
        with self._read(X, y, sample_weight) as training:
            self._descend(training, partial=False)
        return self

    @property
    def history_(self) -> History:
        """The loss, gradient norm, coefficients and intercept by epoch, from epoch 0."""
        self._require_fitted()
        return _history(self._progress, self.coef_.ndim == 1)

    def _descend(self, training: Training, partial: bool) -> None:
        settings = Settings(**{one.name: getattr(self, one.name) for one in fields(Settings)})
        data, classes = training.data, 0 if training.classes is None else len(training.classes)
        earlier = getattr(self, "_progress", None) if partial else None
        if earlier is not None and not classes and data.targets != earlier.theta.shape[1]:
            raise DataError(f"y has {data.targets} targets, but had {earlier.theta.shape[1]}.")
        if partial:
            run = descend_further(data, classes, settings, earlier)
        else:
            run = run_descent(data, classes, settings)
        _complain(run, training.one_target and not classes)
        self._adopt(run.fit, training)  # type: ignore[attr-defined]
        self._keep_summary(run.fit, training, se=None)
        self._progress: State = run.progress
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
            self._descend(training, partial=True)
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class GradientDescentClassifier(_Descent, Classifier):
    """Minimises the mean log loss + alpha·P(w). See `GradientDescentRegressor` for the settings."""

    class_weight: Any = None

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on with more rows. The first call needs `classes` unless its rows hold them all."""
        known = getattr(self, "classes_", None)
        classes = known if classes is None else classes
        with self._read(X, y, sample_weight, True, classes) as training:
            assert training.classes is not None
            if known is not None and known.tolist() != training.classes.tolist():
                raise DataError(f"classes must stay {known.tolist()}, as in the first call.")
            self._descend(training, partial=True)
        return self


def _history(progress: State, flat: bool) -> History:
    history = progress.recorder.history()
    if flat:
        return replace(history, coef=history.coef[:, 0], intercept=history.intercept[:, 0])
    return history


def _complain(run: Run, flat: bool) -> None:
    if run.message is None:
        return
    if run.outcome == "diverged":
        raise DivergenceError(run.message, _history(run.progress, flat))
    if run.outcome == "failed":
        raise ConvergenceError(run.message)
    warnings.warn(run.message, sklearn_class("ConvergenceWarning"), 4)
