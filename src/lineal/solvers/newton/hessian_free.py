"""Newton's step where the Hessian is too large to be worth forming."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lineal.data import (
    Array,
    Floats,
    LocalSource,
    Rows,
    add_each,
    check_magnitudes,
    itself,
    namespace,
)
from lineal.solvers.conjugate import conjugate_gradients
from lineal.solvers.newton.likelihood import Likelihood, Predictor, transposed
from lineal.solvers.penalty import Penalty

_MOST_CYCLES = 20
# The share of its gain that an exact step may leave.
_EXACT = 1e-14
# The rows' curvature is kept while it has no more numbers than this, or than X has: 130 MB.
_MOST_KEPT = 1 << 24

# From a part: runs of its rows about the origin, with the family's steering in the place of y.
_Tiles = Callable[[Rows], Iterator[Rows]]


class TooSlowError(Exception):
    """Conjugate gradients have used up the products that they were allowed."""


class Products:
    """Conjugate gradients for a smooth penalty, scaled by the diagonal. Each product is a pass."""

    def __init__(self, likelihood: Likelihood, coef: Floats, most_products: float) -> None:
        self._likelihood, self._most_products = likelihood, most_products
        data, model = likelihood.data, likelihood.at(coef)
        if data.n * coef.shape[1] <= max(_MOST_KEPT, data.cells):
            parts = data.source.map(partial(_prepared, model))
            held = data.whole is not None or data.on_device
            self._parts = LocalSource.of(parts.results(itself)) if held else parts.keep()
            self._tiles: _Tiles = _kept_tiles
        else:
            self._parts, self._tiles = data.source, partial(_fresh_tiles, model)
        diagonal = self._parts.reduce(partial(_diagonal, self._tiles), add_each)
        sums, squares = (v / likelihood.weight for v in diagonal)
        self._centre = likelihood.intercept * sums[:-1] / sums[-1]
        check_magnitudes(self._centre.max(axis=1), (squares / sums[-1]).max(axis=1))
        variance = squares - self._centre * sums[:-1]
        self._variance = np.where(variance > 1e-12 * squares, variance, 0.0)
        self._level = likelihood.intercept / sums[-1]

    def step(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        """See `Curvature`."""
        ridge = np.append(penalty.l2, 0.0)[:, None]
        inverse = 1.0 / np.where(self._variance > 0, self._variance + ridge[:-1], np.inf)

        def multiply(direction: Floats) -> Floats:
            product = self._parts.reduce(partial(_product, self._tiles, direction))
            return product / self._likelihood.weight + ridge * direction

        scale, residual = partial(self._scaled, inverse), -gradient - ridge * coef
        step, gained = np.zeros_like(coef), 0.0
        for count, (step, gain) in enumerate(
            conjugate_gradients(multiply, scale, residual, None), 1
        ):
            gained += float(gain)
            # Nash's rule: what is left to gain is about the last gain, times the steps so far.
            share = min(0.1, gained**0.5) if accuracy else _EXACT
            if count * gain <= max(accuracy**2, share * gained):
                return step
            if count >= self._most_products:
                raise TooSlowError
        return step

    def _scaled(self, inverse: Floats, residual: Floats) -> Floats:
        """The step if the centred columns were uncorrelated."""
        slopes = inverse * (residual[:-1] - self._centre * residual[-1])
        level = self._level * residual[-1] - np.einsum("jk,jk->k", self._centre, slopes)
        step = np.vstack([slopes, level])
        return step if step.shape[1] == 1 else step - step.mean(axis=1, keepdims=True)


class CoordinateDescent:
    """A weighted lasso for each output in turn, for a penalty with an L1 part, on gathered rows."""

    def __init__(self, likelihood: Likelihood, coef: Floats, rows: Rows) -> None:
        self._likelihood, self._rows = likelihood, rows.about(likelihood.origin)
        self._steering = likelihood.at(coef).steering(rows)

    def step(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        """See `Curvature`. The gradient is taken from the rows."""
        from lineal.solvers.lasso.lasso_path import path_from_rows

        likelihood, rows, k = self._likelihood, self._rows, coef.shape[1]
        z = likelihood.at(coef).linear(rows)
        slopes = likelihood.family.evaluate(z, rows.y)[1]
        curvature = np.maximum(_own_curvature(self._steering), 1e-12)
        target, moved, first = coef.copy(), np.zeros_like(z), None
        for _ in range(_MOST_CYCLES if k > 1 else 1):
            before = moved.copy()
            # Each row's mean move under its probabilities, which couples the outputs.
            mean_move = np.vecdot(self._steering, moved)
            for at in range(k):
                slope = slopes[:, at] + self._steering[:, at] * (moved[:, at] - mean_move)
                response = z[:, at] + moved[:, at] - slope / curvature[:, at]
                weights = rows.weighted(curvature[:, at])
                found = path_from_rows(
                    replace(rows, y=response[:, None], weights=weights).less_offset(),
                    penalty,
                    likelihood.intercept,
                    np.array([likelihood.weight / weights.sum()]),
                    min(accuracy, 1e-2) / 100,
                    target[:-1, [at]],
                )
                target[:, at] = np.append(found.coef, found.intercept)
                moved[:, at] = (
                    rows.linear_predictor(found.coef[0], found.intercept[0])[:, 0] - z[:, at]
                )
                mean_move += self._steering[:, at] * (moved[:, at] - before[:, at])
            change = np.sum(curvature * (moved - before) ** 2)
            first = change if first is None else first
            if change <= 1e-3 * first:
                break
        return target - coef


def _prepared(model: Predictor, rows: Rows) -> Rows:
    """The rows about the origin, with the family's steering in the place of y."""
    return replace(rows.about(model.origin), y=model.steering(rows), offset=None, gaps=None)


def _kept_tiles(prepared: Rows) -> Iterator[Rows]:
    return prepared.tiles(4 * prepared.X.tile_rows)


def _fresh_tiles(model: Predictor, rows: Rows) -> Iterator[Rows]:
    for tile in model.tiles(rows):
        steering = model.family.steering(model.linear(tile), tile.y)
        yield replace(tile, y=steering, offset=None, gaps=None)


def _own_curvature(steering: Array) -> Array:
    return steering if steering.shape[1] == 1 else steering * abs(1.0 - steering) + 1e-100


def _times_curvature(steering: Array, change: Array) -> Array:
    product = steering * change
    if steering.shape[1] > 1:
        product -= steering * namespace(product).sum(product, axis=1, keepdims=True)
    return product


def _product(tiles: _Tiles, direction: Floats, rows: Rows) -> Floats:
    total: Any = 0.0
    for tile in tiles(rows):
        change = tile.linear_predictor(direction[:-1], direction[-1])
        total += transposed(tile, _times_curvature(tile.y, change))
    return total


def _diagonal(tiles: _Tiles, rows: Rows) -> tuple[Floats, Floats]:
    sums: Any = 0.0
    squares: Any = 0.0
    with np.errstate(all="ignore"):
        for tile in tiles(rows):
            curvature = _own_curvature(tile.y)
            sums += transposed(tile, curvature)
            squares += transposed(replace(tile, X=tile.X.squared()), curvature)[:-1]
    return sums, squares
