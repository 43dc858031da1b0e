"""Newton's method with a line search: the one driver of every family but the linear one.

A step minimises a quadratic model of the loss plus the penalty itself. Curvature that costs many
passes is kept while it serves, and corrected by BFGS where the penalty is smooth. It may be rough,
because the gradient alone decides where the fit ends. Several penalties can share each pass.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from lineal.data import Floats, lazy
from lineal.errors import ConvergenceError
from lineal.solvers.newton.hessian import Hessian
from lineal.solvers.newton.likelihood import Likelihood, Point
from lineal.solvers.newton.products import Products, TooSlowError
from lineal.solvers.newton.search import NO_PROGRESS, Curvature, Search, Solution
from lineal.solvers.penalty import Penalty
from lineal.solvers.task import Steering
from lineal.stages import counted

if TYPE_CHECKING:  # it loads Numba
    from lineal.solvers.newton.coordinate_step import CoordinateDescent

R = TypeVar("R")

# Curvature that costs no more than so many passes is renewed at every step.
_CHEAP = 2.5
_MOST_PASSES = 1000
# The share of a penalty that is worth another search to shed, and is more than rounding.
_IDLE = 1e-11
# A sample is fitted this closely, which is well within its own distance from all the rows.
PILOT_TOLERANCE = 3e-3


class Newton:
    """Minimises one likelihood under any penalties, and keeps its curvature from call to call.

    A search may end before its tolerance, once the relative gap in its objective is estimated to
    be well within `tol`, or is proved to be within `gap`.
    """

    def __init__(
        self, likelihood: Likelihood, steering: Steering, tol: float = 0.0, gap: float = 0.0
    ) -> None:
        self.likelihood, self.steering, self.tol, self.gap = likelihood, steering, tol, gap
        self.forms_matrix = not steering.products and steering.rows is None
        self.hessian = steering.hessian or Hessian
        self.curvature: Curvature | None = None
        self._exact_at: Point | None = None

    @lazy
    def pilot(self) -> "Newton | None":
        """The same method on a sample of the rows, if it has one."""
        if not self.steering.sample_rows:
            return None
        sample = self.likelihood.sample(self.steering.sample_rows)
        return Newton(sample, Steering(self.steering.cost))

    @lazy
    def _iteration(self) -> "Products | CoordinateDescent":
        """The curvature that forms no matrix, which keeps what it learns from step to step."""
        if self.steering.rows is None:
            return Products(self.likelihood, self.steering, self.gap)
        from lineal.solvers.newton.coordinate_step import CoordinateDescent

        return CoordinateDescent(self.likelihood, self.steering.rows)

    @property
    def shares_curvature(self) -> bool:
        """Whether one curvature serves several steps, and several penalties."""
        return self.forms_matrix and (self.steering.cost > _CHEAP or self.steering.sample_rows > 0)

    def minimise(
        self,
        starts: Sequence[Point],
        penalties: Sequence[Penalty],
        tolerance: float,
        floor: float = 0.0,
    ) -> list[Solution]:
        """A solution for each start and penalty. See `Solution` for the tolerance and `floor`."""
        found = self._search(starts, penalties, tolerance, floor)
        pairs = list(zip(found, penalties, strict=True))
        shorter = [self._shorter(solution, penalty) for solution, penalty in pairs]
        if all(coef is solution.coef for coef, solution in zip(shorter, found, strict=True)):
            return found
        starts = self.evaluate(shorter)
        again = self._search(starts, penalties, tolerance, floor)
        return [
            replace(last, iterations=first.iterations + last.iterations)
            for first, last in zip(found, again, strict=True)
        ]

    def _shorter(self, solution: Solution, penalty: Penalty) -> Floats:
        """Its coefficients, less any part that all classes share, or that is along a dependency.

        The ridge alone decides those. The last Hessian takes no step there, but earlier curvature
        may have.
        """
        hessian, coef, l2 = self.curvature, solution.coef, penalty.l2
        if not (isinstance(hessian, Hessian) and penalty.smooth and l2.any()):
            return coef

        def shorter(coef: Floats, other: Floats) -> Floats:
            before, after = (penalty.value(each[:-1]).sum() for each in (coef, other))
            return other if after < (1 - _IDLE) * before else coef

        if hessian.factorisation(l2).rank < len(l2):
            coef = shorter(coef, hessian.shortest(coef, l2))
        if self.likelihood.family.coupled:
            coef = shorter(coef, coef - coef.mean(axis=1, keepdims=True))
        return coef

    def _search(
        self, starts: Sequence[Point], penalties: Sequence[Penalty], tolerance: float, floor: float
    ) -> list[Solution]:
        family, problems = self.likelihood.family, zip(starts, penalties, strict=True)
        floor += family.floor(self.likelihood.totals)
        searches = [Search(family, *problem, tolerance, floor, self.tol) for problem in problems]
        live = searches
        sampled = self.steering.sample_rows > 0
        for _ in counted("Steps", range(_MOST_PASSES)):
            planning = [search for search in live if search.trial is None and not search.solution]
            if planning and self._plan(planning, sampled):
                sampled = False
            if not (live := [search for search in live if search.solution is None]):
                return [search.solution for search in searches if search.solution]
            trials = [search.trial for search in live if search.trial is not None]
            for search, point in zip(live, self.evaluate(trials), strict=True):
                search.advance(point)
                if self.gap and search.trial is None and isinstance(self.curvature, Products):
                    bound = self.curvature.gap_bound(search.gradient, search.penalty)
                    search.certify(bound, self.gap)
        raise ConvergenceError(NO_PROGRESS)

    def warm(self, coef: Floats | None, cold: Floats, penalty: Penalty) -> Point | None:
        """A start from `coef`, unless the `cold` one has the lower objective."""
        if coef is None:
            return None
        with np.errstate(all="ignore"):
            points = self.evaluate([cold]) + self.evaluate([coef])
            before, after = (at.value + penalty.value(at.coef[:-1]).sum() for at in points)
        if not after < before:
            return None
        reachable = self._reachable(coef, penalty)
        if np.array_equal(reachable, coef):
            return points[1]
        (point,) = self.evaluate([reachable])
        return point if point.value + penalty.value(reachable[:-1]).sum() < before else None

    def _reachable(self, coef: Floats, penalty: Penalty) -> Floats:
        """The same probabilities, without any part that no step would take away again."""
        likelihood, coef = self.likelihood, coef.copy()
        if likelihood.family.coupled:
            unkinked = np.append(penalty.l1 == 0, True)
            coef[unkinked] -= coef[unkinked].mean(axis=1, keepdims=True)
        if not penalty.smooth:
            return coef
        if not self.forms_matrix:
            centre, spread = likelihood.data.column_moments.about(likelihood.intercept)
            constant = np.flatnonzero(spread[: likelihood.data.p] == 0)
            coef[-1] += (centre[constant] - likelihood.origin[constant]) @ coef[constant]
            coef[constant] = 0.0
            return coef
        for newton in filter(None, (self.pilot, self)):
            self.curvature = hessian = Hessian(newton.likelihood, coef)
            if hessian.factorisation(penalty.l2).rank == likelihood.data.p:
                return coef
        return hessian.shortest(coef, penalty.l2)

    def evaluate(self, coefs: list[Floats]) -> list[Point]:
        """The loss and its gradient at each set of coefficients."""
        return self.likelihood.evaluate(coefs)

    def renew(self, point: Point) -> bool:
        """Take the curvature of all the rows at a point. Says whether it is the loss's own."""
        if self.forms_matrix:
            self.curvature = self.hessian(self.likelihood, point.coef)
        else:
            self.curvature, self._iteration.point = self._iteration, point
        return True

    def _renew_from_sample(self, search: Search) -> bool:
        """Take the sample's Hessian, unless it lacks a direction, which it would never step in."""
        assert self.pilot is not None
        hessian, penalty = Hessian(self.pilot.likelihood, search.point.coef), search.penalty
        whole = hessian.factorisation(penalty.smooth * penalty.l2).rank == self.likelihood.data.p
        self.curvature = hessian if whole else self.curvature
        return whole

    def _plan(self, searches: list[Search], sampled: bool) -> bool:
        """Give each search a trial or its solution. Says whether the curvature was renewed."""
        slowest = searches[len(searches) // 2]
        may_keep = self.shares_curvature or (self.forms_matrix and slowest.is_ending)
        if self.curvature is not None and may_keep:
            self._aim(searches)
            slowest = max(searches, key=Search.saving)
            if slowest.saving() <= (1.0 if sampled else self.steering.cost):
                return False
        searches = [search for search in searches if search.solution is None]
        if sampled and self._renew_from_sample(slowest):
            self._exact_at = None
        elif slowest.point is self._exact_at or self.renew(slowest.point):
            self._exact_at = slowest.point
            for search in searches:
                search.forget(exact=self.forms_matrix and search is slowest)
        self._aim(searches)
        return True

    def exact_step(self, point: Point) -> Floats:
        """The step of a plain fit, under the curvature of all the rows at this point."""
        self.renew(point)
        penalty = self.likelihood.no_penalty
        return self._using(point, lambda model: model.step(point.coef, point.gradient, penalty, 0))

    def _aim(self, searches: list[Search]) -> None:
        for search in searches:
            self._using(search.point, search.aim)

    def _using(self, point: Point, action: Callable[[Curvature], R]) -> R:
        """Act on the curvature, and turn to the matrix if conjugate gradients are too slow."""
        assert self.curvature is not None
        try:
            return action(self.curvature)
        except TooSlowError:
            if not self.steering.may_form:
                raise ConvergenceError(NO_PROGRESS) from None
        self.forms_matrix = True
        self.renew(point)
        return action(self.curvature)
