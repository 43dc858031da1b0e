"""Firth's method: the binary log loss less half the log-determinant of the information.

The estimate is finite even where classes are separated, and has no bias of order 1/n. Its gradient
is the plain one if each row gains its leverage as extra weight, half for either class.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import attrgetter

import numpy as np

from lineal.data import Array, Floats, Rows, namespace
from lineal.errors import ConvergenceError
from lineal.families.gaussian import Gaussian
from lineal.solvers.factorisation import Inverse
from lineal.solvers.newton.firth_starts import other_starts
from lineal.solvers.newton.likelihood import Likelihood, Point, Predictor, transposed
from lineal.solvers.newton.method import Newton
from lineal.solvers.newton.search import Solution
from lineal.solvers.task import Steering
from lineal.solvers.whitening import Whitening

# Gaps in the penalised log-likelihood. Separated levels give many roots that the data cannot tell
# apart, and rounding would choose among them, so only a clear gain leaves a root.
_SAME, _CLEAR, _HOPELESS = 0.01, 0.5, 5.0
# Far out, the added rows pull as hard as ever but no longer bend, and a step would have no end.
_LEAST_CURVATURE = 0.1
_MOST_STEPS = 30


def fit_firth(likelihood: Likelihood, steering: Steering, tolerance: float, tol: float) -> Solution:
    """The estimate. Of several, where columns are dependent, the shortest.

    The objective need not be convex, so it takes no start from its caller: that might end at
    another root.
    """
    newton, penalties = _Firth(likelihood, steering, tol), [likelihood.no_penalty]
    (found,) = newton.minimise(newton.evaluate([likelihood.null()]), penalties, tolerance)
    while rough := newton.better_root(found):
        (other,) = newton.minimise([rough.point], penalties, tolerance)
        if not other.value < found.value:
            break
        found = replace(other, iterations=found.iterations + rough.iterations + other.iterations)
    return replace(found, point=likelihood.start(found.coef), step=0 * found.step)


@dataclass(slots=True)
class _Adjusted(Point):
    """`likelihood` is that of the rows with their leverages here added. `loss` is the plain one."""

    likelihood: Likelihood
    loss: float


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
        steady_gain = partial(gain, least_curvature=_LEAST_CURVATURE)
        adjusted = replace(likelihood, data=data.map(partial(_heavier, steady_gain)))
        # Against the information without curvature, the determinant has no units and is below 1.
        value = point.value + (factor.log_volume(self._plain) - self._plain_volume) / weight
        return [_Adjusted(point.coef, value, gradient, adjusted, point.value)]

    def better_root(self, found: Solution) -> Solution | None:
        """Among its neighbours, or else among those of the best of them."""
        root: Solution | None = found
        for _ in range(2):
            root = root and min(self._neighbours(root), key=attrgetter("value"), default=None)
            if root and (found.value - root.value) * self.likelihood.weight > _CLEAR:
                return root
        return None

    def _neighbours(self, root: Solution) -> Iterator[Solution]:
        """The other roots that its starts reach, found just closely enough to tell them apart."""
        likelihood = self.likelihood
        tolerance = (_SAME / 100 / (1 + root.value * likelihood.weight)) ** 0.5
        starts = other_starts(likelihood, self.hessian, root.coef)
        for start in chain(starts, self._past_ridge(root)):
            with suppress(ConvergenceError):
                (point,) = self.evaluate([start])
                if self._may_lead_elsewhere(point, root.point):
                    (other,) = self.minimise([point], [likelihood.no_penalty], tolerance)
                    if abs(other.value - root.value) * likelihood.weight > _SAME:
                        yield other

    def _past_ridge(self, root: Solution) -> Iterator[Floats]:
        """Where the objective first falls again along the plain fit's steps, if it soon does."""
        weight, last = self.likelihood.weight, root.point
        plain = Newton(self.likelihood, self.steering)
        for _ in range(_MOST_STEPS):
            (here,) = plain.evaluate([last.coef])
            step = plain.exact_step(here)
            if not -np.vdot(here.gradient, step) * weight > _SAME:
                return
            (point,) = self.evaluate([here.coef + step])
            if not (point.value - root.value) * weight < _HOPELESS:
                return
            if point.value < last.value:
                yield point.coef
                return
            last = point

    def _may_lead_elsewhere(self, start: Point, root: Point) -> bool:
        """Not if it fits as the root does with far less information, as in a small pure level."""
        if not (isinstance(start, _Adjusted) and isinstance(root, _Adjusted)):
            return False
        weight = self.likelihood.weight
        fits_alike = abs(start.loss - root.loss) * weight < _CLEAR
        rise = (start.value - root.value) * weight
        return rise < (_HOPELESS if fits_alike else np.inf)

    def renew(self, point: Point) -> bool:
        assert isinstance(point, _Adjusted)
        self.curvature = self.hessian(point.likelihood, point.coef)
        return False

    def _information(self, likelihood: Likelihood, coef: Floats) -> Inverse:
        return self.hessian(likelihood, coef).factorisation(likelihood.no_penalty.l2)


def _gain(
    model: Predictor, whitening: Whitening, weight: float, rows: Rows, least_curvature: float = 0.0
) -> Array:
    """Each row's leverage, over its weight."""
    curvature = namespace(rows.y).clip(model.steering(rows)[:, 0], least_curvature, None)
    return curvature * whitening.quadratic(rows.X) / weight


def _adjustment(model: Predictor, gain: Callable[[Rows], Array], rows: Rows) -> Floats:
    excess = gain(rows)[:, None] * (model.family.mean(model.all_linear(rows)) - 0.5)
    return transposed(rows.about(model.origin), excess)


def _heavier(gain: Callable[[Rows], Array], rows: Rows) -> Rows:
    return replace(rows, weights=rows.weighted(1 + gain(rows)))
