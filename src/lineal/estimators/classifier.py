"""What all classifiers share: labels, class weights, probabilities and accuracy."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from lineal.data import Array, Floats, Rows, look_up, to_host
from lineal.errors import LinealError
from lineal.estimators.base import LinearModel, to_numpy
from lineal.estimators.training import Training
from lineal.families import family_named
from lineal.families.categorical import Categorical, check_weights
from lineal.solvers.result import Fit


class Classifier(LinearModel):
    """Predicts classes. Subclasses have a `class_weight` parameter."""

    _role, _family_name = "classifier", "logistic"
    class_weight: Any
    classes_: np.ndarray

    def _read(
        self, X: Any, y: Any, sample_weight: Any, more: bool = False, **others: Any
    ) -> Training:
        """The checked rows, with class weights applied."""
        training = super()._read(X, y, sample_weight, more, **others)
        if self.class_weight is not None:
            assert training.classes is not None
            labels, data = training.classes.tolist(), training.data
            factors = _class_factors(
                self.class_weight, labels, data.add_up(training.family.totals)[1]
            )
            check_weights(labels, factors)
            training.class_factors = factors
            reweigh = partial(_reweigh, factors)
            training.data = (
                data.map(reweigh) if data.whole is None else data.of(reweigh(data.whole))
            )
        return training

    def _set_coefficients(self, fit: Fit, training: Training) -> None:
        assert training.classes is not None
        self._learn_columns(training.data.p, training.labels)
        self.classes_, self.coef_, self.intercept_ = training.classes, fit.coef.T, fit.intercept

    @property
    def _family(self) -> Categorical:
        self._require_fitted()
        family = family_named(self._family_name, len(self.classes_))
        assert isinstance(family, Categorical)
        return family

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second class, or with more classes a score for each."""
        z = self._outputs(X)
        return z if self._family.coupled else z[:, 0]

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        return self._outputs(X, partial(_most_probable, self._family, self.classes_))

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of `classes_`."""
        return self._outputs(X, self._family.probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        """The log of each class's probability, which stays finite where that rounds to zero."""
        return self._outputs(X, self._family.log_probabilities)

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
    return replace(rows, weights=rows.weighted(look_up(factors, rows.y[:, 0])))


def _most_probable(family: Categorical, classes: np.ndarray, z: Array) -> Array:
    codes = family.most_probable(z)
    return look_up(classes, codes) if classes.dtype.kind in "fiub" else classes[to_host(codes)]
