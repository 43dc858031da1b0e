"""The one table from a task's shape to its route, and the only place that gathers rows.

The first route that can solve a task and suits it is taken, and the next one if that declines.
Solvers load on demand, because some need Numba and least squares needs none of Newton's.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from lineal.data import Dataset, Floats, Rows, brief_blas, one_blas_thread
from lineal.errors import ConvergenceError, DataError, LinealError
from lineal.families.gaussian import Gaussian
from lineal.solvers import suits
from lineal.solvers.conjugate import fit_by_iteration
from lineal.solvers.costs import (
    MOST_COLUMNS,
    basis_patience,
    direct_steps,
    is_tall,
    sample_size,
)
from lineal.solvers.least_squares import least_squares
from lineal.solvers.penalty import Penalty
from lineal.solvers.piecemeal import by_alphas, by_targets
from lineal.solvers.result import Fit, Path
from lineal.solvers.ridge_path import TallRidge, WideRidge
from lineal.solvers.row_space import fit_wide
from lineal.solvers.squared_error import squares_from_moments
from lineal.solvers.task import Steering, Task

# Rows that are not in memory already are gathered up to this many cells, which take 8 GB.
MOST_GATHERED_CELLS = 1 << 30
# Conjugate gradients have failed after so many steps.
_MOST_STEPS = 20_000
# The error, by a decomposition's cautious estimate, within which it spares a new one or a solve;
# within which it gives each target's own fit; and within which it gives a path.
_KEPT_ERROR, _FIT_ERROR, _PATH_ERROR = 2e-12, 1e-9, 1e-7

# Squared loss with no L1 part or with one: at one alpha, along a path, or with an alpha for each
# target. Then any other family's.
ProblemKind = Literal[
    "ridge", "ridge path", "ridge each", "lasso", "lasso each", "smooth", "l1", "firth"
]
_RIDGES: tuple[ProblemKind, ...] = ("ridge path", "ridge each")


class Route(NamedTuple):
    """It gives the answer to these kinds of problem, where it `can`. Its `solve` may decline.

    `suits` says that no later route is quicker.
    """

    name: str
    kinds: tuple[ProblemKind, ...]
    solve: Callable[[Task], Fit | None]
    can: Callable[[Task], bool] | None = None
    suits: Callable[[Task], bool] | None = None
    gathers: bool = False


def solve(task: Task) -> Fit:
    """The task's fit, which names its route."""
    if suits.kernels(task):
        task = replace(task, data=task.data.with_kernels())
    for route in _routes_for(task, ROUTES):
        if fit := route.solve(replace(task, rows=gather(task.data)) if route.gathers else task):
            fit.route, fit.has_intercept = route.name, task.intercept
            return fit
    if task.route is not None:
        raise LinealError(f"The route {task.route!r} does not solve this problem.")
    raise ConvergenceError(
        f"These {task.data.p:,} columns are too nearly dependent to solve by iteration, and a "
        f"direct solve takes at most {MOST_COLUMNS:,}. Rescale them, or add a ridge penalty."
    )


def gather(data: Dataset) -> Rows:
    """All the rows in this process, unless that would copy too many."""
    if data.cells > MOST_GATHERED_CELLS and (data.whole is None or data.on_device):
        raise DataError(
            f"This fit needs all its rows in memory, and their {data.cells:,} cells are past the "
            f"limit of {MOST_GATHERED_CELLS:,}. Use fewer columns or rows, or pass one array."
        )
    return data.collect()


def decompose(task: Task) -> TallRidge | WideRidge:
    """What gives a ridge task's fits at all its alphas, and can also leave each row out."""
    data, l2, alphas = task.data, task.penalty.l2, _summed_alphas(task)
    kept = task.decomposed
    if isinstance(kept, WideRidge) or (kept and kept.error(alphas) < _KEPT_ERROR):
        return kept
    few_columns = task.has_moments or is_tall(data) or data.p <= data.n
    if task.route == "eigen-columns" if task.route else few_columns:
        with one_blas_thread():
            return TallRidge(data, task.intercept, l2, alphas)
    with brief_blas(data.n**2 * data.p):
        return WideRidge(task.rows or gather(data), data.column_moments, task.intercept, l2)


def is_spoiled(ridge: TallRidge | WideRidge, alphas: Floats, leaving_out: bool = False) -> bool:
    """Whether lopsided weights leave a decomposition too few digits at these summed alphas."""
    return ridge.lopsided and ridge.error(alphas, leaving_out) > _PATH_ERROR


def steering_for(task: Task, data: Dataset, penalty: Penalty) -> Steering:
    """The curvature of the last four routes, which also serve the problems inside other routes."""
    inner = replace(task, data=data, penalty=penalty, firth=False)
    if (route := next(_routes_for(inner, ROUTES[-4:]), None)) is None:  # another route is forced
        return steering_for(replace(task, route=None), data, penalty)
    name = route.name
    return Steering(
        suits.cost(inner),
        (sample_size(data, task.family.outputs) or data.n / 2) * (name == "newton-sampled"),
        products=name == "newton-cg",
        may_form=suits.may_form(inner),
        basis_patience=basis_patience(data, task.family.outputs),
        rows=gather(data) if name == "newton-coordinates" else None,
    )


def _routes_for(task: Task, routes: Sequence[Route]) -> Iterator[Route]:
    kind: ProblemKind = "firth" if task.firth else "smooth" if task.penalty.smooth else "l1"
    if task.target_alphas is not None:
        kind = "lasso each" if kind == "l1" else "ridge each"
    elif task.family.squared:
        kind = "lasso" if kind == "l1" else "ridge path" if task.is_path else "ridge"
    for route in routes:
        if kind not in route.kinds or (route.can and not route.can(task)):
            continue
        if route.name == task.route if task.route else not route.suits or route.suits(task):
            yield route


# Least squares and ridge


def _summed_alphas(task: Task) -> Floats:
    """Against the summed loss, as fits × 1, or as 1 × targets."""
    alphas = task.alphas[:, None] if task.target_alphas is None else task.target_alphas[None]
    return alphas * task.data.weight


def _is_decomposed(task: Task) -> bool:
    """Only wide data's own solve costs more than its digits are worth."""
    kept = task.decomposed
    plain = isinstance(kept, WideRidge) and not len(kept.space.loose)
    return kept is not None and plain and kept.error(_summed_alphas(task)) < _KEPT_ERROR


def _may_decompose(task: Task) -> bool:
    """An alpha of zero asks for least squares' own digits, and its shortest answer."""
    return task.target_alphas is None or bool(task.target_alphas.all())


def _by_iteration(task: Task) -> Fit | None:
    """Conjugate gradients get the time that a direct solve would take."""
    steps = _MOST_STEPS if task.route else min(direct_steps(task.data), _MOST_STEPS)
    start = None if task.start is None else task.start[0]
    return fit_by_iteration(task.data, task.intercept, task.summed_l2, steps, task.tol, start)


def _by_row_products(task: Task) -> Fit | None:
    assert task.rows is not None
    return fit_wide(task.rows, task.data.column_moments, task.intercept, task.summed_l2)


def _by_cholesky(task: Task) -> Fit:
    data = task.data
    work = 0 if data.p < suits.CHEAP_DIRECT else data.n * data.p**2
    # Idle BLAS threads spin, and would slow the next pass. The very smallest start none.
    with brief_blas(work) if data.p > suits.ALWAYS_DIRECT else nullcontext():
        return least_squares(data, task.intercept, task.summed_l2)


def _by_eigenvectors(task: Task) -> Fit | None:
    ridge, alphas = decompose(task), _summed_alphas(task)
    if is_spoiled(ridge, alphas) if task.is_path else ridge.error(alphas) > _FIT_ERROR:
        return None
    coef, intercept = ridge.fits(alphas)
    fit = Fit.at_end(Path(task.alphas, coef, intercept), task.family)
    if isinstance(ridge, TallRidge) and not task.is_path:
        fit.moments = task.data.moments
        fit.deviance = squares_from_moments(fit.moments, coef, intercept)[0]
    return fit


def _by_targets(task: Task) -> Fit:
    return by_targets(task, solve, suits.columns(task))


# The lasso, the elastic net and positive coefficients


def _by_coordinates(task: Task) -> Fit:
    from lineal.solvers.lasso.lasso_path import solve_lasso

    return solve_lasso(task)


# Every other family


def _by_newton(task: Task, screens: bool = False) -> Fit:
    from lineal.solvers.newton.fits import NewtonFits

    return NewtonFits(task, partial(steering_for, task)).solve(screens)


def _without_matrix(task: Task) -> Fit:
    """Of several plain estimates, least squares finds the shortest with the same predictors."""
    fit, data = _by_newton(task), task.data
    if task.is_path or not task.penalty.free.all():
        return fit
    predicted = replace(data.map(partial(_predicted, fit.bare())), targets=task.family.outputs)
    shortest = solve(Task(predicted, Gaussian(), task.intercept, task.penalty, task.alphas))
    return replace(fit, coef=shortest.coef, intercept=shortest.intercept)


def _predicted(fit: Fit, rows: Rows) -> Rows:
    plain = replace(rows, weights=None, offset=None)
    return replace(plain, y=fit.linear_predictor(plain))


ROUTES = (
    Route("kept-eigenvectors", ("ridge",), _by_eigenvectors, can=_is_decomposed),
    Route("conjugate-gradients", ("ridge",), _by_iteration, suits=suits.iteration),
    Route(
        "row-products",
        ("ridge",),
        _by_row_products,
        can=lambda task: task.data.p > task.data.n,
        suits=lambda task: task.data.p > max(suits.ALWAYS_DIRECT, task.data.observations),
        gathers=True,
    ),
    Route("cholesky", ("ridge",), _by_cholesky, can=lambda task: task.data.p <= MOST_COLUMNS),
    Route("eigen-columns", _RIDGES, _by_eigenvectors, _may_decompose, suits.columns),
    Route("eigen-rows", _RIDGES, _by_eigenvectors, _may_decompose, suits.rows, gathers=True),
    Route(
        "each-alpha",
        ("ridge path",),
        partial(by_alphas, solve=solve),
        suits=lambda task: suits.columns(task) or suits.rows(task),
    ),
    Route("each-target", ("ridge each", "lasso each"), _by_targets),
    Route("covariance-descent", ("lasso", "ridge path"), _by_coordinates, suits=suits.moments),
    Route("working-set", ("lasso", "ridge path"), _by_coordinates, gathers=True),
    Route("firth", ("firth",), _by_newton),
    Route(
        "newton-row-space",
        ("smooth",),
        _by_newton,
        can=lambda task: task.data.n < int(np.count_nonzero(task.penalty.l2)),
        suits=suits.row_space,
        gathers=True,
    ),
    Route("newton-working-set", ("l1",), partial(_by_newton, screens=True), suits=suits.screening),
    Route("newton-sampled", ("smooth", "l1"), _by_newton, can=suits.may_form, suits=suits.sample),
    Route("newton", ("smooth", "l1"), _by_newton, can=suits.may_form, suits=suits.matrix),
    Route("newton-cg", ("smooth",), _without_matrix, can=lambda task: task.data.p > 0),
    Route("newton-coordinates", ("l1",), _by_newton),
)
