"""Robust covariances: which kinds there are, and those of R's sandwich for unequal variance."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lineal.data import Dataset, Floats, Rows, add_each, beside, namespace, to_host
from lineal.inference.clustered import ByCluster, without_negative_variances
from lineal.inference.covariance import NEGLIGIBLE, Covariance, pairs
from lineal.inference.middle import Middle, gradient_products, row_gradients
from lineal.inference.newey_west import NeweyWest
from lineal.inference.uncertainty import PINNED
from lineal.solvers.result import Fit
from lineal.solvers.whitening import Arrow


@dataclass(frozen=True)
class ByRow(Middle):
    """Residuals are divided by this power of one less the leverage."""

    power: float = 0.0
    corrected: bool = False

    def measure(self, data: Dataset, fit: Fit, classical: Covariance) -> Covariance:
        middle, pinned = data.reduce(partial(_row_products, fit, classical, self.power), add_each)
        middle *= 1 / (1 - self.corrected * classical.parameters / data.observations)
        unmeasured = pinned > 1e3 * NEGLIGIBLE * classical.whitening.about_zero().diagonal()
        return replace(classical.around(middle), unmeasured=unmeasured)


def middle_of(se: str, lags: int | None = None) -> Middle | None:
    """Classical errors have none."""
    return {
        "classical": None,
        "HC0": ByRow(),
        "HC1": ByRow(corrected=True),
        "HC2": ByRow(0.5),
        "HC3": ByRow(1.0),
        "HAC": NeweyWest(lags),
        "cluster": ByCluster(),
    }[se]


def sandwich(data: Dataset, fit: Fit, classical: Covariance, middle: Middle) -> Covariance:
    """`fit` has the only target of `data`."""
    has_room = classical.coefficients and data.observations > classical.parameters
    if not (has_room and classical.scale > 0):
        return classical
    robust, bread = middle.measure(data, fit.bare(), classical), classical.inner
    if fit.firth:
        added = data.reduce(partial(_firths_products, fit.bare(), classical, bool(robust.arrow)))
        robust = robust.around(added + (robust.arrow or robust.inner))
    if bread is not None:
        assert robust.inner is not None
        robust = replace(robust, inner=bread @ robust.inner @ bread)
    return without_negative_variances(robust) if len(robust.ways) > 1 else robust


def _firths_products(fit: Fit, classical: Covariance, as_arrow: bool, rows: Rows) -> Any:
    """Of the rows that Firth's method adds: half of each row's leverage in either class.

    Separated rows have next to no residuals, so without these their terms would look certain.
    """
    white, curvature = classical.whitening, fit.family.curvature(fit.linear_predictor(rows))[:, 0]
    leverage = rows.weighted(curvature) * white.quadratic(rows.X)
    return (white.arrow if as_arrow else white.products)(rows.X, leverage * (0.5 - curvature))


def _row_products(
    fit: Fit, classical: Covariance, power: float, rows: Rows
) -> tuple[Floats | Arrow, Floats]:
    """The middle, and the variance that each term owes to rows whose leverage is one.

    Such a row has no residual, so it says nothing of its own variance: 0/0 under HC2 and HC3.
    """
    white, (z, gradients) = classical.whitening, row_gradients(fit, classical, rows)
    xp, pinned = namespace(z), np.zeros(len(white.root))
    copies = 1 if rows.frequency is None else rows.frequency
    if power and fit.family.coupled:
        inflated = _inflate_by_class(fit, classical, power, rows, to_host(z))
        gradients = beside(inflated * np.reshape(copies, (-1, 1)), z)
    elif power:
        weights = rows.weighted(fit.family.curvature(z)[:, 0])
        free = 1.0 - weights / copies * white.quadratic(rows.X)
        gradients /= xp.where(free > PINNED, free, xp.inf)[:, None] ** power
        (at,) = xp.nonzero(free <= PINNED)
        if at.shape[0]:
            summing = white.arrow if classical.compact else white.products
            products = summing(rows.X.take(at), xp.take(weights, at))
            pinned = white.about_zero().diagonal(products)
    if rows.frequency is not None:  # each copy's gradient is squared by itself
        gradients /= np.sqrt(rows.frequency)[:, None]
    if classical.compact:
        return white.arrow(rows.X, gradients[:, 0] ** 2), pinned
    return gradient_products(classical, rows, gradients), pinned


def _inflate_by_class(
    fit: Fit, classical: Covariance, power: float, rows: Rows, z: Floats
) -> Floats:
    """A multinomial row's leverage is a matrix H: its Pearson residuals get (I − H)^−power."""
    assert classical.inner is not None
    outputs, weights = classical.outputs, rows.own_weights
    variance = np.empty((len(z), outputs, outputs))
    for i, j in pairs(outputs):
        inner = (
            classical.block(classical.inner, i, j) + classical.block(classical.inner, j, i)
        ) / 2
        variance[:, i, j] = variance[:, j, i] = to_host(
            classical.whitening.quadratic(rows.X, inner)
        )
    chance = np.maximum(fit.family.mean(z), 1e-300)
    scale = np.sqrt(chance * weights[:, None])
    # root·rootᵀ is the row's curvature, and root·pearson its gradient.
    root = (np.eye(fit.family.outputs)[1:] - chance[:, 1:, None]) * scale[:, None, :]
    pearson = scale * (1.0 - (to_host(rows.y) == np.arange(fit.family.outputs)) / chance)
    leverage, axes = np.linalg.eigh(root.mT @ variance @ root)
    along = np.einsum("nij,ni->nj", axes, pearson) / np.maximum(1.0 - leverage, PINNED) ** power
    return np.einsum("nij,nj->ni", root @ axes, along)
