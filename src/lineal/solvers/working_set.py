"""A path over many columns, of which few are ever used.

A batch of alphas is solved on the columns likely to matter, and then checked against all the others
in one pass. Alphas that a column left out would have changed are solved again with it.
"""

from collections.abc import Callable

import numpy as np

from lineal.data import Floats, Indices
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Path

# From columns, alphas and a start: the path on those columns alone, and minus the gradient that it
# leaves on every column (alphas × all columns × outputs). Columns only ever join, at the end.
Restricted = Callable[[Indices, Floats, Floats], tuple[Path, Floats]]

# A column is expected when its gradient is within this share of the batch's last threshold.
_MARGIN = 0.95
_FEWEST_NEW = 64
# A gradient this small beside the first is rounding, and must not bring in every column at alpha 0.
_ROUNDING = 1e-13


def follow_path(
    solve: Restricted,
    neg_gradient: Floats,
    penalty: Penalty,
    alphas: Floats,
    batch: int = 8,
    start: Floats | None = None,
) -> Path:
    """`neg_gradient` is at `start`, by default where every penalised column is zero."""
    p, outputs = neg_gradient.shape
    coef, intercept = np.zeros((len(alphas), p, outputs)), np.zeros((len(alphas), outputs))
    latest = np.zeros((p, outputs)) if start is None else start.copy()
    columns = np.flatnonzero((penalty.l1 == 0) | latest.any(axis=1))
    entry, done, iterations, optimality = penalty.entry(neg_gradient), 0, 0, 0.0
    slack = _ROUNDING * entry[penalty.l1 > 0].max(initial=0.0)
    while done < len(alphas):
        ahead = alphas[done : done + batch]
        entry[columns] = -np.inf
        room = max(_FEWEST_NEW, 2 * int(np.count_nonzero(latest[columns])) // outputs)
        columns = np.concatenate([columns, _strongest(entry, _MARGIN * ahead[-1], room)])
        path, neg_gradients = solve(columns, ahead, latest[columns])
        # A column can have been missed only if its strongest gradient beats the weakest penalty.
        entry = penalty.entry(np.hstack([neg_gradients.max(axis=0), neg_gradients.min(axis=0)]))
        entry[columns] = -np.inf
        good = _count_good(penalty, np.flatnonzero(entry > ahead[-1]), neg_gradients, ahead + slack)
        coef[done : done + good, columns] = path.coef[:good]
        intercept[done : done + good] = path.intercept[:good]
        latest[columns] = path.coef[min(good, len(ahead) - 1)]
        done, iterations = done + good, iterations + path.iterations
        optimality = max(optimality, path.optimality) if good else optimality
        if done < len(alphas):
            expected = penalty.entry(
                _extrapolated(neg_gradients, ahead, alphas[done : done + batch][-1])
            )
            entry = (
                np.maximum(expected, penalty.entry(neg_gradients[good]))
                if good < len(ahead)
                else expected
            )
    return Path(alphas, coef, intercept, iterations, optimality)


def _count_good(penalty: Penalty, suspects: Indices, neg_gradients: Floats, alphas: Floats) -> int:
    """How many alphas come before the first that one of these columns should have entered at."""
    penalty = penalty.take(suspects)
    for at, alpha in enumerate(alphas):
        if (penalty.entry(neg_gradients[at, suspects]) > alpha).any():
            return at
    return len(alphas)


def _extrapolated(neg_gradients: Floats, alphas: Floats, alpha: float) -> Floats:
    """The gradient at a later alpha. Between entries of columns, a lasso's is linear in alpha."""
    middle = (len(alphas) - 1) // 2
    if alphas[middle] == alphas[-1]:
        return neg_gradients[-1]
    return neg_gradients[-1] + (neg_gradients[-1] - neg_gradients[middle]) * (
        (alpha - alphas[-1]) / (alphas[-1] - alphas[middle])
    )


def _strongest(entry: Floats, alpha: float, room: int) -> Indices:
    """The columns that would enter above this alpha, first to enter first."""
    (near,) = np.nonzero(entry > alpha)
    return near[np.argsort(-entry[near], kind="stable")[:room]]
