"""Several targets, each with an alpha of its own."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lineal.estimators.training import Training
from lineal.fitting.estimate import estimate
from lineal.fitting.least_squares_problem import LeastSquaresProblem
from lineal.fitting.leave_one_out import left_out_residuals
from lineal.fitting.request import Request
from lineal.solvers import routes
from lineal.solvers.result import Fit


def fit_each_target(training: Training, request: Request, alphas: Any) -> Fit:
    """Each target at an alpha of its own."""
    fits = {alpha: estimate(training.data, replace(request, alpha=alpha)) for alpha in set(alphas)}

    def gathered(name: str) -> Any:
        values = [getattr(fits[alpha], name) for alpha in alphas]
        if any(value is None for value in values):
            return None
        return np.stack([value[..., at] for at, value in enumerate(values)], axis=-1)

    fields = {name: gathered(name) for name in ("coef", "intercept", "deviance", "gap")}
    return replace(fits[max(alphas)], **fields)


def use_residuals(
    model: Any,
    problem: LeastSquaresProblem,
    training: Training,
    adopt: Callable[[Fit, Training], None],
) -> None:
    """`RidgeCV`'s options that need each row's left-out residual."""
    alphas = model.alphas_ if isinstance(problem.request.alphas, int) else np.ravel(model.alphas)
    rows = routes.gather(problem.data)
    residuals = left_out_residuals(problem, problem.request, alphas.astype(float))
    squares = rows.weighted((residuals**2).reshape(len(rows), -1)).reshape(residuals.shape)
    predictions = rows.y[:, None] - residuals
    if model.store_cv_results:
        results = (squares if model.scoring is None else predictions).transpose(0, 2, 1)
        model.cv_results_ = results[:, 0] if training.one_target else results
    if model.alpha_per_target and problem.data.targets > 1:
        scores = -squares.mean(axis=0)
        for at, target in np.ndindex(scores.shape) if model.scoring is not None else ():
            scores[at, target] = model._score(predictions[:, at, target], rows.y[:, target], rows)
        best = alphas[scores.argmax(axis=0)]
        adopt(fit_each_target(training, problem.request, best), training)
        model.alpha_, model.best_score_ = best, scores.max(axis=0)
