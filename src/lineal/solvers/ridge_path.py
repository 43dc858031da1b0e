"""Ridge at many alphas from one eigendecomposition, and its exact leave-one-out residuals.

Each alpha weighs Σ l2·w² against rᵀWr, the summed loss.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any, Self

import numpy as np

from lineal.data.arrays import EPS, Array, Floats, beside, namespace
from lineal.data.column_moments import ColumnMoments
from lineal.data.dataset import Dataset
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.solvers.factorisation import factorise, far_origin
from lineal.solvers.result import Path

# From some rows and their residuals (targets × rows × alphas), a result that can be added.
Digest = Callable[[Rows, Array], Any]

_TILE_ROWS, _CONDITION = 512, 1e4
# A column whose squares are this many times the small columns' total would round theirs away.
_SWAMPING, _MOST_SWAMPING = 1e4, 256


class TallRidge:
    """Finds `vectors` that make XᵀWX + alpha·L diagonal at every alpha.

    They come from the basis at a middle alpha, so no column's unit costs another any digits.
    """

    def __init__(
        self, data: Dataset, moments: Moments, l2: Floats, intercept: bool, alphas: Floats
    ) -> None:
        self.data, self.moments, self.intercept, self.alphas = data, moments, intercept, alphas
        middle = np.exp(np.log(alphas[alphas > 0]).mean()) if alphas.any() else 1.0
        root = factorise(data, moments, intercept, middle * l2).root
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
    """Finds `vectors` that make the products of the rows diagonal.

    The intercept, free columns and any that would swamp those products are `loose`: at each alpha
    they are fitted by least squares, weighted by the inverse of the products plus alpha.
    """

    def __init__(self, rows: Rows, columns: ColumnMoments, l2: Floats, intercept: bool) -> None:
        n, p = rows.X.shape
        self.rows, self.l2, self.centre = rows, l2, columns.mean * intercept
        spread = np.sqrt(columns.variance + (columns.mean - self.centre) ** 2)[:p]
        self.roots = np.ones((n, 1)) if rows.weights is None else np.sqrt(rows.weights)[:, None]
        origin = far_origin(self.centre[:p], spread)
        X = rows.X.minus(origin).matrix()
        self.unit = (spread > 0) / np.sqrt(np.where(l2 > 0, l2, np.inf))
        sizes = (spread * self.unit) ** 2
        swamping = sizes > _SWAMPING * np.sort(sizes)[: p - min(n, _MOST_SWAMPING)].sum()
        self.loose = np.flatnonzero(swamping | ((l2 == 0) & (spread > 0)))
        self.unit[self.loose] = 0.0
        self.A = X if rows.weights is None else X * self.roots
        self.A = self.A if (self.unit == 1).all() else self.A * self.unit
        self.values, self.vectors = np.linalg.eigh(_dense(self.A @ self.A.T))
        self.rounding = n * EPS * (self.values[-1] or 1.0)
        self.spanned = self.values > self.rounding
        Z = _dense(X[:, self.loose]) - (self.centre[:p] - origin)[self.loose]
        self.Z = self.vectors.T @ (self.roots * np.hstack([Z, np.ones((n, int(intercept)))]))
        self.own_penalty = np.diag(np.append(l2[self.loose], np.zeros(int(intercept))))
        self.target = self.vectors.T @ (self.roots * (rows.y - self.centre[p:]))

    def is_exact(self, alpha: float) -> bool:
        """Whether the fit at this alpha is as accurate as a solve of its own would be."""
        low, high = self.values[[0, -1]] * self.spanned[[0, -1]] + alpha
        return not len(self.loose) and high < _CONDITION * low

    def at(self, alphas: Floats) -> Self:
        """Solve for these alphas. A grid that grows needs no new decomposition."""
        self.alphas, floored = alphas, np.where(alphas, alphas, self.rounding)
        # Alphas × vectors.
        self.shrink = 1 / (self.values * self.spanned + floored[:, None])
        self.weighted = self.shrink[:, :, None] * self.Z
        self.inverse = _pseudo_inverse(self.Z.T @ self.weighted + self.own_penalty)
        self.loose_coef = self.inverse @ (self.weighted.mT @ self.target)
        # Alphas × vectors × targets.
        self.dual = self.shrink[:, :, None] * (self.target - self.Z @ self.loose_coef)
        return self

    def path(self) -> Path:
        """The fit at each alpha."""
        dual = np.tensordot(self.vectors * self.spanned, self.dual, (1, 1))
        coef = (self.A.T @ dual.reshape(len(dual), -1)).reshape(-1, *dual.shape[1:])
        coef *= self.unit[:, None, None]
        coef[self.loose] = self.loose_coef[:, : len(self.loose)].transpose(1, 0, 2)
        return _path(self.alphas, coef, self.centre)

    def leave_one_out(self, digest: Digest) -> Any:
        """The digest of each row's residual under the fit that left it out."""
        loose = np.tensordot(self.weighted, self.vectors, (1, 1))
        own = self.shrink @ (self.vectors**2).T - (loose * (self.inverse @ loose)).sum(axis=1)
        dual = np.tensordot(self.vectors, self.dual, (1, 1)).transpose(2, 0, 1)
        return digest(self.rows, dual * _inverse(self.roots * own.T, 0.0))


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


def _pseudo_inverse(matrices: Floats) -> Floats:
    """Of each symmetric matrix, with its rank decided on a unit diagonal."""
    unit = 1 / np.sqrt(matrices.diagonal(axis1=1, axis2=2))
    units = unit[:, :, None] * unit[:, None, :]
    return np.linalg.pinv(matrices * units, hermitian=True) * units


def _path(alphas: Floats, coef: Floats, centre: Floats) -> Path:
    """From coefficients as columns × alphas × targets."""
    p = len(coef)
    return Path(alphas, coef.transpose(1, 0, 2), centre[p:] - np.tensordot(centre[:p], coef, 1))


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
