"""Choose ridge's alpha by leave-one-out, for the price of one more pass."""

from functools import partial
from typing import Any

import numpy as np

from lineal.data import Array, Dataset, Floats, Rows, namespace, to_host
from lineal.errors import DataError, LinealError
from lineal.fitting.least_squares_problem import LeastSquaresProblem
from lineal.fitting.request import Request
from lineal.fitting.tuning import choose, search
from lineal.solvers import routes
from lineal.solvers.result import Curve, Fit
from lineal.solvers.ridge_path import Digest

# No formula leaves a row out of the scales too. Up to these limits, each row gets its own fit.
_REFIT_ROWS, _REFIT_OPERATIONS = 1000, 2e10


def tune_ridge(problem: LeastSquaresProblem, request: Request) -> Fit:
    """The ridge fit whose alpha has the least mean squared leave-one-out residual."""
    return choose(problem, request, search(problem, request, partial(_measure, problem, request)))


def left_out_residuals(problem: LeastSquaresProblem, request: Request, alphas: Floats) -> Floats:
    """Rows × alphas × targets: each residual under the fit that did not see its row."""
    return np.concatenate(_left_out(problem, request, alphas, _listed))


def _measure(
    problem: LeastSquaresProblem, request: Request, l1_ratio: float, alphas: Floats
) -> Curve:
    n = problem.data.n
    total, squares = _left_out(problem, request, alphas, _loss_sums)
    error = np.sqrt(np.maximum(squares - total**2 / n, 0.0) * n / (n - 1)) / problem.data.weight
    return Curve(
        l1_ratio, alphas, total[:, None] / problem.data.weight, total / problem.data.weight, error
    )


def _left_out(
    problem: LeastSquaresProblem, request: Request, alphas: Floats, digest: Digest
) -> Any:
    n, p = problem.data.n, problem.data.p
    if request.positive or any(request.l1_ratios) or not alphas.all():
        raise LinealError("Leave-one-out needs a plain ridge penalty and alphas above 0. Set cv=5.")
    if n < 2:
        raise DataError("Leave-one-out needs at least 2 rows, but there is only 1 sample.")
    if min(n, p) > routes.MOST_COLUMNS:
        raise DataError(
            f"Leave-one-out takes at most {routes.MOST_COLUMNS:,} rows or columns, whichever are "
            f"fewer, and this is {n:,} × {p:,}. Set cv=5."
        )
    alphas = alphas / problem.unit(request)
    if not request.scale or n > _REFIT_ROWS or n * n * p * min(n, p) > _REFIT_OPERATIONS:
        return problem.ridge(problem.penalty(request), alphas).leave_one_out(digest)
    rows, residuals = routes.gather(problem.data), []
    for row in range(n):
        others = LeastSquaresProblem(Dataset.of(rows.take(np.delete(np.arange(n), row))), request)
        # The penalty weighs as much against the summed loss without the row as with it.
        path = others.path(
            others.penalty(request), alphas * problem.data.weight / others.data.weight
        )
        fitted = np.stack([rows.X.take(slice(row, row + 1)).dot(coef) for coef in path.coef.T], -1)
        residuals.append(rows.y[row] - fitted - path.intercept)
    return digest(rows, np.concatenate(residuals).transpose(2, 0, 1))


def _loss_sums(rows: Rows, residuals: Array) -> Floats:
    """The sum of each alpha's weighted losses, and of their squares."""
    xp = namespace(residuals)
    losses = rows.weighted(xp.sum(residuals * residuals, axis=0)) / residuals.shape[0]
    return to_host(xp.stack([xp.sum(losses, axis=0), xp.sum(losses * losses, axis=0)]))


def _listed(rows: Rows, residuals: Array) -> list[Floats]:
    return [to_host(residuals).transpose(1, 2, 0)]
