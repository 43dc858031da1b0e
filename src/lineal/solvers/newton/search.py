"""The progress towards one penalty's minimum: its steps, its line search, and when it stops."""

from collections import deque
from dataclasses import dataclass
from math import inf, log, log2
from typing import ClassVar, Protocol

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

    # Whether it solves a long step more roughly than it is asked to.
    paces_itself: ClassVar[bool]

    def step(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        """The step that minimises the model and the penalty, within `accuracy` in its own norm.

        `gradient` is that of the loss and the L2 part. An `accuracy` of zero is always kept to.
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
        self._smooth = penalty.smooth
        self.objective, self.gradient = self._measure(point)
        self.trial: Floats | None = None
        self.solution: Solution | None = None
        # Newton's decrement here and at the point before, over the root of the objective.
        self.decrement, self._before = inf, inf
        self._secants: deque[tuple[Floats, Floats, float]] = deque(maxlen=_SECANTS)
        # The point before, until its secant is taken.
        self._last: Point | None = None
        # The share of the step that is on trial, or that led here.
        self._length, self._retrying = 1.0, False
        self._iterations, self._stalls, self._age = 0, 0, 0
        self._step, self._promise, self._stretch = np.empty(0), 0.0, 1.0
        self._exact = self._was_exact = False

    @property
    def _tolerance(self) -> float:
        """The distance that may be left. The gap that `tol` bounds counts no floor."""
        if not self._tol:
            return self._strictest
        gap = self._tol * max(1 - self._floor / self.objective, 0.0)
        return max(self._strictest, gap**0.5 / _CAUTION)

    @property
    def is_ending(self) -> bool:
        """Whether the last step was so short that its curvature will more than do for one more."""
        return self._before**3 < self._tolerance / 100

    def forget(self, exact: bool) -> None:
        """Drop what was learned about the old curvature. The new one may be `exact` here."""
        self._secants.clear()
        self._last = None
        self._age, self._exact = 0, exact

    def aim(self, curvature: Curvature) -> None:
        """Find the step from here, and with it the next trial or the solution."""
        if self._last is not None:
            step = self.point.coef - self._last.coef
            change = self.point.gradient - self._last.gradient + self.penalty.shrinking(step)
            if (bend := float(np.vdot(step, change))) > 0:
                self._secants.append((step, change, bend))
            self._last = None
        point, many = self.point, self.point.coef.size > FEW_COEFFICIENTS
        rough = many and not self._smooth and not curvature.paces_itself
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
        if not self._iterations and not point.coef[:-1].any():
            self._stretch = stretch = self._family.stretch(self._promise)
            self._step, self._promise = stretch * self._step, stretch * self._promise
        self.trial = point.coef + self._step

    def certify(self, bound: float, gap: float) -> None:
        """End here, if this bound on what is left to gain is within the relative gap."""
        if bound <= gap * (self.objective - self._floor - bound):
            point, left = self.point, (2 * bound / self.objective) ** 0.5
            self.solution = Solution(point.coef, 0 * point.coef, point, self._iterations, left)

    def saving(self) -> float:
        """About how many passes the exact curvature would save."""
        if self.solution or self._before == inf:
            return 0.0
        if self._length < 1:
            return inf
        digits = log(self._tolerance / max(self.decrement, self._tolerance))
        exact = log2(max(log(self._tolerance) / log(min(self.decrement, 0.5)), 1.0))
        return max(digits / log(min(self._rate(), 0.95)) - exact, self._age / 2 - 3)

    @np.errstate(invalid="ignore")  # a trial may have overflowed
    def advance(self, point: Point) -> None:
        """Move to the trial if it is good enough, and otherwise try a shorter step."""
        here, length = self.point, self._length if self._retrying else 1.0
        objective, gradient = self._measure(point)
        rise, promised = objective - self.objective, length * self._promise
        if rise <= _ROUNDING * self.objective - _SUFFICIENT * promised:
            self._stalls += self._before <= self.decrement <= _NOISE
            self._last = here if self._smooth and not self._stalls else None
            if self._stalls:  # secants of rounding can ask for a long step that promises nothing
                self._secants.clear()
            self.point, self.objective, self.gradient = point, objective, gradient
            self._before = self.decrement
            self.trial, self._length, self._retrying = None, length, False
            self._iterations, self._age = self._iterations + 1, self._age + 1
            self._was_exact, self._exact = self._exact, False
            return
        # Far out, a loss is nearly two straight lines: go to where the tangents at both ends meet.
        step = point.coef - here.coef
        slope = self._slope(point.coef, gradient, step)
        share = (slope - rise) / (slope + promised) if inf > slope > rise > -promised else 0.5
        self._length, self._retrying = length * min(max(share, 1e-9), 0.5), True
        self.trial = here.coef + self._length * self._step
        if self._length * self._promise < 1e-6 * _ROUNDING * self.objective:
            if self.decrement > 10 * _NOISE:
                raise ConvergenceError(NO_PROGRESS)
            self.solution = Solution(here.coef, 0 * step, here, self._iterations, self.decrement)

    def _solve(self, curvature: Curvature, accuracy: float) -> float:
        """Find the step. Gives what it leaves, if the decrement goes on shrinking as it has."""
        unit = self.objective**0.5
        self._step = self._direction(curvature, unit * max(accuracy, self._strictest / 4))
        promise = -self._slope(self.point.coef, self.gradient, self._step, whole=True)
        if not promise >= -_NOISE * self.objective:  # a step uphill must not pass for the end
            raise ConvergenceError(NO_PROGRESS)
        self._promise = max(promise, 0.0)
        self.decrement = self._promise**0.5 / unit
        rate = min(self._rate(), 0.9)
        if self._iterations == self._age == 1:  # a stretch hid the error of the curvature kept
            rate = max(rate, 1 - 1 / self._stretch)
        quadratic = self._exact and self._was_exact and rate < 0.1
        return self.decrement * (4 * rate**2 if quadratic else rate / (1 - rate))

    def _rate(self) -> float:
        known = 0 < self._before < inf and self._length == 1
        return max(self.decrement / self._before, 1e-16) if known else 0.5

    def _direction(self, curvature: Curvature, accuracy: float) -> Floats:
        """The curvature's step, corrected by the secants in the two loops of L-BFGS."""
        gradient, shares = self.gradient, []
        for step, change, bend in reversed(self._secants):
            shares.append(np.vdot(step, gradient) / bend)
            gradient = gradient - shares[-1] * change
        direction = curvature.step(self.point.coef, gradient, self.penalty, accuracy)
        for (step, change, bend), share in zip(self._secants, reversed(shares), strict=True):
            direction -= (share + np.vdot(change, direction) / bend) * step
        return direction

    def _measure(self, point: Point) -> tuple[float, Floats]:
        """The objective, and the gradient of its smooth part."""
        gradient = self.penalty.shrinking(point.coef)
        value = self._floor + point.value + float(np.vdot(point.coef, gradient)) / 2
        if not self._smooth:
            value += float(np.sum(self.penalty.l1 @ np.abs(point.coef[:-1])))
        gradient += point.gradient
        return value, gradient

    def _slope(self, coef: Floats, gradient: Floats, step: Floats, whole: bool = False) -> float:
        """The objective's slope along a step; `whole` counts the L1 part over all of the step."""
        slope = float(np.vdot(gradient, step))
        if self._smooth:
            return slope
        moved = np.flatnonzero(step[:-1])
        l1, coef, step = self.penalty.l1[moved // step.shape[1]], coef.flat[moved], step.flat[moved]
        # Taking one length from the other would lose the digits of a small step.
        end, change = coef + step, np.sign(coef) * step
        if whole:
            change = np.where(coef * end > 0, change, np.abs(end) - np.abs(coef))
        return slope + float(l1 @ change)
