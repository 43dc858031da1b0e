"""Ridge, the lasso and the elastic net at a given alpha.

`scale` puts the penalty on scaled columns, and leaves `coef_` in the units of X. `penalty_factor`
multiplies each column's penalty. A fit always converges, so `max_iter`, `tol` and `random_state`
change nothing: they are accepted so that code written for scikit-learn runs.
"""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from lineal.errors import LinealError
from lineal.estimators.base import Regressor
from lineal.estimators.incremental import Incremental
from lineal.estimators.many_targets import fit_each_target
from lineal.estimators.splits import read_list, read_request
from lineal.estimators.training import Training
from lineal.fitting.estimate import estimate
from lineal.solvers.result import Fit


@dataclass(eq=False, repr=False, kw_only=True)
class Penalised(Regressor):
    """What every penalised regressor has. `optimality_` is the certificate reached; 0 is exact."""

    fit_intercept: bool = True
    positive: bool = False
    scale: Any = None
    penalty_factor: Any = None

    def _adopt(self, fit: Fit, training: Training) -> None:
        super()._adopt(fit, training)
        if len(fit.intercept) == 1:  # flat even for a y of one column, as in scikit-learn
            self.coef_ = fit.coef[:, 0]
        self.n_iter_: Any = max(fit.iterations, 1)
        self.optimality_ = fit.optimality
        gap = np.zeros(len(fit.intercept)) if fit.gap is None else fit.gap
        self.dual_gap_ = float(gap[0]) if len(gap) == 1 else gap


@dataclass(eq=False, repr=False, kw_only=True)
class _AtOneAlpha(Penalised, Incremental):
    alpha: Any = field(default=1.0, kw_only=False)
    max_iter: int | None = 1000
    tol: float = 1e-4
    random_state: Any = None

    def _solve(self, training: Training) -> Fit:
        if self.alpha is None:
            raise LinealError("alpha must be a number. The estimators that end in CV choose it.")
        ratio = getattr(self, "l1_ratio", 0.0)
        request = read_request(
            vars(self), alpha=self.alpha, l1_ratios=(ratio,), summed=isinstance(self, Ridge)
        )
        if np.isscalar(self.alpha):
            return estimate(training.data, request)
        alphas, targets = read_list(self.alpha, "alpha"), training.data.targets
        if len(alphas) not in (1, targets):
            raise LinealError(f"alpha has {len(alphas)} values, and y has {targets} target(s).")
        return fit_each_target(training, request, np.broadcast_to(alphas, targets))


@dataclass(eq=False, repr=False, kw_only=True)
class Ridge(_AtOneAlpha):
    """Minimises ‖y − Xw − b‖² + alpha·‖w‖². `alpha` may hold a value for each target."""

    max_iter: int | None = None

    def _adopt(self, fit: Fit, training: Training) -> None:
        super()._adopt(fit, training)
        self.solver_ = fit.route


@dataclass(eq=False, repr=False)
class ElasticNet(_AtOneAlpha):
    """Minimises ‖y − Xw − b‖² / 2n + alpha·(l1_ratio·‖w‖₁ + ½(1 − l1_ratio)·‖w‖²)."""

    _: KW_ONLY
    l1_ratio: float = 0.5

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix, targets × features."""
        from scipy.sparse import csr_array

        return csr_array(np.atleast_2d(self.coef_))

    def _adopt(self, fit: Fit, training: Training) -> None:
        super()._adopt(fit, training)
        if len(fit.intercept) > 1:
            self.n_iter_ = [self.n_iter_] * len(fit.intercept)


@dataclass(eq=False, repr=False)
class Lasso(ElasticNet):
    """Minimises ‖y − Xw − b‖² / 2n + alpha·‖w‖₁."""

    l1_ratio: float = field(default=1.0, init=False)
