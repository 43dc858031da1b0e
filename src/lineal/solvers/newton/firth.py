"""Firth's method: the binary log loss less half the log-determinant of the information.

The estimate is finite even where classes are separated, and has no bias of order 1/n. Its gradient
is the plain one if each row gains its leverage as extra weight, half for either class.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import attrgetter

import numpy as np

from lineal.data import Array, Floats, Rows
from lineal.errors import ConvergenceError
from lineal.families.gaussian import Gaussian
from lineal.solvers.factorisation import Inverse
from lineal.solvers.newton.likelihood import Likelihood, Point, Predictor, transposed
from lineal.solvers.newton.method import Newton
from lineal.solvers.newton.search import Solution
from lineal.solvers.task import Steering
from lineal.solvers.whitening import Whitening

# In units of the log-likelihood: the highest ridge to look beyond, and a gain that is as none.
_RIDGE, _SLIGHT = 2.5, 1e-4
_MOST_STEPS = 30


def fit_firth(likelihood: Likelihood, steering: Steering, tolerance: float, tol: float) -> Solution:
    """The estimate. Of several, where columns are dependent, the shortest.

    The objective need not be convex, so it takes no start: another might end elsewhere. A far-out
    row can hold the first minimum flat, to keep its information, where a steeper one is lower.
    """
    newton, penalties = _Firth(likelihood, steering, tol), [likelihood.no_penalty]
    (found,) = newton.minimise(newton.evaluate([likelihood.null()]), penalties, tolerance)
    while start := newton.steeper(found):
        try:
            (other,) = newton.minimise([start], penalties, tolerance)
        except ConvergenceError:
            break
        if not (found.value - other.value) * likelihood.weight > _SLIGHT:
            break
        found = replace(other, iterations=found.iterations + other.iterations)
    return replace(found, point=likelihood.start(found.coef), step=0 * found.step)


@dataclass(slots=True)
class _Adjusted(Point):
    """`likelihood` is that of the rows with their leverages here added."""

    likelihood: Likelihood


class _Firth(Newton):
    """The Hessian of the adjusted rows steers, and BFGS learns how the leverages move."""

    def __init__(self, likelihood: Likelihood, steering: Steering, tol: float) -> None:
        super().__init__(likelihood, steering, tol)
        null = likelihood.start(likelihood.null()).coef  # which refuses a cell that is not finite
        self._plain = self._information(replace(likelihood, family=Gaussian()), null)
        self._plain_volume = self._plain.log_volume(self._plain)

    def evaluate(self, coefs: list[Floats]) -> list[Point]:
        """Three passes: the loss, the information, and the gradient."""
        likelihood, data = self.likelihood, self.likelihood.data
        (point,) = likelihood.evaluate(coefs)
        factor = self._information(likelihood, point.coef)
        if factor.rank != self._plain.rank:  # the information is singular here
            return [replace(point, value=np.inf)]
        model, weight = likelihood.at(point.coef), likelihood.weight
        gain = partial(_gain, model, factor.whitening, weight)
        gradient = point.gradient + data.reduce(partial(_adjustment, model, gain)) / weight
        gradient[-1] *= likelihood.intercept
        adjusted = replace(likelihood, data=data.map(partial(_heavier, gain)))
        # Against the information without curvature, the determinant has no units and is below 1.
        value = point.value + (factor.log_volume(self._plain) - self._plain_volume) / weight
        return [_Adjusted(point.coef, value, gradient, adjusted)]

    def steeper(self, found: Solution) -> Point | None:
        """Along the plain fit's steps from there: the lowest point past any ridge."""
        likelihood, reached = self.likelihood, [found.point]
        plain = Newton(likelihood, self.steering)
        (here,) = plain.evaluate([found.coef])
        for _ in range(_MOST_STEPS):
            (there,) = plain.evaluate([here.coef + plain.exact_step(here)])
            if not (here.value - there.value) * likelihood.weight > _SLIGHT:
                break
            here, (point,) = there, self.evaluate([there.coef])
            if not (point.value - found.value) * likelihood.weight < _RIDGE:
                break
            reached.append(point)
        dips = [later for earlier, later in pairwise(reached) if later.value < earlier.value]
        return min(dips, key=attrgetter("value"), default=None)

    def renew(self, point: Point) -> bool:
        assert isinstance(point, _Adjusted)
        self.curvature = self.hessian(point.likelihood, point.coef)
        return False

    def _information(self, likelihood: Likelihood, coef: Floats) -> Inverse:
        return self.hessian(likelihood, coef).factorisation(likelihood.no_penalty.l2)


def _gain(model: Predictor, whitening: Whitening, weight: float, rows: Rows) -> Array:
    """Each row's leverage, over its weight."""
    return model.steering(rows)[:, 0] * whitening.quadratic(rows.X) / weight


def _adjustment(model: Predictor, gain: Callable[[Rows], Array], rows: Rows) -> Floats:
    excess = gain(rows)[:, None] * (model.family.mean(model.all_linear(rows)) - 0.5)
    return transposed(rows.about(model.origin), excess)


def _heavier(gain: Callable[[Rows], Array], rows: Rows) -> Rows:
    return replace(rows, weights=rows.weighted(1 + gain(rows)))
