"""The covariance of the coefficients of an unpenalised fit, and Wald's statistic."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import solve_triangular

from lineal.data.arrays import Array, Floats, Indices, Mask, namespace
from lineal.data.dataset import Dataset
from lineal.data.lazy import lazy
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.families.losses import log_loss_for
from lineal.scoring.tallies import bare, linear_predictor
from lineal.solvers.factorisation import Factorisation, factorise
from lineal.solvers.result import Fit
from lineal.solvers.whitening import Whitening

# A share of a variance below which it is only rounding.
NEGLIGIBLE = 1e-12
# Keeps a row that is predicted with certainty from having no weight at all.
_LEAST_CURVATURE = 1e-100


@dataclass(frozen=True)
class Covariance:
    """scale² · F · inner · Fᵀ, where F is the whitening and an `inner` of None is the identity.

    A multinomial model has a block of `inner` for each pair of its classes after the first. Arrays
    with a value for each term have the intercept last. `unidentified` marks the terms that the
    columns cannot tell apart, and `unmeasured` those that a sandwich cannot give an error for.
    """

    whitening: Whitening
    inflation: Floats
    null: Floats
    unidentified: Mask
    unmeasured: Mask
    # Zero for an exact fit, whose residuals are within `rounding`; NaN where no rows are spare.
    scale: float = 1.0
    rounding: float = 0.0
    inner: Floats | None = None
    outputs: int = 1
    # Of the t and F distributions; None for their limits.
    df: int | None = None
    clusters: int | None = None

    @classmethod
    def of(cls, moments: Moments, basis: Factorisation, intercept: bool) -> "Covariance":
        """The inverse of the weighted cross-products."""
        # A dependency that sums to a constant involves the intercept. A constant column is simply
        # given no coefficient, which leaves the intercept its meaning.
        null = basis.null[basis.norms > 0]
        level = basis.centre[basis.norms > 0]
        tied = np.abs(level @ null) > 1e-9 * (np.abs(level) @ np.abs(null))
        unidentified = np.append(basis.null.any(axis=1), tied.any())
        whitening = Whitening.of(moments, basis, intercept)
        return cls(
            whitening, basis.inflation, basis.null, unidentified, np.zeros_like(unidentified)
        )

    @property
    def parameters(self) -> int:
        """The number of coefficients that the data determines."""
        return self.whitening.rank * self.outputs

    def block(self, matrix: Floats, left: int, right: int) -> Floats:
        """The part of a matrix like `inner` that belongs to two outputs."""
        rank = self.whitening.rank
        return matrix[left * rank : (left + 1) * rank, right * rank : (right + 1) * rank]

    @lazy
    def errors(self) -> Floats:
        """Standard errors, terms × outputs. NaN where there is none."""
        user, inner = self.whitening.about_zero(), self.inner
        variances = classical = user.diagonal()[:, None]
        if inner is not None:
            blocks = (self.block(inner, at, at) for at in range(self.outputs))
            variances = np.column_stack([user.diagonal(block) for block in blocks])
        known = (variances > NEGLIGIBLE * classical) & ~(self.unidentified | self.unmeasured)[
            :, None
        ]
        return self.scale * np.sqrt(np.where(known, variances, np.nan))

    def cleaned(self, coef: Floats) -> Floats:
        """In an exact fit, zero for each coefficient that only rounding has moved from it."""
        if self.scale != 0:
            return coef
        noise = self.rounding * np.sqrt(self.whitening.about_zero().diagonal())
        return np.where(np.abs(coef) > noise[:, None], coef, 0.0)

    def wald(self, coef: Floats, positions: Indices | None = None) -> tuple[float, int]:
        """bᵀV⁻¹b and the size of b, for the columns at these positions, or else for all.

        NaN where V has no inverse.
        """
        if positions is None:  # the same fit, from only the columns that the basis kept
            kept = self.inflation > 0
            positions, coef = np.flatnonzero(kept), coef[:-1]
            coef = coef - self.null @ np.linalg.solve(self.null[~kept], coef[~kept])
            known = (self.errors > 0) | (self.unidentified & ~self.unmeasured)[:, None]
        else:
            known = self.errors > 0
        statistic = self._wald(coef, positions) if known[positions].all() else np.nan
        return statistic, len(positions) * self.outputs

    def _wald(self, coef: Floats, positions: Indices) -> float:
        b, white = coef[positions] / self.scale, self.whitening
        if self.inner is None:
            return _least_squared_norm(white.lone[positions], white.root[positions], b[:, 0])
        if self.clusters and b.size >= self.clusters:
            return np.nan
        span = None
        if white.ill_conditioned:  # the same hypothesis, in orthonormal terms
            span, triangle = np.linalg.qr(white.lift(np.eye(white.rank))[positions].T)
            b = solve_triangular(triangle, b, trans="T")

        def restrict(matrix: Floats) -> Floats:
            return white.lift(matrix)[positions] if span is None else span.T @ matrix

        outputs = range(self.outputs)
        variance = np.block(
            [
                [restrict(restrict(self.block(self.inner, i, j)).T).T for j in outputs]
                for i in outputs
            ]
        )
        unit = variance.diagonal() ** -0.5
        factor = cholesky(variance * unit * unit[:, None])
        if factor is None:
            return np.nan
        return float(np.sum(solve_triangular(factor, b.T.ravel() * unit, lower=True) ** 2))


def logistic_covariance(data: Dataset, fit: Fit) -> Covariance | None:
    """The inverse of Fisher's information: one pass for two classes, and two for more."""
    working = data.map(partial(_with_curvature, bare(fit)))
    moments = working.reduce(Moments.of)
    basis = factorise(working, moments, fit.has_intercept)
    covariance = Covariance.of(moments, basis, fit.has_intercept)
    if fit.classes == 2:
        return covariance
    factor = cholesky(data.reduce(partial(_information, bare(fit), covariance.whitening)))
    if factor is None:
        return None
    half = solve_triangular(factor, np.eye(len(factor)), lower=True)
    return replace(covariance, inner=half.T @ half, outputs=fit.classes - 1)


def symmetric(blocks: dict[tuple[int, int], Floats]) -> Floats:
    """The whole matrix, from its blocks on and above the diagonal."""
    outputs = range(max(blocks)[0] + 1)
    return np.block(
        [[blocks[i, j] if i <= j else blocks[j, i].T for j in outputs] for i in outputs]
    )


def pairs(outputs: int) -> list[tuple[int, int]]:
    """The blocks on and above the diagonal."""
    return list(combinations_with_replacement(range(outputs), 2))


def cholesky(matrix: Floats) -> Floats | None:
    """The lower factor, or None for a matrix that is singular but for rounding."""
    try:
        factor: Array = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    return factor if (factor.diagonal() ** 2 > 100 * NEGLIGIBLE * matrix.diagonal()).all() else None


def _with_curvature(fit: Fit, rows: Rows) -> Rows:
    curvature = log_loss_for(fit.classes).curvature(linear_predictor(rows.X, fit))
    weights = namespace(curvature).mean(curvature, axis=1) + _LEAST_CURVATURE
    return Rows(rows.X, rows.y, rows.weighted(weights))


def _information(fit: Fit, whitening: Whitening, rows: Rows) -> Floats:
    loss, z = log_loss_for(fit.classes), linear_predictor(rows.X, fit)
    chance, own = loss.probabilities(z)[:, 1:], loss.curvature(z)[:, 1:]
    return symmetric(
        {
            (i, j): whitening.products(
                rows.X, rows.weighted(own[:, i] if i == j else -chance[:, i] * chance[:, j])
            )
            for i, j in pairs(fit.classes - 1)
        }
    )


def _least_squared_norm(disjoint: Floats, root: Floats, b: Floats) -> float:
    """The least |s|² + |t|² with lone·s + root·t = b. Only t's few columns are factorised."""
    is_disjoint, k, total = disjoint > 0, root.shape[1], 0.0
    if is_disjoint.any():
        scaled = np.column_stack([root, b])[is_disjoint] / disjoint[is_disjoint, None]
        triangle: Array = np.linalg.qr(np.vstack([scaled, np.eye(k, k + 1)]), mode="r")
        root = solve_triangular(triangle[:k, :k], root[~is_disjoint].T, trans="T").T
        b, total = b[~is_disjoint] - root @ triangle[:k, k], triangle[k, k] ** 2
    if len(b):
        total += np.sum(solve_triangular(np.linalg.qr(root.T, mode="r"), b, trans="T") ** 2)
    return float(total)
