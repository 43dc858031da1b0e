"""Covariances that allow for unequal variance or clusters, by the conventions of R's sandwich."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lineal.data.arrays import Array, Floats, Indices, beside, namespace, to_host
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.data.sources import add_each
from lineal.errors import DataError
from lineal.families.losses import log_loss_for, loss_for
from lineal.inference.covariance import NEGLIGIBLE, Covariance, pairs, symmetric
from lineal.inference.uncertainty import PINNED
from lineal.scoring.tallies import host_weights, linear_predictor
from lineal.solvers.result import Fit

# Residuals are divided by this power of one less the leverage.
_POWERS = {"HC2": 0.5, "HC3": 1.0}

# Cluster codes, and for each output a row of summed gradients for each code: dense or sparse.
_ClusterSums = tuple[Indices, list[Any]]


def sandwich(data: Dataset, fit: Fit, classical: Covariance, se: str) -> Covariance:
    """One pass. `fit` is bare, and has the only target of `data`."""
    n, spare = data.n, data.n - classical.parameters
    if spare < 1 or not classical.scale > 0:
        return classical
    if se == "cluster":
        codes, sums = data.reduce(partial(_cluster_sums, fit, classical), _merge_clusters)
        clusters = len(codes)
        if clusters < 2:
            raise DataError("Clustered errors need two clusters or more, and all rows are in one.")
        meat = _cluster_products(classical, sums) * (clusters / (clusters - 1) * (n - 1) / spare)
        robust = replace(classical, df=clusters - 1, clusters=clusters)
    else:
        meat, pinned = data.reduce(partial(_row_products, fit, classical, se), add_each)
        meat *= n / spare if se == "HC1" else 1.0
        share = pinned > 1e3 * NEGLIGIBLE * classical.whitening.about_zero().diagonal()
        robust = replace(classical, unmeasured=share)
    bread = classical.inner
    return replace(robust, inner=meat if bread is None else bread @ meat @ bread)


def _gradients(fit: Fit, classical: Covariance, rows: Rows) -> tuple[Array, Array]:
    """The linear predictor, and each row's weighted gradient in it, in units of the scale."""
    z = linear_predictor(rows.X, fit)
    gradient = loss_for(fit.classes).gradient(z, rows.y) if fit.classes else z - rows.y
    return z, rows.weighted(gradient[:, -classical.outputs :] / classical.scale)


def _row_products(fit: Fit, classical: Covariance, se: str, rows: Rows) -> tuple[Floats, Floats]:
    """The meat, and the variance that each term owes to rows whose leverage is one.

    Such a row has no residual, so it says nothing of its own variance: 0/0 under HC2 and HC3.
    """
    white, (z, gradients) = classical.whitening, _gradients(fit, classical, rows)
    xp, pinned = namespace(z), np.zeros(len(white.root))
    if se in _POWERS and classical.outputs > 1:
        gradients = beside(_inflate_by_class(fit, classical, _POWERS[se], rows, to_host(z)), z)
    elif se in _POWERS:
        weights = rows.weighted(loss_for(fit.classes).curvature(z)[:, 0])
        free = 1.0 - weights * white.quadratic(rows.X)
        gradients /= xp.where(free > PINNED, free, xp.inf)[:, None] ** _POWERS[se]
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
    outputs, weights = classical.outputs, host_weights(rows)
    variance = np.empty((len(z), outputs, outputs))
    for i, j in pairs(outputs):
        inner = (
            classical.block(classical.inner, i, j) + classical.block(classical.inner, j, i)
        ) / 2
        variance[:, i, j] = variance[:, j, i] = to_host(
            classical.whitening.quadratic(rows.X, inner)
        )
    chance = np.maximum(log_loss_for(fit.classes).probabilities(z), 1e-300)
    scale = np.sqrt(chance if weights is None else chance * weights[:, None])
    # root·rootᵀ is the row's curvature, and root·pearson its gradient.
    root = (np.eye(fit.classes)[1:] - chance[:, 1:, None]) * scale[:, None, :]
    pearson = scale * (1.0 - (to_host(rows.y) == np.arange(fit.classes)) / chance)
    leverage, axes = np.linalg.eigh(root.mT @ variance @ root)
    along = np.einsum("nij,ni->nj", axes, pearson) / np.maximum(1.0 - leverage, PINNED) ** power
    return np.einsum("nij,nj->ni", root @ axes, along)


def _cluster_sums(fit: Fit, classical: Covariance, rows: Rows) -> _ClusterSums:
    if rows.clusters is None:
        raise DataError("Clustered errors need a column of clusters: use lineal.fit(cluster=...).")
    gradients = to_host(_gradients(fit, classical, rows)[1])
    X = rows.X.minus(classical.whitening.origin).matrix()
    codes, adder = _adder(to_host(rows.clusters))
    sums = [_join([(adder * u) @ X, (adder @ u)[:, None]], axis=1) for u in gradients.T]
    return codes, sums


def _merge_clusters(left: _ClusterSums, right: _ClusterSums) -> _ClusterSums:
    codes, adder = _adder(np.concatenate([left[0], right[0]]))
    return codes, [adder @ _join([*both], axis=0) for both in zip(left[1], right[1], strict=True)]


def _adder(codes: Indices) -> tuple[Indices, Any]:
    """The distinct codes, and the matrix that adds up the rows of each."""
    from scipy.sparse import csc_array

    distinct, at = np.unique(codes, return_inverse=True)
    return distinct, csc_array((np.ones(len(at)), at, np.arange(len(at) + 1))).tocsr()


def _join(matrices: list[Any], axis: int) -> Any:
    from scipy import sparse

    if not any(map(sparse.issparse, matrices)):
        return np.concatenate(matrices, axis)
    return (sparse.hstack if axis else sparse.vstack)([*map(sparse.csr_array, matrices)], "csr")


def _cluster_products(classical: Covariance, sums: list[Any]) -> Floats:
    white, clusters = classical.whitening, sums[0].shape[0]
    if white.ill_conditioned or clusters <= white.rank:
        scores = np.vstack([white.project(_dense(matrix).T) for matrix in sums])
        return scores @ scores.T
    return symmetric(
        {
            (i, j): white.project(white.project(_dense(sums[j].T @ sums[i])).T)
            for i, j in pairs(len(sums))
        }
    )


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
