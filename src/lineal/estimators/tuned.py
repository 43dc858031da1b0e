"""Ridge, the lasso and the elastic net, with alpha chosen by cross-validation.

`cv` is a number of shuffled folds, a splitter, or pairs of positions; `random_state` seeds the
folds. With `groups` in `fit`, a number of folds keeps each group together. `one_se` takes the
strongest penalty within one standard error of the best. `curves_` has the losses and their errors.
"""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np

from lineal.data import Floats, Mask, Rows, is_constant
from lineal.errors import LinealError
from lineal.estimators.keywords import Jobs, LassoChoices, Verbosity
from lineal.estimators.many_targets import use_residuals
from lineal.estimators.penalised import Penalised
from lineal.estimators.scorers import score_with, scorer_of
from lineal.estimators.splits import read_folds, read_grid, read_list, read_request
from lineal.estimators.training import Training
from lineal.fitting.estimate import estimate
from lineal.fitting.least_squares_problem import LeastSquaresProblem
from lineal.fitting.leave_one_out import left_out_curves, left_out_residuals
from lineal.fitting.problem import Problem
from lineal.fitting.request import Folding, Request
from lineal.fitting.tuning import HeldOutLoss, Splits, at_point, best_point, curves, search
from lineal.solvers import routes
from lineal.solvers.result import Curve, Fit, Path


@dataclass(eq=False, repr=False, kw_only=True)
class _Tuned(Penalised):
    _rules: ClassVar = {"cv": None, "l1_ratio": None}
    alphas: Any = 100
    cv: Any = None
    one_se: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose alpha, and fit all the rows with it. Several targets share one alpha."""
        with self._read(X, y, sample_weight) as training:
            data, folding = read_folds(
                self.cv, X, y, groups, sample_weight, training, self.random_state
            )
            grid = read_grid(self.alphas)
            request = read_request(
                vars(self), alpha=None, alphas=grid, folding=folding, inference=False
            )
            self._tune(replace(training, data=data), request)
        return self

    def _tune(self, training: Training, request: Request) -> None:
        raise NotImplementedError

    def _adopt(self, fit: Fit, training: Training) -> None:
        super()._adopt(fit, training)
        best, at = best_point(fit.curves, bool(self.one_se))
        self.alpha_: Any = float(best.alphas[at])
        self.alphas_, self.curves_ = best.alphas, fit.curves


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(LassoChoices, Jobs, Verbosity, _Tuned):
    """`ElasticNet` with the `alphas`, and the values of `l1_ratio`, to choose among."""

    l1_ratio: Any = 0.5
    eps: float = 1e-3
    precompute: bool | Literal["auto"] | Floats = "auto"

    def _tune(self, training: Training, request: Request) -> None:
        request = replace(request, l1_ratios=read_list(self.l1_ratio, "l1_ratio"), eps=self.eps)
        fit = estimate(training.data, request)
        self._adopt(fit, replace(training, one_target=training.data.targets == 1))
        self.l1_ratio_, self.mse_path_ = fit.l1_ratio, np.array([c.losses for c in fit.curves])
        if len(fit.curves) == 1:
            self.mse_path_ = self.mse_path_[0]
        elif isinstance(request.alphas, int):
            self.alphas_ = np.array([c.alphas for c in fit.curves])


@dataclass(eq=False, repr=False)
class LassoCV(ElasticNetCV):
    """`Lasso` with the `alphas` to choose among."""

    l1_ratio: Any = field(default=1.0, init=False)


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeCV(_Tuned):
    """`Ridge` with the `alphas` to choose among. `cv=None` is exact leave-one-out.

    Leave-one-out is scored by the mean squared error and folds by R², unless `scoring` gives a
    scikit-learn scorer. Folds of one row have no R², and get the mean squared error too.
    The curve holds the negated score.
    """

    alphas: Any = field(default=100, kw_only=False)
    scoring: Any = None
    gcv_mode: Literal["auto", "svd", "eigen"] | None = None
    store_cv_results: bool = False
    alpha_per_target: bool = False

    def _tune(self, training: Training, request: Request) -> None:
        leaves_one_out = self.cv is None and request.folding.kind == "random"
        if not leaves_one_out and (self.store_cv_results or self.alpha_per_target):
            raise LinealError("store_cv_results and alpha_per_target need cv=None.")
        folding = Folding("loo") if leaves_one_out else request.folding
        request = replace(request, summed=True, folding=folding)
        request.check(training.data.p)
        problem = LeastSquaresProblem(training.data, request)
        found = self._curves(problem, training)
        curve, at = best_point(found, request.one_se)
        chosen, score = at_point(request, curve, at), -float(curve.mean[at])
        if leaves_one_out and self.scoring is None:  # scikit-learn's mean is over rows
            score *= problem.data.weight / problem.data.n
        alphas = curve.alphas if isinstance(request.alphas, int) else np.ravel(self.alphas)
        scores = use_residuals(self, problem, training, alphas.astype(float))
        if scores is not None:
            chosen = replace(chosen, target_alphas=alphas[scores.argmax(axis=0)].astype(float))
        self._adopt(replace(problem.fit(chosen), curves=found), training)
        self.best_score_: Any = score
        if scores is not None:
            self.alpha_, self.best_score_ = chosen.target_alphas, scores.max(axis=0)

    def _curves(self, problem: LeastSquaresProblem, training: Training) -> tuple[Curve, ...]:
        request = problem.request
        if request.folding.kind != "loo":
            splits = problem.split(request.folding)
            loss = (
                _default_loss(splits) if self.scoring is None else partial(self._scored, training)
            )
            return curves(problem, request, splits, loss)
        if self.scoring is None:
            return left_out_curves(problem, request)
        return search(problem, request, partial(self._scored_left_out, problem))

    def _scored_left_out(
        self, problem: LeastSquaresProblem, l1_ratio: float, alphas: Floats
    ) -> Curve:
        rows = routes.gather(problem.data)
        residuals = left_out_residuals(problem, problem.request, alphas).transpose(1, 0, 2)
        losses = -np.array([self._score(rows.y - each, rows.y, rows) for each in residuals])
        return Curve(l1_ratio, alphas, losses[:, None], losses, np.zeros_like(losses))

    def _score(self, predictions: Floats, y: Floats, rows: Rows) -> float:
        """Scorers ask an estimator to predict, so they get one that returns these predictions."""
        if y.shape[1:] == (1,):
            predictions, y = predictions[:, 0], y[:, 0]
        stand_in: Any = copy(self)

        def predict(X: Any) -> Floats:
            return predictions

        stand_in.predict = predict
        return score_with(scorer_of(self.scoring), stand_in, rows.X.matrix(), y, rows.weights)


def _default_loss(splits: Splits) -> HeldOutLoss:
    """Minus R². Where no fold has one, or any has just one row, the mean squared error."""
    held_out = [test for _, test in splits]
    if min(test.data.n for test in held_out) > 1 and any(_varies(test).any() for test in held_out):
        return _minus_r2
    return type(held_out[0]).loss


def _minus_r2(held_out: Problem, path: Path) -> Floats:
    """A target that is constant in a fold has an R² of 0 there, whatever the alpha."""
    assert isinstance(held_out, LeastSquaresProblem)
    varies, variance = _varies(held_out), held_out.columns.variance[held_out.data.p :]
    explained = 1 - held_out.squares(path)[:, varies] / variance[varies]
    return -explained.sum(axis=1) / len(varies)


def _varies(problem: Problem) -> Mask:
    """Which targets are not constant."""
    return ~is_constant(problem.columns.mean, problem.columns.variance)[problem.data.p :]
