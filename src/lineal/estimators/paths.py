"""Coefficients along a grid of alphas."""

from dataclasses import replace
from typing import Any

from lineal.errors import LinealError
from lineal.estimators.splits import read_grid, read_request
from lineal.estimators.training import read_training
from lineal.fitting.classes import check_labels, check_weights, class_totals
from lineal.fitting.nested_cv import problem_of
from lineal.fitting.tuning import trace
from lineal.fitting.validation import validate, validate_grid
from lineal.solvers.result import Path


def path(
    X: Any,
    y: Any,
    alphas: Any = 100,
    l1_ratio: float = 1.0,
    family: str = "linear",
    *,
    eps: float | None = None,
    fit_intercept: bool = True,
    positive: bool = False,
    scale: Any = None,
    penalty_factor: Any = None,
    sample_weight: Any = None,
) -> Path:
    """Minimise ‖r‖²/2n, or the mean log loss, + alpha·P(w) at each alpha, from the largest down.

    A count of `alphas` runs from the one that keeps no column down to `eps` times it: by default
    0.001, or 0.01 with more columns than rows. `coef` is alphas × features, and has a last axis for
    a 2-D y or for more than two classes.
    """
    if family not in ("linear", "logistic"):
        raise LinealError(f"family must be 'linear' or 'logistic', not {family!r}.")
    with read_training(X, y, sample_weight, classify=family == "logistic") as training:
        if (labels := training.classes) is not None:
            check_labels(labels.tolist(), training.data.n)
            check_weights(labels.tolist(), class_totals(training.data, len(labels))[1])
        common = {"fit_intercept": fit_intercept, "positive": positive, "scale": scale}
        request = read_request(
            common | {"penalty_factor": penalty_factor},
            classes=0 if labels is None else len(labels),
            alphas=read_grid(alphas),
            l1_ratios=(l1_ratio,),
            eps=eps,
            names=training.names,
        )
        validate(request, training.data.p)
        validate_grid(request)
        found = trace(problem_of(training.data, request), request)
    if training.one_target and found.coef.shape[2] == 1:
        return replace(found, coef=found.coef[:, :, 0], intercept=found.intercept[:, 0])
    return found
