"""Logistic regression, for two classes or more.

`scale` puts the penalty on scaled columns, and leaves `coef_` in the units of X. `penalty_factor`
multiplies each column's penalty. A fit always converges, so `max_iter` and `tol` change nothing:
they are accepted so that code written for scikit-learn runs.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from lineal.data import Floats
from lineal.estimators.classifier import Classifier
from lineal.estimators.scorers import score_with, scorer_of
from lineal.estimators.splits import read_folds, read_grid, read_list, read_request
from lineal.estimators.training import Training
from lineal.fitting.estimate import estimate, problem_of
from lineal.fitting.problem import Problem
from lineal.fitting.request import Request
from lineal.fitting.tuning import Splits, at_point, best_point, curves, search
from lineal.rules import check_setting
from lineal.solvers.result import Curve, Fit, Path


@dataclass(eq=False, repr=False, kw_only=True)
class _Logistic(Classifier):
    fit_intercept: bool = True
    class_weight: Any = None
    scale: Any = None
    penalty_factor: Any = None
    max_iter: int = 100
    tol: float = 1e-4
    random_state: Any = None

    def _request_with(self, training: Training, **settings: Any) -> Request:
        settings |= {"family": training.family, "names": training.names}
        return read_request(vars(self), summed=True, **settings)

    def _adopt(self, fit: Fit, training: Training) -> None:
        super()._adopt(fit, training)
        self.n_iter_, self.optimality_ = np.array([max(fit.iterations, 1)]), fit.optimality


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(_Logistic):
    """Minimises Σ log loss + (l1_ratio·‖w‖₁ + ½(1 − l1_ratio)·‖w‖²) / C.

    `C=inf` has no penalty, and raises `SeparationError` where no estimate exists. There, and for
    two classes, `firth=True` gives Firth's bias-reduced estimate, which always does.
    """

    C: float = 1.0
    l1_ratio: float = 0.0
    firth: bool = False
    se: str = "classical"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit labels of any kind. A weight multiplies its row's log loss."""
        with self._read(X, y, sample_weight) as training:
            request = self._request_with(training, alpha=_alpha(self.C), l1_ratios=(self.l1_ratio,))
            self._adopt(estimate(training.data, request), training)
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegressionCV(_Logistic):
    """`LogisticRegression` with the `Cs`, and the `l1_ratios`, to choose among.

    `cv` is a number of shuffled, stratified folds, a splitter, or pairs of positions;
    `random_state` seeds the folds. They are scored by log loss, unless `scoring` gives a
    scikit-learn scorer. `one_se` takes the strongest penalty within one standard error of the best.
    """

    Cs: Any = 10
    l1_ratios: Any = None
    cv: Any = None
    scoring: Any = None
    refit: bool = True
    one_se: bool = False
    use_legacy_attributes: bool = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose C, and fit all the rows with it. With `groups`, folds keep each group together."""
        grid = read_grid(self.Cs, "Cs")
        with self._read(X, y, sample_weight) as training:
            data, folding = read_folds(
                self.cv, X, y, groups, sample_weight, training, self.random_state
            )
            request = self._request_with(
                training,
                alpha=None,
                alphas=grid if isinstance(grid, int) else tuple(map(_alpha, grid)),
                l1_ratios=read_list(0.0 if self.l1_ratios is None else self.l1_ratios, "l1_ratios"),
                folding=folding,
            )
            self._tune(problem_of(data, request), training)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """What `scoring` gives, or else the share of rows whose class is predicted."""
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        return score_with(scorer_of(self.scoring), self, X, y, sample_weight)

    def _tune(self, problem: Problem, training: Training) -> None:
        request, splits = problem.request, problem.split(problem.request.folding)
        paths: dict[tuple[float, Problem], list[Path]] = defaultdict(list)
        found = search(problem, request, partial(self._measure, problem, splits, training, paths))
        best, at = best_point(found, bool(self.one_se))
        # Folds × l1_ratios × Cs, then outputs × (features, intercept) for the coefficients.
        scores = -np.array([curve.losses for curve in found]).transpose(2, 0, 1)
        traced = [[_joined(paths[c.l1_ratio, test]) for c in found] for _, test in splits]
        coefs, iterations = (np.array([[p[i] for p in fold] for fold in traced]) for i in (0, 1))
        with np.errstate(divide="ignore"):
            Cs = 1 / np.array([curve.alphas for curve in found])
        row = next(row for row, curve in enumerate(found) if curve is best)
        fit, C = problem.fit(at_point(request, best, at)), Cs[row, at]
        if not self.refit:  # the mean of each fold's own best
            rows, ats = np.unravel_index(scores.reshape(len(splits), -1).argmax(axis=1), Cs.shape)
            mean, C = coefs[range(len(splits)), rows, ats].mean(axis=0), Cs[rows, ats].mean()
            ratio = float(np.mean(np.take(request.l1_ratios, rows)))
            fit = replace(
                fit, coef=mean[:, :-1].T, intercept=mean[:, -1], l1_ratio=ratio, deviance=None
            )
        self._adopt(replace(fit, curves=found), training)
        order: Any = slice(None)
        if not isinstance(request.alphas, int):
            order = np.argsort(np.argsort(np.negative(request.alphas)))
        self.Cs_, self.l1_ratios_, self.curves_ = Cs[row, order], np.array(request.l1_ratios), found
        coefs = coefs if self.fit_intercept else coefs[..., :-1]
        self._keep_search(C, fit.l1_ratio, *(v[:, :, order] for v in (scores, coefs, iterations)))

    def _measure(
        self,
        problem: Problem,
        splits: Splits,
        training: Training,
        paths: dict[tuple[float, Problem], list[Path]],
        l1_ratio: float,
        alphas: Floats,
    ) -> Curve:
        def loss(held_out: Problem, path: Path) -> Floats:
            paths[l1_ratio, held_out].append(path)
            if self.scoring is None:
                return held_out.loss(path)
            return self._scored(training, held_out, path)

        request = replace(problem.request, l1_ratios=(l1_ratio,), alphas=tuple(alphas))
        return curves(problem, request, splits, loss)[0]

    def _keep_search(
        self, C: float, l1_ratio: float, scores: Floats, coefs: Floats, iterations: Floats
    ) -> None:
        """Set the attributes of the search, in either of scikit-learn's layouts."""
        found: Any = float(C), float(l1_ratio), scores, coefs, iterations
        if self.use_legacy_attributes:
            labels = self.classes_[-len(self.coef_) :]
            scores, coefs, iterations = (
                v[:, 0] if self.l1_ratios is None else v.swapaxes(1, 2)
                for v in (scores, coefs, iterations)
            )
            found = (
                np.full(len(labels), C),
                np.full(len(labels), l1_ratio),
                dict.fromkeys(labels, scores),
                dict(zip(labels, np.moveaxis(coefs, -2, 0), strict=True)),
                iterations[None],
            )
        self.C_, self.l1_ratio_, self.scores_, self.coefs_paths_, self.n_iter_ = found


def _alpha(C: Any) -> float:
    check_setting("C", C)
    return 1 / float(C)


def _joined(paths: list[Path]) -> tuple[Floats, Floats]:
    """The coefficients along the pieces of a grid, and each piece's mean iterations."""
    paths = sorted(paths, key=lambda path: -path.alphas[0])
    coefs = [np.concatenate([path.coef, path.intercept[:, None]], axis=1) for path in paths]
    steps = [np.full(len(path.alphas), -(-path.iterations // len(path.alphas))) for path in paths]
    return np.concatenate(coefs).swapaxes(1, 2), np.concatenate(steps)
