"""Starts from which Firth's method may reach a better root than the one that it has.

A far-out row has much information while its probability is near a half, and none beyond. So it
can either hold a slope flat or let it go, and each choice is a root.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np

from lineal.data import Array, Floats, Rows, beside, namespace, to_host
from lineal.solvers.newton.hessian import Hessian
from lineal.solvers.newton.likelihood import Likelihood, Predictor, transposed
from lineal.solvers.whitening import Whitening

# Variances of a row's log odds. Past the first, few rows decide them; below the second, the
# objective is convex along them.
_LOOSE, _FAR = 1.0, 12.0
# Where a far row's likelihood and information balance, and its curvature there.
_HELD_LOG_ODDS, _HELD_CURVATURE = 1.2, 0.18
_MOST_LAYERS, _MOST_ROWS = 3, 8
# For a part whose rows are all left out, since its moments need some weight.
_FAINT = 1e-80

HessianOf = Callable[[Likelihood, Floats], Hessian]


def other_starts(likelihood: Likelihood, hessian_of: HessianOf, coef: Floats) -> Iterator[Floats]:
    """Most data has no far row, and then there are none."""
    root = _Root.of(likelihood, hessian_of, coef)
    yield from _without_loose_rows(root, hessian_of)
    for move in likelihood.data.reduce(partial(_moves, root.doubt), _likeliest):
        direction = root.step(move.row)
        yield coef + direction * move.change / np.vdot(direction, move.row)


@dataclass(frozen=True)
class _Doubt:
    """What a part needs to find the variance of each row's log odds."""

    model: Predictor
    whitening: Whitening
    weight: float

    def variance(self, rows: Rows) -> Array:
        return self.whitening.quadratic(rows.X) / self.weight

    def mute_loose(self, rows: Rows) -> Rows:
        xp = namespace(rows.y)
        weights = rows.weighted(xp.astype(self.variance(rows) <= _LOOSE, rows.y.dtype))
        return replace(rows, weights=weights if xp.any(weights > 0) else weights + _FAINT)


@dataclass(frozen=True)
class _Root:
    likelihood: Likelihood
    coef: Floats
    hessian: Hessian
    doubt: _Doubt

    @classmethod
    def of(cls, likelihood: Likelihood, hessian_of: HessianOf, coef: Floats) -> "_Root":
        hessian = hessian_of(likelihood, coef)
        whitening = hessian.factorisation(likelihood.no_penalty.l2).whitening
        doubt = _Doubt(likelihood.at(coef), whitening, likelihood.weight)
        return cls(likelihood, coef, hessian, doubt)

    def step(self, gradient: Floats) -> Floats:
        return self.hessian.step(self.coef, gradient, self.likelihood.no_penalty, 0)


def _without_loose_rows(root: _Root, hessian_of: HessianOf) -> Iterator[Floats]:
    """The step that the other rows ask for. Far rows hide nearer ones, so they go in layers."""
    left = root.likelihood.data.n
    for _ in range(_MOST_LAYERS):
        data, before = root.likelihood.data.map(root.doubt.mute_loose), left
        if not 0 < (left := data.reduce(_count_unmuted)) < before:
            return
        rest = replace(root.likelihood, data=data)
        root, (point,) = _Root.of(rest, hessian_of, root.coef), rest.evaluate([root.coef])
        step = root.step(point.gradient)
        if -np.vdot(point.gradient, step) * rest.weight > 1:  # over a standard error
            yield root.coef + step


def _count_unmuted(rows: Rows) -> int:
    assert rows.weights is not None
    return int(namespace(rows.y).count_nonzero(rows.weights > _FAINT))


@dataclass(frozen=True)
class _Move:
    """A change in one row's log odds, with about what it would add to the objective."""

    row: Floats
    change: float
    cost: float


def _moves(doubt: _Doubt, rows: Rows) -> list[_Move]:
    """A far row that holds a slope lets it go, and one that does not takes hold."""
    variance = doubt.variance(rows)
    leverage = rows.weighted(doubt.model.steering(rows)[:, 0]) * variance
    # A row that is alone in its level has a leverage of 1, and no other root.
    is_far = (variance > _FAR * (1 - leverage)) & (leverage < 1 - 1e-6)
    if not namespace(rows.y).any(is_far):
        return []
    far, leverage = replace(rows, gaps=None).where(is_far), to_host(leverage[is_far])
    z, holds = to_host(doubt.model.all_linear(far))[:, 0], leverage > 0.5
    without = to_host(variance[is_far]) / (1 - leverage)  # the variance, by the other rows alone
    change = np.sign(z) * np.where(holds, 3 * without**0.5, _HELD_LOG_ODDS - np.abs(z))
    information = _HELD_CURVATURE * to_host(far.weighted(beside(without, far.y)))
    cost = np.where(holds, -without, (change**2 / without - np.log1p(information)) / 2)
    best = np.argsort(cost)[:_MOST_ROWS]
    picked = replace(far, weights=None).take(best).about(doubt.model.origin)
    cells = transposed(picked, beside(np.eye(len(best)), far.y))
    moves = map(_Move, cells.T[:, :, None], change[best], cost[best])
    return [move for move in moves if move.cost < 1]


def _likeliest(first: list[_Move], second: list[_Move]) -> list[_Move]:
    return sorted(first + second, key=attrgetter("cost"))[:_MOST_ROWS]
