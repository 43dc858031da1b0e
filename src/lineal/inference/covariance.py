"""The covariance of the coefficients of an unpenalised fit, and Wald's statistic."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import solve_triangular

from lineal.data import EPS, Array, Dataset, Floats, Indices, Mask, Rows, lazy, namespace
from lineal.families.family import LEAST_CURVATURE
from lineal.solvers.factorisation import Factorisation, factorise
from lineal.solvers.result import Fit
from lineal.solvers.whitening import Whitening

# A share of a variance below which it is only rounding.
NEGLIGIBLE = 1e-12
# Residuals within this many roundings of the values that they came from are no residuals.
_ROUNDINGS = 4.0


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
    def of(cls, factor: Factorisation) -> "Covariance":
        """The inverse of the weighted cross-products."""
        # A dependency that sums to a constant involves the intercept. A constant column is simply
        # given no coefficient, which leaves the intercept its meaning.
        null = factor.null[factor.norms > 0]
        level = factor.centre[factor.norms > 0]
        tied = np.abs(level @ null) > 1e-9 * (np.abs(level) @ np.abs(null))
        unidentified = np.append(factor.null.any(axis=1), tied.any())
        return cls(
            factor.whitening,
            factor.inflation,
            factor.null,
            unidentified,
            np.zeros_like(unidentified),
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
        if positions is None:  # the same fit, from only the columns that the factorisation kept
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
            return _least_squared_norm(white.scales[positions], white.root[positions], b[:, 0])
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


def least_squares_covariances(fit: Fit, n: int) -> tuple[Covariance, ...]:
    """Of a direct solve, for each target. An exact fit has a scale of zero."""
    assert fit.factorisation is not None and fit.deviance is not None
    moments, p = fit.factorisation.moments, len(fit.coef)
    inverse = Covariance.of(fit.factorisation)
    df = max(n - inverse.parameters, 0)
    spread = np.sqrt(moments.centred_squares)
    level = np.abs(moments.mean[p:]) * moments.weight**0.5
    roundings = _ROUNDINGS * EPS * (spread[:p] @ np.abs(fit.coef) + spread[p:] + level)
    norms = np.sqrt(np.abs(fit.deviance))
    scales = norms * (norms > roundings) / (df**0.5 or np.nan)
    return tuple(
        replace(inverse, scale=float(scale), rounding=rounding, df=df)
        for scale, rounding in zip(scales, roundings, strict=True)
    )


def fisher_covariance(data: Dataset, fit: Fit) -> Covariance | None:
    """The inverse of Fisher's information: one pass, or two for coupled outputs or a scale."""
    family, bare = fit.family, fit.bare()
    covariance = Covariance.of(
        factorise(data.map(partial(_with_curvature, bare)), fit.has_intercept)
    )
    if family.has_dispersion:
        df = max(data.n - covariance.parameters, 0)
        dispersion = data.reduce(partial(_pearson, bare)) / (df or np.nan)
        return replace(covariance, scale=dispersion**0.5, df=df)
    if not family.coupled:
        return covariance
    factor = cholesky(data.reduce(partial(_information, bare, covariance.whitening)))
    if factor is None:
        return None
    half = solve_triangular(factor, np.eye(len(factor)), lower=True)
    return replace(covariance, inner=half.T @ half, outputs=family.outputs - 1)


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
    curvature = fit.family.curvature(fit.linear_predictor(rows))
    weights = namespace(curvature).mean(curvature, axis=1) + LEAST_CURVATURE
    return replace(rows, weights=rows.weighted(weights))


def _pearson(fit: Fit, rows: Rows) -> float:
    z = fit.linear_predictor(rows)
    return float(rows.total(fit.family.evaluate(z, rows.y)[1] ** 2 / fit.family.curvature(z))[0])


def _information(fit: Fit, whitening: Whitening, rows: Rows) -> Floats:
    family, z = fit.family, fit.linear_predictor(rows)
    chance, own = family.mean(z)[:, 1:], family.curvature(z)[:, 1:]
    return symmetric(
        {
            (i, j): whitening.products(
                rows.X, rows.weighted(own[:, i] if i == j else -chance[:, i] * chance[:, j])
            )
            for i, j in pairs(family.outputs - 1)
        }
    )


def _least_squared_norm(scales: Floats, root: Floats, b: Floats) -> float:
    """The least |s|² + |t|² with lone·s + root·t = b. Only t's few columns are factorised."""
    is_disjoint, k, total = scales > 0, root.shape[1], 0.0
    if is_disjoint.any():
        scaled = np.column_stack([root, b])[is_disjoint] / scales[is_disjoint, None]
        triangle: Array = np.linalg.qr(np.vstack([scaled, np.eye(k, k + 1)]), mode="r")
        root = solve_triangular(triangle[:k, :k], root[~is_disjoint].T, trans="T").T
        b, total = b[~is_disjoint] - root @ triangle[:k, k], triangle[k, k] ** 2
    if len(b):
        total += np.sum(solve_triangular(np.linalg.qr(root.T, mode="r"), b, trans="T") ** 2)
    return float(total)
