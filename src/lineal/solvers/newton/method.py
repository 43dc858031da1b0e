"""Newton's method with a line search: the one driver of every logistic fit.

A step minimises a quadratic model of the loss plus the penalty itself. Curvature that costs many
passes is kept while it serves, and corrected by BFGS where the penalty is smooth. It may be rough,
because the gradient alone decides where the fit ends. Several penalties can share each pass.

| Problem | Curvature |
|---|---|
| Many rows for each coefficient | A sample's `Hessian`, and all the rows' if that is slow |
| Up to a few thousand coefficients | `Hessian` |
| More, smooth | `Products`, and `Hessian` if those are slow |
| More, with an L1 part | `CoordinateDescent` |
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from lineal.data.arrays import Floats
from lineal.errors import ConvergenceError
from lineal.solvers.newton.hessian import Hessian
from lineal.solvers.newton.hessian_free import CoordinateDescent, Products, TooSlowError
from lineal.solvers.newton.likelihood import Likelihood, Point
from lineal.solvers.newton.search import FEW, NO_PROGRESS, Curvature, Search, Solution
from lineal.solvers.penalty import Penalty

R = TypeVar("R")

# Curvature that costs no more than so many passes is renewed at every step, or never formed.
_CHEAP, _DEAR = 2.5, 30.0
# The most coefficients that get a matrix: without an L1 part, and with one.
MOST_COEFFICIENTS, _MOST_WITH_L1 = 8000, 2500
_MOST_PASSES, _MOST_PRODUCTS = 1000, 20_000
# A sample is fitted this closely, which is well within its own distance from all the rows.
PILOT_TOLERANCE = 3e-3


class Newton:
    """Minimises one likelihood under any penalties, and keeps its curvature from call to call."""

    def __init__(self, likelihood: Likelihood, smooth: bool, unpenalised: bool = False) -> None:
        self.likelihood, self._smooth = likelihood, smooth
        self.curvature: Curvature | None = None
        self._exact_at: Point | None = None
        self.cost = _hessian_cost(likelihood, smooth)
        data = likelihood.data
        self.size = (data.p + 1) * likelihood.loss.outputs
        self._may_form = self.size <= (MOST_COEFFICIENTS if smooth else _MOST_WITH_L1)
        # Without a penalty the matrix is worth more, for it tells dependent columns apart.
        dear = _DEAR * (10 if unpenalised else 1)
        rows = data.n if self.cost <= dear else (likelihood.sample or likelihood).data.n
        wanted = data.p < data.n and self.cost * rows / data.n <= dear
        self.forms_matrix = self.size <= FEW or (self._may_form and (wanted or not smooth))

    @property
    def shares_curvature(self) -> bool:
        """Whether one curvature serves several steps, and several penalties."""
        sampled = self.cost > 0 and self.likelihood.sample is not None
        return self.forms_matrix and (self.cost > _CHEAP or sampled)

    def minimise(
        self,
        starts: Sequence[Point],
        penalties: Sequence[Penalty],
        tolerance: float,
        floor: float = 0.0,
    ) -> list[Solution]:
        """A solution for each start and penalty. See `Solution` for the tolerance and `floor`."""
        problems = zip(starts, penalties, strict=True)
        live = searches = [Search(*problem, tolerance, floor) for problem in problems]
        sampled = self.cost > 0 and self.forms_matrix and self.likelihood.sample is not None
        for _ in range(_MOST_PASSES):
            planning = [search for search in live if search.trial is None]
            if planning and self._plan(planning, sampled):
                sampled = False
            if not (live := [search for search in live if search.solution is None]):
                return [search.solution for search in searches if search.solution]
            trials = [search.trial for search in live if search.trial is not None]
            for search, point in zip(live, self.evaluate(trials), strict=True):
                search.advance(point)
        raise ConvergenceError(NO_PROGRESS)

    def evaluate(self, coefs: list[Floats]) -> list[Point]:
        """The loss and its gradient at each set of coefficients."""
        return self.likelihood.evaluate(coefs)

    def renew(self, point: Point) -> bool:
        """Take the curvature of all the rows at a point. Says whether it is the loss's own."""
        if self.forms_matrix:
            self.curvature = Hessian(self.likelihood, point.coef)
        elif self._smooth:
            most = 2 * self.cost if self._may_form else _MOST_PRODUCTS
            self.curvature = Products(self.likelihood, point.coef, most)
        else:
            self.curvature = CoordinateDescent(self.likelihood, point.coef)
        return True

    def _renew_from_sample(self, search: Search) -> bool:
        """Take the sample's Hessian, unless it lacks a direction, which it would never step in."""
        assert self.likelihood.sample is not None
        hessian = Hessian(self.likelihood.sample, search.point.coef)
        whole = hessian.basis(self._smooth * search.penalty.l2).rank == self.likelihood.data.p
        self.curvature = hessian if whole else self.curvature
        return whole

    def _plan(self, searches: list[Search], sampled: bool) -> bool:
        """Give each search a trial or its solution. Says whether the curvature was renewed."""
        slowest = searches[len(searches) // 2]
        if self.curvature is not None and self.shares_curvature:
            self._aim(searches)
            slowest = max(searches, key=Search.saving)
            if slowest.saving() <= (1.0 if sampled else self.cost):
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

    def exact_step(self, point: Point, penalty: Penalty) -> Floats:
        """The step under the curvature of all the rows at this point."""
        self.renew(point)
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
            if not self._may_form:
                raise ConvergenceError(NO_PROGRESS) from None
        self.forms_matrix = True
        self.renew(point)
        return action(self.curvature)


def _hessian_cost(likelihood: Likelihood, smooth: bool) -> float:
    """About how many steps it costs to form and factor the Hessian. The numbers are in ns."""
    data, k = likelihood.data, likelihood.loss.outputs
    filled, pairs, size = data.cells / data.n, k * (k - 1) // 2 + 1, k * data.p
    dense = 2 * filled > data.p
    cross = data.n * (10 + (filled * (1 + filled / 40) if dense else 10 * filled * (1 + filled)))
    hessian = data.n * (filled + 60) + pairs * (cross + 30_000) + size**2 * (size / 30 + 10)
    sweep = data.n * ((0.8 + 0.1 * k if dense else 2.0 * k) * filled + 12 * k)
    return hessian / (sweep + size**2 * (0.5 if smooth else 3.0) + 100_000)
