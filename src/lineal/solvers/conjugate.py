"""Conjugate gradients; and least squares by them, for thousands of sparse columns."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from lineal.data import Centre, Dataset, Floats, Mask, Rows, beside
from lineal.families.gaussian import Gaussian
from lineal.solvers.result import Fit

# The gradient that counts as zero, on unit-norm columns and relative to its first value.
_TOLERANCE = 1e-11
# A column whose known coefficient comes back this far off is part of a dependency.
_ASTRAY = 1e-6
# So many dependencies, as a few categories with all their levels have, are sought one by one.
_MOST_SOUGHT = 6
# How far one is from those before, if it is the same; and if it is new. Between, they are blurred.
_SAME, _NEW = 1e-9, 1e-4

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    multiply: Operator, precondition: Operator, residual: Floats, axis: int | None
) -> Iterator[tuple[Floats, Floats]]:
    """Steps from zero: the solution so far, and twice what the last step gained.

    With an `axis` of 0 each column is a system of its own. `residual` is updated in place.
    """

    def dot(left: Floats, right: Floats) -> Any:
        return np.vdot(left, right) if axis is None else _dots(left, right)

    solution, direction = np.zeros(residual.shape, residual.dtype), precondition(residual)
    size = dot(residual, direction)
    while np.count_nonzero(size > 0):
        product = multiply(direction)
        length = _ratio(size, dot(direction, product))
        solution += length * direction
        residual -= length * product
        yield solution, length * size
        scaled = precondition(residual)
        size, before = dot(residual, scaled), size
        direction *= _ratio(size, before)
        direction += scaled


def fit_by_iteration(
    data: Dataset,
    intercept: bool,
    l2: Floats | None,
    steps: int,
    tol: float | None = None,
    start: Floats | None = None,
) -> Fit | None:
    """The fit, or None if it takes more than so many steps.

    `tol` and `start` serve where every column is penalised. Otherwise nothing bounds the gap, and
    the search for dependencies takes as many steps from any start.
    """
    p, columns = data.p, data.column_moments
    level, spread = columns.about(intercept)
    totals = columns.weight * spread[p:] ** 2
    centre, spread = Centre.at(level[:p], spread[:p]), spread[:p, None]
    ridge = np.zeros((p, 1)) if l2 is None else l2[:, None]
    diagonal = columns.weight * spread**2 + ridge
    inverse = (spread > 0) / np.where(diagonal > 0, diagonal, 1.0)

    def multiply(vectors: Floats) -> Floats:
        return data.reduce(partial(_product, centre, vectors)) + ridge * vectors

    def within_tol(coef: Floats, residual: Floats) -> Mask:
        """The penalty is the least curvature that there can be, which bounds what is left."""
        left = _dots(residual, (spread > 0) * residual / ridge)
        return left <= (tol or 0.0) * (totals - _dots(coef, products + residual) - left)

    solve = partial(_solve, multiply, inverse, steps)
    products = data.reduce(partial(_with_targets, centre, level[p:]))
    if ridge.all():
        start = None if start is None else start * (spread > 0)
        coef, used, gap = solve(products, inverse, start, within_tol if tol else None)
    elif l2 is None and p > data.n:
        coef, used, gap = solve(products, inverse > 0)
    else:
        # Scaled steps are quick, but end at the shortest answer in scaled units. Solving for
        # known coefficients beside the targets shows the columns for which that matters.
        draw = np.random.default_rng(0).uniform
        probes = (draw(1, 2, (p, 1)) * np.sqrt(inverse) for _ in range(_MOST_SOUGHT + 1))
        known = next(probes)
        coef, used, gap = solve(np.hstack([products, multiply(known)]), inverse)
        coef, lost = coef[:, :-1], known - coef[:, -1:]
        if (astray := np.abs(lost) > _ASTRAY * known).any() and gap is not None:
            # Unscaled steps end at the shortest answer, but are slow where levels differ in size.
            # Among indicators, which have no unit, dependencies are sharp enough to give a start.
            at, start = np.flatnonzero(astray), None
            if np.allclose(columns.variance[at], columns.mean[at] - columns.mean[at] ** 2, atol=0):
                losses = (astray * (each - solve(multiply(each), inverse)[0]) for each in probes)
                start = _shortened(coef * astray, lost * astray, losses, known)
            shortest, more, gap = solve(multiply(coef * astray), astray, start)
            coef, used = np.where(astray, shortest, coef), used + more
    if gap is None:
        return None
    return Fit(coef, level[p:] - level[:p] @ coef, Gaussian(), used, gap)


def _shortened(coef: Floats, lost: Floats, more: Iterator[Floats], sizes: Floats) -> Floats | None:
    """Without its part along what probes of these sizes have lost, if one loses nothing new."""
    for other in more:
        lost = np.linalg.qr(lost)[0]
        new = _ratio(np.abs(other - lost @ (lost.T @ other)), sizes).max()
        if new < _NEW:
            return coef - lost @ (lost.T @ coef) if new < _SAME else None
        lost = np.hstack([lost, other])
    return None


def _solve(
    multiply: Operator,
    yardstick: Floats,
    steps: int,
    products: Floats,
    scaling: Floats | Mask,
    start: Floats | None = None,
    suffices: Callable[[Floats, Floats], Mask] | None = None,
) -> tuple[Floats, int, float | None]:
    """Solve for each column. Gives also the steps, and the gradient left unless they ran out."""
    yardstick, residual, base = yardstick * (scaling > 0), products.copy(), np.zeros_like(products)
    first = _dots(residual, yardstick * residual)
    if start is not None:
        with np.errstate(all="ignore"):
            at_start = products - multiply(start)
            better = _dots(start, products + at_start) > 0
        base[:, better], residual[:, better] = start[:, better], at_start[:, better]
    gaps, live = np.zeros_like(first), np.ones(len(first), bool)
    iterates = conjugate_gradients(multiply, partial(np.multiply, scaling), residual, 0)
    moves = chain([np.zeros_like(base)], (move for move, _ in islice(iterates, steps)))
    for used, move in enumerate(moves):  # noqa: B007 (returned)
        gaps = np.where(live, np.sqrt(_ratio(_dots(residual, yardstick * residual), first)), gaps)
        live &= gaps > _TOLERANCE
        if suffices:
            live &= ~suffices(base + move, residual)
        residual[:, ~live] = 0.0  # going on would only gather rounding
    return base + move, used, None if live.any() else float(gaps.max())


def _product(centre: Centre, vectors: Floats, rows: Rows) -> Floats:
    """XᵀWX · vectors, one at a time: SciPy's sparse products are slow for two or three at once."""
    X = centre.view(rows.X)
    return np.column_stack([X.tdot(rows.weighted(X.dot(vector))) for vector in vectors.T])


def _with_targets(centre: Centre, level: Floats, rows: Rows) -> Floats:
    return centre.view(rows.X).tdot(rows.weighted(rows.y - beside(level, rows.y)))


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    if not bottom.ndim and bottom > 0:  # for one number, `where` takes ten times as long
        return top / bottom
    return top / np.where(bottom > 0, bottom, np.inf)
