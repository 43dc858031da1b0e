"""The lasso and elastic net: minimise rᵀWr / 2ΣW + alpha · penalty.

| Data | Method |
|---|---|
| Tall | `Quadratic` on the moments |
| Wide or sparse | `Quadratic` on a growing working set |
| A working set too large for its cross-products | Coordinate descent on the residual |
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lineal.data.arrays import Floats, Indices
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.errors import ConvergenceError
from lineal.solvers.penalty import Penalty
from lineal.solvers.quadratic import Quadratic
from lineal.solvers.residuals import centred, pull_from_rows
from lineal.solvers.result import Path
from lineal.solvers.working_set import follow_path

# Cross-products serve this many columns, and more while they hold few numbers for each cell.
_GRAM_COLUMNS, _GRAM_EACH_CELL = 1500, 8
# Descent on the residual gains digits slowly, so it is asked for this many times less.
_RESIDUAL_SLACK = 100.0
_MOST_SWEEPS, _REMEMBERED = 100_000, 6


def path_from_moments(
    moments: Moments, penalty: Penalty, intercept: bool, alphas: Floats, tolerance: float
) -> Path:
    """The fits at descending alphas, for each target."""
    p, (centre, products) = moments.p, moments.about(intercept)
    alphas_summed, paths = alphas * moments.weight, []
    for target in range(p, len(centre)):
        found = Quadratic().path(
            products, products[target, :p], penalty, alphas_summed, None, tolerance
        )
        paths.append(_path_of(alphas, *found, centre[target], centre[:p]))
    return _side_by_side(paths)


def path_from_rows(
    rows: Rows,
    penalty: Penalty,
    intercept: bool,
    alphas: Floats,
    tolerance: float,
    start: Floats | None = None,
) -> Path:
    """The same without p² numbers, for rows in memory. `start` is columns × targets."""
    from lineal.solvers.chosen import BATCH, Chosen

    weights, levels, y = centred(rows.y, rows.weights, intercept)
    pulls, paths = pull_from_rows(rows, intercept, start)[0], []
    for target, level in enumerate(levels):
        chosen = Chosen.of(rows, weights, intercept)
        solve = partial(_restricted, chosen, Quadratic(), y[:, target], level, penalty, tolerance)
        pull, first = pulls[:, [target]], None if start is None else start[:, [target]]
        paths.append(follow_path(solve, pull, penalty, alphas, BATCH, first))
    return _side_by_side(paths)


def minimise_weighted(
    rows: Rows,
    penalty: Penalty,
    intercept: bool,
    start: Floats | None = None,
    tolerance: float = 1e-10,
) -> Path:
    """`path_from_rows` at an alpha of 1."""
    start = None if start is None else start.reshape(len(start), -1)
    return path_from_rows(rows, penalty, intercept, np.ones(1), tolerance, start)


def _restricted(
    chosen: Any,
    quadratic: Quadratic,
    y: Floats,
    level: float,
    penalty: Penalty,
    tolerance: float,
    columns: Indices,
    alphas: Floats,
    start: Floats,
) -> tuple[Path, Floats]:
    chosen.choose(columns)
    problem = chosen.linear(y), penalty.take(columns), alphas, start[:, 0]
    if len(columns) <= _GRAM_COLUMNS or len(columns) ** 2 <= _GRAM_EACH_CELL * chosen.cells:
        found = quadratic.path(chosen.gram(), *problem, tolerance)
    else:
        found = _descend(chosen, y, *problem, tolerance * _RESIDUAL_SLACK)
    return _path_of(alphas, *found, level, chosen.means), chosen.pulls(y, found[0])[:, :, None]


def _descend(
    chosen: Any,
    y: Floats,
    linear: Floats,
    penalty: Penalty,
    alphas: Floats,
    start: Floats,
    tolerance: float,
) -> tuple[Floats, int, float]:
    """Coordinate descent on the residual, with Anderson's acceleration."""
    from lineal.solvers.sparse_kernels import sweep_columns

    (X, means), squares, roots = chosen.compressed(), chosen.squares, np.sqrt(chosen.weights)
    norms = np.sqrt(squares)
    scale = np.abs(linear / np.where(norms, norms, np.inf)).max() or 1.0
    out, coef, sweeps, optimality = [], start.copy(), 0, 0.0
    residual = roots * y - X @ coef
    for alpha in alphas:
        now, history = penalty * alpha, []
        problem = (X.data, X.indices, X.indptr), means, squares, now.l1, now.l2, bool(now.positive)
        for _ in range(_MOST_SWEEPS):
            worst, sweeps = sweep_columns(*problem, coef, residual) / scale, sweeps + 1
            if worst <= tolerance:
                break
            history.append(coef.copy())
            if len(history) == _REMEMBERED:
                leap, history = _extrapolated(np.array(history), norms) - coef, []
                moved = X @ leap
                change = moved - roots * (means @ leap)
                cost = now.l1 @ (np.abs(coef + leap) - np.abs(coef)) + now.l2 @ (
                    leap * (coef + leap / 2)
                )
                if change @ (change / 2 - residual) + cost < 0:
                    coef, residual = coef + leap, residual - moved
        else:
            raise ConvergenceError(f"The fit is too slow at alpha={alpha:.3g}. Use a larger one.")
        out.append(coef.copy())
        optimality = max(optimality, worst)
    return np.array(out), sweeps, optimality


def _extrapolated(history: Floats, norms: Floats) -> Floats:
    """The mix of past iterates whose steps cancel best, kept to the signs of the last one."""
    steps = np.diff(history, axis=0) * norms
    products = steps @ steps.T
    products += 1e-12 * products.trace() * np.eye(len(steps))
    shares = np.linalg.solve(products, np.ones(len(steps)))
    mixed = shares / shares.sum() @ history[1:]
    return np.where(mixed * history[-1] > 0, mixed, 0.0)


def _path_of(
    alphas: Floats, coef: Floats, rounds: int, optimality: float, level: float, means: Floats
) -> Path:
    return Path(alphas, coef[:, :, None], (level - coef @ means)[:, None], rounds, optimality)


def _side_by_side(paths: Sequence[Path]) -> Path:
    if len(paths) == 1:
        return paths[0]
    return Path(
        paths[0].alphas,
        np.concatenate([path.coef for path in paths], axis=-1),
        np.concatenate([path.intercept for path in paths], axis=-1),
        sum(path.iterations for path in paths),
        max(path.optimality for path in paths),
    )
