"""More columns than rows: under a smooth penalty, the coefficients lie in the span of the rows."""

from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg.lapack import dpocon, dpotrf, dpotrs

from lineal.data import (
    EPS,
    Array,
    ColumnMoments,
    Floats,
    Rows,
    as_dense,
    far_origin,
    one_blas_thread,
    row_products,
)
from lineal.families.gaussian import Gaussian
from lineal.solvers.conjugate import Operator
from lineal.solvers.costs import MOST_COLUMNS
from lineal.solvers.factorisation import graded_qr
from lineal.solvers.result import Fit

# The rows' products serve up to these condition numbers: for a solve, which two refinements bring
# to full accuracy, and for a basis of eight digits.
_SOLVE_CONDITION, _BASIS_CONDITION = 1e9, 1e8
# A column whose squares are this many times the small columns' total would round theirs away.
_SWAMPING, _MOST_SWAMPING = 1e4, 256


class RowSpace:
    """`A` is the weighted rows, in the `unit`s that make every penalty 1, if there are any.

    The `loose` columns are left out of A, and stand centred and weighted in `Z`: those without a
    penalty, and if `guarded`, any that would swamp the others in the rows' products.
    """

    def __init__(
        self,
        rows: Rows,
        columns: ColumnMoments,
        intercept: bool,
        l2: Floats | None,
        guarded: bool = False,
    ) -> None:
        n, p = rows.X.shape
        self.intercept, (self.centre, spread) = intercept, columns.about(intercept)
        centre, spread = self.centre[:p], spread[:p]
        self.roots = np.ones((n, 1)) if rows.weights is None else np.sqrt(rows.weights)[:, None]
        self.target = self.roots * (rows.y - self.centre[p:])
        self.unit = (spread > 0) / (1.0 if l2 is None else np.sqrt(np.where(l2 > 0, l2, np.inf)))
        loose = (self.unit == 0) & (spread > 0)
        if guarded:
            sizes = (spread * self.unit) ** 2
            ordered = np.sort(sizes[sizes > 0])
            small = ordered[: max(len(ordered) - min(n, _MOST_SWAMPING), 1)]
            loose |= sizes > _SWAMPING * small.sum()
        self.loose = np.flatnonzero(loose)
        self.unit[loose] = 0.0
        # The rounding in a column's values follows their size, distance from zero included.
        self.blur = np.hypot(spread, centre) * columns.weight**0.5 * self.unit

        self.sparse = rows.X.sparse
        origin = far_origin(centre, spread) if self.sparse else centre
        X: Array = rows.X.minus(origin).matrix()
        X = X if self.sparse else as_dense(X)
        self.Z = self.roots * (as_dense(X[:, self.loose]) - (centre - origin)[self.loose])
        X = X if rows.weights is None else X * self.roots
        X = X if (self.unit == 1).all() else X * self.unit
        self.A = X.tocsr() if self.sparse else X

    def basis(self) -> tuple[Floats, Operator, Operator]:
        """Dense, unweighted rows in an orthonormal basis; for coefficients, the way there and back.

        Centred rows are dependent, so they get a constant column; the intercept keeps it at zero.
        """
        A, products = self.A, row_products(self.A)
        products += self.intercept * products.trace() / len(A) ** 2
        if (factor := _trusty_cholesky(products, _BASIS_CONDITION)) is not None:
            solve = partial(linalg.solve_triangular, factor, lower=True, check_finite=False)
            return factor, lambda coef: solve(A @ coef), lambda coef: A.T @ solve(coef, "T")
        span, narrow = linalg.qr(A.T, mode="economic", check_finite=False)
        return narrow.T, span.T.__matmul__, span.__matmul__


@one_blas_thread()  # NumPy's and SciPy's BLAS take turns here, and their idle threads would spin
def fit_wide(rows: Rows, columns: ColumnMoments, intercept: bool, l2: Floats | None) -> Fit | None:
    """Least squares or ridge; None for sparse data that needs QR and is too large for it."""
    space, (n, p), ridge = RowSpace(rows, columns, intercept, l2), rows.X.shape, l2 is not None
    # What is unpenalised is projected out of the rows.
    ones = space.roots[:, : int(intercept)]
    unpenalised = np.hstack([ones, space.Z])
    removed = linalg.orth(unpenalised / np.linalg.norm(unpenalised, axis=0))
    coef, rank = None, n - intercept
    if not space.sparse or n <= MOST_COLUMNS:
        coef = _by_row_products(space.A, space.target, removed, ridge)
    if coef is None and (not space.sparse or n * p <= MOST_COLUMNS**2):
        A, target = (_without(removed, as_dense(part)) for part in (space.A, space.target))
        coef, rank = _by_qr(A, target, space.blur, ridge)
    if coef is None:
        return None
    residual, coef = space.target - space.A @ coef, coef * space.unit[:, None]
    if len(space.loose):
        residual = _without(ones / columns.weight**0.5, residual)
        lengths = np.linalg.norm(space.Z, axis=0)
        coef[space.loose] = _by_qr(space.Z, residual, lengths, ridge=False)[0]
    constant = space.centre[p:] - space.centre[:p] @ coef
    return Fit(coef, constant, Gaussian(), rank=None if ridge else rank)


def _trusty_cholesky(matrix: Floats, condition: float) -> Floats | None:
    """The lower factor, unless the matrix has a larger condition number than this."""
    factor, failed = dpotrf(matrix, lower=1)
    if failed or dpocon(factor, np.abs(matrix).sum(axis=0).max(), "L")[0] * condition < 1:
        return None
    return factor


def _without(directions: Floats, values: Floats) -> Floats:
    return values - directions @ (directions.T @ values)


def _by_row_products(A: Array, target: Floats, removed: Floats, ridge: bool) -> Floats | None:
    """w = Aᵀ(AAᵀ + ridge·I)⁻¹ target, unless that matrix is ill-conditioned."""
    products = row_products(A)
    size = products.diagonal().mean() + ridge
    products = _without(removed, _without(removed, products).T) + size * removed @ removed.T
    products[np.diag_indices_from(products)] += ridge
    if (factor := _trusty_cholesky(products, _SOLVE_CONDITION)) is None:
        return None
    coef, dual = np.zeros((A.shape[1], target.shape[1])), np.zeros_like(target)
    for _ in range(3):
        residual = _without(removed, target - A @ coef) - ridge * dual
        step = _without(removed, dpotrs(factor, residual, lower=1)[0])
        coef, dual = coef + A.T @ step, dual + step
    return coef


def _by_qr(A: Floats, target: Floats, blur: Floats, ridge: bool) -> tuple[Floats, int]:
    """Find the rank on columns scaled by `blur`, their rounding; take the least norm unscaled."""
    blur = np.where(blur > 0, blur, 1.0)
    q, r, order = linalg.qr(A / blur, mode="economic", pivoting=True, check_finite=False)
    rank = int(np.count_nonzero(np.abs(r.diagonal()) > 8 * EPS * len(A) ** 0.5))
    coef = np.zeros((A.shape[1], target.shape[1]))
    if not rank:
        return coef, 0
    span, r, pivots = graded_qr((r[:rank] * blur[order]).T)
    values = (q[:, :rank].T @ target)[pivots]
    if ridge:
        q, r = np.linalg.qr(np.vstack([r.T, np.eye(rank)]))
        coordinates = linalg.solve_triangular(r, q[:rank].T @ values)
    else:
        coordinates = linalg.solve_triangular(r, values, trans="T")
    coef[order] = span @ coordinates
    return coef, rank
