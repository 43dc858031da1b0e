"""Least squares in rational arithmetic: an answer that owes nothing to floating point."""

from fractions import Fraction

import numpy as np

rational = np.frompyfunc(lambda value: Fraction(value), 1, 1)


def solve(matrix, right):
    """A solution of a consistent system, by Gauss-Jordan elimination."""
    table, pivots = np.column_stack([matrix, right]), []
    for column in range(matrix.shape[1]):
        row = len(pivots)
        candidates = row + np.flatnonzero(table[row:, column] != 0)
        if len(candidates):
            table[[row, candidates[0]]] = table[[candidates[0], row]]
            pivot = table[row] / table[row, column]
            table = table - np.outer(table[:, column], pivot)
            table[row] = pivot
            pivots.append(column)
    solution = rational(np.zeros(matrix.shape[1]))
    solution[pivots] = table[: len(pivots), -1]
    return solution


def exact_least_squares(X, y, weights=None, intercept=True, l2=None):
    """The shortest minimiser of rᵀWr + Σ l2·w², and its intercept."""
    X, y = rational(X.astype(float)), rational(y)
    weights = rational(np.ones(len(y)) if weights is None else weights)
    x_mean, y_mean = (weights @ values / weights.sum() * intercept for values in (X, y))
    X, y = X - x_mean, y - y_mean
    gram = (X.T * weights) @ X
    if l2 is not None:
        gram = gram + np.diag(rational(l2))
    coef = gram @ solve(gram @ gram, (X.T * weights) @ y)  # the shortest lies in gram's range
    return coef.astype(float), float(y_mean - x_mean @ coef)
