"""Least squares and ridge with more columns than rows, solved in the space of the rows."""

from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg.lapack import dpocon, dpotrf, dpotrs

from lineal.data.arrays import EPS, Floats
from lineal.data.column_moments import ColumnMoments
from lineal.data.dataset import Dataset
from lineal.data.sources import LocalSource
from lineal.data.threads import one_blas_thread
from lineal.solvers.factorisation import far_origin, graded_qr
from lineal.solvers.result import Fit

# The rows' products serve up to this condition number; two refinements then reach full accuracy.
_CONDITION = 1e9
_MOST_SPARSE_ROWS = 15_000


@one_blas_thread()  # NumPy's and SciPy's BLAS take turns here, and their idle threads would spin
def fit_wide(data: Dataset, intercept: bool, l2: Floats | None) -> Fit | None:
    """The fit, or None for sparse data that needs QR and is too large for its factors."""
    p, columns, rows = data.p, data.reduce(ColumnMoments.of), data.collect()
    centre = columns.mean * intercept
    spread = np.sqrt(columns.variance + (columns.mean - centre) ** 2)[:p]
    roots = np.ones((data.n, 1)) if rows.weights is None else np.sqrt(rows.weights)[:, None]
    dense = data.cells == data.n * p and isinstance(rows.X.take(slice(1)).matrix(), np.ndarray)
    origin = centre[:p] if dense else far_origin(centre[:p], spread)
    X, target = rows.X.minus(origin).matrix(), roots * (rows.y - centre[p:])

    # In these units every penalty is 1. What is unpenalised is projected out of the rows.
    l2 = np.zeros(p) if l2 is None else l2
    ridge = bool(l2.any())
    free = np.flatnonzero((l2 == 0) & (spread > 0)) if ridge else np.empty(0, np.intp)
    unit = (spread > 0) / (np.sqrt(np.where(l2 > 0, l2, np.inf)) if ridge else 1.0)
    loose = X[:, free] if dense else X[:, free].toarray()
    loose = roots * (loose - (centre[:p] - origin)[free])
    unpenalised = np.hstack([roots[:, : int(intercept)], loose])
    removed = linalg.orth(unpenalised / np.linalg.norm(unpenalised, axis=0))
    A = X if rows.weights is None else X * roots
    A = A if (unit == 1).all() else A * unit
    A = A if dense else A.tocsr()

    coef, rank, method = None, data.n - intercept, "Cholesky on the rows"
    if dense or data.n <= _MOST_SPARSE_ROWS:
        coef = _by_row_products(A, target, removed, ridge)
    # QR fills in sparse rows, but with fewer numbers than the columns' cross-products would hold.
    if coef is None and (dense or data.n * p <= _MOST_SPARSE_ROWS**2):
        A = A if dense else A.toarray()
        blur = np.hypot(spread, centre[:p]) * columns.weight**0.5 * unit
        coef, rank = _by_qr(_without(removed, A), _without(removed, target), blur, ridge)
        method = "QR"
    if coef is None:
        return None
    residual, coef = target - A @ coef, coef * unit[:, None]
    if len(free):
        residual = _without(roots[:, : int(intercept)] / columns.weight**0.5, residual)
        coef[free] = _by_qr(loose, residual, np.linalg.norm(loose, axis=0), ridge=False)[0]
    constant = centre[p:] - centre[:p] @ coef
    return Fit(coef, constant, method, has_intercept=intercept, rank=None if ridge else rank)


def row_products(A: Any) -> Floats:
    """A·Aᵀ, on all threads."""
    if not isinstance(A, np.ndarray):
        return (A @ A.T).toarray()
    slabs = np.array_split(A, 2 * (A.shape[1] // max(8 * len(A), 4096)) or 2, axis=1)
    return LocalSource.of(slabs).reduce(lambda slab: slab @ slab.T)


def trusty_cholesky(matrix: Floats, condition: float) -> Floats | None:
    """The lower factor, unless the matrix has a larger condition number than this."""
    factor, failed = dpotrf(matrix, lower=1)
    if failed or dpocon(factor, np.abs(matrix).sum(axis=0).max(), "L")[0] * condition < 1:
        return None
    return factor


def _without(directions: Floats, values: Floats) -> Floats:
    return values - directions @ (directions.T @ values)


def _by_row_products(A: Any, target: Floats, removed: Floats, ridge: bool) -> Floats | None:
    """w = Aᵀ(AAᵀ + ridge·I)⁻¹ target, unless that matrix is ill-conditioned."""
    products = row_products(A)
    size = products.diagonal().mean() + ridge
    products = _without(removed, _without(removed, products).T) + size * removed @ removed.T
    products[np.diag_indices_from(products)] += ridge
    if (factor := trusty_cholesky(products, _CONDITION)) is None:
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
