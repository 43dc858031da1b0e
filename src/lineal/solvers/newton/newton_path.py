"""Penalised fits at descending alphas. Neighbouring alphas share their passes and their Hessian."""

from dataclasses import replace

import numpy as np

from lineal.data import Dataset, Floats, Indices, Rows, as_dense, block_of
from lineal.solvers.costs import FEW_COEFFICIENTS
from lineal.solvers.newton.hessian import MOST_SHARING
from lineal.solvers.newton.likelihood import Likelihood, Point
from lineal.solvers.newton.method import PILOT_TOLERANCE, Choose, Newton
from lineal.solvers.newton.search import Solution
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Path
from lineal.solvers.row_space import RowSpace
from lineal.solvers.working_set import follow_path

# A batch of alphas reaches down to this share of its first.
_SPAN = 0.4
# With this share of the columns in use, one matrix for all costs less than working sets do.
_MOST_USED = 0.2


def fit_path(
    choose: Choose,
    newton: Newton,
    penalty: Penalty,
    alphas: Floats,
    start: Floats,
    tolerance: float,
    screens: bool = False,
) -> list[Solution]:
    """The minimisers at positive alphas. `start` is the fit of the free columns alone.

    A fit that `screens` leaves out the columns that are unlikely to be used, while those are many.
    """
    if len(alphas) == 1 and newton.pilot is not None:
        screen_pilot = not penalty.smooth and start.size > FEW_COEFFICIENTS
        pilot = fit_path(
            choose, newton.pilot, penalty, alphas, start, PILOT_TOLERANCE, screen_pilot
        )
        start = pilot[0].coef
    point, solutions = newton.likelihood.start(start), list[Solution]()
    while len(solutions) < len(alphas):
        ahead = alphas[len(solutions) :][:MOST_SHARING]
        ahead = ahead[ahead >= _SPAN * ahead[0]]
        used = point.coef[:-1].any(axis=1).mean() if screens else 1.0
        screens = screens and (used < _MOST_USED or not newton.forms_matrix)
        if screens:
            solutions += _on_working_sets(
                choose, newton.likelihood, penalty, ahead, point, tolerance
            )
        else:
            solutions += _together(newton, [point] * len(ahead), penalty, ahead, tolerance)
        point = solutions[-1].point
    return solutions


def _on_working_sets(
    choose: Choose,
    likelihood: Likelihood,
    penalty: Penalty,
    alphas: Floats,
    start: Point,
    tolerance: float,
) -> list[Solution]:
    found: dict[float, Solution] = {}

    def solve(columns: Indices, alphas: Floats, _: Floats) -> tuple[Path, Floats]:
        # A model needs a column, and one that is not due stays at zero.
        working = np.sort(columns) if len(columns) else np.zeros(1, np.intp)
        rows, own = np.append(working, -1), penalty.take(working)
        newton = choose(likelihood.on_columns(working), own)
        earlier = [found[alpha].point if found else start for alpha in alphas]
        starts = [Point(point.coef[rows], point.value, point.gradient[rows]) for point in earlier]
        solutions = _together(newton, starts, own, alphas, tolerance)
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


def fit_in_row_space(
    choose: Choose,
    likelihood: Likelihood,
    rows: Rows,
    penalty: Penalty,
    alphas: Floats,
    start: Floats,
    tolerance: float,
) -> list[Solution]:
    """`fit_path` for a ridge on wide rows, which need only as many columns as there are rows."""
    n, columns = len(rows), likelihood.data.column_moments
    dense = replace(rows, X=block_of(as_dense(rows.X.matrix())), weights=None)
    space = RowSpace(dense, columns, likelihood.intercept, penalty.l2)
    narrow, widen = space.basis()
    reduced = Dataset.of(replace(rows, X=block_of(np.hstack([narrow, space.Z])), gaps=None))
    inner = replace(likelihood, data=reduced, origin=np.zeros(reduced.p))
    ridge = Penalty(np.zeros(reduced.p), np.append(np.ones(n), np.zeros(len(space.loose))))
    shift = space.centre[:-1] - likelihood.origin
    first = np.vstack([np.zeros((n, start.shape[1])), start[space.loose], start[-1]])
    first[-1] += shift @ start[:-1]

    def widened(solution: Solution) -> Solution:
        coef = space.unit[:, None] * widen(solution.coef[:n])
        coef[space.loose] = solution.coef[n:-1]
        return replace(solution, coef=np.vstack([coef, solution.coef[-1] - shift @ coef]))

    return list(
        map(widened, fit_path(choose, choose(inner, ridge), ridge, alphas, first, tolerance))
    )
