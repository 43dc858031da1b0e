"""The covariance of the coefficients of an unpenalised fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import solve_triangular

from lineal.data import EPS, Array, Dataset, Floats, Mask, Rows, lazy
from lineal.inference.uncertainty import Alias, Uncertainty
from lineal.limits import has_room_for_sandwich
from lineal.solvers.factorisation import Inverse, factorise_curvature
from lineal.solvers.result import Fit
from lineal.solvers.whitening import Arrow, Whitening

# A share of a variance below which it is only rounding.
NEGLIGIBLE = 1e-12
# Residuals within this many roundings of the values that they came from are no residuals.
_ROUNDINGS = 4.0
# The most coefficients whose robust or multinomial covariance a model keeps.
MOST_KEPT = 1000
# The share of the coordinates that are not disjoint, up to which an arrow is quicker to sum.
_FEW_SHARED = 0.1


@dataclass(frozen=True)
class Covariance:
    """scale² · F · inner · Fᵀ, where F is the whitening and an `inner` of None is the identity.

    A multinomial model has a block of `inner` for each pair of its classes after the first. Arrays
    with a value for each term have the intercept last. `unidentified` marks the terms that the
    columns cannot tell apart, and `unmeasured` those that a sandwich cannot give an error for.
    """

    whitening: Whitening
    inflation: Floats
    # The dependencies: in every row, X · null = totals.
    null: Floats
    totals: Floats
    unidentified: Mask
    unmeasured: Mask
    # Zero for an exact fit, whose residuals are within `rounding`; NaN where no rows are spare.
    scale: float = 1.0
    rounding: float = 0.0
    inner: Floats | None = None
    outputs: int = 1
    # Of the t and F distributions; None for their limits.
    df: int | None = None
    # The number of clusters in each column of them, and the lags of Newey-West errors.
    ways: tuple[int, ...] = ()
    lags: int | None = None
    # Whether negative variances were set to zero.
    repaired: bool = False
    # See `Fit.absorbed_ranks`.
    absorbed_ranks: tuple[int, int] = (0, 0)
    # In the place of `inner`, where the covariance is `compact`.
    arrow: Arrow | None = None

    @classmethod
    def of(cls, factor: Inverse, levels: range = range(0)) -> "Covariance":
        """The inverse of the weighted cross-products. `levels` are columns that share no row."""
        null, totals = factor.null, factor.centre @ factor.null
        totals *= np.abs(totals) > 1e-9 * (np.abs(factor.centre) @ np.abs(null))
        whitening = factor.whitening
        if levels and not len(whitening.disjoint_at):
            at = np.array(levels)[(factor.inflation[levels] > 0) & (whitening.origin[levels] == 0)]
            columns = factor.columns
            squares = columns.squares[at] + columns.weight * columns.mean[at] ** 2
            whitening = whitening.with_disjoint(at, squares)
        return cls.with_null(whitening, factor.inflation, null, totals)

    @classmethod
    def kept_in(cls, kept: Uncertainty) -> "Covariance":
        """That of a model with standard errors. It has no inflations."""
        assert kept.whitening is not None
        p = len(kept.whitening.origin)
        null, totals = np.zeros((p, len(kept.aliases))), np.array([a.total for a in kept.aliases])
        for column, alias in zip(null.T, kept.aliases, strict=True):
            column[list(alias.terms)] = alias.weights
        return replace(
            cls.with_null(kept.whitening, np.full(p, np.nan), null, totals),
            unmeasured=np.isin(np.arange(p + 1), kept.unmeasured),
            scale=kept.sigma,
            inner=kept.inner,
            outputs=kept.family.outputs - kept.family.coupled,
            df=kept.robust_df if kept.robust else kept.df,
        )

    @classmethod
    def with_null(
        cls, whitening: Whitening, inflation: Floats, null: Floats, totals: Floats
    ) -> "Covariance":
        """The inverse that a whitening gives, beside these dependencies."""
        # A dependency that sums to a constant involves the intercept. A constant column is simply
        # given no coefficient, which leaves the intercept its meaning.
        tied = totals[np.count_nonzero(null, axis=0) > 1].any()
        unidentified = np.append(null.any(axis=1), tied)
        return cls(whitening, inflation, null, totals, unidentified, np.zeros_like(unidentified))

    @property
    def aliases(self) -> tuple[Alias, ...]:
        """The dependencies, without their zeros."""
        return tuple(
            Alias(
                tuple(np.flatnonzero(column).tolist()), tuple(column[column != 0].tolist()), total
            )
            for column, total in zip(self.null.T, self.totals.tolist(), strict=True)
        )

    @property
    def clusters(self) -> int | None:
        """The fewest in any column of them."""
        return min(self.ways, default=None)

    @property
    def coefficients(self) -> int:
        """The number of them that the data determines."""
        return self.whitening.rank * self.outputs

    @property
    def parameters(self) -> int:
        """The same with the absorbed effects."""
        return self.coefficients + self.absorbed_ranks[0]

    @property
    def has_room(self) -> bool:
        """Whether there is room for a whole `inner`."""
        return has_room_for_sandwich(self.coefficients)

    @property
    def compact(self) -> bool:
        """Whether a sandwich is to give an `arrow`, which has all that a summary needs.

        That is where the disjoint columns are nearly all, or leave no room for more.
        """
        white = self.whitening
        if self.outputs > 1 or self.coefficients <= MOST_KEPT or not len(white.disjoint_at):
            return False
        return white.root.shape[1] < _FEW_SHARED * white.rank or not self.has_room

    def around(self, middle: Floats | Arrow) -> "Covariance":
        """With a sandwich's middle."""
        return (
            replace(self, arrow=middle)
            if isinstance(middle, Arrow)
            else replace(self, inner=middle)
        )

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
        if self.arrow:
            variances = user.diagonal(self.arrow)[:, None]
        lacking = self.unidentified | self.unmeasured
        known = (variances > NEGLIGIBLE * classical) & ~lacking[:, None]
        return self.scale * np.sqrt(np.where(known, variances, np.nan))

    def cleaned(self, coef: Floats) -> Floats:
        """In an exact fit, zero for each coefficient that only rounding has moved from it."""
        if self.scale != 0:
            return coef
        noise = self.rounding * np.sqrt(self.whitening.about_zero().diagonal())
        return np.where(np.abs(coef) > noise[:, None], coef, 0.0)


def least_squares_covariances(fit: Fit, n: int, levels: range = range(0)) -> tuple[Covariance, ...]:
    """Of a direct solve, for each target. An exact fit has a scale of zero."""
    assert fit.factorisation is not None and fit.deviance is not None
    columns, p = fit.factorisation.columns, len(fit.coef)
    inverse = replace(Covariance.of(fit.factorisation, levels), absorbed_ranks=fit.absorbed_ranks)
    df = max(n - inverse.parameters, 0)
    spread = np.sqrt(columns.squares)
    level = np.abs(columns.mean[p:]) * columns.weight**0.5
    roundings = _ROUNDINGS * EPS * (spread[:p] @ np.abs(fit.coef) + spread[p:] + level)
    norms = np.sqrt(np.abs(fit.deviance))
    scales = norms * (norms > roundings) / (df**0.5 or np.nan)
    return tuple(
        replace(inverse, scale=float(scale), rounding=rounding, df=df)
        for scale, rounding in zip(scales, roundings, strict=True)
    )


def fisher_covariance(data: Dataset, fit: Fit, levels: range = range(0)) -> Covariance | None:
    """The inverse of Fisher's information: one pass, or two for coupled outputs or a scale."""
    family, bare = fit.family, fit.bare()
    factor = fit.factorisation or factorise_curvature(data.map(bare.curved), fit.has_intercept)
    covariance = replace(Covariance.of(factor, levels), absorbed_ranks=fit.absorbed_ranks)
    df = max(data.observations - covariance.parameters, 0)
    if family.has_dispersion:
        dispersion = data.reduce(partial(_pearson, bare)) / (df or np.nan)
        return replace(covariance, scale=dispersion**0.5, df=df)
    if fit.effects is not None:  # as fixest has it
        return replace(covariance, scale=((data.observations - 1) / (df or np.nan)) ** 0.5)
    if not family.coupled:
        return covariance
    lower = cholesky(data.reduce(partial(_information, bare, covariance.whitening)))
    if lower is None:
        return None
    half = solve_triangular(lower, np.eye(len(lower)), lower=True)
    return replace(covariance, inner=half.T @ half, outputs=family.outputs - 1)


def symmetric(outputs: int, block: Callable[[int, int], Floats]) -> Floats:
    """The whole matrix, from the function that gives its blocks on and above the diagonal."""
    upper, each = {(i, j): block(i, j) for i, j in pairs(outputs)}, range(outputs)
    return np.block([[upper[i, j] if i <= j else upper[j, i].T for j in each] for i in each])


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


def _pearson(fit: Fit, rows: Rows) -> float:
    return float(rows.total(fit.family.pearson(fit.linear_predictor(rows), rows.y) ** 2))


def _information(fit: Fit, whitening: Whitening, rows: Rows) -> Floats:
    family, z = fit.family, fit.linear_predictor(rows)
    chance, own = family.mean(z)[:, 1:], family.curvature(z)[:, 1:]

    def block(i: int, j: int) -> Floats:
        weights = own[:, i] if i == j else -chance[:, i] * chance[:, j]
        return whitening.products(rows.X, rows.weighted(weights))

    return symmetric(family.outputs - 1, block)
