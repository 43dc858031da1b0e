"""The maximum-likelihood estimate, or the reason that there is none."""

from dataclasses import replace
from functools import partial

import numpy as np

from lineal.data.arrays import Floats, Indices
from lineal.data.rows import Rows
from lineal.errors import SeparationError
from lineal.solvers.least_squares import least_squares
from lineal.solvers.newton.hessian import Hessian
from lineal.solvers.newton.likelihood import Likelihood, Point, Predictor
from lineal.solvers.newton.method import PILOT_TOLERANCE, Newton
from lineal.solvers.newton.search import Solution
from lineal.solvers.newton.separation import probe, separators, single_separators

# A fit pauses at each of these tolerances, until it can prove that it has an end.
_PAUSES = (1e-3, 1e-5)


def fit_unpenalised(likelihood: Likelihood, tolerance: float) -> Solution:
    """Of several estimates, the shortest. A `SeparationError` from here has only its columns."""
    newton = Newton(likelihood, smooth=True, unpenalised=True)
    knows_rank = newton.forms_matrix
    pilot = _pilot(likelihood) if knows_rank else None
    start = _settle(newton) if pilot is None else likelihood.start(pilot)
    (solution,) = newton.minimise([start], [likelihood.no_penalty], tolerance)
    return solution if knows_rank else _shortest(likelihood, solution)


def _pilot(likelihood: Likelihood) -> Floats | None:
    """A sample's estimate, if it has just one. All the rows then have one too."""
    if (sample := likelihood.sample) is None:
        return None
    start, nothing = sample.start(sample.null()), sample.no_penalty
    newton = Newton(sample, smooth=True, unpenalised=True)
    (rough,) = newton.minimise([start], [nothing], PILOT_TOLERANCE, start.value)
    exists, step, curvature = probe(sample, rough.coef)
    whole = isinstance(curvature, Hessian) and curvature.basis(nothing.l2).rank == sample.data.p
    return rough.coef + step if exists and whole else None


def _settle(newton: Newton) -> Point:
    """A point near the estimate, once that is known to exist."""
    likelihood = newton.likelihood
    point = likelihood.start(likelihood.null())
    null_value = point.value
    for number, pause in enumerate(_PAUSES):
        if number or not newton.forms_matrix:
            _refuse(single_separators(likelihood))
        (rough,) = newton.minimise([point], [likelihood.no_penalty], pause, null_value)
        exists, step, curvature = probe(likelihood, rough.coef)
        point = likelihood.start(rough.coef + exists * step)
        if exists:
            newton.curvature = curvature
            return point
    _refuse(separators(likelihood, point.coef, step))
    return point


def _refuse(columns: Indices) -> None:
    if len(columns):
        raise SeparationError("The classes are separated.", tuple(columns.tolist()))


def _shortest(likelihood: Likelihood, solution: Solution) -> Solution:
    """The shortest coefficients with the same linear predictors."""
    data = likelihood.data.map(partial(_predicted, likelihood.at(solution.coef)))
    fit = least_squares(replace(data, targets=likelihood.loss.outputs), likelihood.intercept)
    return replace(solution, coef=np.vstack([fit.coef, fit.intercept]))


def _predicted(model: Predictor, rows: Rows) -> Rows:
    X = rows.X.minus(model.origin)
    return Rows(X, model.linear(X))
