"""The lasso's loops over sparse columns, each given as a CSC array's (data, indices, indptr)."""

import numpy as np

from lineal.data.arrays import Floats, Indices
from lineal.data.jit import REORDER, kernel

Compressed = tuple[Floats, np.ndarray, np.ndarray]


@kernel(fastmath=REORDER)
def multiply_columns(X: Compressed, residuals: Floats, out: Floats, columns: Indices) -> None:
    """Set these columns of `out` to residualsᵀ · X."""
    cells, rows, starts = X
    fits = np.uintp(len(out))
    totals = np.empty(fits)
    for j in columns:
        totals[:] = 0.0
        for at in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
            row, cell = np.uintp(rows[at]), cells[at]
            for fit in range(fits):
                totals[fit] += cell * residuals[row, fit]
        for fit in range(fits):
            out[fit, j] = totals[fit]


@kernel()
def extend_gram(
    X: Compressed, new: Indices, weights: Floats, by_row: Compressed, ends: Indices, out: Floats
) -> None:
    """Each new column's products with those before it and itself, in the last rows of `out`.

    `by_row` lists the cells of the earlier columns, up to each row's end; the new ones are added.
    """
    (cells, rows, starts), (row_cells, places, row_starts) = X, by_row
    for q, j in enumerate(new):
        products, place = out[q], out.shape[1] - len(new) + q
        for at in range(starts[j], starts[j + 1]):
            row = rows[at]
            row_cells[ends[row]], places[ends[row]] = cells[at], place
            ends[row] += 1
            weighted = weights[row] * cells[at]
            for other in range(np.uintp(row_starts[row]), np.uintp(ends[row])):
                products[np.uintp(places[other])] += weighted * row_cells[other]


@kernel(fastmath=REORDER)
def sweep_columns(
    X: Compressed, means: Floats, squares: Floats, l1: Floats, l2: Floats, positive: bool,
    coef: Floats, residual: Floats,
) -> float:  # fmt: skip
    """One sweep of coordinate descent. Gives the worst violation met, on unit-norm columns.

    Rows are weighted already. `residual` leaves out the columns' means, which would fill it.
    """
    cells, rows, starts = X
    level, worst = 0.0, 0.0
    for j in range(len(coef)):
        level += means[j] * coef[j]
    for j in range(len(coef)):
        if not squares[j]:
            continue
        first, last = np.uintp(starts[j]), np.uintp(starts[j + 1])
        force = level * means[j] + squares[j] * coef[j]
        for at in range(first, last):
            force += cells[at] * residual[np.uintp(rows[at])]
        excess = max((force if positive else abs(force)) - l1[j], 0.0)
        step = np.copysign(excess, force) / (squares[j] + l2[j]) - coef[j]
        if step:
            for at in range(first, last):
                residual[np.uintp(rows[at])] -= step * cells[at]
            coef[j] += step
            level += step * means[j]
            worst = max(worst, abs(step) * (squares[j] + l2[j]) / np.sqrt(squares[j]))
    return worst
