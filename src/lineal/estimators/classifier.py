"""What all classifiers share: labels, class weights, probabilities and accuracy."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from lineal.data.arrays import Array, Floats, beside, namespace, to_host
from lineal.data.rows import Rows
from lineal.errors import LinealError
from lineal.estimators.base import LinearModel, to_numpy
from lineal.estimators.training import Training
from lineal.families.losses import log_loss_for
from lineal.fitting.classes import check_labels, check_weights, class_totals
from lineal.solvers.result import Fit


class Classifier(LinearModel):
    """Predicts classes. Subclasses have a `class_weight` parameter."""

    _role = "classifier"
    class_weight: Any
    classes_: np.ndarray

    def _read(
        self, X: Any, y: Any, sample_weight: Any, more: bool = False, classes: Any = None
    ) -> Training:
        """The checked rows, with class weights applied. Given `classes`, some may be absent."""
        training = super()._read(X, y, sample_weight, more, classes)
        assert training.classes is not None
        labels, data = training.classes.tolist(), training.data
        check_labels(labels, data.n if classes is None else 2 * len(labels))
        if sample_weight is None and self.class_weight is None:
            return training
        weights = class_totals(data, len(labels))[1]
        if classes is None:
            check_weights(labels, weights)
        if self.class_weight is not None:
            factors = _class_factors(self.class_weight, labels, weights)
            check_weights(labels, factors)
            reweigh = partial(_reweigh, factors)
            whole = None if data.whole is None else reweigh(data.whole)
            training.data = data.map(reweigh) if whole is None else data.of(whole)
        return training

    def _adopt(self, fit: Fit, training: Training) -> None:
        """Set the fitted attributes, in scikit-learn's shapes."""
        assert training.classes is not None
        self._learn_columns(training.data.p, training.labels)
        self.classes_, self.coef_, self.intercept_ = training.classes, fit.coef.T, fit.intercept

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second class, or with more classes a score for each."""
        z = self._outputs(X)
        return z[:, 0] if len(self.classes_) == 2 else z

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        self._require_fitted()
        return self._outputs(X, partial(_most_probable, self.classes_))

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of `classes_`."""
        self._require_fitted()
        return self._outputs(X, log_loss_for(len(self.classes_)).probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        """The log of each class's probability, which stays finite where that rounds to zero."""
        self._require_fitted()
        return self._outputs(X, log_loss_for(len(self.classes_)).log_probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted."""
        from lineal.metrics import accuracy_score

        return accuracy_score(y, to_numpy(self.predict(X)), sample_weight=sample_weight)


def _class_factors(class_weight: Any, labels: list[Any], weights: Floats) -> Floats:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return weights.sum() / (len(labels) * np.where(weights > 0, weights, 1.0))
    if not isinstance(class_weight, Mapping) or not all(
        isinstance(factor, Real) and 0 <= float(factor) < np.inf for factor in class_weight.values()
    ):
        raise LinealError(
            'class_weight must be None, "balanced" or a dict of labels and weights that are finite '
            f"and not negative, not {class_weight!r}."
        )
    unknown = class_weight.keys() - set(labels)
    # A fold may lack a class, so a spare key is a mistake only where a label goes without.
    if unknown and set(labels) - class_weight.keys():
        raise LinealError(f"class_weight names {unknown.pop()!r}, but the classes are {labels}.")
    return np.array([class_weight.get(label, 1.0) for label in labels], float)


def _reweigh(factors: Floats, rows: Rows) -> Rows:
    xp = namespace(rows.y)
    by_row = xp.take(beside(factors, rows.y), xp.astype(rows.y[:, 0], xp.int64))
    return replace(rows, weights=rows.weighted(by_row))


def _most_probable(classes: np.ndarray, z: Array) -> Array:
    xp = namespace(z)
    codes = xp.astype(z[:, 0] > 0, xp.int64) if len(classes) == 2 else xp.argmax(z, axis=1)
    if classes.dtype.kind in "fiub":
        return xp.take(beside(classes, z), codes)
    return classes[to_host(codes)]
