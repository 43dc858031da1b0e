"""The squared errors and gradients of linear fits, from moments or from the rows."""

import numpy as np

from lineal.data import (
    TILE_CELLS,
    Array,
    Block,
    Dataset,
    Floats,
    Moments,
    Rows,
    beside,
    check_magnitudes,
    namespace,
)
from lineal.data.blocks import matrix_product


def squares_from_moments(moments: Moments, coef: Floats, intercept: Floats) -> Floats:
    """rᵀWr, fits × targets, for `coef` as fits × columns × targets."""
    p, products, mean = moments.p, moments.centred, moments.mean
    by_row = coef.transpose(0, 2, 1)
    explained = matrix_product(by_row.reshape(-1, p), products[:, :p], p * coef.size)
    neg_gradient = 2 * products[:, p:].T - explained.reshape(by_row.shape)
    about_mean = np.maximum(moments.centred_squares[p:] - (by_row * neg_gradient).sum(axis=2), 0.0)
    return about_mean + moments.weight * (mean[p:] - by_row @ mean[:p] - intercept) ** 2


def squares_from_rows(coef: Floats, intercept: Floats, rows: Rows) -> Floats:
    """The same for one part."""
    (used,), xp = np.nonzero(coef.any(axis=(0, 2))), namespace(rows.y)
    by_column, total = np.ascontiguousarray(coef.transpose(1, 0, 2)[used]), np.zeros_like(intercept)
    for tile in rows.tiles(max(16 * TILE_CELLS // intercept.size, 64)):
        tile = tile if len(used) == coef.shape[1] else tile.on_columns(used)
        residuals = residuals_of(by_column.transpose(1, 0, 2), intercept, tile)
        total += tile.total(xp.reshape(residuals**2, (len(tile), -1))).reshape(intercept.shape)
    return total


def residuals_of(coef: Floats, intercept: Floats, rows: Rows) -> Array:
    """Rows × fits × targets."""
    fitted = rows.X.dot(coef.transpose(1, 0, 2).reshape(coef.shape[1], intercept.size))
    fitted = namespace(fitted).reshape(fitted, (len(rows), *intercept.shape))
    return rows.y[:, None, :] - (fitted + beside(intercept, fitted))


def neg_gradient_from_moments(
    moments: Moments, intercept: bool, coef: Floats
) -> tuple[Floats, Floats]:
    """XᵀWr / ΣW and the mean squared residual, with the intercept at its best."""
    p, (_, products, totals) = moments.p, moments.about(intercept)
    neg_gradient = products[:p, p:] - products[:p, :p] @ coef
    squares = totals[p:] - (coef * (products[:p, p:] + neg_gradient)).sum(axis=0)
    return neg_gradient / moments.weight, np.maximum(squares, 0.0) / moments.weight


def neg_gradient_from_rows(
    rows: Rows, intercept: bool, coef: Floats | None = None
) -> tuple[Floats, Floats]:
    """The same for rows in memory; by default at zero. A cell that is not finite shows in it."""
    with np.errstate(all="ignore"):
        residual = rows.y
        if coef is not None and coef.any():
            X, used = rows.X.in_use(coef)
            residual = residual - X.dot(used)
        weights, _, residual = centred(residual, rows.weights, intercept)
        weighted = weights[:, None] * residual
        products, squares = _transposed(rows.X, weighted), np.einsum("ik,ik->k", weighted, residual)
        check_magnitudes(
            np.abs(products).max(axis=0) / np.sqrt(np.where(squares, squares, 1)), squares
        )
    return products, squares


def _transposed(X: Block, values: Floats) -> Floats:
    """Large tall data uses lineal's threads, since BLAS's would spin into the next pass."""
    if X.compiled and not X.sparse and X.shape[0] > X.shape[1]:
        product = np.errstate(all="ignore")(lambda part: part.X.tdot(part.y))
        return Dataset.of(Rows(X, values)).reduce(product)
    return X.tdot(values)


def centred(y: Floats, weights: Floats | None, intercept: bool) -> tuple[Floats, Floats, Floats]:
    """Weights that sum to 1, each target's centre (zero without an intercept), and y about it."""
    weights = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    if not intercept:
        return weights, np.zeros(y.shape[1]), y
    origin = y[weights.argmax()]
    shift = weights @ (y - origin)
    return weights, origin + shift, y - origin - shift
