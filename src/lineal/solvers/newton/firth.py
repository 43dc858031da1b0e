"""Firth's method: the binary log loss less half the log-determinant of the information.

The estimate is finite even where classes are separated, and has no bias of order 1/n. Its gradient
is the plain one if each row gains its leverage as extra weight, half for either class.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lineal.data.arrays import Array, Floats, beside, namespace
from lineal.data.blocks import Block
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.solvers.factorisation import factorise, far_origin
from lineal.solvers.newton.hessian import Hessian
from lineal.solvers.newton.likelihood import Likelihood, Point, Predictor, transposed
from lineal.solvers.newton.method import Newton
from lineal.solvers.newton.search import Solution


def fit_firth(likelihood: Likelihood, tolerance: float) -> Solution:
    """The estimate. Of several, where columns are dependent, the shortest."""
    newton = _Firth(likelihood)
    start = newton.evaluate([likelihood.null()])
    (found,) = newton.minimise(start, [likelihood.no_penalty], tolerance)
    return replace(found, point=likelihood.start(found.coef), step=0 * found.step)


@dataclass(slots=True)
class _Adjusted(Point):
    """`likelihood` is that of the rows with their leverages here added."""

    likelihood: Likelihood


class _Firth(Newton):
    """The Hessian of the adjusted rows steers, and BFGS learns how the leverages move."""

    def __init__(self, likelihood: Likelihood) -> None:
        super().__init__(likelihood, smooth=True, unpenalised=True)
        data, self.cost = likelihood.data, 0.0
        self._plain = factorise(data, data.reduce(Moments.of), likelihood.intercept)
        self._plain_volume = self._log_volume(self._plain.root)

    def evaluate(self, coefs: list[Floats]) -> list[Point]:
        """Three passes: the loss, the information, and the gradient."""
        likelihood, data = self.likelihood, self.likelihood.data
        (point,) = likelihood.evaluate(coefs)
        hessian = Hessian(likelihood, point.coef)
        basis, total = hessian.basis(np.zeros(data.p)), hessian.moments.weight
        if basis.rank != self._plain.rank:  # the information is singular here
            return [replace(point, value=np.inf)]
        origin = far_origin(basis.centre, basis.norms / total**0.5)
        distance = partial(_dense_distance, basis.root, basis.centre - origin)
        if 2 * data.cells < data.n * data.p:
            distance = partial(_sparse_distance, basis.root @ basis.root.T, basis.centre - origin)
        level, weight = likelihood.intercept / total, likelihood.weight
        model = likelihood.at(point.coef)
        gain = partial(_gain, model, origin, distance, level, weight)
        gradient = point.gradient + data.reduce(partial(_pull, model, gain)) / weight
        gradient[-1] *= likelihood.intercept
        adjusted = replace(likelihood, data=data.map(partial(_heavier, gain)))
        # Against the information without curvature, the determinant has no units and is below 1.
        volume = self._log_volume(basis.root / weight**0.5) - self._plain_volume
        value = point.value + (volume - likelihood.intercept * np.log(total) / 2) / weight
        return [_Adjusted(point.coef, value, gradient, adjusted)]

    def renew(self, point: Point) -> bool:
        assert isinstance(point, _Adjusted)
        self.curvature = Hessian(point.likelihood, point.coef)
        return False

    def _log_volume(self, root: Floats) -> float:
        return np.linalg.slogdet(np.hstack([root, self._plain.null]))[1]


def _gain(
    model: Predictor,
    origin: Floats,
    distance: Callable[[Block], Array],
    level: float,
    weight: float,
    rows: Rows,
) -> Array:
    """Each row's leverage, over its weight."""
    xp = namespace(rows.y)
    variance = xp.concat([distance(tile.X.minus(origin)) for tile in rows.tiles()]) + level
    return model.curvature(rows)[:, 0] * variance / weight


def _pull(model: Predictor, gain: Callable[[Rows], Array], rows: Rows) -> Floats:
    excess = gain(rows)[:, None] * (model.chances(rows)[:, 1:] - 0.5)
    return transposed(replace(rows, X=rows.X.minus(model.origin)), excess)


def _heavier(gain: Callable[[Rows], Array], rows: Rows) -> Rows:
    return replace(rows, weights=rows.weighted(1 + gain(rows)))


def _dense_distance(root: Floats, centre: Floats, X: Block) -> Array:
    whitened = X.dot(root)
    whitened -= beside(centre @ root, whitened)
    return namespace(whitened).sum(whitened * whitened, axis=1)


def _sparse_distance(inverse: Floats, centre: Floats, X: Block) -> Array:
    neg_gradient = inverse @ centre
    return X.quadratic(inverse) - 2 * X.dot(neg_gradient) + centre @ neg_gradient
