"""A path over many columns, of which few are ever used.

A batch of alphas is solved on the columns likely to matter, and then checked against all the others
in one pass. Alphas that a column left out would have changed are solved again with it.
"""

from collections.abc import Callable

import numpy as np

from lineal.data.arrays import Floats, Indices
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Path

# From columns, alphas and a start: the path on those columns alone, and minus the gradient that it
# leaves on every column (alphas × all columns × outputs). Columns only ever join, at the end.
Restricted = Callable[[Indices, Floats, Floats], tuple[Path, Floats]]

# A column is expected when its pull is within this share of what the batch's last alpha takes.
_MARGIN = 0.95
_FEWEST_NEW = 64
# A pull this small beside the first is rounding, which must not bring in every column at alpha 0.
_ROUNDING = 1e-13


def follow_path(
    solve: Restricted,
    pull: Floats,
    penalty: Penalty,
    alphas: Floats,
    batch: int = 8,
    start: Floats | None = None,
) -> Path:
    """`pull` is minus the gradient at `start`, by default where every penalised column is zero."""
    p, outputs = pull.shape
    coef, intercept = np.zeros((len(alphas), p, outputs)), np.zeros((len(alphas), outputs))
    latest = np.zeros((p, outputs)) if start is None else start.copy()
    columns = np.flatnonzero((penalty.l1 == 0) | latest.any(axis=1))
    entry, done, iterations, optimality = penalty.entry(pull), 0, 0, 0.0
    slack = _ROUNDING * entry[penalty.l1 > 0].max(initial=0.0)
    while done < len(alphas):
        ahead = alphas[done : done + batch]
        entry[columns] = -np.inf
        room = max(_FEWEST_NEW, 2 * int(np.count_nonzero(latest[columns])) // outputs)
        columns = np.concatenate([columns, _strongest(entry, _MARGIN * ahead[-1], room)])
        path, pulls = solve(columns, ahead, latest[columns])
        # A column can have been missed only if its strongest pull beats the weakest penalty.
        entry = penalty.entry(np.hstack([pulls.max(axis=0), pulls.min(axis=0)]))
        entry[columns] = -np.inf
        good = _count_good(penalty, np.flatnonzero(entry > ahead[-1]), pulls, ahead + slack)
        coef[done : done + good, columns] = path.coef[:good]
        intercept[done : done + good] = path.intercept[:good]
        latest[columns] = path.coef[min(good, len(ahead) - 1)]
        done, iterations = done + good, iterations + path.iterations
        optimality = max(optimality, path.optimality) if good else optimality
        if done < len(alphas):
            expected = penalty.entry(_extrapolated(pulls, ahead, alphas[done : done + batch][-1]))
            entry = (
                np.maximum(expected, penalty.entry(pulls[good])) if good < len(ahead) else expected
            )
    return Path(alphas, coef, intercept, iterations, optimality)


def _count_good(penalty: Penalty, suspects: Indices, pulls: Floats, alphas: Floats) -> int:
    """How many alphas come before the first that one of these columns should have entered at."""
    penalty = penalty.take(suspects)
    for at, alpha in enumerate(alphas):
        if (penalty.entry(pulls[at, suspects]) > alpha).any():
            return at
    return len(alphas)


def _extrapolated(pulls: Floats, alphas: Floats, alpha: float) -> Floats:
    """The pull at a later alpha: between the entries of columns, a lasso's is linear in alpha."""
    middle = (len(alphas) - 1) // 2
    if alphas[middle] == alphas[-1]:
        return pulls[-1]
    return pulls[-1] + (pulls[-1] - pulls[middle]) * (
        (alpha - alphas[-1]) / (alphas[-1] - alphas[middle])
    )


def _strongest(entry: Floats, alpha: float, room: int) -> Indices:
    """The columns that would enter above this alpha, first to enter first."""
    (near,) = np.nonzero(entry > alpha)
    return near[np.argsort(-entry[near], kind="stable")[:room]]
