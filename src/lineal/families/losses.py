"""Losses: the value, gradient and curvature for each row. They know nothing of X.

`z` is the linear predictor, with the outputs on its last axis: a column for each target, one
log-odds for two classes, or a score for each class. `y` is as in `Rows`, and broadcasts against
`z`. Nothing overflows at any finite `z`, and values close to zero keep their digits.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lineal.data.arrays import Array, beside, namespace


@dataclass(frozen=True)
class Loss(ABC):
    """Arrays may belong to any array API library."""

    outputs: int = 1
    # No eigenvalue of a row's Hessian in z is larger.
    most_curvature: ClassVar[float]

    @abstractmethod
    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        """Each row's loss (without the last axis), and its gradient in z."""

    @abstractmethod
    def curvature(self, z: Array) -> Array:
        """The second derivative in each output."""

    def value(self, z: Array, y: Array) -> Array:
        """Each row's loss."""
        return self.evaluate(z, y)[0]

    def gradient(self, z: Array, y: Array) -> Array:
        """The derivative in each output: what is fitted less what was observed."""
        return self.evaluate(z, y)[1]


class SquaredLoss(Loss):
    """Half the squared residual."""

    most_curvature = 1.0

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        excess = z - y
        return namespace(z).sum(excess * excess, axis=-1) / 2, excess

    def curvature(self, z: Array) -> Array:
        return namespace(z).ones_like(z)


class LogLoss(Loss):
    """Minus the log of the probability given to the observed class."""

    @abstractmethod
    def log_probabilities(self, z: Array) -> Array:
        """A column for each class, also when there are two."""

    def probabilities(self, z: Array) -> Array:
        """A column for each class, also when there are two."""
        return namespace(z).exp(self.log_probabilities(z))


class BinaryLoss(LogLoss):
    """z is the log-odds of class 1."""

    most_curvature = 0.25

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        xp = namespace(z)
        sign = 1.0 - 2.0 * y
        against = sign * z
        value = xp.maximum(against, 0.0) + xp.log1p(xp.exp(-xp.abs(z)))
        return value[..., 0], sign * xp.exp(against - value)

    def curvature(self, z: Array) -> Array:
        odds = namespace(z).exp(-abs(z))
        return odds / (1.0 + odds) ** 2

    def probabilities(self, z: Array) -> Array:
        xp = namespace(z)
        with np.errstate(over="ignore"):  # infinite odds give the right limit
            return 1.0 / (1.0 + xp.exp(xp.concat([z, -z], axis=-1)))

    def log_probabilities(self, z: Array) -> Array:
        xp = namespace(z)
        return xp.concat([-z - abs(z), z - abs(z)], axis=-1) / 2 - xp.log1p(xp.exp(-abs(z)))


class MultinomialLoss(LogLoss):
    """The probabilities are the softmax of z. A row's Hessian is diag(p) − ppᵀ."""

    most_curvature = 0.5

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        xp = namespace(z)
        observed = xp.astype(y == beside(np.arange(float(self.outputs)), z), xp.float64)
        logs = self.log_probabilities(z)
        others = xp.exp(logs) * (1.0 - observed)
        gradient = others - observed * xp.sum(others, axis=-1, keepdims=True)
        return -xp.sum(logs * observed, axis=-1), gradient

    def curvature(self, z: Array) -> Array:
        logs = self.log_probabilities(z)
        return -namespace(z).exp(logs) * namespace(z).expm1(logs)

    def log_probabilities(self, z: Array) -> Array:
        xp = namespace(z)
        gaps = z - xp.max(z, axis=-1, keepdims=True)
        # The largest term is one: leaving it out of the sum keeps the digits of the rest.
        top = xp.astype(gaps == 0, xp.float64)
        rest = xp.sum(xp.exp(gaps) - top, axis=-1, keepdims=True)
        return gaps - xp.log1p(rest + (xp.sum(top, axis=-1, keepdims=True) - 1.0))


def log_loss_for(classes: int) -> LogLoss:
    """The loss of a logistic model with this many classes."""
    return BinaryLoss() if classes == 2 else MultinomialLoss(classes)


def loss_for(classes: int, targets: int = 1) -> Loss:
    """The loss of any model: a linear one has 0 classes."""
    return log_loss_for(classes) if classes else SquaredLoss(targets)
