"""How the mean follows the linear predictor under each link, as questions about means need it.

Arrays are NumPy's, with the rows on the last axis, and the outputs or classes before them.
"""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from lineal.data import Floats

# From some predictors and shifts × outputs, for each shift the sum over the rows of the shifted
# mean, and then of its derivative times each of some columns, the last of which is a constant.
Summed = Callable[[Floats, Floats], Floats]

# A logistic sum is smooth in a shift of the log-odds, with no pole within π of it. So over such a
# stretch, the polynomial through so many of Chebyshev's nodes gives it to rounding.
_STRETCH, _NODES = 2.0, 21


class Link:
    """The identity, under which the mean is the predictor."""

    # What a mean can be.
    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def inverse(self, z: Floats) -> tuple[Floats, Floats]:
        """The mean, classes × rows, and its derivatives in z, classes × outputs × rows."""
        return z, np.ones_like(z)[..., None, :]

    def along(self, mean: Floats, first: Floats, rates: Floats) -> tuple[Floats, Floats]:
        """The mean's summed slope as z moves at each of some rates, and its rows' derivatives in z.

        Those may take the place of the rates.
        """
        slopes = np.vecdot(rates, first[:, 0])
        rates *= first[:, 0] * self._bend(mean)
        return slopes, rates[:, :, None]

    def shifted(self, summed: Summed, z: Floats, shifts: Floats) -> Floats:
        """What `summed` gives, from as few sums over the rows as will do."""
        sums = summed(z, np.zeros((1, 1))).repeat(len(shifts), 0)
        sums[..., 0] += shifts * sums[..., -1]
        return sums

    def _bend(self, mean: Floats) -> Floats | float:
        """The second derivative over the first."""
        return 0.0


class Log(Link):
    """The predictor is the mean's logarithm."""

    bounds = (0.0, np.inf)

    def inverse(self, z: Floats) -> tuple[Floats, Floats]:
        return (mean := np.exp(z)), mean[..., None, :]

    def shifted(self, summed: Summed, z: Floats, shifts: Floats) -> Floats:
        top = z.max()  # taken out, so that the sum cannot overflow
        return summed(z, np.array([[-top]])) * np.exp(shifts + top)[..., None]

    def _bend(self, mean: Floats) -> float:
        return 1.0


class Logit(Link):
    """The predictor is the log-odds."""

    bounds = (0.0, 1.0)

    def inverse(self, z: Floats) -> tuple[Floats, Floats]:
        odds = np.exp(-np.abs(z))
        likelier = 1 / (1 + odds)
        return np.where(z > 0, likelier, odds * likelier), (odds * likelier**2)[..., None, :]

    def shifted(self, summed: Summed, z: Floats, shifts: Floats) -> Floats:
        stretches, own = np.unique(np.floor(shifts[:, 0] / _STRETCH), return_inverse=True)
        if len(stretches) * _NODES >= len(shifts) or not np.isfinite(shifts).all():
            return summed(z, shifts)
        nodes, places = chebpts1(_NODES), 2 * (shifts[:, 0] / _STRETCH - stretches[own]) - 1
        at_nodes, at_places = (chebvander(x, _NODES - 1) for x in (nodes, places))
        mix = np.zeros((len(shifts), len(stretches), _NODES))
        mix[np.arange(len(shifts)), own] = at_places @ np.linalg.inv(at_nodes)
        few = _STRETCH * (stretches[:, None] + (nodes + 1) / 2)
        return np.tensordot(mix.reshape(len(shifts), -1), summed(z, few.reshape(-1, 1)), 1)

    def _bend(self, mean: Floats) -> Floats:
        return 1 - 2 * mean


class Softmax(Link):
    """Each class has a score. Derivatives are in those of the classes after the first."""

    bounds = (0.0, 1.0)

    def inverse(self, z: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(z - z.max(axis=-2, keepdims=True))
        mean /= mean.sum(axis=-2, keepdims=True)
        own = np.eye(z.shape[-2])[:, 1:, None]
        return mean, mean[..., None, :] * (own - mean[..., None, 1:, :])

    def along(self, mean: Floats, first: Floats, rates: Floats) -> tuple[Floats, Floats]:
        excess = rates - (mean * rates).sum(axis=1, keepdims=True)
        slopes = mean * excess
        second = first * excess[:, :, None] - mean[:, None] * slopes[:, None, 1:]
        return slopes.sum(axis=-1), second

    def shifted(self, summed: Summed, z: Floats, shifts: Floats) -> Floats:
        return summed(z, shifts)


LINKS = {"identity": Link(), "log": Log(), "logit": Logit(), "softmax": Softmax()}
