"""A task by Newton's method: its start, its penalised alphas, and the plain fit at zero."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from lineal.data import Floats, one_blas_thread
from lineal.errors import SeparationError
from lineal.solvers.newton.firth import fit_firth
from lineal.solvers.newton.likelihood import Likelihood
from lineal.solvers.newton.method import Choose
from lineal.solvers.newton.newton_path import fit_in_row_space, fit_path
from lineal.solvers.newton.search import Solution
from lineal.solvers.newton.unpenalised import fit_unpenalised
from lineal.solvers.result import Fit, Path
from lineal.solvers.task import Task

# How far a fit may end from the minimum, as `Solution.optimality`: where passes cost next to
# nothing, and on larger data; for one fit, and for each alpha of a path.
_SMALL_CELLS, _SMALL_TOLERANCES, _TOLERANCES = 1 << 20, (1e-10, 1e-8), (1e-7, 1e-4)
# The most columns whose cross-products are worth forming to settle ties.
_MOST_SETTLED = 1000


def solve_by_newton(task: Task, choose: Choose, screens: bool) -> Fit:
    """In the space of the rows if the task has gathered them. For `screens`, see `fit_path`."""
    data, penalty, alphas = task.data, task.penalty, task.alphas
    likelihood, tolerance = task.likelihood, _tolerances(task)[task.is_path]
    assert likelihood is not None
    penalised = alphas[:0] if penalty.free.all() else alphas[alphas > 0]
    solutions: list[Solution] = []
    # Idle BLAS threads spin, and would slow the next pass.
    threaded = len(likelihood.data.sizes) > 1 or (data.p > 30 and min(data.n, data.p) <= 600)
    with one_blas_thread() if threaded else nullcontext():
        if len(penalised):
            path = penalty, penalised, first_point(task, choose), tolerance
            if task.rows is not None:
                solutions = fit_in_row_space(choose, likelihood, task.rows, *path)
            else:
                solutions = fit_path(choose, choose(likelihood, penalty), *path, screens)
        mixed = len(penalised) == 1 and penalty.l1.any() and penalty.l2.any()
        if mixed and not task.family.coupled and data.p <= _MOST_SETTLED:
            from lineal.solvers.newton.ties import settle_ties

            solutions = [settle_ties(likelihood, penalty * penalised[0], solutions[0])]
        if task.firth:
            solutions = [fit_firth(likelihood, tolerance)]
        elif rest := len(alphas) - len(penalised):
            solutions += [_plain(task, likelihood, choose)] * rest

    coef, intercept = likelihood.unshifted(np.array([solution.coef for solution in solutions]))
    iterations = sum(solution.iterations for solution in solutions)
    found = Path(alphas, coef, intercept, iterations, max(each.optimality for each in solutions))
    deviance = np.array([2 * likelihood.weight * solutions[-1].value])
    return replace(Fit.at_end(found, task.family), deviance=deviance)


def first_point(task: Task, choose: Choose) -> Floats:
    """The fit of the intercept and the columns that have no penalty."""
    likelihood = task.likelihood
    assert likelihood is not None
    coef, free = likelihood.null(), np.flatnonzero(task.penalty.free)
    if len(free) or task.data.has_offset:
        try:
            coef[np.append(free, -1)] = _plain(task, likelihood.on_columns(free), choose).coef
        except SeparationError as error:
            raise SeparationError(str(error), tuple(free[list(error.columns)].tolist())) from None
    return coef


def _plain(task: Task, likelihood: Likelihood, choose: Choose) -> Solution:
    return fit_unpenalised(choose(likelihood, likelihood.no_penalty), _tolerances(task)[0])


def _tolerances(task: Task) -> tuple[float, float]:
    work = max(task.data.cells, 100 * task.data.p) * task.family.outputs
    return _SMALL_TOLERANCES if work <= _SMALL_CELLS else _TOLERANCES
