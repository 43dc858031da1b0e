"""Updates after each row or small batch: the one part of descent that NumPy cannot vectorise."""

import numpy as np

from lineal.data.arrays import Floats, Indices
from lineal.data.jit import REORDER, kernel


@kernel(fastmath=REORDER)
def update_by_batches(
    cells: Floats,
    columns: Indices,
    offsets: Indices,
    targets: Floats,
    weights: Floats,
    logistic: bool,
    batch: int,
    momentum: float,
    by_column: Floats,
    drift: Floats,
    state: Floats,
    waiting: int,
) -> int:
    """Walk the rows of a CSR matrix, or of a dense one if `offsets` is empty.

    A row's slope is its weight times what is fitted less its target. `by_column` has the rows
    shift, unit, rate, l1 and l2. `drift` is added to each batch's gradient. `state` holds theta,
    its velocity, the summed slopes of the `waiting` rows, and theta in the units of the cells, each
    as outputs × (columns + 1). Returns how many rows wait now; a call without rows makes them step.
    """
    outputs, p = state.shape[1], state.shape[2] - 1
    theta, velocity, sums, coef = state[0], state[1], state[2], state[3]
    shift, unit, rate, l1, l2 = by_column[0], by_column[1], by_column[2], by_column[3], by_column[4]
    fitted = np.empty(outputs)
    for row in range(max(len(targets), 1)):
        if len(targets):
            # Unsigned positions spare a test for negative ones, so that the loops vectorise.
            first = np.uint64(row * p)
            for k in range(outputs):
                total = coef[k, p]
                if len(offsets):
                    for at in range(offsets[row], offsets[row + 1]):
                        total += cells[at] * coef[k, columns[at]]
                else:
                    for j in range(p):
                        total += cells[first + np.uint64(j)] * coef[k, j]
                fitted[k] = total
            if logistic:
                _to_probabilities(fitted)
            for k in range(outputs):
                slope = weights[row] * (fitted[k] - targets[row, k])
                sums[k, p] += slope
                if len(offsets):
                    for at in range(offsets[row], offsets[row + 1]):
                        sums[k, columns[at]] += slope * cells[at]
                else:
                    for j in range(p):
                        sums[k, j] += slope * cells[first + np.uint64(j)]
            waiting += 1
            if waiting < batch:
                continue
        share, waiting = 1.0 / waiting, 0
        for k in range(outputs):
            overall, moved = sums[k, p], 0.0
            for j in range(p + 1):
                gradient = (sums[k, j] - shift[j] * overall) * (unit[j] * share)
                gradient += l2[j] * theta[k, j] + drift[k, j]
                value = theta[k, j] + (momentum * velocity[k, j] - rate[j] * gradient)
                value -= min(max(value, -rate[j] * l1[j]), rate[j] * l1[j])
                velocity[k, j] = value - theta[k, j]
                theta[k, j], coef[k, j], sums[k, j] = value, value * unit[j], 0.0
                moved += shift[j] * unit[j] * value
            coef[k, p] -= moved
    return waiting


@kernel(inline="always")
def _to_probabilities(scores: Floats) -> None:
    if len(scores) == 1:
        scores[0] = 1.0 / (1.0 + np.exp(-scores[0]))
        return
    top, total = scores[0], 0.0
    for score in scores:
        top = max(top, score)
    for k in range(len(scores)):
        scores[k] = np.exp(scores[k] - top)
        total += scores[k]
    for k in range(len(scores)):
        scores[k] /= total
