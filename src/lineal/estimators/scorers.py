"""Call the scikit-learn scorer that `scoring` names, with only the arguments that it wants."""

import inspect
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from lineal.errors import DataError, LinealError

Scorer = Callable[..., float]


def scorer_of(scoring: object) -> Scorer:
    """A scorer, from itself or from its name."""
    from sklearn.metrics import get_scorer, get_scorer_names

    if not (callable(scoring) or (isinstance(scoring, str) and scoring in get_scorer_names())):
        raise LinealError(f"scoring must be a scikit-learn scorer or its name, not {scoring!r}.")
    return get_scorer(scoring)


def knowing_classes(scorer: Any, classes: np.ndarray) -> Scorer:
    """A scorer that is told every class, for a fold that may hold only some of them."""
    # scikit-learn has no public way to add a keyword to a scorer that exists.
    if not hasattr(scorer, "_score_func"):
        return scorer
    takes = inspect.signature(scorer._score_func).parameters
    if "labels" not in takes:
        return scorer
    known = {"labels": classes}
    if len(classes) == 2 and "pos_label" in takes:
        known["pos_label"] = classes[1]
    scorer = copy(scorer)
    scorer._kwargs = known | scorer._kwargs
    return scorer


def score_with(scorer: Scorer, model: object, X: Any, y: Any, weights: Any) -> float:
    """What the scorer gives. It gets the weights unless it has declined them."""
    if weights is None or not _takes_weights(scorer):
        return scorer(model, X, y)
    return scorer(model, X, y, sample_weight=weights)


def check_one_row(scorer: Scorer, model: Any, X: Any) -> None:
    """Refuse a score, such as the explained variance, that is the same however far one row is."""
    fitted = model.predict(X)
    if scorer(model, X, fitted) == scorer(model, X, 2 * np.abs(fitted) + 1):
        raise DataError(
            "This scoring calls any prediction of one row perfect, and a fold holds only one row. "
            'Use fewer folds, cv=None, or a score of errors such as "neg_mean_squared_error".'
        )


def _takes_weights(scorer: Scorer) -> bool:
    from sklearn.utils.metadata_routing import get_routing_for_object

    routing = get_routing_for_object(scorer)
    requests = routing.score.requests if hasattr(routing, "score") else {}
    if "sample_weight" not in requests:
        parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
        return any(one.name == "sample_weight" or one.kind is one.VAR_KEYWORD for one in parameters)
    request = requests["sample_weight"]
    if isinstance(request, str) and request != "sample_weight":
        raise LinealError(
            f"The scorer asks for weights of its own, {request!r}, but can have only those of fit. "
            "Request sample_weight=True or False, or tune with GridSearchCV."
        )
    return request is not False
