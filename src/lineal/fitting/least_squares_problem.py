"""Linear fits with a penalty, or with positive coefficients.

| Penalty | Tall data | Wide or large sparse data |
|---|---|---|
| Ridge, one alpha | `least_squares` | `least_squares` |
| Ridge, a path | `TallRidge` | `WideRidge`, or as the lasso when both sides are long |
| With an L1 part, or positive | `lasso` on the moments, or `shortcuts` | `lasso` on a working set |

The lasso's solvers load on demand, because they need Numba.
"""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial, reduce
from typing import Self

import numpy as np

from lineal.data.arrays import Floats, Indices
from lineal.data.blocks import DenseBlock
from lineal.data.column_moments import ColumnMoments
from lineal.data.dataset import Dataset
from lineal.data.lazy import lazy
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.data.threads import one_blas_thread
from lineal.fitting.folds import Folds
from lineal.fitting.leave_one_out import tune_ridge
from lineal.fitting.problem import Problem
from lineal.fitting.request import Folding, Request
from lineal.fitting.scaling import Ranges, columns_in, ranges_of, widest
from lineal.fitting.tuning import cross_validate
from lineal.fitting.validation import validate
from lineal.solvers.lasso import residuals
from lineal.solvers.lasso.exact_signs import exact_signs
from lineal.solvers.least_squares import BRIEF, least_squares
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Fit, Path
from lineal.solvers.ridge_path import TallRidge, WideRidge

# The optimality asked of one fit, and of each fit of a path.
_TOLERANCE, _PATH_TOLERANCE = 1e-12, 1e-9
# Cross-products of this many columns cost next to nothing, whatever the rows.
_FEW_COLUMNS = 100
# From this size on, they are worth a shortcut.
_COSTLY_COLUMNS, _COSTLY_CELLS = 280, 1 << 22
# Splits of more cells than this take longer to merge than to summarise one by one.
_MOST_CELLS = 32
# The order up to which an eigendecomposition beats iteration on sparse data.
_SPARSE_ORDER = 2500
# An L1 strength that no gradient overcomes.
_NEVER = 1e200

CellSummary = tuple[Moments, Ranges | None]


def fit_linear(data: Dataset, request: Request) -> Fit:
    """The model that the request defines."""
    validate(request, data.p)
    problem = LeastSquaresProblem(data, request)
    if request.alpha is not None:
        return problem.fit(request)
    return (tune_ridge if request.folding.kind == "loo" else cross_validate)(problem, request)


class LeastSquaresProblem(Problem):
    """Where the data is `tall`, its moments stand in for its rows, also in every fold."""

    def __init__(self, data: Dataset, request: Request) -> None:
        super().__init__(data, request)
        self.tall = data.p <= _FEW_COLUMNS or 4 * data.p**2 <= data.cells
        self._last_pull: dict[bytes, tuple[Floats, Floats]] = {}
        self._wide: WideRidge | None = None

    @lazy
    def moments(self) -> Moments:
        """The moments of all the rows."""
        return self.data.reduce(Moments.of)

    @lazy
    def columns(self) -> ColumnMoments:
        return columns_in(self.moments) if self.tall else self.data.reduce(ColumnMoments.of)

    def neg_gradient(self, penalty: Penalty) -> Floats:
        coef = np.zeros((self.data.p, self.data.targets))
        if penalty.free.any():
            others_out = Penalty(np.where(penalty.free, 0.0, _NEVER), penalty.l2, penalty.positive)
            coef = self._lasso(others_out, np.ones(1), _TOLERANCE).coef[0]
        return self._neg_gradient_at(coef)[0]

    def path(self, penalty: Penalty, alphas: Floats) -> Path:
        n, p, cells = self.data.n, self.data.p, self.data.cells
        if not penalty.smooth or (
            min(n, p) > _SPARSE_ORDER and 2 * cells < n * p and not self.tall
        ):
            return self._lasso(penalty, alphas, _PATH_TOLERANCE)
        return replace(self.ridge(penalty, alphas * self.weight).path(), alphas=alphas)

    def ridge(self, penalty: Penalty, alphas: Floats) -> TallRidge | WideRidge:
        """The ridge fits at these alphas, which weigh against the summed loss."""
        n, p, problem = self.data.n, self.data.p, (penalty.l2, self.request.intercept)
        if self.tall or p <= n:
            moments = self.moments
            with one_blas_thread():
                return TallRidge(self.data, moments, *problem, alphas)
        with one_blas_thread() if n * n * p < BRIEF else nullcontext():
            wide = self._wide
            if wide is None or not np.array_equal(wide.l2, penalty.l2):
                wide = WideRidge(self.data.collect(), self.columns, *problem)
            self._wide = None if self.data.whole is None else wide  # a fold's rows are a copy
            return wide.at(alphas)

    def loss(self, path: Path) -> Floats:
        return self.squares(path).mean(axis=1)

    def squares(self, path: Path) -> Floats:
        """The mean squared error of each fit of a path, for each target."""
        if self.tall:
            squares = residuals.squares_from_moments(self.moments, path.coef, path.intercept)
        else:
            squares = self.data.reduce(
                partial(residuals.squares_from_rows, path.coef, path.intercept)
            )
        return squares / self.weight

    def fit(self, request: Request) -> Fit:
        alpha, penalty = self.mean_alpha(request), self.penalty(request)
        now = penalty * alpha
        wide, summed = self._wide, np.array([alpha * self.weight])
        if now.smooth and wide and np.array_equal(wide.l2, penalty.l2) and wide.is_exact(summed[0]):
            path, centred = wide.at(summed).path(), self.request.intercept
            fit = Fit(path.coef[0], path.intercept[0], "eigenvectors", has_intercept=centred)
        elif now.smooth:
            l2 = now.l2 * self.weight if now.l2.any() else None
            fit = least_squares(self.data, self.request.intercept, l2, vars(self).get("moments"))
        else:
            fit = self._lasso_fit(penalty, alpha)
        return replace(fit, alpha=alpha, l1_ratio=float(request.l1_ratios[0]))

    def split(self, folding: Folding) -> list[tuple[Self, Self]]:
        folds = Folds(self.data, folding)
        if not self.tall or folds.has_gaps or folds.test.shape[1] > _MOST_CELLS:
            return self._problems(folds)
        cells = folds.summarise(partial(_summary, self.request.scale == "minmax"), _merged)
        splits = self._problems(folds)
        with one_blas_thread():  # idle BLAS threads spin, and would slow the folds
            for (train, test), *uses in zip(splits, folds.train, folds.test, strict=True):
                train._know(cells, uses[0])
                test._know(cells, uses[1])
            self._know(cells, np.ones(len(cells), np.intp))
        return splits

    def _know(self, cells: list[CellSummary], uses: Indices) -> None:
        """Take the summary of these rows from those of the cells that they consist of."""
        used = (cells[at] for at in np.repeat(np.arange(len(cells)), uses))
        self.moments, ranges = reduce(_merged, used)
        self.tall, self.weight = True, self.moments.weight
        if ranges is not None:
            self.ranges = ranges

    def _lasso(self, penalty: Penalty, alphas: Floats, tolerance: float) -> Path:
        from lineal.solvers.lasso import lasso_path, shortcuts

        problem = penalty, self.request.intercept, alphas, tolerance
        if not self.tall:
            return lasso_path.path_from_rows(self.data.collect(), *problem)
        on_few = partial(shortcuts.fit_on_few, self._neg_gradient_at)
        shortcut = on_few if len(alphas) == 1 else shortcuts.path_in_single
        found = shortcut(self.data, *problem) if self._moments_cost_much else None
        return found or lasso_path.path_from_moments(self.moments, *problem)

    @property
    def _moments_cost_much(self) -> bool:
        """Whether they are still to be found, for the price of many products with a vector."""
        data, dense = self.data, self.data.whole and isinstance(self.data.whole.X, DenseBlock)
        large = data.p >= _COSTLY_COLUMNS and data.cells >= _COSTLY_CELLS and data.targets == 1
        return bool(dense and large and "moments" not in vars(self))

    def _lasso_fit(self, penalty: Penalty, alpha: float) -> Fit:
        path = self._lasso(penalty, np.array([alpha]), _TOLERANCE)
        coef, intercept, penalty = path.coef[0], path.intercept[0], penalty * alpha
        (neg_gradient, squares), moments = self._neg_gradient_at(coef), vars(self).get("moments")
        gap = penalty.gap(coef, neg_gradient, squares)
        for at in range(len(intercept)):
            problem = self.data, moments, penalty, self.request.intercept
            if better := exact_signs(*problem, at, coef[:, at], neg_gradient[:, at]):
                coef[:, at], intercept[at] = better
        return Fit(
            coef,
            intercept,
            "coordinate descent",
            path.iterations,
            path.optimality,
            has_intercept=self.request.intercept,
            moments=moments,
            rss=squares * self.weight,
            gap=gap,
        )

    def _neg_gradient_at(self, coef: Floats) -> tuple[Floats, Floats]:
        if self.tall and not self._moments_cost_much:
            return residuals.neg_gradient_from_moments(self.moments, self.request.intercept, coef)
        # The pass that confirms a fit also gives its duality gap.
        if (key := coef.tobytes()) not in self._last_pull:
            rows = self.data.collect()
            self._last_pull = {
                key: residuals.neg_gradient_from_rows(rows, self.request.intercept, coef)
            }
        return self._last_pull[key]


def _summary(ranged: bool, rows: Rows) -> CellSummary:
    return Moments.of(rows), ranges_of(rows) if ranged else None


def _merged(left: CellSummary, right: CellSummary) -> CellSummary:
    return left[0] + right[0], left[1] and right[1] and widest(left[1], right[1])
