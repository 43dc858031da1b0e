"""`LogLoss.evaluate` with its sums, in one sweep. NumPy takes as long over it as over X itself."""

import math

import numpy as np

from lineal.data.arrays import Floats
from lineal.data.blocks import Block, DenseBlock
from lineal.data.cross_kernel import prefetch
from lineal.data.jit import REORDER, kernel
from lineal.data.rows import Rows

_RUN = 32
_TYPES = (np.float64, np.float32)


def is_row_major(X: Block) -> bool:
    """Whether a kernel can read the rows where they lie."""
    return isinstance(X, DenseBlock) and X.values.flags.c_contiguous and X.values.dtype in _TYPES


def add_sums(rows: Rows, coef: Floats, values: Floats, gradient: Floats) -> None:
    """Add to what `summed_loss` gives."""
    X, y, shape = rows.X, rows.y[:, 0].copy(), (len(values), -1)
    weights = np.empty(0) if rows.weights is None else rows.weights.copy()
    if coef.shape[1] == 1 and isinstance(X, DenseBlock) and is_row_major(X):
        _sweep_rows(X.values, coef[:, 0].copy(), y, weights, values, gradient.ravel())
        return
    used = np.flatnonzero(coef[:-1].any(axis=1))
    few = isinstance(X, DenseBlock) and 6 * len(used) < X.shape[1]
    z = np.ascontiguousarray(X.columns(used).dot(coef[used]) if few else X.dot(coef[:-1]))
    level = coef[-1].reshape(shape).copy()
    _to_slopes(z.reshape(len(z), *shape), level, y, weights, values, gradient[-1].reshape(shape))
    gradient[:-1] += X.tdot(z)


@kernel()
def _to_slopes(
    z: Floats, level: Floats, y: Floats, weights: Floats, values: Floats, totals: Floats
) -> None:
    """Replace X·coef by the weighted gradient, and add up the losses and those gradients.

    `z` is rows × models × outputs, and `level` holds the intercepts. No weights means equal ones.
    """
    n, models, k = z.shape
    for model in range(models):
        value = 0.0
        for i in range(n):
            weight, own = weights[i] if len(weights) else 1.0, int(y[i])
            if k == 1:
                sign = 1.0 - 2.0 * y[i]
                against = sign * (z[i, model, 0] + level[model, 0])
                odds = math.exp(-abs(against))
                value += weight * (max(against, 0.0) + _log1p(odds))
                z[i, model, 0] = weight * sign * (1.0 if against > 0 else odds) / (1.0 + odds)
                totals[model, 0] += z[i, model, 0]
                continue
            top, others = -math.inf, 0.0
            for j in range(k):
                z[i, model, j] += level[model, j]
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


@kernel(fastmath=REORDER)
def _sweep_rows(
    X: Floats, coef: Floats, y: Floats, weights: Floats, values: Floats, gradient: Floats
) -> None:
    """Add the loss and gradient of one binary model, reading row-major X from memory once."""
    (n, p), z = X.shape, np.empty((_RUN, 1, 1))
    level, totals = coef[p:].reshape(1, 1), gradient[p:].reshape(1, 1)
    for start in range(0, n, _RUN):
        rows, ahead = (
            X[start : start + _RUN],
            np.intp(X.ctypes.data) + (start + _RUN) * X.strides[0],
        )
        for i in range(len(rows)):
            total = 0.0
            for j in range(p):
                total += rows[i, j] * coef[j]
            z[i, 0, 0] = total
        run = slice(start, start + _RUN)
        _to_slopes(z[: len(rows)], level, y[run], weights[run], values, totals)
        for i in range(len(rows)):
            for byte in range(0, X.strides[0], 64):
                prefetch(ahead + i * X.strides[0] + byte)  # type: ignore[call-arg]
            slope = z[i, 0, 0]
            for j in range(p):
                gradient[j] += slope * rows[i, j]


@kernel()
def _log1p(x: float) -> float:
    """The library's own takes three times as long as its logarithm."""
    return math.log(1.0 + x) if x > 1e-4 else x * (1.0 - x * (0.5 - x / 3))
