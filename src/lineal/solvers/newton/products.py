"""Newton's step for a smooth penalty by conjugate gradients, in which each product is a pass.

The products only steer, so they run in float32 wherever the penalty outweighs its rounding.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import iadd
from typing import Any, ClassVar

import numpy as np

from lineal.data import (
    EPS,
    Array,
    Floats,
    LocalSource,
    Rows,
    Source,
    add_each,
    itself,
    lazy,
    namespace,
)
from lineal.data.moments import SMALLEST
from lineal.families.family import LEAST_CURVATURE
from lineal.solvers.conjugate import Operator, conjugate_gradients
from lineal.solvers.newton.likelihood import (
    Likelihood,
    Point,
    Predictor,
    doubtful_steering,
    transposed,
)
from lineal.solvers.newton.preconditioner import Basis, Preconditioner
from lineal.solvers.penalty import Penalty
from lineal.solvers.task import Steering

_MOST_PRODUCTS = 20_000
# The share of its gain that an exact step may leave, and that any step may.
_EXACT, _ROUGHEST = 1e-14, 0.5
# A gradient is right to about so many roundings of its terms.
_ROUNDINGS = 30
# The rows' curvature is kept while it has no more numbers than this, or than X has: 130 MB.
_MOST_KEPT = 1 << 24
# A product reads each run of so many tiles twice, and the second time from the last cache.
_RUN_TILES = 128
# float32 errs by its precision times the root of the condition number: 1e-3 at this one. With the
# penalty and the curvature within these sizes, nothing that matters is then beyond its range.
_SINGLE_CONDITION, _SINGLE_SIZES = 1e8, (1e-16, 1e16)
# A rare column's curvature is that of its few rows, so a sparse diagonal is measured at each step.
# A dense one is worth measuring after so many products.
_STALE = 50
# A variance below this share of the squares that it came from may be all rounding.
_LEAST_VARIANCE = 1e-6
# What a constant column is given, as a share of its squares. More would hold it back.
_CONSTANT_VARIANCE = 1e-12
# Rows lose their curvature as they come to be fitted, so a basis is found anew in any step that
# takes this many times the products that called for the last one.
_RENEWAL = 3
# A fit should need about so many steps. On alike columns rough ones end early and gain little, so
# their products are added up and shared among this many.
_USUAL_STEPS = 5

# From a part: runs of its rows about the origin, with the family's steering in the place of y.
_Runs = Callable[[Any], Iterator[Rows]]


class TooSlowError(Exception):
    """Conjugate gradients have used up the products that they were allowed."""


class Products:
    """The curvature at the `point` that was last set.

    A step need go no further than to leave this relative `gap`, as `gap_bound` has it.
    """

    paces_itself: ClassVar = True
    point: Point

    def __init__(self, likelihood: Likelihood, steering: Steering, gap: float) -> None:
        self._likelihood, self._steering, self._gap = likelihood, steering, gap
        centre, spread = likelihood.data.column_moments.about(True)
        p = likelihood.data.p
        self._centre, self._variance = centre[:p] - likelihood.origin, spread[:p] ** 2
        if not likelihood.intercept:  # a constant column must then be free to move
            squares = self._centre**2
            self._variance += (self._variance < EPS * squares) * _CONSTANT_VARIANCE * squares
        self._preconditioner = Preconditioner(self._centre, self._variance)
        # Each output's mean curvature.
        self._curvature = likelihood.family.curvature(likelihood.family.start(likelihood.totals))
        # The last step's products, and what it gained as a share of the objective.
        self._count, self._gained = 0, 1.0
        self._patience = steering.basis_patience
        # The products under one penalty and one basis.
        self._spent, self._penalty = 0, likelihood.no_penalty

    def step(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        """See `Curvature`."""
        l2, steering = penalty.l2, self._steering
        precision = np.float32 if self._suits_single(l2) else np.float64
        residual = np.negative(gradient, dtype=precision)
        objective = max(self.point.value + np.vdot(coef, penalty.shrinking(coef)) / 2, SMALLEST)
        enough = self._gap * objective / 2
        left = min(self._gained, self.gap_bound(residual, penalty) / objective)
        multiply = self._hessian(penalty, left, precision)
        most = 2 * steering.cost if steering.may_form else _MOST_PRODUCTS
        step, gained, self._count = np.zeros(coef.shape), 0.0, 0
        if penalty is not self._penalty:
            self._spent, self._penalty = 0, penalty
        for step, gain in self._iterates(multiply, residual, l2):  # noqa: B007 (returned)
            gained, self._count, self._spent = gained + gain, self._count + 1, self._spent + 1
            # Nash's rule: what is left to gain is about the last gain, times the steps so far.
            share = min(_ROUGHEST, (gained / objective) ** 0.5) if accuracy else _EXACT
            # Where Newton's own error is set to fall within the gap, one more step can be spared.
            if gained**3 < enough * (self._gained * objective) ** 2 / 10:
                share = 0.0
            if self._count * gain <= max(accuracy**2, share * gained):
                break
            # The bound costs a sweep of the coefficients, which a large gain shows to be too soon.
            if gain < 1e3 * enough and self.gap_bound(residual, penalty) <= enough:
                break
            if not accuracy and self._is_rounding(residual, objective):
                break
            if self._effort >= most:
                raise TooSlowError
        self._gained = gained / objective
        return step.astype(float, copy=False)

    def gap_bound(self, gradient: Floats, penalty: Penalty) -> float:
        """How far above its minimum the objective can be, near the end of the last step.

        The penalty is the least curvature that the slopes can have. The intercept has none, so it
        is taken to its own minimum first, which moves their gradient by its own times a mean row.
        """
        if (slack := penalty.slack) is None:
            return np.inf
        level = gradient[-1] ** 2 * self._likelihood.intercept
        length = (slack.astype(gradient.dtype) @ gradient[:-1] ** 2).sum() ** 0.5
        length += (self._squares @ slack * level.sum()) ** 0.5
        return float(length**2 + level @ (1 / self._curvature)) / 2

    def _is_rounding(self, residual: Floats, objective: float) -> bool:
        """Whether only the gradient's rounding is left, which a dependency would make endless."""
        sizes = np.append(self._squares, 1.0)[:, None] * self._curvature * objective
        return bool(np.all(residual**2 <= (_ROUNDINGS * EPS) ** 2 * sizes))

    def _iterates(
        self, multiply: Operator, residual: Floats, l2: Floats
    ) -> Iterator[tuple[Floats, float]]:
        """Each step so far, and its gain. If they are slow, they go on in a new basis."""
        likelihood, base = self._likelihood, None
        while True:
            now = self._preconditioner
            solve = now.inverse(self._curvature, l2, likelihood.intercept, residual.dtype.type)
            for step, gain in conjugate_gradients(multiply, solve, residual, None):
                yield step if base is None else base + step, float(gain)
                if self._effort >= self._patience:
                    break
            else:
                # A preconditioner that rounding has spoiled must not pass for the end.
                if np.vdot(residual, solve(residual)) < -EPS * self.point.value:
                    raise TooSlowError
                return
            basis = Basis.of(likelihood, self.point.coef, now.variance, l2 / self._curvature.mean())
            base, self._preconditioner = step, replace(now, basis=basis)
            self._patience = max(_RENEWAL * self._patience, _STALE)
            self._spent = 0

    @property
    def _effort(self) -> float:
        """The products that a step takes."""
        return max(self._count, self._spent / _USUAL_STEPS)

    @lazy
    def _squares(self) -> Floats:
        return self._variance + self._centre**2

    def _suits_single(self, l2: Floats) -> bool:
        likelihood, (low, high) = self._likelihood, _SINGLE_SIZES
        curvature = self._curvature.max()
        sizes = l2.min(), l2.max(), curvature
        if likelihood.data.on_device or not low < min(sizes) <= max(sizes) < high:
            return False
        return bool(curvature * self._squares @ (1 / l2) < _SINGLE_CONDITION)

    def _hessian(self, penalty: Penalty, left: float, precision: type) -> Operator:
        """Its product with a direction. The preconditioner is brought up to date on the way."""
        likelihood, data = self._likelihood, self._likelihood.data
        model = likelihood.at(self.point.coef)
        parts: Source[Any] = data.source
        runs: _Runs = partial(_runs, model, left, data.n / likelihood.weight, precision)
        if data.n * model.family.outputs <= max(_MOST_KEPT, data.cells):
            parts, runs = parts.map(runs).map(list), iter
            held = data.whole is not None or data.on_device
            parts = LocalSource.of(parts.results(itself)) if held else parts.keep()
        self._measure(parts, runs)

        def multiply(direction: Floats) -> Floats:
            product = parts.reduce(partial(_product, runs, direction), iadd)
            product /= data.n
            product += penalty.shrinking(direction)
            return product

        return multiply

    def _measure(self, parts: Source[Any], runs: _Runs) -> None:
        """Find each output's mean curvature, and if it is due, each column's."""
        data = self._likelihood.data
        due = self._count > (0 if data.sparse else _STALE)
        totals, sums, squares = parts.reduce(partial(_sums, runs, due), add_each)
        self._curvature = np.maximum(totals, 1e-12 * totals.max()) / data.n
        if due:
            centre = sums / totals.sum()
            least = _LEAST_VARIANCE * self._variance
            variance = np.maximum(squares / totals.sum() - centre**2, least)
            variance *= self._variance > 0
            self._preconditioner = replace(self._preconditioner, centre=centre, variance=variance)


def _own_curvature(steering: Array) -> Array:
    """The diagonal of each row's Hessian in its outputs."""
    return steering if steering.shape[1] == 1 else steering * abs(1.0 - steering) + LEAST_CURVATURE


def _runs(
    model: Predictor, left: float, unit: float, precision: type, rows: Rows
) -> Iterator[Rows]:
    """Their weights are multiplied by `unit`."""
    if single := precision is np.float32:
        rows, model = rows.about(model.origin), replace(model, origin=0 * model.origin)
        rows = replace(rows, X=rows.X.rounded, gaps=None)
    for run in model.tiles(rows, _RUN_TILES // min(model.family.outputs, 8)):
        z = model.linear(run)
        steering = doubtful_steering(model.family, z.astype(float) if single else z, run.y, left)
        weights = None if run.weights is None else run.weights * unit
        if single:
            # Arithmetic on float32's very smallest numbers is a hundred times slower.
            steering = np.maximum(steering, 1e-20).astype(precision)
            weights = None if weights is None else weights.astype(precision)
        yield Rows(run.X, steering, weights)


def _product(runs: _Runs, direction: Floats, part: Any) -> Floats:
    total = None
    for run in runs(part):
        change = run.linear_predictor(direction[:-1], direction[-1])
        # Where one class is all but sure, the rounding in the first mean dwarfs the curvature.
        for _ in range(2 if change.shape[1] > 1 else 0):
            change -= namespace(change).vecdot(run.y, change)[:, None]
        change *= run.y
        product = transposed(run, change)
        total = product if total is None else iadd(total, product)
    assert total is not None
    return total


def _sums(runs: _Runs, by_column: bool, part: Any) -> tuple[Floats, Floats, Floats]:
    """Each output's summed curvature; under all the outputs', each column's sum and squares."""
    totals = sums = squares = np.zeros(1)
    for run in runs(part):
        curvature = _own_curvature(run.y)
        totals = totals + run.total(curvature)
        if by_column:
            weights = run.weighted(namespace(curvature).sum(curvature, axis=1))
            sums, squares = sums + run.X.tdot(weights), squares + run.X.squared().tdot(weights)
    return totals, sums, squares
