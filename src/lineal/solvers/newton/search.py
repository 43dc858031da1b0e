"""The progress towards one penalty's minimum: its steps, its line search, and when it stops."""

from collections import deque
from dataclasses import dataclass
from math import inf, log, log2
from typing import Protocol

import numpy as np

from lineal.data import Floats
from lineal.errors import ConvergenceError
from lineal.families.family import Family
from lineal.solvers.costs import FEW_COEFFICIENTS
from lineal.solvers.newton.likelihood import Point
from lineal.solvers.penalty import Penalty

# A step must gain this share of what it promised, less the rounding in the objective.
_SUFFICIENT, _ROUNDING = 1e-2, 1e-11
# A decrement below this that has failed so many times to shrink is rounding in the gradient.
_NOISE, _MOST_STALLS = 1e-6, 4
_SECANTS = 12
# A distance d leaves a gap of d²/2, but rough curvature can make d look several times too short.
# Beyond the loosest gap, the quadratic model that measures d is not to be trusted at all.
_CAUTION, _LOOSEST = 10.0, 1e-2

NO_PROGRESS = (
    "Newton's method makes no more progress, because columns are nearly dependent or rows "
    "nearly separated. Use a stronger penalty, or drop columns that repeat others."
)


class Curvature(Protocol):
    """A quadratic model of the mean loss."""

    def step(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        """The step that minimises the model and the penalty, within `accuracy` in its own norm.

        A long step may be rougher than that, unless `accuracy` is zero.
        """


@dataclass(frozen=True)
class Solution:
    """`coef` is one `step` beyond `point`, the last that a pass measured.

    `optimality` is the distance left, in the Hessian's norm and over the root of the objective,
    to which a floor is added where the objective may vanish.
    """

    coef: Floats
    step: Floats
    point: Point
    iterations: int
    optimality: float

    @property
    def value(self) -> float:
        """The mean loss at `coef`, to first order in the last step."""
        return self.point.value + float(np.vdot(self.point.gradient, self.step))


class Search:
    """`aim` sets a `trial` or the `solution`; `advance` takes what a pass found at the trial."""

    def __init__(
        self,
        family: Family,
        point: Point,
        penalty: Penalty,
        tolerance: float,
        floor: float,
        tol: float = 0.0,
    ) -> None:
        self._family = family
        self.point, self.penalty, self._strictest, self._floor = point, penalty, tolerance, floor
        self._tol = min(tol, _LOOSEST)
        self._l1, self._l2 = strengths = np.zeros((2, len(point.coef), 1))
        strengths[:, :-1, 0] = penalty.l1, penalty.l2
        self._smooth = penalty.smooth
        self._objective = self._objective_at(point)
        self.trial: Floats | None = None
        self.solution: Solution | None = None
        # Newton's decrement here and at the point before, over the root of the objective.
        self.decrement, self._before = inf, inf
        self._secants: deque[tuple[Floats, Floats, float]] = deque(maxlen=_SECANTS)
        # The share of the step that is on trial, or that led here.
        self._length, self._retrying = 1.0, False
        self._iterations, self._stalls, self._age = 0, 0, 0
        self._step, self._promise = np.empty(0), 0.0
        self._exact = self._was_exact = False

    @property
    def _tolerance(self) -> float:
        """The distance that may be left. The gap that `tol` bounds counts no floor."""
        if not self._tol:
            return self._strictest
        gap = self._tol * max(1 - self._floor / self._objective, 0.0)
        return max(self._strictest, gap**0.5 / _CAUTION)

    def forget(self, exact: bool) -> None:
        """Drop what was learned about the old curvature. The new one may be `exact` here."""
        self._secants.clear()
        self._age, self._exact = 0, exact

    def aim(self, curvature: Curvature) -> None:
        """Find the step from here, and with it the next trial or the solution."""
        point, rough = self.point, not self._smooth and self.point.coef.size > FEW_COEFFICIENTS
        accuracy = rough * min(self._before, 0.1) ** 2 / 30
        left = self._solve(curvature, accuracy)
        # A rough solve cannot end the search, and may have overlooked all that is left to do.
        # That holds under any `tol`: where columns are alike, a small gradient hides a long way.
        while accuracy > self._strictest / 4 and (
            left <= self._tolerance or self.decrement < 10 * accuracy
        ):
            accuracy = (left > self._tolerance) * self.decrement / 30
            left = self._solve(curvature, accuracy)
        if left <= self._tolerance or self._stalls >= _MOST_STALLS:
            coef = point.coef + self._step
            self.solution = Solution(coef, self._step, point, self._iterations + 1, left)
            return
        if self._smooth and not self._iterations and not point.coef[:-1].any():
            stretch = self._family.stretch(self._promise)
            self._step, self._promise = stretch * self._step, stretch * self._promise
        self.trial = point.coef + self._step

    def saving(self) -> float:
        """About how many passes the exact curvature would save."""
        if self.solution or self._before == inf:
            return 0.0
        if self._length < 1:
            return inf
        digits = log(self._tolerance / max(self.decrement, self._tolerance))
        exact = log2(max(log(self._tolerance) / log(min(self.decrement, 0.5)), 1.0))
        return max(digits / log(min(self._rate(), 0.95)) - exact, self._age / 2 - 3)

    def advance(self, point: Point) -> None:
        """Move to the trial if it is good enough, and otherwise try a shorter step."""
        here, step = self.point, point.coef - self.point.coef
        length = self._length if self._retrying else 1.0
        objective = self._objective_at(point)
        rise, promised = objective - self._objective, length * self._promise
        if rise <= _ROUNDING * self._objective - _SUFFICIENT * promised:
            change = point.gradient - here.gradient + self._l2 * step
            if self._smooth and (bend := float(np.vdot(step, change))) > 0:
                self._secants.append((step, change, bend))
            self._stalls += self._before <= self.decrement <= _NOISE
            self.point, self._objective, self._before = point, objective, self.decrement
            self.trial, self._length, self._retrying = None, length, False
            self._iterations, self._age = self._iterations + 1, self._age + 1
            self._was_exact, self._exact = self._exact, False
            return
        # Far out, a loss is nearly two straight lines: go to where the tangents at both ends meet.
        slope = self._slope(point, step)
        share = (slope - rise) / (slope + promised) if slope > rise > -promised else 0.5
        self._length, self._retrying = length * min(max(share, 1e-9), 0.5), True
        self.trial = here.coef + self._length * self._step
        if self._length * self._promise < 1e-6 * _ROUNDING * self._objective:
            if self.decrement > 10 * _NOISE:
                raise ConvergenceError(NO_PROGRESS)
            self.solution = Solution(here.coef, 0 * step, here, self._iterations, self.decrement)

    def _solve(self, curvature: Curvature, accuracy: float) -> float:
        """Find the step. Gives what it leaves, if the decrement goes on shrinking as it has."""
        unit = self._objective**0.5
        self._step = self._direction(curvature, unit * max(accuracy, self._strictest / 4))
        self._promise = max(-self._slope(self.point, self._step, whole=True), 0.0)
        self.decrement = self._promise**0.5 / unit
        rate = min(self._rate(), 0.9)
        quadratic = self._exact and self._was_exact and rate < 0.1
        return self.decrement * (4 * rate**2 if quadratic else rate / (1 - rate))

    def _rate(self) -> float:
        known = 0 < self._before < inf and self._length == 1
        return max(self.decrement / self._before, 1e-16) if known else 0.5

    def _direction(self, curvature: Curvature, accuracy: float) -> Floats:
        """The curvature's step, corrected by the secants in the two loops of L-BFGS."""
        coef, gradient, shares = self.point.coef, self.point.gradient, []
        for step, change, bend in reversed(self._secants):
            shares.append(np.vdot(step, gradient + self._l2 * coef) / bend)
            gradient = gradient - shares[-1] * change
        direction = curvature.step(coef, gradient, self.penalty, accuracy)
        for (step, change, bend), share in zip(self._secants, reversed(shares), strict=True):
            direction -= (share + np.vdot(change, direction) / bend) * step
        return direction

    def _objective_at(self, point: Point) -> float:
        value = self._floor + point.value + float(np.vdot(point.coef, self._l2 * point.coef)) / 2
        return value if self._smooth else value + float(np.sum(self._l1 * np.abs(point.coef)))

    def _slope(self, point: Point, step: Floats, whole: bool = False) -> float:
        """The objective's slope along a step; `whole` counts the L1 part over all of the step."""
        slope = float(np.vdot(point.gradient + self._l2 * point.coef, step))
        if self._smooth:
            return slope
        coef, end = point.coef, point.coef + step
        # Taking one length from the other would lose the digits of a small step.
        change = np.sign(coef) * step
        if whole:
            change = np.where(coef * end > 0, change, np.abs(end) - np.abs(coef))
        return slope + float(np.sum(self._l1 * change))
