"""The one table from a task's shape to its route, and the only place that gathers rows.

The first route that can solve a task and suits it is taken, and the next one if that declines.
Solvers load on demand, because some need Numba and least squares needs none of Newton's.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from lineal.data import Dataset, Rows, brief_blas, one_blas_thread
from lineal.errors import ConvergenceError, DataError, LinealError
from lineal.families.gaussian import Gaussian
from lineal.solvers.conjugate import fit_by_iteration
from lineal.solvers.costs import FEW_COEFFICIENTS, direct_steps, hessian_cost, is_tall, sample_size
from lineal.solvers.least_squares import least_squares
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Fit
from lineal.solvers.ridge_path import TallRidge, WideRidge
from lineal.solvers.row_space import fit_wide
from lineal.solvers.task import Steering, Task

# Rows that are not in memory already are gathered up to this many cells, which take 8 GB.
MOST_GATHERED_CELLS = 1 << 30
# The side of the largest matrix that is factorised or decomposed: minutes, and gigabytes.
MOST_COLUMNS = 15_000
# Up to this many columns a direct solve costs nothing, and up to the next little beside a pass.
_ALWAYS_DIRECT, _CHEAP_DIRECT = 60, 600
# Conjugate gradients seldom end in fewer steps than the first, and have failed after the second.
_FEWEST_STEPS, _MOST_STEPS = 50, 20_000
# The side up to which an eigendecomposition beats iteration on sparse data.
_SPARSE_SIDE = 2500
# From this width, a tall lasso's cross-products cost more than the passes that a working set needs.
_COSTLY_COLUMNS = 1000
# The most coefficients that get a Hessian: 500 MB. With an L1 part it is also swept many times.
MOST_COEFFICIENTS, _MOST_WITH_L1 = 8000, 2500
# A Hessian that costs more passes than this loses to conjugate gradients. Without a penalty it is
# worth more, for it tells dependent columns apart.
_DEAR, _DEAR_UNPENALISED = 30.0, 300.0
# A basis of the rows costs about as much as one fit without it at this many rows.
_ROW_SPACE_ROWS = 1500


# Squared loss at one alpha or along a path, with no L1 part or with one; and any other family's.
ProblemKind = Literal["ridge", "ridge path", "lasso", "smooth", "l1", "firth"]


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
    """A ridge task's fits at all its alphas, which can also leave each row out."""
    data, l2, alphas = task.data, task.penalty.l2, task.alphas * task.data.weight
    few_columns = task.has_moments or is_tall(data) or data.p <= data.n
    if task.route == "eigen-columns" if task.route else few_columns:
        with one_blas_thread():
            return TallRidge(data, task.intercept, l2, alphas)
    with brief_blas(data.n**2 * data.p):
        problem = data.column_moments, task.intercept, l2
        return (task.decomposed or WideRidge(task.rows or gather(data), *problem)).at(alphas)


def steering_for(task: Task, data: Dataset, penalty: Penalty) -> Steering:
    """The curvature of the last four routes, which also serve the problems inside other routes."""
    inner = replace(task, data=data, penalty=penalty, firth=False)
    forced, chosen = (
        _routes_for(each, ROUTES[-4:]) for each in (inner, replace(inner, route=None))
    )
    name = next(chain(forced, chosen)).name
    return Steering(
        _cost(inner),
        (sample_size(data, task.family.outputs) or data.n / 2) * (name == "newton-sampled"),
        products=name == "newton-cg",
        may_form=_may_form(inner),
        rows=gather(data) if name == "newton-coordinates" else None,
    )


def _routes_for(task: Task, routes: Sequence[Route]) -> Iterator[Route]:
    kind: ProblemKind = "firth" if task.firth else "smooth" if task.penalty.smooth else "l1"
    if task.family.squared:
        kind = "lasso" if kind == "l1" else "ridge path" if task.is_path else "ridge"
    for route in routes:
        if kind not in route.kinds or (route.can and not route.can(task)):
            continue
        if route.name == task.route if task.route else not route.suits or route.suits(task):
            yield route


# Least squares and ridge


def _is_decomposed(task: Task) -> bool:
    kept = task.decomposed
    return kept is not None and kept.is_exact(task.alphas[0] * task.data.weight)


def _suits_columns(task: Task) -> bool:
    data = task.data
    return task.has_moments or is_tall(data) or (data.p <= data.n and _has_short_side(task))


def _has_short_side(task: Task) -> bool:
    data = task.data
    return not data.sparse or min(data.n, data.p) <= _SPARSE_SIDE


def _suits_iteration(task: Task) -> bool:
    data = task.data
    if data.p < _CHEAP_DIRECT or not data.sparse:
        return False
    return data.p > MOST_COLUMNS or (not task.wants_errors and direct_steps(data) >= _FEWEST_STEPS)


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
    work = 0 if data.p < _CHEAP_DIRECT else data.n * data.p**2
    # Idle BLAS threads spin, and would slow the next pass. The very smallest start none.
    with brief_blas(work) if data.p > _ALWAYS_DIRECT else nullcontext():
        return least_squares(data, task.intercept, task.summed_l2)


def _by_eigenvectors(task: Task) -> Fit:
    return Fit.at_end(replace(decompose(task).path(), alphas=task.alphas), task.family)


# The lasso, the elastic net and positive coefficients


def _suits_moments(task: Task) -> bool:
    data = task.data
    one_in_memory = not task.is_path and data.whole is not None and not data.on_device
    costly = one_in_memory and not data.sparse and data.p >= _COSTLY_COLUMNS and data.targets == 1
    return task.has_moments or (is_tall(data) and not costly)


def _by_coordinates(task: Task) -> Fit:
    from lineal.solvers.lasso.lasso_path import solve_lasso

    return solve_lasso(task)


# Every other family


def _size(task: Task) -> int:
    return (task.data.p + 1) * task.family.outputs


def _may_form(task: Task) -> bool:
    return _size(task) <= (MOST_COEFFICIENTS if task.penalty.smooth else _MOST_WITH_L1)


def _cost(task: Task) -> float:
    return hessian_cost(task.data, task.family.outputs, task.penalty.smooth)


def _suits_matrix(task: Task, share: float = 1.0) -> bool:
    """Of this share of the rows."""
    if _size(task) <= FEW_COEFFICIENTS or not task.penalty.smooth:
        return True
    dear = _DEAR_UNPENALISED if task.penalty.free.all() else _DEAR
    return task.data.p < task.data.n and share * _cost(task) <= dear


def _suits_sample(task: Task) -> bool:
    size = sample_size(task.data, task.family.outputs)
    return size > 0 and _suits_matrix(task, size / task.data.n)


def _suits_row_space(task: Task) -> bool:
    data = task.data
    # Its basis is dense, which at most quadruples what is stored.
    return data.n < _ROW_SPACE_ROWS * len(task.alphas) ** 0.5 and 4 * data.cells > data.n * data.p


def _suits_screening(task: Task) -> bool:
    return _size(task) > FEW_COEFFICIENTS and not (_may_form(task) and _suits_sample(task))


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
    Route("conjugate-gradients", ("ridge",), _by_iteration, suits=_suits_iteration),
    Route(
        "row-products",
        ("ridge",),
        _by_row_products,
        can=lambda task: task.data.p > task.data.n,
        suits=lambda task: task.data.p > _ALWAYS_DIRECT,
        gathers=True,
    ),
    Route("cholesky", ("ridge",), _by_cholesky, can=lambda task: task.data.p <= MOST_COLUMNS),
    Route("eigen-columns", ("ridge path",), _by_eigenvectors, suits=_suits_columns),
    Route("eigen-rows", ("ridge path",), _by_eigenvectors, suits=_has_short_side, gathers=True),
    Route("covariance-descent", ("lasso", "ridge path"), _by_coordinates, suits=_suits_moments),
    Route("working-set", ("lasso", "ridge path"), _by_coordinates, gathers=True),
    Route("firth", ("firth",), _by_newton),
    Route(
        "newton-row-space",
        ("smooth",),
        _by_newton,
        can=lambda task: task.data.n < int(np.count_nonzero(task.penalty.l2)),
        suits=_suits_row_space,
        gathers=True,
    ),
    Route("newton-working-set", ("l1",), partial(_by_newton, screens=True), suits=_suits_screening),
    Route("newton-sampled", ("smooth", "l1"), _by_newton, can=_may_form, suits=_suits_sample),
    Route("newton", ("smooth", "l1"), _by_newton, can=_may_form, suits=_suits_matrix),
    Route("newton-cg", ("smooth",), _without_matrix, can=lambda task: task.data.p > 0),
    Route("newton-coordinates", ("l1",), _by_newton),
)
