"""Newton's step where the Hessian is too large to be worth forming."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lineal.data.arrays import Array, Floats, beside, namespace
from lineal.data.lazy import lazy
from lineal.data.moments import check_magnitudes
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource, add_each, itself
from lineal.solvers.newton.likelihood import Likelihood, Predictor, transposed
from lineal.solvers.penalty import Penalty

_MOST_CYCLES = 20
# The share of its gain that an exact step may leave.
_EXACT = 1e-14


class TooSlowError(Exception):
    """Conjugate gradients have used up the products that they were allowed."""


class Products:
    """Conjugate gradients for a smooth penalty, scaled by the diagonal. Each product is a pass."""

    def __init__(self, likelihood: Likelihood, coef: Floats, most_products: float) -> None:
        self._likelihood, self._most_products = likelihood, most_products
        parts = likelihood.data.source.map(partial(_prepared, likelihood.at(coef)))
        held = likelihood.data.whole is not None or likelihood.data.on_device
        self._parts = LocalSource.of(parts.results(itself)) if held else parts.keep()
        sums, squares = (v / likelihood.weight for v in self._parts.reduce(_diagonal, add_each))
        self._centre = likelihood.intercept * sums[:-1] / sums[-1]
        check_magnitudes(self._centre.max(axis=1), (squares / sums[-1]).max(axis=1))
        variance = squares - self._centre * sums[:-1]
        self._variance = np.where(variance > 1e-12 * squares, variance, 0.0)
        self._level = likelihood.intercept / sums[-1]

    def step(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        """See `Curvature`."""
        ridge = np.append(penalty.l2, 0.0)[:, None]
        inverse = 1.0 / np.where(self._variance > 0, self._variance + ridge[:-1], np.inf)
        step, residual = np.zeros_like(coef), -gradient - ridge * coef
        direction = self._scaled(residual, inverse)
        size, gained, count = np.vdot(residual, direction), 0.0, 0
        while size > 0:
            if (count := count + 1) > self._most_products:
                raise TooSlowError
            product = self._parts.reduce(partial(_product, direction)) / self._likelihood.weight
            product += ridge * direction
            length = size / np.vdot(direction, product)
            step += length * direction
            gained += length * size
            # Nash's rule: what is left to gain is about the last gain, times the steps so far.
            share = min(0.1, gained**0.5) if accuracy else _EXACT
            if count * length * size <= max(accuracy**2, share * gained):
                break
            residual -= length * product
            scaled = self._scaled(residual, inverse)
            size, before = np.vdot(residual, scaled), size
            direction = scaled + size / before * direction
        return step

    def _scaled(self, residual: Floats, inverse: Floats) -> Floats:
        """The step if the centred columns were uncorrelated."""
        slopes = inverse * (residual[:-1] - self._centre * residual[-1])
        level = self._level * residual[-1] - np.einsum("jk,jk->k", self._centre, slopes)
        step = np.vstack([slopes, level])
        return step if step.shape[1] == 1 else step - step.mean(axis=1, keepdims=True)


class CoordinateDescent:
    """A weighted lasso for each class in turn, for a penalty with an L1 part. It holds the rows."""

    def __init__(self, likelihood: Likelihood, coef: Floats) -> None:
        self._likelihood, self._model = likelihood, likelihood.at(coef)

    @lazy
    def _rows(self) -> Rows:
        return _prepared(self._model, self._likelihood.data.collect())

    def step(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        """See `Curvature`. The gradient is taken from the rows."""
        from lineal.solvers.lasso.lasso_path import minimise_weighted

        likelihood, rows, k = self._likelihood, self._rows, coef.shape[1]
        z = likelihood.at(coef).linear(rows.X)
        slopes = likelihood.loss.gradient(z, likelihood.data.collect().y)
        curvature = np.maximum(_own_curvature(rows.y), 1e-12)
        target, moved, first = coef.copy(), np.zeros_like(z), None
        for _ in range(_MOST_CYCLES if k > 1 else 1):
            before = moved.copy()
            for at in range(k):
                neg_gradient = (slopes + _times_curvature(rows.y, moved))[:, at]
                response = z[:, at] + moved[:, at] - neg_gradient / curvature[:, at]
                weights = rows.weighted(curvature[:, at])
                found = minimise_weighted(
                    Rows(rows.X, response[:, None], weights),
                    penalty * (likelihood.weight / weights.sum()),
                    likelihood.intercept,
                    target[:-1, at],
                    min(accuracy, 1e-2) / 100,
                )
                target[:, at] = np.append(found.coef, found.intercept)
                moved[:, at] = rows.X.dot(target[:-1, at]) + target[-1, at] - z[:, at]
            change = np.sum(curvature * (moved - before) ** 2)
            first = change if first is None else first
            if change <= 1e-3 * first:
                break
        return target - coef


def _prepared(model: Predictor, rows: Rows) -> Rows:
    """The rows about the origin, with y replaced by p·(1 − p), or each class's probability."""
    y = model.curvature(rows) if model.loss.outputs == 1 else model.chances(rows)
    return Rows(rows.X.minus(model.origin), y, rows.weights)


def _own_curvature(prepared: Array) -> Array:
    return prepared if prepared.shape[1] == 1 else prepared * abs(1.0 - prepared) + 1e-100


def _times_curvature(prepared: Array, change: Array) -> Array:
    product = prepared * change
    if prepared.shape[1] > 1:
        product -= prepared * namespace(product).sum(product, axis=1, keepdims=True)
    return product


def _product(direction: Floats, rows: Rows) -> Floats:
    total: Any = 0.0
    for tile in rows.tiles(4 * rows.X.tile_rows):
        change = tile.X.dot(direction[:-1]) + beside(direction[-1], tile.y)
        total += transposed(tile, _times_curvature(tile.y, change))
    return total


def _diagonal(rows: Rows) -> tuple[Floats, Floats]:
    sums: Any = 0.0
    squares: Any = 0.0
    with np.errstate(all="ignore"):
        for tile in rows.tiles(4 * rows.X.tile_rows):
            curvature = _own_curvature(tile.y)
            sums += transposed(tile, curvature)
            squares += transposed(replace(tile, X=tile.X.squared()), curvature)[:-1]
    return sums, squares
