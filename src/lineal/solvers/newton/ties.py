"""Share a coefficient between twin columns as the elastic net does.

In large units, rounding hides the L2 part that decides it. Newton's last step is a weighted elastic
net, which the linear solver can finish exactly.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from lineal.data import Rows
from lineal.solvers.lasso.exact_signs import exact_signs
from lineal.solvers.newton.likelihood import Likelihood, Predictor
from lineal.solvers.newton.search import Solution
from lineal.solvers.penalty import Penalty
from lineal.solvers.squared_error import neg_gradient_from_moments


def settle_ties(likelihood: Likelihood, penalty: Penalty, solution: Solution) -> Solution:
    """For one output, and few enough columns for their cross-products."""
    working = likelihood.data.map(partial(_working, likelihood.at(solution.coef)))
    moments, coef, intercept = working.moments, solution.coef[:-1], likelihood.intercept
    penalty = penalty * (likelihood.weight / moments.weight)
    neg_gradient = neg_gradient_from_moments(moments, intercept, coef)[0]
    if found := exact_signs(
        working, moments, penalty, intercept, 0, coef[:, 0], neg_gradient[:, 0]
    ):
        level = found[1] + likelihood.origin @ found[0]
        return replace(solution, coef=np.append(found[0], level)[:, None])
    return solution


def _working(model: Predictor, rows: Rows) -> Rows:
    """The least-squares problem that has the loss's gradient and curvature here."""
    z, curvature = model.all_linear(rows), model.steering(rows)
    response = z - model.family.evaluate(z, rows.y)[1] / curvature
    return replace(rows, y=response, weights=rows.weighted(curvature[:, 0])).less_offset()
