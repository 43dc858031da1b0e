"""Several targets, each with an alpha of its own."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lineal.data import Floats, Rows
from lineal.estimators.training import Training
from lineal.fitting.estimate import estimate
from lineal.fitting.least_squares_problem import LeastSquaresProblem
from lineal.fitting.leave_one_out import left_out_residuals
from lineal.fitting.request import Request
from lineal.solvers import routes
from lineal.solvers.result import Fit


def fit_each_target(training: Training, request: Request, alphas: Any) -> Fit:
    """Each target at an alpha of its own."""
    each = replace(request, alpha=None, target_alphas=np.array(alphas))
    return estimate(training.data, each)


def use_residuals(
    model: Any,
    problem: LeastSquaresProblem,
    training: Training,
    adopt: Callable[[Fit, Training], None],
) -> None:
    """`RidgeCV`'s options that need the left-out residuals of each target, or of each row."""
    request, data = problem.request, problem.data
    alphas = model.alphas_ if isinstance(request.alphas, int) else np.ravel(model.alphas)
    per_target = model.alpha_per_target and data.targets > 1
    if model.store_cv_results or (per_target and model.scoring is not None):
        rows = routes.gather(data)
        results = _cv_results(problem, rows, alphas.astype(float), model.scoring is None)
    if model.store_cv_results:
        model.cv_results_ = results[:, 0] if training.one_target else results
    if not per_target:
        return
    if model.scoring is None:  # scikit-learn's mean is over rows
        scores = np.array([problem.left_out[float(alpha)] for alpha in alphas])
        scores *= -data.weight / data.n
    else:
        scores = np.empty((len(alphas), data.targets))
        for at, target in np.ndindex(scores.shape):
            scores[at, target] = model._score(results[:, target, at], rows.y[:, target], rows)
    best = alphas[scores.argmax(axis=0)]
    adopt(problem.fit(replace(request, target_alphas=best.astype(float))), training)
    model.alpha_, model.best_score_ = best, scores.max(axis=0)


def _cv_results(problem: LeastSquaresProblem, rows: Rows, alphas: Floats, squared: bool) -> Floats:
    """Rows × targets × alphas: the weighted squares of the residuals, or else the predictions."""
    residuals = left_out_residuals(problem, problem.request, alphas).transpose(0, 2, 1)
    if not squared:
        return rows.y[:, :, None] - residuals
    residuals *= residuals
    return residuals if rows.weights is None else residuals * rows.weights[:, None, None]
