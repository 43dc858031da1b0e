"""Ridge at many alphas from one eigendecomposition, and its exact leave-one-out residuals.

Each alpha weighs Σ l2·w² against rᵀWr, the summed loss.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from scipy import linalg

from lineal.data.arrays import EPS, Array, Floats, beside, namespace
from lineal.data.columns import Columns
from lineal.data.dataset import Dataset
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.solvers.basis import far_origin, find_basis
from lineal.solvers.result import Path

# From some rows and their residuals (targets × rows × alphas), a result that can be added.
Digest = Callable[[Rows, Array], Any]

_TILE_ROWS = 512


class TallRidge:
    """Finds `vectors` that make XᵀWX + alpha·L diagonal at every alpha.

    They come from the basis at a middle alpha, so no column's unit costs another any digits.
    """

    def __init__(
        self, data: Dataset, moments: Moments, l2: Floats, intercept: bool, alphas: Floats
    ) -> None:
        self.data, self.moments, self.intercept, self.alphas = data, moments, intercept, alphas
        middle = np.exp(np.log(alphas[alphas > 0]).mean()) if alphas.any() else 1.0
        root = find_basis(data, moments, intercept, middle * l2).root
        penalised = root * np.sqrt(l2)[:, None]
        slopes, rotation = np.linalg.eigh(penalised.T @ penalised)
        self.vectors = root @ rotation
        self.shrink = _inverse(1 + np.outer(np.maximum(slopes, 0.0), alphas - middle), 1.0)
        self.centre, products = moments.about(intercept)
        along = self.vectors.T @ products[: data.p, data.p :]
        # Vectors × alphas × targets.
        self.coordinates = self.shrink[:, :, None] * along[:, None, :]

    def path(self) -> Path:
        """The fit at each alpha."""
        return _path(self.alphas, np.tensordot(self.vectors, self.coordinates, 1), self.centre)

    def leave_one_out(self, digest: Digest) -> Any:
        """One pass: the digest of each row's residual under the fit that left it out."""
        p, weight = self.data.p, self.moments.weight
        origin = far_origin(self.centre[:p], np.sqrt(self.moments.centred.diagonal()[:p] / weight))
        shift = (self.centre[:p] - origin) @ self.vectors
        state = self.vectors, self.shrink, self.coordinates, origin, shift, self.centre[p:]
        return self.data.reduce(partial(_left_out, *state, self.intercept / weight, digest))


class WideRidge:
    """Works on the products of the rows, less the directions that unpenalised columns take."""

    def __init__(
        self, rows: Rows, columns: Columns, l2: Floats, intercept: bool, alphas: Floats
    ) -> None:
        p, self.rows, self.alphas = len(l2), rows, alphas
        self.centre = columns.mean * intercept
        spread = np.sqrt(columns.variance + (columns.mean - self.centre) ** 2)[:p]
        roots = np.ones((len(rows), 1)) if rows.weights is None else np.sqrt(rows.weights)[:, None]
        origin = far_origin(self.centre[:p], spread)
        X = rows.X.minus(origin).matrix()
        self.unit = (spread > 0) / np.sqrt(np.where(l2 > 0, l2, np.inf))
        self.A = X if rows.weights is None else X * roots
        self.A = self.A if (self.unit == 1).all() else self.A * self.unit
        self.free = np.flatnonzero((l2 == 0) & (spread > 0))
        loose = np.hstack([roots[:, : int(intercept)], roots * _dense(X[:, self.free])])
        lengths = np.linalg.norm(loose, axis=0)
        self.loose_inverse = (np.linalg.pinv(loose / lengths) / lengths[:, None])[int(intercept) :]
        products, span = _dense(self.A @ self.A.T), linalg.orth(loose / lengths)
        products -= span @ (span.T @ products)
        products -= (products @ span) @ span.T
        # A negative eigenvalue sets the unpenalised directions apart from those of no variance.
        size = products.diagonal().max() or 1.0
        values, vectors = np.linalg.eigh(products - size * span @ span.T)
        values, self.vectors = values[span.shape[1] :], vectors[:, span.shape[1] :]
        values[values < len(rows) * EPS * size] = 0.0
        self.shrink = _inverse(values[:, None] + alphas, 0.0)
        self.spanned, self.roots, self.target = (
            values > 0,
            roots,
            roots * (rows.y - self.centre[p:]),
        )

    def path(self) -> Path:
        """The fit at each alpha."""
        dual = self._dual(self.shrink * self.spanned[:, None])
        scaled = self.A.T @ dual.reshape(len(dual), -1)
        coef = scaled * self.unit[:, None]
        if len(self.free):
            left = np.tile(self.target, len(self.alphas)) - self.A @ scaled
            coef[self.free] = self.loose_inverse @ left
        return _path(self.alphas, coef.reshape(-1, *dual.shape[1:]), self.centre)

    def leave_one_out(self, digest: Digest) -> Any:
        """The digest of each row's residual under the fit that left it out."""
        own = _inverse(self.roots * (self.vectors**2 @ self.shrink), 0.0)
        return digest(self.rows, self._dual(self.shrink).transpose(2, 0, 1) * own)

    def _dual(self, shrink: Floats) -> Floats:
        along = self.vectors.T @ self.target
        return np.tensordot(self.vectors, shrink[:, :, None] * along[:, None, :], 1)


def _left_out(
    vectors: Floats, shrink: Floats, coordinates: Floats, origin: Floats, shift: Floats,
    level: Floats, own_share: float, digest: Digest, rows: Rows,
) -> Any:  # fmt: skip
    """A left-out residual is the ordinary one over 1 − the row's leverage."""
    xp, coordinates = namespace(rows.y), coordinates.transpose(2, 0, 1).copy()
    shrink, coordinates, shift, level = (
        beside(v, rows.y) for v in (shrink, coordinates, shift, level)
    )

    def digests() -> Iterator[Any]:
        for tile in rows.tiles(_TILE_ROWS):
            rotated = tile.X.minus(origin).dot(vectors)
            rotated -= shift
            residuals = (tile.y - level).mT[:, :, None] - rotated @ coordinates
            rotated *= rotated
            residuals /= xp.clip(1 - tile.weighted(rotated @ shrink + own_share), min=EPS)
            yield digest(tile, residuals)

    return reduce(add, digests())


def _inverse(values: Floats, size: float) -> Floats:
    """Zero for what is only the rounding of numbers of this size, as in a pseudo-inverse."""
    return 1 / np.where(values > 64 * EPS * size, values, np.inf)


def _path(alphas: Floats, coef: Floats, centre: Floats) -> Path:
    """From coefficients as columns × alphas × targets."""
    p = len(coef)
    return Path(alphas, coef.transpose(1, 0, 2), centre[p:] - np.tensordot(centre[:p], coef, 1))


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
