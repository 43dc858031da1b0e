"""Least squares and ridge by conjugate gradients, for thousands of sparse columns."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lineal.data.arrays import Floats, Mask
from lineal.data.column_moments import ColumnMoments
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.solvers.factorisation import far_origin
from lineal.solvers.result import Fit

# The gradient that counts as zero, on unit-norm columns and relative to its first value.
_TOLERANCE = 1e-11
# A column whose known coefficient comes back this far off is part of a dependency.
_ASTRAY = 1e-6


def fit_by_iteration(data: Dataset, intercept: bool, l2: Floats | None, steps: int) -> Fit | None:
    """The fit, or None if it takes more than so many steps."""
    p, columns = data.p, data.reduce(ColumnMoments.of)
    centre = columns.mean * intercept
    spread = np.sqrt(columns.variance + (columns.mean - centre) ** 2)[:p]
    origin = far_origin(centre[:p], spread)
    ridge = np.zeros((p, 1)) if l2 is None else l2[:, None]
    diagonal = columns.weight * spread[:, None] ** 2 + ridge
    inverse = (spread[:, None] > 0) / np.where(diagonal > 0, diagonal, 1.0)

    def multiply(vectors: Floats) -> Floats:
        return data.reduce(partial(_product, origin, centre, vectors)) + ridge * vectors

    solve = partial(_conjugate_gradients, multiply, inverse, steps)
    neg_gradient = data.reduce(partial(_product, origin, centre, None))
    if ridge.all():
        coef, used, gap = solve(neg_gradient, inverse)
    elif l2 is None and p > data.n:
        coef, used, gap = solve(neg_gradient, inverse > 0)
    else:
        # Scaled steps are quick, but end at the shortest answer in scaled units. Solving for
        # known coefficients beside the targets shows the columns for which that matters.
        known = np.random.default_rng(0).uniform(1, 2, (p, 1)) * np.sqrt(inverse)
        coef, used, gap = solve(np.hstack([neg_gradient, multiply(known)]), inverse)
        coef, astray = coef[:, :-1], np.abs(coef[:, -1:] - known) > _ASTRAY * known
        if astray.any() and gap <= _TOLERANCE:
            shortest, more, gap = solve(multiply(coef * astray), astray)
            coef, used = np.where(astray, shortest, coef), used + more
    if gap > _TOLERANCE:
        return None
    constant = centre[p:] - centre[:p] @ coef
    return Fit(coef, constant, "conjugate gradients", used, gap, has_intercept=intercept)


def _conjugate_gradients(
    multiply: Callable[[Floats], Floats],
    yardstick: Floats,
    steps: int,
    neg_gradient: Floats,
    scaling: Floats | Mask,
) -> tuple[Floats, int, float]:
    """Solve for each column, from zero. Gives also the steps and the gradient left."""
    yardstick = yardstick * (scaling > 0)
    coef, residual = np.zeros_like(neg_gradient), neg_gradient.copy()
    direction = scaling * residual
    first, size = _dots(residual, yardstick * residual), _dots(residual, direction)
    for step in range(steps + 1):
        gaps = np.sqrt(_ratio(_dots(residual, yardstick * residual), first))
        if gaps.max() <= _TOLERANCE or step == steps:
            break
        product = multiply(direction)
        length = _ratio(size, _dots(direction, product)) * (gaps > _TOLERANCE)
        coef += length * direction
        residual -= length * product
        scaled = scaling * residual
        size, before = _dots(residual, scaled), size
        direction = scaled + _ratio(size, before) * direction
    return coef, step, float(gaps.max())


def _product(origin: Floats, centre: Floats, vectors: Floats | None, rows: Rows) -> Floats:
    """XᵀWX · vectors, or XᵀWy without them, about the centre."""
    p = len(origin)
    X, shift = rows.X.minus(origin), centre[:p] - origin
    # One vector at a time, because SciPy's sparse products are slow for two or three at once.
    if vectors is None:
        fitted = list((rows.y - centre[p:]).T)
    else:
        fitted = [X.dot(vector) - shift @ vector for vector in vectors.T]
    return np.column_stack([X.tdot(z) - shift * z.sum() for z in map(rows.weighted, fitted)])


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.inf)
