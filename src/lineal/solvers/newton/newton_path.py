"""Penalised fits at descending alphas. Neighbouring alphas share their passes and their Hessian."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from lineal.data.arrays import Floats, Indices
from lineal.data.blocks import DenseBlock
from lineal.data.column_moments import ColumnMoments
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.solvers.lasso.working_set import follow_path
from lineal.solvers.newton.hessian import MOST_SHARING
from lineal.solvers.newton.likelihood import Likelihood, Point
from lineal.solvers.newton.method import PILOT_TOLERANCE, Newton
from lineal.solvers.newton.search import FEW, Solution
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Path
from lineal.solvers.row_space import row_products, trusty_cholesky

# A batch of alphas reaches down to this share of its first.
_SPAN = 0.4
# A basis of the rows costs about as much as one fit without it at this many rows.
_ROW_SPACE_ROWS = 1500
# Up to this condition number, the rows' products give that basis to eight digits.
_CONDITION = 1e8
# The chosen columns of tall data are copied up to this many cells, and beyond that picked anew.
_COPIED_CELLS = 1 << 23


def fit_path(
    likelihood: Likelihood, penalty: Penalty, alphas: Floats, start: Floats, tolerance: float
) -> list[Solution]:
    """The minimisers at positive alphas. `start` is the fit of the free columns alone."""
    data = likelihood.data
    dense = 4 * data.cells > data.n * data.p
    few_rows = data.n < min(np.sum(penalty.l2 > 0), _ROW_SPACE_ROWS * len(alphas) ** 0.5)
    if penalty.smooth and few_rows and dense:
        return _in_row_space(likelihood, penalty, alphas, start, tolerance)
    newton = Newton(likelihood, penalty.smooth)
    solutions: list[Solution] = []
    if len(alphas) == 1 and newton.forms_matrix and likelihood.sample is not None:
        start = fit_path(likelihood.sample, penalty, alphas, start, PILOT_TOLERANCE)[0].coef
    point = likelihood.start(start)
    # One sparse fit that draws in many columns is best left to the working sets inside its steps.
    may_screen = not penalty.smooth and (
        dense
        or len(alphas) > 1
        or newton.forms_matrix
        or np.count_nonzero(penalty.entry(-point.gradient[:-1]) > alphas[0]) <= 2 * FEW
    )
    while len(solutions) < len(alphas):
        ahead = alphas[len(solutions) :][:MOST_SHARING]
        ahead = ahead[ahead >= _SPAN * ahead[0]]
        if may_screen and _screens(newton, point):
            solutions += _on_working_sets(likelihood, penalty, ahead, point, tolerance)
        else:
            solutions += _together(newton, [point] * len(ahead), penalty, ahead, tolerance)
        point = solutions[-1].point
    return solutions


def joined_path(likelihood: Likelihood, alphas: Floats, solutions: list[Solution]) -> Path:
    """The solutions for X itself."""
    coef, intercept = likelihood.unshifted(np.array([solution.coef for solution in solutions]))
    iterations = sum(solution.iterations for solution in solutions)
    return Path(alphas, coef, intercept, iterations, max(each.optimality for each in solutions))


def on_columns(likelihood: Likelihood, columns: Indices) -> Likelihood:
    """The likelihood of a model with only these columns, which ascend."""
    data = likelihood.data
    cells, pick = data.cells * len(columns) // data.p + 1, partial(_pick, columns)
    chosen = replace(data.map(pick), p=len(columns), cells=cells)
    if cells <= _COPIED_CELLS or data.cells < data.n * data.p:
        chosen = chosen.keep()
    return replace(likelihood, data=chosen, origin=likelihood.origin[columns])


def _pick(columns: Indices, rows: Rows) -> Rows:
    return Rows(rows.X.columns(columns), rows.y, rows.weights)


def _screens(newton: Newton, point: Point) -> bool:
    """Whether to leave out the columns that are unlikely to be used."""
    if newton.size <= FEW or newton.curvature is not None:
        return False
    few_used = 5 * int(point.coef[:-1].any(axis=1).sum()) < len(point.coef)
    return not newton.forms_matrix or (few_used and newton.likelihood.sample is None)


def _on_working_sets(
    likelihood: Likelihood, penalty: Penalty, alphas: Floats, start: Point, tolerance: float
) -> list[Solution]:
    found: dict[float, Solution] = {}

    def solve(columns: Indices, alphas: Floats, _: Floats) -> tuple[Path, Floats]:
        # A model needs a column, and one that is not due stays at zero.
        chosen = np.sort(columns) if len(columns) else np.zeros(1, np.intp)
        rows, newton = np.append(chosen, -1), Newton(on_columns(likelihood, chosen), smooth=False)
        earlier = [found[alpha].point if found else start for alpha in alphas]
        starts = [Point(point.coef[rows], point.value, point.gradient[rows]) for point in earlier]
        solutions = _together(newton, starts, penalty.take(chosen), alphas, tolerance)
        coefs = np.zeros((len(alphas), *start.coef.shape))
        coefs[:, rows] = [solution.coef for solution in solutions]
        points = likelihood.evaluate(list(coefs))
        for alpha, solution, point in zip(alphas, solutions, points, strict=True):
            found[alpha] = replace(solution, coef=point.coef, step=0 * point.coef, point=point)
        neg_gradients = -np.array([point.gradient[:-1] for point in points])
        return Path(alphas, coefs[:, columns], coefs[:, -1]), neg_gradients

    follow_path(solve, -start.gradient[:-1], penalty, alphas, MOST_SHARING, start.coef[:-1])
    return [found[alpha] for alpha in alphas]


def _together(
    newton: Newton, starts: list[Point], penalty: Penalty, alphas: Floats, tolerance: float
) -> list[Solution]:
    """All at once where they can share their curvature, and otherwise each from the one before."""
    if newton.shares_curvature:
        return newton.minimise(starts, [penalty * alpha for alpha in alphas], tolerance)
    solutions: list[Solution] = []
    for start, alpha in zip(starts, alphas, strict=True):
        start = solutions[-1].point if solutions and starts[0].value == start.value else start
        solutions += newton.minimise([start], [penalty * alpha], tolerance)
    return solutions


def _in_row_space(
    likelihood: Likelihood, penalty: Penalty, alphas: Floats, start: Floats, tolerance: float
) -> list[Solution]:
    """Ridge coefficients lie in the span of the rows, so wide data needs only n columns."""
    data, free = likelihood.data, np.flatnonzero(penalty.free)
    rows, centre = data.collect(), likelihood.intercept * data.reduce(ColumnMoments.of).mean[:-1]
    X = rows.X.matrix()
    X = (X if isinstance(X, np.ndarray) else X.toarray()) - centre
    loose, unit = X[:, free], 1 / np.sqrt(np.where(penalty.free, np.inf, penalty.l2))
    X *= unit
    narrow, widen = _row_basis(X, likelihood.intercept)
    l2 = np.append(np.ones(data.n), np.zeros(len(free)))
    reduced = Dataset.of(Rows(DenseBlock(np.hstack([narrow, loose])), rows.y, rows.weights))
    inner = replace(likelihood, data=reduced, origin=np.zeros(reduced.p))
    shift = centre - likelihood.origin
    first = np.vstack([np.zeros((data.n, start.shape[1])), start[free], start[-1]])
    first[-1] += shift @ start[:-1]

    def widened(solution: Solution) -> Solution:
        coef = unit[:, None] * widen(solution.coef[: data.n])
        coef[free] = solution.coef[data.n : -1]
        return replace(solution, coef=np.vstack([coef, solution.coef[-1] - shift @ coef]))

    return list(map(widened, fit_path(inner, Penalty(0 * l2, l2), alphas, first, tolerance)))


def _row_basis(X: Floats, centred: bool) -> tuple[Floats, Callable[[Floats], Floats]]:
    """X in an orthonormal basis of its rows, and the way back for coefficients.

    Centred rows are dependent, so they get a constant column, which the intercept keeps at zero.
    """
    products = row_products(X)
    factor = trusty_cholesky(products + centred * products.trace() / len(X) ** 2, _CONDITION)
    if factor is not None:
        return factor, lambda coef: X.T @ linalg.solve_triangular(factor, coef, "T", lower=True)
    span, narrow = linalg.qr(X.T, mode="economic", overwrite_a=True, check_finite=False)
    return narrow.T, span.__matmul__
