"""Ridge at many alphas from one eigendecomposition, and its exact leave-one-out residuals.

Each alpha weighs Σ l2·w² against rᵀWr, the summed loss. Alphas come as fits × targets, or as
fits × 1 where the targets share them. Nothing holds every alpha's residuals of every target.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.linalg import solve_triangular

from lineal.data import (
    EPS,
    Array,
    Centre,
    ColumnMoments,
    Dataset,
    Floats,
    Rows,
    beside,
    itself,
    namespace,
    parallel_map,
    row_products,
)
from lineal.data.blocks import matrix_product
from lineal.data.moments import is_lopsided, least_weight
from lineal.data.slices import even_slices
from lineal.solvers.factorisation import Factorisation, factorise, graded_qr
from lineal.solvers.least_squares import least_squares
from lineal.solvers.row_space import RowSpace

# From the position of a run of rows, those rows, a run of the alphas and the residuals there
# (alphas × targets × rows): an array on the host, whose first axis is those alphas.
Digest = Callable[[int, Rows, slice, Array], Floats]

# A product of so many rows and so many pairs of an alpha and a target is as quick as any larger.
_TILE_ROWS, _PAIRS = 512, 256
# Threads repay their start from so many multiplications.
_THREADED = 2e8
# Past this variance inflation, the rounding in XᵀWy would leave a fit under ten digits.
_REFINED = 1e6


class TallRidge:
    """Finds `vectors` that make XᵀWX + alpha·L diagonal at every alpha.

    They come from the factorisation at a middle alpha, so no column's unit costs another digits.
    """

    def __init__(self, data: Dataset, intercept: bool, l2: Floats, alphas: Floats) -> None:
        self.data, self.intercept, self.l2, moments = data, intercept, l2, data.moments
        self.lopsided = is_lopsided(moments.n, moments.weight, moments.lightest)
        self.middle = np.exp(np.log(alphas[alphas > 0]).mean()) if alphas.any() else 1.0
        factor = factorise(data, intercept, self.middle * l2)
        penalised = factor.root * np.sqrt(l2)[:, None]
        slopes, rotation = np.linalg.eigh(penalised.T @ penalised)
        work = factor.root.size * (data.p + data.targets)
        self.slopes, self.vectors = np.maximum(slopes, 0.0), _times(factor.root, rotation, work)
        self.centre, products, _ = moments.about(intercept)
        self.inflation = float(factor.inflation.max(initial=1.0))
        # The fit at the middle alpha, as targets × vectors.
        if self.inflation > _REFINED:
            coef = least_squares(data, intercept, self.middle * l2, factor).coef
            self.along = _along_root(factor, coef).T @ rotation
        else:
            self.along = _times(products[:, data.p :].T, self.vectors)

    def error(self, alphas: Floats, leaving_out: bool = False) -> float:
        """About what share of a fit rounding may spoil. Leverages get no help from refinement."""
        refined = self.inflation > _REFINED and not leaving_out
        ends = 1 + self.slopes.max(initial=0.0) * (
            np.array([alphas.min(), alphas.max()]) - self.middle
        )
        stretch = max(ends[1], 1.0) / np.clip(ends[0], EPS, 1.0)
        return EPS * stretch * (self.inflation**0.5 if refined else self.inflation)

    def fits(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The coefficients, as fits × columns × targets, and the intercepts."""
        coef = _times(self._shrink(alphas) * self.along, self.vectors.T)
        return _with_intercepts(coef, self.centre)

    def leave_one_out(self, alphas: Floats, digest: Digest) -> list[Floats]:
        """One pass: the digest of each run of rows, each under the fit that left it out."""
        data, moments = self.data, self.data.moments
        work = data.n * self.along.size * len(alphas)
        leaving = _Leaving(
            self.vectors,
            self._shrink(alphas),
            self.along,
            moments.centre(self.intercept),
            self.centre[data.p :],
            self.intercept / moments.weight,
            digest,
            work,
            threaded=len(data.sizes) == 1 and work > _THREADED and not data.on_device,
        )
        return data.source.map(leaving.of_part, data.starts).reduce(itself)

    def _shrink(self, alphas: Floats) -> Floats:
        return _inverse(1 + (alphas[..., None] - self.middle) * self.slopes, 1.0)


@dataclass(frozen=True)
class _Leaving:
    """A left-out residual is the ordinary one over 1 − the row's leverage."""

    vectors: Floats
    shrink: Floats
    along: Floats
    centre: Centre
    level: Floats
    own_share: float
    digest: Digest
    work: float
    threaded: bool

    def of_part(self, rows: Rows, start: int) -> list[Floats]:
        size = even_slices(len(rows), 2 * _TILE_ROWS)[0].stop if self.threaded else _TILE_ROWS
        tiles = zip(range(start, start + len(rows), size), rows.tiles(size), strict=True)
        return list((parallel_map if self.threaded else map)(self._of_tile, tiles))

    def _of_tile(self, placed: tuple[int, Rows]) -> Floats:
        (start, tile), digests = placed, []
        xp, rotated = namespace(tile.y), self.centre.view(tile.X).dot(self.vectors)
        shrink, along = beside(self.shrink, rotated), beside(self.along, rotated)
        # From here on the rows are the last axis, which is long however few the targets are.
        spare = -shrink @ (rotated * rotated).mT
        spare -= self.own_share
        if tile.weights is not None:
            spare *= tile.weights
        spare += 1.0
        if xp.min(spare) < EPS:
            spare = xp.clip(spare, min=EPS)
        y = xp.reshape(xp.reshape(tile.y.mT, (-1,)), (-1, len(tile)))  # a copy in that order
        y = y - beside(self.level[:, None], y)
        for run in _runs(len(self.shrink), len(self.along)):
            residuals = _times(-shrink[run, :][:, None, :] * along, rotated.mT, self.work)
            residuals += y
            residuals /= spare[run, :][:, None, :]
            digests.append(self.digest(start, tile, run, residuals))
        return np.concatenate(digests)


class WideRidge:
    """Finds `vectors` that make the products of the rows diagonal.

    At each alpha the intercept and the loose columns are fitted by least squares, weighted by the
    inverse of those products plus alpha.
    """

    def __init__(self, rows: Rows, columns: ColumnMoments, intercept: bool, l2: Floats) -> None:
        self.rows, self.l2 = rows, l2
        self.lopsided = is_lopsided(len(rows), columns.weight, least_weight(rows))
        self.space = space = RowSpace(rows, columns, intercept, l2, guarded=True)
        self.values, self.vectors = np.linalg.eigh(row_products(space.A))
        self.rounding = len(rows) * EPS * (self.values[-1] or 1.0)
        self.spanned = self.values > self.rounding
        self.Z = self.vectors.T @ np.hstack([space.Z, space.roots[:, : int(intercept)]])
        self.own_penalty = np.diag(np.append(l2[space.loose], np.zeros(int(intercept))))
        self.target = space.target.T @ self.vectors

    def error(self, alphas: Floats, leaving_out: bool = False) -> float:
        """About what share of a fit rounding may spoil."""
        # Dense rows are centred, which leaves one direction to the intercept alone.
        ends = [int(self.space.intercept and not self.space.sparse and len(self.values) > 1), -1]
        low, high = self.values[ends] * self.spanned[ends] + alphas.min()
        return EPS * high / low if low else np.inf

    def fits(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The coefficients, as fits × columns × targets, and the intercepts."""
        space, (dual, loose_coef) = self.space, self._solve(*self._weigh(alphas))
        dual = _times(dual * self.spanned, self.vectors.T)
        coef = _times(dual, space.A) * space.unit
        coef[..., space.loose] = loose_coef[..., : len(space.loose)]
        return _with_intercepts(coef, space.centre)

    def leave_one_out(self, alphas: Floats, digest: Digest) -> list[Floats]:
        """The digest of the rows, each under the fit that left it out."""
        squares, digests = (self.vectors**2).T, []
        for run in _runs(len(alphas), len(self.target)):
            shrink, weighted, inverse = self._weigh(alphas[run, None])
            loose = _times(weighted, self.vectors.T)
            own = _times(shrink, squares) - (loose * (inverse @ loose)).sum(axis=2)
            residuals = _times(self._solve(shrink, weighted, inverse)[0], self.vectors.T)
            residuals *= _inverse(self.space.roots.T * own, 0.0)
            digests.append(digest(0, self.rows, run, residuals))
        return [np.concatenate(digests)]

    def _weigh(self, alphas: Floats) -> tuple[Floats, Floats, Floats]:
        """For each alpha: the vectors' weights, Zᵀ under them, and the inverse of Z's products."""
        floored = np.where(alphas, alphas, self.rounding)
        shrink = 1 / (self.values * self.spanned + floored[..., None])
        weighted = shrink[..., None, :] * self.Z.T
        return shrink, weighted, _pseudo_inverse(_times(weighted, self.Z) + self.own_penalty)

    def _solve(self, shrink: Floats, weighted: Floats, inverse: Floats) -> tuple[Floats, Floats]:
        """The dual solution along the vectors, and the loose columns' coefficients."""
        loose_coef = (inverse @ (weighted @ self.target[..., None]))[..., 0]
        return shrink * (self.target - _times(loose_coef, self.Z.T)), loose_coef


def _runs(alphas: int, targets: int) -> Iterator[slice]:
    step = max(_PAIRS // targets, 1)
    return (slice(at, min(at + step, alphas)) for at in range(0, alphas, step))


def _times(stack: Array, matrix: Array, work: float = 0.0) -> Array:
    """A stack of row vectors times a matrix, as one product. It may be a part of more `work`."""
    xp, shape = namespace(stack), stack.shape[:-1]
    flat = xp.reshape(stack, (prod(shape), stack.shape[-1]))
    product = matrix_product(flat, matrix, max(work, prod(flat.shape) * matrix.shape[1]))
    return xp.reshape(product, (*shape, matrix.shape[1]))


def _along_root(factor: Factorisation, coef: Floats) -> Floats:
    """The combination of the root's columns that fits the same values as these coefficients."""
    scale = np.where(factor.norms, factor.norms, 1.0)[:, None]
    q, r, pivots = graded_qr(scale * np.hstack([factor.root, factor.null]))
    return solve_triangular(r, q.T @ (scale * coef))[np.argsort(pivots)][: factor.rank]


def _inverse(values: Floats, size: float) -> Floats:
    """Zero for what is only the rounding of numbers of this size, as in a pseudo-inverse."""
    return 1 / np.where(values > 64 * EPS * size, values, np.inf)


def _pseudo_inverse(matrices: Floats) -> Floats:
    """Of each symmetric matrix, with its rank decided on a unit diagonal."""
    unit = 1 / np.sqrt(matrices.diagonal(axis1=-2, axis2=-1))
    units = unit[..., :, None] * unit[..., None, :]
    return np.linalg.pinv(matrices * units, hermitian=True) * units


def _with_intercepts(coef: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """From coefficients as fits × targets × columns."""
    p = coef.shape[2]
    return coef.mT, centre[p:] - _times(coef, centre[:p, None])[..., 0]
