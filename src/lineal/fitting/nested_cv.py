"""Rank penalties and scalings on the same folds, with no row scoring a choice that it shaped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lineal.data.arrays import Floats
from lineal.data.dataset import Dataset
from lineal.errors import ConvergenceError, DataError, SeparationError
from lineal.fitting.classes import class_totals
from lineal.fitting.folds import count_groups
from lineal.fitting.least_squares_problem import LeastSquaresProblem
from lineal.fitting.problem import Problem
from lineal.fitting.request import Folding, Request
from lineal.fitting.tuning import Splits, at_point, best_point, curves, map_splits, standard_error
from lineal.fitting.validation import validate, validate_folding
from lineal.solvers.result import Fit, Path

_SCALES = ("standard", "minmax", None)
# Each alpha of a logistic path costs passes over the rows, in every fold of every fold.
_LOGISTIC_ALPHAS = 16


@dataclass(frozen=True)
class Entry:
    """One model's held-out loss in each fold. `request` fits it to all the rows.

    A model that some fold could not fit has NaN losses, and says why in `failure`.
    """

    penalty: str
    scale: str | None
    losses: Floats
    request: Request | None
    failure: str | None = None

    @property
    def mean(self) -> float:
        """The mean loss."""
        return float(self.losses.mean())

    @property
    def error(self) -> float:
        """The standard error of `mean`."""
        return float(standard_error(self.losses))


def problem_of(data: Dataset, request: Request) -> Problem:
    """These rows, for the request's family."""
    if not request.classes:
        return LeastSquaresProblem(data, request)
    from lineal.fitting.likelihood_problem import LikelihoodProblem

    return LikelihoodProblem(data, request)


def rank_models(data: Dataset, request: Request) -> list[Entry]:
    """The baseline, no penalty, and each penalty under each scaling, the best first.

    The elastic net takes the request's `l1_ratios` that lie between 0 and 1, or else 0.5.
    """
    validate(replace(request, alpha=None), data.p)
    mixes = tuple(ratio for ratio in request.l1_ratios if 0 < ratio < 1) or (0.5,)
    models = [("none", replace(request, alpha=0.0, l1_ratios=(0.0,), scale=None))] + [
        (name, replace(request, alpha=None, l1_ratios=ratios, scale=scale))  # type: ignore[arg-type]
        for name, ratios in (("ridge", (0.0,)), ("lasso", (1.0,)), ("elastic-net", mixes))
        for scale in _SCALES
    ]
    # Asking for min-max makes the one pass over each fold's rows find their ranges as well.
    splits = problem_of(data, replace(request, scale="minmax")).split(request.folding)
    outcomes = map_splits(partial(_score_all, [model for _, model in models]), splits)
    entries = [Entry("baseline", None, np.array([_baseline(*split) for split in splits]), None)]
    for (name, model), *folds in zip(models, *outcomes, strict=True):
        failure = next((fold for fold in folds if isinstance(fold, str)), None)
        losses = np.full(len(folds), np.nan) if failure else np.array(folds)
        entries.append(Entry(name, model.scale, losses, model, failure))
    return sorted(entries, key=lambda entry: np.inf if entry.failure else entry.mean)


def held_out_fits(data: Dataset, request: Request) -> list[tuple[Dataset, Fit]]:
    """At one alpha: each split's held-out rows, and the fit that did not see them."""
    validate_folding(request.folding)
    splits = problem_of(data, request).split(request.folding)
    return map_splits(lambda train, test: (test.data, train.fit(request)), splits)


def _score_all(requests: Sequence[Request], train: Problem, test: Problem) -> list[float | str]:
    """Each request's loss, or why it has none. Alpha is chosen on folds of the training rows."""
    inner, outcomes = train.split(_inner_folding(train)), list[float | str]()
    for request in requests:
        try:
            fit = train.fit(_tuned(train, inner, request) if request.alpha is None else request)
            outcomes.append(_loss(test, fit.coef, fit.intercept))
        except (ConvergenceError, SeparationError) as error:
            outcomes.append(str(error))
    return outcomes


def _tuned(train: Problem, inner: Splits, request: Request) -> Request:
    if request.classes and isinstance(request.alphas, int):
        request = replace(request, alphas=min(request.alphas, _LOGISTIC_ALPHAS))
    return at_point(request, *best_point(curves(train, request, inner), request.one_se))


def _loss(test: Problem, coef: Floats, intercept: Floats) -> float:
    return float(test.loss(Path(np.zeros(1), coef[None], intercept[None]))[0])


def _inner_folding(train: Problem) -> Folding:
    """The same kind of folds, and as many as the training rows can give."""
    folding = train.request.folding
    grouped = folding.kind == "groups"
    most = int(np.count_nonzero(count_groups(train.data))) if grouped else train.data.n
    most -= folding.kind == "forward"
    if most < 2:
        raise DataError(
            f"A fold has too few training {'groups' if grouped else 'rows'} to choose alpha among "
            "them. A comparison needs more."
        )
    kind = "random" if folding.kind == "given" else folding.kind
    return replace(folding, kind=kind, count=min(folding.count, most))


def _baseline(train: Problem, test: Problem) -> float:
    """The loss of predicting the training rows' mean, or their share of each class."""
    classes = train.request.classes
    if classes:
        shares = class_totals(train.data, classes)[1] / train.weight
        # A class that the training rows lack counts as half a row.
        level = np.log(np.where(shares > 0, shares, 0.5 / train.data.n))
        level = level[1:] - level[0] if classes == 2 else level
    else:
        level = train.columns.mean[train.data.p :]
    return _loss(test, np.zeros((train.data.p, len(level))), level)
