"""The Hessian as a matrix: a weighted least-squares problem for two classes, and blocks for more.

With probabilities p, a row adds p_k·p_l·(e_k − e_l)(e_k − e_l)ᵀ ⊗ xxᵀ for each pair of classes.
Summing pairs cancels no digits, and each is one weighted product that every block offers.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from lineal.data.arrays import EPS, Floats, namespace, to_host
from lineal.data.dataset import Dataset
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.data.sources import add_each
from lineal.solvers.basis import Basis, find_basis
from lineal.solvers.logistic.likelihood import Likelihood, Predictor
from lineal.solvers.penalty import Penalty

# So many penalties may take turns with one Hessian, which keeps a factor for each.
MOST_SHARING = 20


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
        self._solvers: dict[bytes, tuple[Basis, Floats, Floats | None]] = {}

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
        if not penalty.smooth:
            return self._descend(coef, gradient, penalty, accuracy)
        basis, change, factor = self._solver(penalty.l2)
        pull = -gradient
        pull[:-1] -= penalty.l2[:, None] * coef[:-1]
        whitened = change.T @ pull
        if factor is not None:
            solved = dpotrs(factor, whitened.T.ravel(), lower=1)[0].reshape(-1, len(whitened)).T
            whitened = solved - solved.mean(axis=1, keepdims=True)
        step = change @ whitened
        if basis.null.size:
            shortest = basis.shortest(step[:-1])
            step = np.vstack([shortest, step[-1] + self._centre @ (step[:-1] - shortest)])
        return step

    def _solver(self, l2: Floats) -> tuple[Basis, Floats, Floats | None]:
        """The basis, the same with the intercept, and a multinomial Hessian's factor in that."""
        key = l2.tobytes()
        if key not in self._solvers:
            if len(self._solvers) >= MOST_SHARING:
                del self._solvers[next(iter(self._solvers))]
            intercept = self._likelihood.intercept
            basis = find_basis(self._curved, self.moments, intercept, l2 if l2.any() else None)
            change = self._with_intercept(basis.root, intercept / self.moments.weight**0.5)
            self._solvers[key] = basis, change, self._factor(change, l2)
        return self._solvers[key]

    def _with_intercept(self, columns: Floats, level: float) -> Floats:
        """Directions of the centred columns, and of the intercept, as coefficients."""
        change = np.zeros((len(columns) + 1, columns.shape[1] + 1))
        change[:-1, :-1], change[-1, :-1], change[-1, -1] = columns, -self._centre @ columns, level
        return change

    def _factor(self, change: Floats, l2: Floats) -> Floats | None:
        if self._pairs is None:
            return None
        k, matrix = self._likelihood.loss.outputs, self._blocks(change)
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
        """The multinomial Hessian, class by class, in the coordinates of `change`."""
        assert self._pairs is not None
        k, width = self._likelihood.loss.outputs, change.shape[1]
        blocks, (first, second) = np.zeros((k, k, width, width)), np.triu_indices(k, 1)
        blocks[first, second] = blocks[second, first] = -change.T @ self._pairs @ change
        blocks[range(k), range(k)] = -blocks.sum(axis=1)
        return blocks.transpose(0, 2, 1, 3).reshape(k * width, k * width)

    def _descend(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        k, gram = coef.shape[1], self._gram
        start = np.vstack([coef[:-1], np.zeros(k)]).T.ravel()
        centred = gradient - np.append(self._centre, 0.0)[:, None] * gradient[-1]
        linear = gram @ start - centred.T.ravel()
        l1, l2 = (np.tile(np.append(strength, 0.0), k) for strength in (penalty.l1, penalty.l2))
        norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
        tolerance = min(accuracy / (np.abs(linear / norms).max() or 1.0), 1e-2)
        found = self._quadratic.path(gram, linear, Penalty(l1, l2), np.ones(1), start, tolerance)
        step = (found[0][0] - start).reshape(k, -1).T
        step[-1] -= self._centre @ step[:-1]
        return step

    @cached_property
    def _quadratic(self) -> Any:
        from lineal.solvers.quadratic import Quadratic

        return Quadratic()

    @cached_property
    def _gram(self) -> Floats:
        """The whole Hessian about the centre, class by class."""
        p, intercept = self.moments.p, self._likelihood.intercept
        products = self.moments.about(intercept)[1]
        if self._pairs is not None:
            varying = np.diag(products.diagonal()[:p] > 0).astype(float)
            return self._blocks(self._with_intercept(varying, intercept))
        gram = np.zeros((p + 1, p + 1))
        gram[:p, :p], gram[p, p] = products[:p, :p], intercept * self.moments.weight
        return gram


def _curved(model: Predictor, weight: float, rows: Rows) -> Rows:
    if model.loss.outputs > 1:
        return _reweighted(rows, model.chances(rows), weight)
    return Rows(rows.X, rows.y, rows.weighted(model.curvature(rows)[:, 0] / weight))


def _reweighted(rows: Rows, chances: Any, weight: float) -> Rows:
    """The rows, weighted by the sum of p_k·p_l over the pairs of classes."""
    xp = namespace(chances)
    curvature = xp.sum(xp.cumulative_sum(chances, axis=1)[:, :-1] * chances[:, 1:], axis=1)
    return Rows(rows.X, rows.y, rows.weighted(curvature / weight))


def _pair_sums(model: Predictor, weight: float, rows: Rows) -> tuple[Moments, Floats]:
    chances, origin = model.chances(rows), model.origin
    moments = Moments.of(_reweighted(rows, chances, weight))
    pairs = list(zip(*np.triu_indices(chances.shape[1], 1), strict=True))
    if not model.coef[:-1].any():  # all rows have the same chances, so one product serves
        first = to_host(chances[0, :])
        plain = rows.X.cross(rows.y[:, :0], rows.weights, origin) / weight
        return moments, np.array([first[k] * first[j] * plain for k, j in pairs])
    weights = (rows.weighted(chances[:, int(k)] * chances[:, int(j)] / weight) for k, j in pairs)
    return moments, np.array([rows.X.cross(rows.y[:, :0], each, origin) for each in weights])
