"""The lasso and elastic net: minimise rᵀWr / 2ΣW + alpha · penalty.

| Data | Method |
|---|---|
| Tall | `Quadratic` on the moments |
| Wide or sparse | `Quadratic` on a growing working set |
| A working set too large for its cross-products | Coordinate descent on the residual |
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from lineal.data.arrays import Floats, Indices
from lineal.data.blocks import DenseBlock
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.data.sparse_kernels import sweep_columns
from lineal.data.threads import one_blas_thread
from lineal.data.working_columns import WorkingColumns
from lineal.errors import ConvergenceError
from lineal.solvers.lasso.quadratic import Quadratic
from lineal.solvers.lasso.residuals import centred, neg_gradient_from_rows
from lineal.solvers.lasso.working_set import follow_path
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Path

# Up to this many columns, cross-products take over from a descent that needs too many sweeps.
_MOST_GRAM_COLUMNS = 10_000
_PATIENT_SWEEPS, _MOST_SWEEPS = 300, 100_000
# Descent gains digits slowly, so it is asked for this many times less.
_DESCENT_SLACK = 100.0
# Iterates that Anderson's acceleration mixes.
_REMEMBERED = 6
# Alphas that are checked against every column in one product: of a path, and on the way to one fit.
_BATCH, _LEAD_IN_BATCH = 16, 3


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
    # Sparse products run on lineal's threads, which BLAS's would slow by spinning beside them.
    with nullcontext() if isinstance(rows.X, DenseBlock) else one_blas_thread():
        weights, levels, y = centred(rows.y, rows.weights, intercept)
        neg_gradients, paths = neg_gradient_from_rows(rows, intercept, start)[0], []
        for at, level in enumerate(levels):
            working = WorkingColumns.of(rows, weights, intercept)
            solve = partial(_restricted, working, Quadratic(), y[:, at], level, penalty, tolerance)
            neg_gradient, first = neg_gradients[:, [at]], None if start is None else start[:, [at]]
            steps = _lead_in(neg_gradient, penalty, alphas[0]) if start is None else alphas[:0]
            batch = _BATCH if len(alphas) > 1 else _LEAD_IN_BATCH
            path = follow_path(solve, neg_gradient, penalty, np.append(steps, alphas), batch, first)
            kept = slice(len(steps), None)
            paths.append(
                replace(path, alphas=alphas, coef=path.coef[kept], intercept=path.intercept[kept])
            )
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


def _lead_in(neg_gradient: Floats, penalty: Penalty, alpha: float) -> Floats:
    """Alphas that lead down to a small one. A leap would take in many columns only to drop them."""
    top = penalty.entry(neg_gradient)[penalty.l1 > 0].max(initial=0.0)
    steps = top * 0.5 ** np.arange(3, 24)
    return steps[steps > 1.5 * alpha]


def _restricted(
    working: WorkingColumns,
    quadratic: Quadratic,
    y: Floats,
    level: float,
    penalty: Penalty,
    tolerance: float,
    columns: Indices,
    alphas: Floats,
    start: Floats,
) -> tuple[Path, Floats]:
    working.choose(columns)
    problem = working.linear(y), penalty.take(columns), alphas, start[:, 0]
    k, found = len(columns), None
    if k > _MOST_GRAM_COLUMNS or not working.suits_gram:
        sweeps = _MOST_SWEEPS if k > _MOST_GRAM_COLUMNS else _PATIENT_SWEEPS
        found = _descend(working, y, *problem, tolerance * _DESCENT_SLACK, sweeps)
    if found is None and k > _MOST_GRAM_COLUMNS:
        raise ConvergenceError(
            f"At alpha={alphas[-1]:.3g}, {k:,} columns are in use and too nearly dependent to "
            "solve. Use a larger alpha."
        )
    found = found or quadratic.path(working.gram(), *problem, tolerance)
    return _path_of(alphas, *found, level, working.means), working.neg_gradients(y, found[0])[
        :, :, None
    ]


def _descend(
    working: WorkingColumns,
    y: Floats,
    linear: Floats,
    penalty: Penalty,
    alphas: Floats,
    start: Floats,
    tolerance: float,
    most_sweeps: int,
) -> tuple[Floats, int, float] | None:
    """Coordinate descent on the residual, with Anderson's acceleration; None if it is too slow."""
    (X, means), squares, roots = working.compressed(), working.squares, np.sqrt(working.weights)
    norms = np.sqrt(squares)
    scale = np.abs(linear / np.where(norms, norms, np.inf)).max() or 1.0
    out, coef, sweeps, optimality = [], start.copy(), 0, 0.0
    residual = roots * y - X @ coef
    for alpha in alphas:
        now, history = penalty * alpha, []
        problem = (X.data, X.indices, X.indptr), means, squares, now.l1, now.l2, bool(now.positive)
        for _ in range(most_sweeps):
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
            return None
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
