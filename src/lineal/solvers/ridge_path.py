"""Ridge at many alphas from one eigendecomposition, and its exact leave-one-out residuals.

Each alpha weighs Σ l2·w² against rᵀWr, the summed loss.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any, Self

import numpy as np

from lineal.data import (
    EPS,
    Array,
    Centre,
    ColumnMoments,
    Dataset,
    Floats,
    Rows,
    beside,
    namespace,
    row_products,
)
from lineal.solvers.factorisation import factorise
from lineal.solvers.result import Path
from lineal.solvers.row_space import RowSpace

# From some rows and their residuals (targets × rows × alphas), a result that can be added.
Digest = Callable[[Rows, Array], Any]

_TILE_ROWS = 512
# Up to this condition number, eigenvectors are as accurate as a solve with refinement.
_CONDITION = 1e4


class TallRidge:
    """Finds `vectors` that make XᵀWX + alpha·L diagonal at every alpha.

    They come from the factorisation at a middle alpha, so no column's unit costs another digits.
    """

    def __init__(self, data: Dataset, intercept: bool, l2: Floats, alphas: Floats) -> None:
        self.data, self.intercept, self.alphas = data, intercept, alphas
        middle = np.exp(np.log(alphas[alphas > 0]).mean()) if alphas.any() else 1.0
        root = factorise(data, intercept, middle * l2).root
        penalised = root * np.sqrt(l2)[:, None]
        slopes, rotation = np.linalg.eigh(penalised.T @ penalised)
        self.vectors = root @ rotation
        self.shrink = _inverse(1 + np.outer(np.maximum(slopes, 0.0), alphas - middle), 1.0)
        self.centre, products = data.moments.about(intercept)
        along = self.vectors.T @ products[: data.p, data.p :]
        # Vectors × alphas × targets.
        self.coordinates = self.shrink[:, :, None] * along[:, None, :]

    def path(self) -> Path:
        """The fit at each alpha."""
        return _path(self.alphas, np.tensordot(self.vectors, self.coordinates, 1), self.centre)

    def leave_one_out(self, digest: Digest) -> Any:
        """One pass: the digest of each row's residual under the fit that left it out."""
        moments = self.data.moments
        state = self.vectors, self.shrink, self.coordinates, moments.centre(self.intercept)
        level, own_share = self.centre[moments.p :], self.intercept / moments.weight
        return self.data.reduce(partial(_left_out, *state, level, own_share, digest))


class WideRidge:
    """Finds `vectors` that make the products of the rows diagonal.

    At each alpha the intercept and the loose columns are fitted by least squares, weighted by the
    inverse of those products plus alpha.
    """

    def __init__(self, rows: Rows, columns: ColumnMoments, intercept: bool, l2: Floats) -> None:
        self.rows, self.l2 = rows, l2
        self.space = space = RowSpace(rows, columns, intercept, l2, guarded=True)
        self.values, self.vectors = np.linalg.eigh(row_products(space.A))
        self.rounding = len(rows) * EPS * (self.values[-1] or 1.0)
        self.spanned = self.values > self.rounding
        self.Z = self.vectors.T @ np.hstack([space.Z, space.roots[:, : int(intercept)]])
        self.own_penalty = np.diag(np.append(l2[space.loose], np.zeros(int(intercept))))
        self.target = self.vectors.T @ space.target

    def is_exact(self, alpha: float) -> bool:
        """Whether the fit at this alpha is as accurate as a solve of its own would be."""
        # Dense rows are centred, which leaves one direction to the intercept alone.
        ends = [int(self.space.intercept and not self.space.sparse and len(self.values) > 1), -1]
        low, high = self.values[ends] * self.spanned[ends] + alpha
        return not len(self.space.loose) and high < _CONDITION * low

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
        coef = (self.space.A.T @ dual.reshape(len(dual), -1)).reshape(-1, *dual.shape[1:])
        coef *= self.space.unit[:, None, None]
        coef[self.space.loose] = self.loose_coef[:, : len(self.space.loose)].transpose(1, 0, 2)
        return _path(self.alphas, coef, self.space.centre)

    def leave_one_out(self, digest: Digest) -> Any:
        """The digest of each row's residual under the fit that left it out."""
        loose = np.tensordot(self.weighted, self.vectors, (1, 1))
        own = self.shrink @ (self.vectors**2).T - (loose * (self.inverse @ loose)).sum(axis=1)
        dual = np.tensordot(self.vectors, self.dual, (1, 1)).transpose(2, 0, 1)
        return digest(self.rows, dual * _inverse(self.space.roots * own.T, 0.0))


def _left_out(
    vectors: Floats, shrink: Floats, coordinates: Floats, centre: Centre,
    level: Floats, own_share: float, digest: Digest, rows: Rows,
) -> Any:  # fmt: skip
    """A left-out residual is the ordinary one over 1 − the row's leverage."""
    xp, coordinates = namespace(rows.y), coordinates.transpose(2, 0, 1).copy()
    shrink, coordinates, level = (beside(v, rows.y) for v in (shrink, coordinates, level))

    def digests() -> Iterator[Any]:
        for tile in rows.tiles(_TILE_ROWS):
            rotated = centre.view(tile.X).dot(vectors)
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
