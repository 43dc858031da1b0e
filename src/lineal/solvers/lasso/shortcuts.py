"""Tall lassos whose cross-products would cost many passes: form fewer of them, or rougher ones.

Either way the exact gradient of every column has the last word. None means that it refused.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from lineal.data.arrays import Floats
from lineal.data.blocks import DenseBlock
from lineal.data.dataset import Dataset
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource
from lineal.data.threads import one_blas_thread
from lineal.errors import NotFiniteError
from lineal.solvers.lasso.exact_signs import moments_of
from lineal.solvers.lasso.lasso_path import path_from_moments
from lineal.solvers.lasso.quadratic import minimise_quadratic
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Path

# Beyond this share of the columns, gathering some costs as much as multiplying all.
_FEW = 0.4
# A column with this share of the gradient that it needs may well enter when others do.
_NEAR = 0.6
# Single precision serves where each column keeps this share of its variance to itself, and where
# the exact gradient would move the standardised coefficients by no more than this.
_APART, _MOST_MOVE = 1e-2, 1e-6
_PARTS, _TILE_ROWS = 4, 2048


@one_blas_thread()
def fit_on_few(
    neg_gradient_at: Callable[[Floats], tuple[Floats, Floats]],
    data: Dataset,
    penalty: Penalty,
    intercept: bool,
    alphas: Floats,
    tolerance: float,
) -> Path | None:
    """One alpha, from the moments of the columns with the strongest gradient."""
    coef = np.zeros((1, data.p, data.targets))
    entry = penalty.entry(neg_gradient_at(coef[0])[0])
    if np.quantile(entry, 0.2, method="lower") > alphas[0]:  # nearly every column is drawn in
        return None
    wanted = entry >= min(max(alphas[0], np.quantile(entry, 0.8, method="lower")), entry.max())
    grown = False
    while np.count_nonzero(wanted) < _FEW * data.p:
        (columns,) = np.nonzero(wanted)
        moments = moments_of(data, None, columns, 0)
        path = path_from_moments(moments, penalty.take(columns), intercept, alphas, tolerance)
        coef[:], coef[:, columns] = 0.0, path.coef
        entry = penalty.entry(neg_gradient_at(coef[0])[0])
        if not (entry[~wanted] > alphas[0]).any():
            return replace(path, coef=coef)
        # Near misses come along, to spare a round; the first time, those far from it leave.
        wanted = (entry > _NEAR * alphas[0]) | (wanted & grown)
        grown = True
    return None


@one_blas_thread()
def path_in_single(
    data: Dataset, penalty: Penalty, intercept: bool, alphas: Floats, tolerance: float
) -> Path | None:
    """A path from float32 cross-products, which take half the time.

    Their error grows with the coefficients, so it is measured at the last alpha.
    """
    try:
        # Fewer parts than usual, since merging them costs more than float32 products can hide.
        moments = LocalSource.of(data.collect().tiles(data.n // _PARTS + 1)).reduce(_rough_moments)
        centre, products = moments.about(intercept)
        gram = products[:-1, :-1] / moments.weight
        norms = np.sqrt(gram.diagonal())
        kept = np.ix_(norms > 0, norms > 0)
        own = np.linalg.cholesky(gram[kept]).diagonal() / norms[norms > 0]
    except (NotFiniteError, np.linalg.LinAlgError):
        return None
    if not len(own) or own.min() ** 2 < _APART:
        return None
    path = path_from_moments(moments, penalty, intercept, alphas, tolerance)
    coef, last = path.coef[-1], penalty * alphas[-1]
    sums = data.reduce(partial(_residual_sums, coef, path.intercept[-1])) / moments.weight
    neg_gradient = sums[:-1] - centre[:-1, None] * sums[-1]
    exact = minimise_quadratic(gram, (neg_gradient + gram @ coef)[:, 0], last, coef[:, 0])[0]
    size, violation = np.abs(norms * exact).max(), last.violation(coef, neg_gradient)[:, 0]
    if (
        np.abs(norms * (exact - coef[:, 0])).max() > _MOST_MOVE * size
        or violation[norms == 0].any()
    ):
        return None
    worst = (violation[norms > 0] / norms[norms > 0]).max() / (size or 1.0)
    return replace(path, optimality=max(path.optimality, float(worst)))


class _SingleBlock(DenseBlock):
    def cross(self, y: Floats, weights: Floats | None, origin: Floats) -> Floats:
        (n, p), width = self.shape, len(origin) + 1
        buffer = np.empty_like(self.values, np.float32, shape=(min(n, _TILE_ROWS), width))
        total = np.zeros((width, width))
        for start in range(0, n, _TILE_ROWS):
            rows, tile = slice(start, start + _TILE_ROWS), buffer[: n - start]
            np.subtract(self.values[rows], origin[:p], out=tile[:, :p])
            tile[:, p:-1], tile[:, -1] = y[rows] - origin[p:], 1.0
            if weights is not None:
                tile *= np.sqrt(weights[rows], dtype=np.float32)[:, None]
            total += tile.T @ tile
        return total


def _rough_moments(rows: Rows) -> Moments:
    assert isinstance(rows.X, DenseBlock)
    return Moments.of(replace(rows, X=_SingleBlock(rows.X.values)))


def _residual_sums(coef: Floats, level: Floats, rows: Rows) -> Floats:
    """[X 1]ᵀWr."""
    residual = rows.weighted(rows.y - rows.X.dot(coef) - level)
    return np.vstack([rows.X.tdot(residual), residual.sum()])
