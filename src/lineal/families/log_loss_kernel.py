"""The log loss with its sums, in one sweep. NumPy takes as long over it as over X itself."""

import math

import numpy as np

from lineal.data import Floats, Rows
from lineal.data.jit import kernel


def summed_log_loss(z: Floats, rows: Rows, outputs: int) -> tuple[Floats, Floats, Floats]:
    """See `Family.summed`."""
    z, models = np.ascontiguousarray(z), z.shape[1] // outputs
    weights = np.empty(0) if rows.weights is None else rows.weights.copy()
    values, totals = np.zeros(models), np.zeros((models, outputs))
    _to_slopes(z.reshape(len(z), models, outputs), rows.y[:, 0].copy(), weights, values, totals)
    return values, z, totals.ravel()


@kernel()
def _to_slopes(z: Floats, y: Floats, weights: Floats, values: Floats, totals: Floats) -> None:
    """Replace z by the weighted gradient, and add up the losses and those gradients.

    `z` is rows × models × outputs. No weights means equal ones.
    """
    n, models, k = z.shape
    for model in range(models):
        value = 0.0
        for i in range(n):
            weight, own = weights[i] if len(weights) else 1.0, int(y[i])
            if k == 1:
                sign = 1.0 - 2.0 * y[i]
                against = sign * z[i, model, 0]
                odds = math.exp(-abs(against))
                value += weight * (max(against, 0.0) + _log1p(odds))
                z[i, model, 0] = weight * sign * (1.0 if against > 0 else odds) / (1.0 + odds)
                totals[model, 0] += z[i, model, 0]
                continue
            top, others = -math.inf, 0.0
            for j in range(k):
                top = max(top, z[i, model, j])
            gap = top - z[i, model, own]
            for j in range(k):
                z[i, model, j] = math.exp(z[i, model, j] - top)
                others += z[i, model, j] * (j != own)
            mine = z[i, model, own]
            value += weight * (gap + _log1p(others + (mine - 1.0)))
            z[i, model, own], share = -others, weight / (others + mine)
            for j in range(k):
                z[i, model, j] *= share
                totals[model, j] += z[i, model, j]
        values[model] += value


@kernel()
def _log1p(x: float) -> float:
    """The library's own takes three times as long as its logarithm."""
    return math.log(1.0 + x) if x > 1e-4 else x * (1.0 - x * (0.5 - x / 3))
