"""The Hessian as a matrix: a weighted least-squares problem for one output, and blocks for more.

With probabilities p, a row adds p_k·p_l·(e_k − e_l)(e_k − e_l)ᵀ ⊗ xxᵀ for each pair of classes.
Summing pairs cancels no digits, and each is one weighted product that every block offers.
"""

from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from lineal.data import EPS, Floats, Indices, Rows, lazy, namespace, to_host
from lineal.solvers.factorisation import Factorisation, factorise_curvature
from lineal.solvers.newton.likelihood import Likelihood, Predictor
from lineal.solvers.penalty import Penalty

if TYPE_CHECKING:  # it loads Numba
    from lineal.solvers.lasso.quadratic import Quadratic

# So many penalties may take turns with one Hessian, which keeps a factor for each.
MOST_SHARING = 20
_DAMPING = 1e-11


class Hessian:
    """The Hessian of the mean loss at some coefficients: a pass, or two for more classes."""

    paces_itself: ClassVar = False

    def __init__(self, likelihood: Likelihood, coef: Floats) -> None:
        model, data = likelihood.at(coef), likelihood.data
        self._intercept, self._outputs = likelihood.intercept, likelihood.family.outputs
        self._curved = data.map(partial(curved, model, likelihood.weight))
        self.moments, self._origin = self._curved.moments, likelihood.origin
        # About their mean, columns are nearly or wholly apart from the intercept.
        self._centre = self.moments.shift_from(self._origin, self._intercept)
        if self._outputs > 1:
            sums = data.reduce(partial(_pair_sums, model, self.moments.origin[: data.p]))
            self._pairs = sums / likelihood.weight
        self._solvers: dict[bytes, tuple[Factorisation, Floats, Floats | None]] = {}

    def factorisation(self, l2: Floats) -> Factorisation:
        """That of the columns, under the curvature's weights."""
        return self._solver(l2)[0]

    def step(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        """See `Curvature`."""
        if not penalty.smooth:
            return self._kinked_step(coef, gradient - penalty.shrinking(coef), penalty, accuracy)
        columns, change, factor = self._solver(penalty.l2)
        whitened = change.T @ -gradient
        if factor is not None:
            solved = dpotrs(factor, whitened.T.ravel(), lower=1)[0].reshape(-1, len(whitened)).T
            whitened = solved - solved.mean(axis=1, keepdims=True)
        step = change @ whitened
        if columns.null.size:
            shortest = columns.shortest(step[:-1])
            step = np.vstack([shortest, step[-1] + self._centre @ (step[:-1] - shortest)])
        return step

    def shortest(self, coef: Floats, l2: Floats) -> Floats:
        """Coefficients with the same predictors, among those that steps from zero can reach."""
        slopes, p = coef[:-1], self.moments.p
        gram = self.moments.about(self._intercept)[1][:p, :p]
        shortest = self.factorisation(l2).solve(gram @ slopes + l2[:, None] * slopes)
        return np.vstack([shortest, coef[-1] + self._centre @ (slopes - shortest)])

    def _solver(self, l2: Floats) -> tuple[Factorisation, Floats, Floats | None]:
        """The columns' factorisation, its root with the intercept, and coupled outputs' factor."""
        key = l2.tobytes()
        if key not in self._solvers:
            if len(self._solvers) >= MOST_SHARING:
                del self._solvers[next(iter(self._solvers))]
            columns = factorise_curvature(
                self._curved, self._intercept, l2 if np.count_nonzero(l2) else None
            )
            factor = self._factor(columns.root, l2) if self._outputs > 1 else None
            self._solvers[key] = columns, columns.with_intercept(self._origin), factor
        return self._solvers[key]

    def _factor(self, root: Floats, l2: Floats) -> Floats:
        k, matrix = self._outputs, self._blocks(root)
        ridge = np.zeros((root.shape[1] + 1,) * 2)
        ridge[:-1, :-1], ridge[-1, -1] = root.T @ (l2[:, None] * root), not self._intercept
        # Adding the same to every class changes nothing, so that direction may take any curvature.
        blocks, each = matrix.reshape(k, len(ridge), k, len(ridge)), np.arange(len(ridge))
        blocks[:, each, :, each] += k**-2
        blocks[range(k), :, range(k), :] += ridge
        damping = EPS
        while (found := dpotrf(matrix, lower=1))[1]:
            damping *= 100
            matrix[np.diag_indices_from(matrix)] += damping
        return found[0]

    def _blocks(self, directions: Floats) -> Floats:
        """The multinomial Hessian, class by class, along these directions and the intercept's."""
        origin = self.moments.origin[: self.moments.p]
        change = self.moments.with_intercept(directions, origin, self._intercept)
        k, width = self._outputs, change.shape[1]
        blocks, (first, second) = np.zeros((k, k, width, width)), _pairs_of(k)
        blocks[first, second] = blocks[second, first] = -change.T @ self._pairs @ change
        blocks[range(k), range(k)] = -blocks.sum(axis=1)
        return blocks.transpose(0, 2, 1, 3).reshape(k * width, k * width)

    def _kinked_step(
        self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float
    ) -> Floats:
        gram, quadratic = self._for_descent
        level = self._intercept / self.moments.weight**0.5
        slopes = gradient[:-1] - self._centre[:, None] * gradient[-1]
        start = self._by_class(coef[:-1], 0.0)
        slopes = self._by_class(slopes, level * gradient[-1])
        l1, l2 = (self._by_class(v[:, None], 0.0) for v in (penalty.l1, penalty.l2))
        target = quadratic.minimum(gram, start, slopes, Penalty(l1, l2), accuracy)
        step = (target - start).reshape(self._outputs, -1).T
        step[-1] = level * step[-1] - self._centre @ step[:-1]
        return step

    @lazy
    def _for_descent(self) -> tuple[Floats, "Quadratic"]:
        """The Hessian of the centred columns and the intercept, and its solver."""
        from lineal.solvers.lasso.quadratic import Quadratic

        p, products = self.moments.p, self.moments.about(self._intercept)[1]
        if self._outputs == 1:
            gram = np.zeros((p + 1, p + 1))
            gram[:p, :p], gram[p, p] = products[:p, :p], self._intercept
        else:
            gram = self._blocks(np.diag(1.0 * (products.diagonal()[:p] > 0)))
        # It may be singular, and rounded to less than that.
        gram.flat[:: len(gram) + 1] *= 1 + _DAMPING
        return gram, Quadratic()

    def _by_class(self, slopes: Floats, level: Floats | float) -> Floats:
        joined = np.empty((self._outputs, len(slopes) + 1))
        joined[:, :-1], joined[:, -1] = slopes.T, level
        return joined.ravel()


@cache
def _pairs_of(classes: int) -> tuple[Indices, ...]:
    return np.triu_indices(classes, 1)


def curved(model: Predictor, weight: float, rows: Rows) -> Rows:
    """The rows, weighted by their curvature, or by the sum of p_k·p_l over the pairs of classes."""
    xp, steering = namespace(rows.y), model.steering(rows)
    curvature = steering[:, 0]
    if model.family.coupled:
        curvature = xp.sum(xp.cumulative_sum(steering, axis=1)[:, :-1] * steering[:, 1:], axis=1)
    return replace(rows, weights=rows.weighted(curvature / weight))


def _pair_sums(model: Predictor, origin: Floats, rows: Rows) -> Floats:
    chances, no_y = model.steering(rows), rows.y[:, :0]
    pairs = np.transpose(_pairs_of(chances.shape[1])).tolist()
    if not model.coef[:-1].any():  # all rows have the same chances, so one product serves
        first, plain = to_host(chances[0, :]), rows.X.cross(no_y, rows.weights, origin)
        return np.array([first[k] * first[j] * plain for k, j in pairs])
    weights = (rows.weighted(chances[:, k] * chances[:, j]) for k, j in pairs)
    return np.array([rows.X.cross(no_y, each, origin) for each in weights])
