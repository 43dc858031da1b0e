"""Several targets, each with an alpha of its own."""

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
    model: Any, problem: LeastSquaresProblem, training: Training, alphas: Floats
) -> Floats | None:
    """Set a `RidgeCV`'s `cv_results_`, and give its scores as alphas × targets, if it asks."""
    data = problem.data
    per_target = model.alpha_per_target and data.targets > 1
    if model.store_cv_results or (per_target and model.scoring is not None):
        rows = routes.gather(data)
        results = _cv_results(problem, rows, alphas, model.scoring is None)
    if model.store_cv_results:
        model.cv_results_ = results[:, 0] if training.one_target else results
    if not per_target:
        return None
    if model.scoring is None:  # scikit-learn's mean is over rows
        return np.array([problem.left_out[alpha] for alpha in alphas]) * (-data.weight / data.n)
    scores = np.empty((len(alphas), data.targets))
    for at, target in np.ndindex(scores.shape):
        scores[at, target] = model._score(results[:, target, at], rows.y[:, target], rows)
    return scores


def _cv_results(problem: LeastSquaresProblem, rows: Rows, alphas: Floats, squared: bool) -> Floats:
    """Rows × targets × alphas: the weighted squares of the residuals, or else the predictions."""
    residuals = left_out_residuals(problem, problem.request, alphas).transpose(0, 2, 1)
    if not squared:
        return rows.y[:, :, None] - residuals
    residuals *= residuals
    return residuals if rows.weights is None else residuals * rows.weights[:, None, None]
