"""Covariances that allow for unequal variance or clusters, by the conventions of R's sandwich."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lineal.data import (
    Array,
    Dataset,
    Floats,
    Indices,
    Rows,
    add_each,
    as_dense,
    beside,
    namespace,
    stacked,
    to_host,
)
from lineal.errors import DataError
from lineal.inference.covariance import NEGLIGIBLE, Covariance, pairs, symmetric
from lineal.inference.uncertainty import PINNED
from lineal.solvers.result import Fit

# Cluster codes, and for each output a row of summed gradients for each code: dense or sparse.
_ClusterSums = tuple[Indices, list[Any]]


def sandwich(data: Dataset, fit: Fit, classical: Covariance, se: str) -> Covariance:
    """One pass. `fit` is bare, and has the only target of `data`."""
    if data.n <= classical.parameters or not classical.scale > 0:
        return classical
    robust, bread = _MIDDLES[se](data, fit, classical), classical.inner
    assert robust.inner is not None
    return robust if bread is None else replace(robust, inner=bread @ robust.inner @ bread)


def _by_row(
    power: float, corrected: bool, data: Dataset, fit: Fit, classical: Covariance
) -> Covariance:
    """Residuals are divided by this power of one less the leverage."""
    middle, pinned = data.reduce(partial(_row_products, fit, classical, power), add_each)
    middle *= data.n / (data.n - classical.parameters) if corrected else 1.0
    unmeasured = pinned > 1e3 * NEGLIGIBLE * classical.whitening.about_zero().diagonal()
    return replace(classical, inner=middle, unmeasured=unmeasured)


def _by_cluster(data: Dataset, fit: Fit, classical: Covariance) -> Covariance:
    codes, sums = data.reduce(partial(_cluster_sums, fit, classical), _merge_clusters)
    if (clusters := len(codes)) < 2:
        raise DataError("Clustered errors need two clusters or more, and all rows are in one.")
    correction = clusters / (clusters - 1) * (data.n - 1) / (data.n - classical.parameters)
    middle = _cluster_products(classical, sums) * correction
    return replace(classical, inner=middle, df=clusters - 1, clusters=clusters)


# Each kind gives the classical covariance with the sandwich's middle as its `inner`: the products
# of the rows' gradients, in the whitening's coordinates and in units of the scale.
_MIDDLES: dict[str, Callable[[Dataset, Fit, Covariance], Covariance]] = {
    "HC0": partial(_by_row, 0.0, False),
    "HC1": partial(_by_row, 0.0, True),
    "HC2": partial(_by_row, 0.5, False),
    "HC3": partial(_by_row, 1.0, False),
    "cluster": _by_cluster,
}


def _gradients(fit: Fit, classical: Covariance, rows: Rows) -> tuple[Array, Array]:
    """The linear predictor, and each row's weighted gradient in it, in units of the scale."""
    z = fit.linear_predictor(rows)
    gradient = fit.family.evaluate(z, rows.y)[1]
    return z, rows.weighted(gradient[:, -classical.outputs :] / classical.scale)


def _row_products(
    fit: Fit, classical: Covariance, power: float, rows: Rows
) -> tuple[Floats, Floats]:
    """The middle, and the variance that each term owes to rows whose leverage is one.

    Such a row has no residual, so it says nothing of its own variance: 0/0 under HC2 and HC3.
    """
    white, (z, gradients) = classical.whitening, _gradients(fit, classical, rows)
    xp, pinned = namespace(z), np.zeros(len(white.root))
    if power and fit.family.coupled:
        gradients = beside(_inflate_by_class(fit, classical, power, rows, to_host(z)), z)
    elif power:
        weights = rows.weighted(fit.family.curvature(z)[:, 0])
        free = 1.0 - weights * white.quadratic(rows.X)
        gradients /= xp.where(free > PINNED, free, xp.inf)[:, None] ** power
        (at,) = xp.nonzero(free <= PINNED)
        if at.shape[0]:
            products = white.products(rows.X.take(at), xp.take(weights, at))
            pinned = white.about_zero().diagonal(products)
    blocks = {
        (i, j): white.products(rows.X, gradients[:, i] * gradients[:, j])
        for i, j in pairs(classical.outputs)
    }
    return symmetric(blocks), pinned


def _inflate_by_class(
    fit: Fit, classical: Covariance, power: float, rows: Rows, z: Floats
) -> Floats:
    """A multinomial row's leverage is a matrix H: its Pearson residuals get (I − H)^−power."""
    assert classical.inner is not None
    outputs, weights = classical.outputs, rows.host_weights
    variance = np.empty((len(z), outputs, outputs))
    for i, j in pairs(outputs):
        inner = (
            classical.block(classical.inner, i, j) + classical.block(classical.inner, j, i)
        ) / 2
        variance[:, i, j] = variance[:, j, i] = to_host(
            classical.whitening.quadratic(rows.X, inner)
        )
    chance = np.maximum(fit.family.mean(z), 1e-300)
    scale = np.sqrt(chance if weights is None else chance * weights[:, None])
    # root·rootᵀ is the row's curvature, and root·pearson its gradient.
    root = (np.eye(fit.family.outputs)[1:] - chance[:, 1:, None]) * scale[:, None, :]
    pearson = scale * (1.0 - (to_host(rows.y) == np.arange(fit.family.outputs)) / chance)
    leverage, axes = np.linalg.eigh(root.mT @ variance @ root)
    along = np.einsum("nij,ni->nj", axes, pearson) / np.maximum(1.0 - leverage, PINNED) ** power
    return np.einsum("nij,nj->ni", root @ axes, along)


def _cluster_sums(fit: Fit, classical: Covariance, rows: Rows) -> _ClusterSums:
    if rows.clusters is None:
        raise DataError("Clustered errors need a column of clusters: use lineal.fit(cluster=...).")
    gradients = to_host(_gradients(fit, classical, rows)[1])
    X = rows.X.minus(classical.whitening.origin).matrix()
    codes, adder = _adder(to_host(rows.clusters))
    sums = [stacked([(adder * u) @ X, (adder @ u)[:, None]], axis=1) for u in gradients.T]
    return codes, sums


def _merge_clusters(left: _ClusterSums, right: _ClusterSums) -> _ClusterSums:
    codes, adder = _adder(np.concatenate([left[0], right[0]]))
    return codes, [adder @ stacked([*both], axis=0) for both in zip(left[1], right[1], strict=True)]


def _adder(codes: Indices) -> tuple[Indices, Any]:
    """The distinct codes, and the matrix that adds up the rows of each."""
    from scipy.sparse import csc_array

    distinct, at = np.unique(codes, return_inverse=True)
    return distinct, csc_array((np.ones(len(at)), at, np.arange(len(at) + 1))).tocsr()


def _cluster_products(classical: Covariance, sums: list[Any]) -> Floats:
    white, clusters = classical.whitening, sums[0].shape[0]
    if white.ill_conditioned or clusters <= white.rank:
        scores = np.vstack([white.project(as_dense(matrix).T) for matrix in sums])
        return scores @ scores.T
    return symmetric(
        {
            (i, j): white.project(white.project(as_dense(sums[j].T @ sums[i])).T)
            for i, j in pairs(len(sums))
        }
    )
