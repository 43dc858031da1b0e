"""A task by Newton's method. Neighbouring alphas share their passes and their Hessian."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from lineal.data import Dataset, Floats, Indices, Rows, block_of, one_blas_thread
from lineal.errors import SeparationError
from lineal.solvers.costs import FEW_COEFFICIENTS, pass_cells
from lineal.solvers.newton.firth import fit_firth
from lineal.solvers.newton.hessian import MOST_SHARING
from lineal.solvers.newton.likelihood import Likelihood, Point
from lineal.solvers.newton.method import PILOT_TOLERANCE, Newton
from lineal.solvers.newton.search import Solution
from lineal.solvers.newton.ties import settle_ties
from lineal.solvers.newton.unpenalised import fit_unpenalised
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Fit, Path
from lineal.solvers.row_space import RowSpace
from lineal.solvers.task import Steer, Steering, Task
from lineal.solvers.working_set import follow_path
from lineal.stages import Stage

# How far a fit may end from the minimum, as `Solution.optimality`: where passes cost next to
# nothing, and on larger data; for one fit, and for each alpha of a path.
_SMALL_CELLS, _SMALL_TOLERANCES, _TOLERANCES = 1 << 20, (1e-10, 1e-8), (1e-7, 1e-4)
# Nobody reads the last digits of many penalised coefficients, so those are large from fewer cells.
_UNREAD_CELLS = 1 << 17
# A large fit may also end once its relative gap is proved to be this small.
_LARGE_GAP = 1e-9
# The most columns whose cross-products are worth forming to settle ties.
_MOST_SETTLED = 1000
# A batch of alphas reaches down to this share of its first.
_SPAN = 0.4
# With this share of the columns in use, one matrix for all costs less than working sets do.
_MOST_USED = 0.2
# BLAS starts no threads for so few columns, and they repay their spinning only above this side.
_UNSHARED, _WORTH_SHARING = 30, 600


class NewtonFits:
    """The fits of one task: its start, its penalised alphas, and the plain fit at an alpha of 0."""

    def __init__(self, task: Task, steer: Steer) -> None:
        assert task.totals is not None
        self.task, self._steer = task, steer
        self.likelihood = Likelihood.of(task.data, task.family, task.intercept, task.totals)
        work = pass_cells(task.data) * task.family.outputs
        many = task.data.p * task.family.outputs > FEW_COEFFICIENTS and not task.is_path
        large = work > (_UNREAD_CELLS if many and not task.penalty.free.all() else _SMALL_CELLS)
        self._tolerances = _TOLERANCES if large or task.is_sketch else _SMALL_TOLERANCES
        self._tol, self._warm = task.tol or 0.0, None
        self._gap = _LARGE_GAP * large if task.tol is None else task.tol
        if task.start is not None:
            coef, level = task.start
            with np.errstate(all="ignore"):
                level = (level + self.likelihood.origin @ coef) * task.intercept
            self._warm = np.vstack([coef, level])

    def solve(self, screens: bool) -> Fit:
        """In the space of the rows if the task has gathered them. For `screens`, see `_path`."""
        task, likelihood, penalty = self.task, self.likelihood, self.task.penalty
        data, tolerance = likelihood.data, self._tolerances[task.is_path and task.tol is None]
        alphas = task.alphas[:0] if penalty.free.all() else task.alphas[task.alphas > 0]
        found: list[Solution] = []
        # Idle BLAS threads spin, and would slow the next pass.
        threaded = len(data.sizes) > 1 or (
            data.p > _UNSHARED and min(data.n, data.p) <= _WORTH_SHARING
        )
        with one_blas_thread() if threaded else nullcontext():
            if len(alphas) and task.rows is not None:
                found = self._in_row_space(task.rows, alphas, tolerance)
            elif len(alphas):
                newton = self._newton(likelihood, penalty)
                starts = self.start(), self._warm
                found = self._path(newton, penalty, alphas, *starts, tolerance, screens)
            mixed = len(alphas) == 1 and penalty.l1.any() and penalty.l2.any()
            if mixed and not task.family.coupled and data.p <= _MOST_SETTLED:
                found = [settle_ties(likelihood, penalty * alphas[0], found[0])]
            if task.firth:
                steering = Steering(hessian=self._steer(data, penalty).hessian)
                found = [fit_firth(likelihood, steering, tolerance, self._tol)]
            elif rest := len(task.alphas) - len(alphas):
                found += [self._plain(likelihood, self._tol, self._warm)] * rest

        coef, intercept = likelihood.unshifted(np.array([each.coef for each in found]))
        iterations = sum(each.iterations for each in found)
        path = Path(
            task.alphas, coef, intercept, iterations, max(each.optimality for each in found)
        )
        fit = Fit.at_end(path, task.family)
        fit.deviance = np.array([2 * likelihood.weight * found[-1].value])
        return fit

    def start(self) -> Floats:
        """The fit of the intercept and the columns that have no penalty."""
        coef, free = self.likelihood.null(), np.flatnonzero(self.task.penalty.free)
        if len(free) or self.task.data.has_offset:
            try:
                coef[np.append(free, -1)] = self._plain(self.likelihood.on_columns(free)).coef
            except SeparationError as error:
                raise SeparationError(str(error), tuple(free[[*error.columns]].tolist())) from None
        return coef

    def _newton(self, likelihood: Likelihood, penalty: Penalty) -> Newton:
        return Newton(likelihood, self._steer(likelihood.data, penalty), self._tol, self._gap)

    def _plain(
        self, likelihood: Likelihood, tol: float = 0.0, warm: Floats | None = None
    ) -> Solution:
        newton = Newton(likelihood, self._steer(likelihood.data, likelihood.no_penalty), tol)
        return fit_unpenalised(newton, self._tolerances[0], warm)

    def _path(
        self,
        newton: Newton,
        penalty: Penalty,
        alphas: Floats,
        start: Floats,
        warm: Floats | None,
        tolerance: float,
        screens: bool = False,
    ) -> list[Solution]:
        """A path that `screens` leaves out columns unlikely to be used, while those are many."""
        point = newton.warm(warm, start, penalty * alphas[0])
        if point is None and len(alphas) == 1 and newton.pilot is not None:
            many = not penalty.smooth and start.size > FEW_COEFFICIENTS
            (rough,) = self._path(newton.pilot, penalty, alphas, start, None, PILOT_TOLERANCE, many)
            start = rough.coef
        point, found = point or newton.likelihood.start(start), list[Solution]()
        with Stage("Alphas", len(alphas)) as stage:
            while len(found) < len(alphas):
                ahead = alphas[len(found) :][:MOST_SHARING]
                ahead = ahead[ahead >= _SPAN * ahead[0]]
                if screens and newton.forms_matrix:
                    screens = point.coef[:-1].any(axis=1).mean() < _MOST_USED
                if screens:
                    found += self._on_working_sets(newton.likelihood, ahead, point, tolerance)
                else:
                    found += _together(newton, [point] * len(ahead), penalty, ahead, tolerance)
                point, stage.done = found[-1].point, len(found)
        return found

    def _on_working_sets(
        self, likelihood: Likelihood, alphas: Floats, start: Point, tolerance: float
    ) -> list[Solution]:
        penalty = self.task.penalty
        found: dict[float, Solution] = {}

        def solve(columns: Indices, alphas: Floats, _: Floats) -> tuple[Path, Floats]:
            # A model needs a column, and one that is not due stays at zero.
            working = np.sort(columns) if len(columns) else np.zeros(1, np.intp)
            rows, own = np.append(working, -1), penalty.take(working)
            newton = self._newton(likelihood.on_columns(working), own)
            earlier = [found[alpha].point if found else start for alpha in alphas]
            starts = [
                Point(point.coef[rows], point.value, point.gradient[rows]) for point in earlier
            ]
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

    def _in_row_space(self, rows: Rows, alphas: Floats, tolerance: float) -> list[Solution]:
        """A ridge on wide rows needs only as many columns as there are rows."""
        likelihood, start, n = self.likelihood, self.start(), len(rows)
        dense = replace(rows, X=block_of(rows.X.array()), weights=None)
        space = RowSpace(
            dense, self.task.data.column_moments, self.task.intercept, self.task.penalty.l2
        )
        narrow, project, widen = space.basis()
        reduced = Dataset.of(replace(rows, X=block_of(np.hstack([narrow, space.Z])), gaps=None))
        inner = replace(likelihood, data=reduced, origin=np.zeros(reduced.p))
        ridge = Penalty(np.zeros(reduced.p), np.append(np.ones(n), np.zeros(len(space.loose))))
        shift = space.centre[:-1] - likelihood.origin

        @np.errstate(all="ignore")  # a wild start is turned down later
        def narrowed(coef: Floats) -> Floats:
            scaled = coef[:-1] / np.where(space.unit > 0, space.unit, np.inf)[:, None]
            return np.vstack([project(scaled), coef[space.loose], coef[-1] + shift @ coef[:-1]])

        def widened(solution: Solution) -> Solution:
            coef = space.unit[:, None] * widen(solution.coef[:n])
            coef[space.loose] = solution.coef[n:-1]
            return replace(solution, coef=np.vstack([coef, solution.coef[-1] - shift @ coef]))

        starts = narrowed(start), None if self._warm is None else narrowed(self._warm)
        found = self._path(self._newton(inner, ridge), ridge, alphas, *starts, tolerance)
        return list(map(widened, found))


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
