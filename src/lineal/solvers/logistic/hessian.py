"""The Hessian as a matrix: a weighted least-squares problem for two classes, and blocks for more.

With probabilities p, a row adds p_k·p_l·(e_k − e_l)(e_k − e_l)ᵀ ⊗ xxᵀ for each pair of classes.
Summing pairs cancels no digits, and each is one weighted product that every block offers.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from lineal.data.arrays import EPS, Floats, namespace
from lineal.data.dataset import Dataset
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.data.sources import add_each
from lineal.solvers.basis import Basis, find_basis
from lineal.solvers.logistic.likelihood import Likelihood, Predictor
from lineal.solvers.penalty import Penalty

# A factor for each alpha of a batch.
_MOST_KEPT = 16


class Hessian:
    """`curved` is the rows, weighted by their curvature; `pairs` is for more than two classes."""

    def __init__(
        self, likelihood: Likelihood, curved: Dataset, moments: Moments, pairs: Floats | None
    ) -> None:
        self.moments, self._pairs = moments, pairs
        self._likelihood, self._curved = likelihood, curved
        p, intercept = moments.p, likelihood.intercept
        # About this centre the intercept is nearly or wholly apart from the other coefficients.
        self._centre = intercept * ((moments.origin[:p] - likelihood.origin) + moments.offset[:p])
        self._solvers: dict[bytes, tuple[Basis, Any]] = {}

    @classmethod
    def at(cls, likelihood: Likelihood, coef: Floats) -> "Hessian":
        """One pass."""
        model = likelihood.at(coef)
        curved = likelihood.data.map(partial(_curved, model, likelihood.weight))
        if likelihood.loss.outputs == 1:
            return cls(likelihood, curved, curved.reduce(Moments.of), None)
        sums = partial(_pair_sums, model, likelihood.weight)
        return cls(likelihood, curved, *likelihood.data.reduce(sums, add_each))

    def basis(self, l2: Floats) -> Basis:
        """The columns' basis under the curvature's weights."""
        return self._solver(l2)[0]

    def step(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        """See `Curvature`."""
        gradient = gradient.copy()
        gradient[:-1] -= self._centre[:, None] * gradient[-1]
        if penalty.smooth:
            gradient[:-1] += penalty.l2[:, None] * coef[:-1]
            step = -self._solve(gradient, penalty.l2)
        else:
            step = self._descend(coef, gradient, penalty, accuracy)
        step[-1] -= self._centre @ step[:-1]
        return step

    def _solve(self, gradient: Floats, l2: Floats) -> Floats:
        basis, factor = self._solver(l2)
        level = self._likelihood.intercept / self.moments.weight**0.5
        whitened = np.vstack([basis.root.T @ gradient[:-1], level * gradient[-1]])
        if factor is not None:
            solved = dpotrs(factor, whitened.T.ravel(), lower=1)[0].reshape(-1, len(whitened)).T
            whitened = solved - solved.mean(axis=1, keepdims=True)
        return np.vstack([basis.shortest(basis.root @ whitened[:-1]), level * whitened[-1]])

    def _solver(self, l2: Floats) -> tuple[Basis, Any]:
        """The basis, and for more than two classes the Hessian's Cholesky factor in that basis."""
        key = l2.tobytes()
        if key not in self._solvers:
            if len(self._solvers) >= _MOST_KEPT:
                del self._solvers[next(iter(self._solvers))]
            intercept = self._likelihood.intercept
            basis = find_basis(self._curved, self.moments, intercept, l2 if l2.any() else None)
            self._solvers[key] = basis, None if self._pairs is None else self._factor(basis, l2)
        return self._solvers[key]

    def _factor(self, basis: Basis, l2: Floats) -> Floats:
        k, root = self._likelihood.loss.outputs, basis.root
        change = np.zeros((len(root) + 1, basis.rank + 1))
        change[:-1, :-1] = root
        change[-1, -1] = self._likelihood.intercept / self.moments.weight**0.5
        matrix = self._blocks(change)
        ridge = change[:-1].T @ (l2[:, None] * change[:-1])
        ridge[-1, -1] = not self._likelihood.intercept
        # Adding the same to every class changes nothing, so that direction may take any curvature.
        matrix += np.kron(np.eye(k), ridge) + np.kron(np.full((k, k), k**-2), np.eye(len(ridge)))
        damping = EPS
        while (found := dpotrf(matrix, lower=1))[1]:
            damping *= 100
            matrix[np.diag_indices_from(matrix)] += damping
        return found[0]

    def _blocks(self, change: Floats) -> Floats:
        """The multinomial Hessian about the centre, class by class, in the coordinates `change`."""
        assert self._pairs is not None
        change = np.vstack([change[:-1], change[-1] - self._centre @ change[:-1]])
        k, width = self._likelihood.loss.outputs, change.shape[1]
        blocks, (first, second) = np.zeros((k, k, width, width)), np.triu_indices(k, 1)
        blocks[first, second] = blocks[second, first] = -change.T @ self._pairs @ change
        blocks[range(k), range(k)] = -blocks.sum(axis=1)
        return blocks.transpose(0, 2, 1, 3).reshape(k * width, k * width)

    def _descend(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        from lineal.solvers.quadratic import minimise_quadratic

        k, gram = coef.shape[1], self._gram
        start = np.vstack([coef[:-1], np.zeros(k)]).T.ravel()
        linear = gram @ start - gradient.T.ravel()
        l1, l2 = (np.tile(np.append(strength, 0.0), k) for strength in (penalty.l1, penalty.l2))
        norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
        tolerance = min(accuracy / (np.abs(linear / norms).max() or 1.0), 1e-2)
        target = minimise_quadratic(gram, linear, Penalty(l1, l2), start, tolerance)[0]
        return (target - start).reshape(k, -1).T

    @cached_property
    def _gram(self) -> Floats:
        """The whole Hessian about the centre, class by class."""
        p, intercept = self.moments.p, self._likelihood.intercept
        products = self.moments.about(intercept)[1]
        if self._pairs is not None:
            return self._blocks(np.diag(np.append(products.diagonal()[:p] > 0, float(intercept))))
        gram = np.zeros((p + 1, p + 1))
        gram[:p, :p], gram[p, p] = products[:p, :p], intercept * self.moments.weight
        return gram


def _curved(model: Predictor, weight: float, rows: Rows) -> Rows:
    return _reweighted(rows, model.chances(rows), weight)


def _reweighted(rows: Rows, chances: Any, weight: float) -> Rows:
    """The rows, weighted by the sum of p_k·p_l over the pairs of classes."""
    xp = namespace(chances)
    if chances.shape[1] == 2:
        curvature = chances[:, 0] * chances[:, 1]
    else:
        curvature = xp.sum(xp.cumulative_sum(chances, axis=1)[:, :-1] * chances[:, 1:], axis=1)
    return replace(rows, weights=rows.weighted(curvature / weight))


def _pair_sums(model: Predictor, weight: float, rows: Rows) -> tuple[Moments, Floats]:
    chances, origin = model.chances(rows), model.origin
    moments = Moments.of(_reweighted(rows, chances, weight))
    pairs = zip(*np.triu_indices(chances.shape[1], 1), strict=True)
    weights = (rows.weighted(chances[:, int(k)] * chances[:, int(j)] / weight) for k, j in pairs)
    return moments, np.array([rows.X.cross(rows.y[:, :0], each, origin) for each in weights])
