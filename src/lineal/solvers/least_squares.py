"""Least squares and ridge: minimise rᵀWr + Σ l2·w², and of several minimisers take the shortest.

| Data | Method |
|---|---|
| Columns well apart | Cholesky on the moments: one pass |
| Columns nearly or wholly dependent | A pass or two more to find the basis, then refinement |
| More columns than rows | `wide`: the products of the rows, or QR |
| Thousands of sparse columns | `conjugate`, and one of the above if that is slow |
"""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from lineal.data.arrays import EPS, Floats, beside
from lineal.data.dataset import Dataset
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.data.threads import one_blas_thread
from lineal.errors import ConvergenceError
from lineal.solvers.factorisation import Factorisation, factorise, far_origin
from lineal.solvers.refinement import precise_gradient
from lineal.solvers.result import Fit

# The error allowed, relative to the standardised coefficients as a whole.
_TOLERANCE = 1e-11
# Where another pass costs next to nothing, the error allowed in each single coefficient.
_SMALL_CELLS, _SMALL_TOLERANCE = 1 << 15, 1e-12
# The error allowed in the sum of squared residuals, and so in the standard errors.
_RSS_TOLERANCE = 1e-8
_MOST_REFINEMENTS = 6
# Columns whose cross-products cost nothing, cost little beside a pass, and take gigabytes.
_ALWAYS_DIRECT, _FEW_COLUMNS, _MOST_COLUMNS = 60, 600, 15_000
_MOST_STEPS = 20_000
# In algebra of fewer multiplications, NumPy's and SciPy's BLAS threads only wait for each other.
BRIEF = 2e9


def least_squares(
    data: Dataset,
    intercept: bool,
    l2: Floats | None = None,
    moments: Moments | None = None,
    wants_basis: bool = False,
) -> Fit:
    """Fit every target. `moments` are the data's, if a pass has found them already."""
    if data.p < _FEW_COLUMNS and data.p <= max(data.n, _ALWAYS_DIRECT):
        # Idle BLAS threads spin, and would slow the next pass.
        with one_blas_thread() if data.p > _ALWAYS_DIRECT else nullcontext():
            return _direct(data, intercept, l2, moments)
    found = None
    if moments is None and 2 * data.cells < data.n * data.p:
        found = _iterate(data, intercept, l2, wants_basis)
    if found is None and moments is None and data.p > data.n:
        from lineal.solvers.row_space import fit_wide

        found = fit_wide(data, intercept, l2)
    if found is None and data.p > _MOST_COLUMNS:
        raise ConvergenceError(
            f"These {data.p:,} columns are too nearly dependent to solve by iteration, and a "
            f"direct solve takes at most {_MOST_COLUMNS:,}. Rescale them, or add a ridge penalty."
        )
    with one_blas_thread() if data.n * data.p**2 < BRIEF else nullcontext():
        return found or _direct(data, intercept, l2, moments)


def _iterate(data: Dataset, intercept: bool, l2: Floats | None, wants_basis: bool) -> Fit | None:
    """Give conjugate gradients the time that a direct solve would take."""
    from lineal.solvers.conjugate import fit_by_iteration

    order = min(data.n, data.p)
    steps = (order**3 // 200 + 10 * order**2) // (data.cells + 50_000)
    if order > _MOST_COLUMNS or data.p > max(data.n, _MOST_COLUMNS):
        return fit_by_iteration(data, intercept, l2, min(steps, _MOST_STEPS))
    return None if wants_basis or steps < 50 else fit_by_iteration(data, intercept, l2, steps)


def _direct(data: Dataset, intercept: bool, l2: Floats | None, moments: Moments | None) -> Fit:
    moments = moments or data.reduce(Moments.of)
    p = moments.p
    centre, products = moments.about(intercept)
    basis = factorise(data, moments, intercept, l2)
    coef = basis.solve(products[:p, p:])
    constant = centre[p:] - centre[:p] @ coef
    totals = products.diagonal()[p:]
    neg_gradient = products[:p, p:] if l2 is None else products[:p, p:] + l2[:, None] * coef
    rss = totals - np.add.reduce(coef * neg_gradient)
    steps = 0
    if _needs_refining(data, moments, basis, coef, constant, totals, rss):
        coef, constant, rss, steps = _refine(data, moments, basis, intercept, l2, coef)
    method = "refined Cholesky" if steps else "Cholesky"
    return Fit(
        coef,
        constant,
        method,
        steps,
        has_intercept=intercept,
        moments=moments,
        basis=basis,
        rss=rss,
    )


def _needs_refining(
    data: Dataset,
    moments: Moments,
    basis: Factorisation,
    coef: Floats,
    constant: Floats,
    totals: Floats,
    rss: Floats,
) -> bool:
    """Estimate what rounding in the cross-products has done to the answer."""
    if not basis.rank:
        return False
    inflation = float(basis.inflation.max())
    if EPS * inflation > _TOLERANCE:
        return True
    # Each scaled cross-product is off by about EPS, so the scaled gradient by EPS times `size`.
    squared_sizes = (totals + np.add.reduce((basis.norms[:, None] * coef) ** 2)).tolist()
    for target, (squared_size, residual) in enumerate(
        zip(squared_sizes, rss.tolist(), strict=True)
    ):
        if EPS * squared_size > _RSS_TOLERANCE * residual:
            return True
        # Digits count against the standard error, or against the coefficient if that is larger.
        blur = 2 * EPS * (inflation * squared_size) ** 0.5 / _SMALL_TOLERANCE
        if data.cells <= _SMALL_CELLS and blur**2 * moments.n > residual:
            errors = blur * np.linalg.norm(basis.root, axis=1)
            if (errors > abs(coef[:, target])).any() or abs(basis.centre) @ errors > abs(
                constant[target]
            ):
                return True
    return False


def _refine(
    data: Dataset,
    moments: Moments,
    basis: Factorisation,
    intercept: bool,
    l2: Floats | None,
    coef: Floats,
) -> tuple[Floats, Floats, Floats, int]:
    """Newton's steps on a gradient that is exact, until they no longer change the answer."""
    p, weight = moments.p, moments.weight
    spread = basis.norms / weight**0.5
    origin = far_origin(basis.centre, spread)
    shift = (moments.origin[:p] - origin) + moments.offset[:p] if intercept else basis.centre
    sizes = np.hypot(np.sqrt(moments.centred.diagonal()[:p] / weight), moments.mean[:p] - origin)
    # Each step leaves this share of the error, by the accuracy of the basis.
    inflation = basis.inflation.max()
    contraction = min(0.5, 100 * EPS * max(min(inflation, 1e6), inflation**0.5))
    if basis.null.size and EPS * inflation > _TOLERANCE:
        # A dependency among nearly equal columns is refined too: it is a fit with a target of zero.
        untargeted = data.map(partial(_zero_targets, basis.null.shape[1]))
        sums, _ = precise_gradient(untargeted, origin, sizes, basis.null, -shift @ basis.null)
        step = basis.root @ (basis.root.T @ (sums[:-1] - np.outer(shift, sums[-1])))
        basis = replace(basis, null=basis.null + step * (basis.null != 0))
        coef = basis.shortest(coef)
    constant = intercept * (moments.mean[p:] - shift @ coef)
    for steps in range(1, _MOST_REFINEMENTS + 1):  # noqa: B007 (returned)
        sums, rss = precise_gradient(data, origin, sizes, coef, constant)
        level = intercept * sums[-1]
        gradient = sums[:-1] - np.outer(shift, level)
        step = basis.solve(gradient if l2 is None else gradient - l2[:, None] * coef)
        coef, constant = coef + step, constant + (level / weight - shift @ step)
        rss = np.maximum(rss - np.add.reduce(step * gradient) - level**2 / weight, 0.0)
        if (contraction * (spread @ np.abs(step)) <= EPS * (spread @ np.abs(coef))).all():
            break
    return coef, constant - origin @ coef, rss, steps


def _zero_targets(count: int, rows: Rows) -> Rows:
    return replace(rows, y=beside(np.zeros((len(rows), count)), rows.y))
