"""Coordinate descent on a penalised quadratic model, with Anderson's acceleration."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from lineal.data import Array, Floats, Indices, is_sparse
from lineal.data.sparse import SparseBlock
from lineal.data.sparse_kernels import Compressed
from lineal.solvers.anderson import REMEMBERED, extrapolated
from lineal.solvers.newton.coordinate_kernels import (
    add_coordinates,
    measure_coordinates,
    sweep_coordinates,
)
from lineal.solvers.penalty import Penalty

# A column that keeps less than this share of its squares beside the intercept is constant.
_CONSTANT = 1e-12


def compressed(matrix: Array) -> Compressed:
    """A matrix column by column. A full column needs no list of its rows."""
    if is_sparse(matrix):
        matrix = matrix.tocsc()
        return matrix.data, matrix.indices, matrix.indptr.astype(np.intp)
    n, p = matrix.shape
    return matrix.ravel("F"), np.empty(0, np.int32), n * np.arange(p + 1)


class CoordinateModel:
    """Some pairs of a column and an output, with the intercepts always at their minimum.

    `weights` is outputs × rows, and holds each row's weighted curvature. For coupled outputs it is
    its weighted `chances`.
    """

    def __init__(
        self,
        X: Compressed,
        columns: Indices,
        outputs: Indices,
        weights: Floats,
        chances: Floats | None,
        intercept: bool,
    ) -> None:
        self._places, self._weights = (X, columns, outputs), weights
        self.cells = int(np.diff(X[2])[columns].sum())  # that a sweep reads
        self._chances = np.empty((0, 0)) if chances is None else chances
        squares, totals = np.empty(len(columns)), np.zeros((len(columns), len(weights)))
        measure_coordinates(*self._places, weights, self._chances, squares, totals)
        between = np.diag(weights.sum(axis=1))
        if chances is not None:
            # Adding the same to every class changes nothing, so that may take any curvature.
            between += between.trace() / len(weights) ** 2 - weights @ chances.T
        values, vectors = np.linalg.eigh(between)
        self._whitening = intercept * vectors / np.sqrt(np.maximum(values, 1e-14 * values[-1]))
        self._means = totals @ self._whitening
        diagonal = squares - np.einsum("qk,qk->q", self._means, self._means)
        self._varies = diagonal > _CONSTANT * squares
        self.diagonal = np.maximum(diagonal, _CONSTANT * squares)

    def beside_intercepts(self, gradient: Floats, of_intercepts: Floats) -> Floats:
        """The coordinates' gradient once the intercepts are at their minimum."""
        return gradient - self._means @ (of_intercepts @ self._whitening)

    def intercepts(self, step: Floats, of_intercepts: Floats) -> Floats:
        """The intercepts' part of a step, given their gradient."""
        return -self._whitening @ (of_intercepts @ self._whitening + step @ self._means)

    def sweeps(
        self, start: Floats, gradient: Floats, penalty: Penalty
    ) -> Iterator[tuple[Floats, float]]:
        """Endlessly: the coefficients, and twice what a sweep has just gained.

        `gradient` is the loss's at `start`.
        """
        filled = self.diagonal > 0
        # Without a penalty, rounding alone would move a constant column.
        coef, movable = start * filled, self._varies | (filled & ~penalty.free)
        varying, (moved, level) = np.flatnonzero(movable), self._effect(coef - start)
        model = *self._places, self._weights, self._chances, self.diagonal, self._means, gradient
        strengths = penalty.l1, penalty.l2
        while True:
            history, which = [], varying  # only the first of these sweeps visits the zeros
            for _ in range(REMEMBERED):
                yield coef, sweep_coordinates(*model, *strengths, which, coef, moved, level)
                history.append(coef.copy())
                which = np.flatnonzero(coef * movable)
            leap = extrapolated(np.array(history), np.sqrt(self.diagonal)) - coef
            further, higher = self._effect(leap)
            cost = penalty.change(coef, leap) + leap @ gradient
            cost += self._product(further, moved + further / 2) - higher @ (level + higher / 2)
            if cost < 0:
                coef, moved, level = coef + leap, moved + further, level + higher

    def hessian(self) -> Floats:
        """The matrix of these coordinates, once the intercepts are at their minimum."""
        (_, _, outputs), weights, chances = self._places, self._weights, self._chances
        if chances.size:
            gram = -self._cross(slice(None), np.sqrt(weights * chances))
            weights = weights * (1.0 - chances)
        else:
            gram = np.empty((len(outputs), len(outputs)))
        roots = np.sqrt(weights)
        for output in np.unique(outputs):
            own = np.flatnonzero(outputs == output)
            gram[np.ix_(own, own)] = self._cross(own, roots)
        squares = gram.diagonal().copy()
        gram -= self._means @ self._means.T
        # It may be singular, and rounded to less than that.
        gram.flat[:: len(gram) + 1] = self.diagonal + _CONSTANT * squares
        return gram

    def _cross(self, which: Indices | slice, roots: Floats) -> Floats:
        """The products of some coordinates' columns, each multiplied by its output's `roots`."""
        (cells, rows, starts), columns, outputs = self._places
        columns, outputs, n = columns[which], outputs[which], roots.shape[1]
        if not len(rows):
            scaled = cells.reshape(-1, n)[columns] * roots[outputs]
            return scaled @ scaled.T
        scaled = csr_array((cells, rows, starts), shape=(len(starts) - 1, n))[columns]
        scaled.data = scaled.data * roots[outputs.repeat(np.diff(scaled.indptr)), scaled.indices]
        by_row = SparseBlock(scaled.T.tocsr(), eager=True)
        return by_row.cross(np.empty((n, 0)), None, np.zeros(len(columns)))[:-1, :-1]

    def _effect(self, step: Floats) -> tuple[Floats, Floats]:
        """On the rows and on the intercepts, as the kernels hold them."""
        moved = np.zeros((len(self._weights) + bool(self._chances.size), self._weights.shape[1]))
        add_coordinates(*self._places, step, moved)
        if self._chances.size:
            moved[-1] = np.einsum("kn,kn->n", self._chances, moved[:-1])
        return moved, step @ self._means

    def _product(self, left: Floats, right: Floats) -> float:
        """Of two effects on the rows, under their Hessians."""
        if not self._chances.size:
            return float(np.vdot(left, self._weights * right))
        return float(np.vdot(left[:-1], self._weights * (right[:-1] - right[-1])))
