"""Updates after each row or small batch: the one part of descent that NumPy cannot vectorise.

Loops touch few arrays and index them without sign, or the compiler would not vectorise them.
"""

import numpy as np

from lineal.data import Floats, Indices
from lineal.data.jit import REORDER, kernel


@kernel(fastmath=REORDER)
def update_by_batches(
    cells: Floats,
    columns: Indices,
    starts: Indices,
    targets: Floats,
    weights: Floats,
    logistic: bool,
    batch: int,
    momentum: float,
    rule: Floats,
    push: Floats,
    state: Floats,
    waiting: int,
) -> int:
    """Walk the rows of a CSR matrix, or of a dense one if `starts` is empty.

    `state` holds the coefficients of the centred columns, the summed slopes of the `waiting` rows,
    and the velocity, each as outputs × (columns + 1). `rule` has the rows centre, gain, keep and
    threshold: a step is w ← shrink(keep · w + push − gain · gradient + momentum · velocity).
    Returns how many rows wait now. A call without rows makes those that wait take their step.
    """
    outputs, p = state.shape[1], state.shape[2] - 1
    coef, sums, velocity = state[0], state[1], state[2]
    centre, gain, keep, threshold = rule[0], rule[1], rule[2], rule[3]
    plain = momentum == 0 and not threshold.any()
    fitted, offset = np.empty((1, outputs)), (coef * centre).sum(axis=1)
    for row in range(max(len(targets), 1)):
        if len(targets):
            first = np.uint64(row * p)
            for k in range(outputs):
                total = 0.0
                if len(starts):
                    for at in range(starts[row], starts[row + 1]):
                        total += cells[at] * coef[k, columns[at]]
                else:
                    for j in range(p):
                        total += cells[first + np.uint64(j)] * coef[k, j]
                fitted[0, k] = total + (coef[k, p] - offset[k])
            if logistic:
                to_probabilities(fitted)
            for k in range(outputs):
                slope = weights[row] * (fitted[0, k] - targets[row, k])
                sums[k, p] += slope
                if len(starts):
                    for at in range(starts[row], starts[row + 1]):
                        sums[k, columns[at]] += slope * cells[at]
                else:
                    for j in range(p):
                        sums[k, j] += slope * cells[first + np.uint64(j)]
            waiting += 1
            if waiting < batch:
                continue
        share, waiting = 1.0 / waiting, 0
        for k in range(outputs):
            overall, total = sums[k, p], 0.0
            for j in range(p + 1):
                gradient = (sums[k, j] - centre[j] * overall) * share
                value = keep[j] * coef[k, j] + push[k, j] - gain[j] * gradient
                if not plain:
                    value += momentum * velocity[k, j]
                    value -= min(max(value, -threshold[j]), threshold[j])
                    velocity[k, j] = value - coef[k, j]
                coef[k, j], sums[k, j] = value, 0.0
                total += centre[j] * value
            offset[k] = total
    return waiting


@kernel(fastmath=REORDER)
def update_by_sparse_rows(
    cells: Floats, columns: Indices, starts: Indices, targets: Floats, weights: Floats,
    logistic: bool, rule: Floats, state: Floats,
) -> None:  # fmt: skip
    """The same for one row at a time and one `keep`, touching only the cells that a row stores.

    Centring and shrinking move every coefficient, but all alike. So they are held apart, as
    w = size · coef + along · gain · centre, and put back at the end.
    """
    coef, p, centre, gain, keep = state[0], state.shape[2] - 1, rule[0], rule[1], rule[2, 0]
    drift, fitted = gain * centre, np.empty((1, len(coef)))
    offset, along, size = (coef * centre).sum(axis=1), np.zeros(len(coef)), 1.0
    whole = (drift * centre).sum()
    for row in range(len(targets)):
        stored, overlap = range(starts[row], starts[row + 1]), 0.0
        for at in stored:
            overlap += cells[at] * drift[columns[at]]
        for k in range(len(coef)):
            total = 0.0
            for at in stored:
                total += cells[at] * coef[k, columns[at]]
            fitted[0, k] = size * total + along[k] * overlap - offset[k] + coef[k, p]
        if logistic:
            to_probabilities(fitted)
        size *= keep
        for k in range(len(coef)):
            slope = weights[row] * (fitted[0, k] - targets[row, k])
            for at in stored:
                coef[k, columns[at]] -= slope / size * gain[columns[at]] * cells[at]
            coef[k, p] -= slope * gain[p]
            along[k] = keep * along[k] + slope
            offset[k] = keep * offset[k] + slope * (whole - overlap)
        if size < 1e-100 or row == len(targets) - 1:
            for k in range(len(coef)):
                for j in range(p):
                    coef[k, j] = size * coef[k, j] + along[k] * drift[j]
                along[k] = 0.0
            size = 1.0


@kernel(inline="always")
def to_probabilities(scores: Floats) -> None:
    """In place, for each row: the sigmoid of one score, or the softmax of several."""
    for row in range(scores.shape[0]):
        if scores.shape[1] == 1:
            scores[row, 0] = 1.0 / (1.0 + np.exp(-scores[row, 0]))
            continue
        top, total = -np.inf, 0.0
        for k in range(scores.shape[1]):
            top = max(top, scores[row, k])
        for k in range(scores.shape[1]):
            scores[row, k] = np.exp(scores[row, k] - top)
            total += scores[row, k]
        for k in range(scores.shape[1]):
            scores[row, k] /= total
