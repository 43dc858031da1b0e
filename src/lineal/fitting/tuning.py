"""Grids of alphas, and the choice among them by cross-validation, for every family."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, starmap
from typing import TypeVar

import numpy as np

from lineal.data import Dataset, Floats, parallel_map
from lineal.errors import DataError
from lineal.fitting.folds import Folds
from lineal.fitting.problem import Problem
from lineal.fitting.request import Request
from lineal.solvers.result import Curve, Fit, Path
from lineal.stages import Stage

R = TypeVar("R")
# The loss of held-out rows under each fit of a path.
HeldOutLoss = Callable[[Problem, Path], Floats]
Splits = Sequence[tuple[Problem, Problem]]

# An automatic grid grows by a third of its length at a time, until the curve is this flat.
_FLAT, _MOST_EXTENSIONS = 1e-5, 9
# A lasso's usual grid serves columns whose spread is up to this many times the median's.
_UNEVEN = 100
# Below this many cells, folds spend their time in Python, where threads only contend.
_THREADED_CELLS = 1 << 16
# A whole path of more columns takes gigabytes, so it is solved a few alphas at a time.
_MANY_COLUMNS, _FEW_ALPHAS = 100_000, 12


def trace(problem: Problem, request: Request) -> Path:
    """The path over the request's grid."""
    return _path(
        problem, request, request.l1_ratios[0], grid(problem, request, request.l1_ratios[0])
    )


def curves(
    problem: Problem, request: Request, splits: Splits, loss: HeldOutLoss | None = None
) -> tuple[Curve, ...]:
    """The held-out loss along the grid of each l1_ratio. A `loss` may keep the paths."""
    return search(problem, request, partial(_measure, request, splits, loss))


def search(
    problem: Problem, request: Request, measure: Callable[[float, Floats], Curve]
) -> tuple[Curve, ...]:
    """`measure` over each grid. An automatic grid grows past a best alpha at its edge."""
    found = [measure(mix, grid(problem, request, mix, tunes=True)) for mix in request.l1_ratios]
    if not isinstance(request.alphas, int) or found[0].alphas[0] == found[0].alphas[-1]:
        return tuple(found)
    steps, improving = np.arange(1, request.alphas // 3 + 2), [True] * len(found)
    for _ in range(_MOST_EXTENSIONS):
        if not any(map(_edge, compress(found, improving))):
            break
        # All grow together, so that their losses still make one array.
        for at, old in enumerate(found):
            ratios, best = (old.alphas[1] / old.alphas[0]) ** steps, old.mean.min()
            if _edge(old) == "top":
                found[at] = _joined(measure(old.l1_ratio, old.alphas[0] / ratios[::-1]), old)
            else:
                found[at] = _joined(old, measure(old.l1_ratio, old.alphas[-1] * ratios))
            gain = best - found[at].mean.min()
            improving[at] = gain > _FLAT * abs(best) + request.family.least_gain * np.ptp(old.mean)
    return tuple(found)


def choose(problem: Problem, request: Request, found: tuple[Curve, ...]) -> Fit:
    """The model of all rows at the best point of these curves, with the curves and its path."""
    best, at = best_point(found, request.one_se)
    fit = problem.fit(at_point(request, best, at))
    path = None
    if request.inference:
        step = len(best.alphas) // _most_alphas(problem, len(best.alphas))
        path = _path(problem, request, best.l1_ratio, best.alphas[:: max(step, 1)], sketch=True)
    return replace(fit, curves=found, path=path)


def best_point(found: Sequence[Curve], one_se: bool) -> tuple[Curve, int]:
    """The least loss, or else the strongest penalty within one standard error of it."""
    best = min(found, key=lambda curve: curve.mean.min())
    at = best.mean.argmin()
    return best, int(np.argmax(best.mean <= best.mean[at] + one_se * best.error[at]))


def at_point(request: Request, curve: Curve, at: int) -> Request:
    """The request with one alpha, taken from a curve."""
    return replace(request, alpha=float(curve.alphas[at]), l1_ratios=(curve.l1_ratio,))


def grid(problem: Problem, request: Request, l1_ratio: float, tunes: bool = False) -> Floats:
    """The request's alphas in descending order, or that many which span the useful range."""
    if not isinstance(request.alphas, int):
        return np.sort(np.array(request.alphas, dtype=float))[::-1].copy()
    penalty = problem.penalty(request, l1_ratio)
    if l1_ratio:
        top = penalty.entry(problem.neg_gradient(penalty))[~penalty.free].max(initial=0.0)
        depth = request.eps or (1e-2 if problem.data.observations < problem.data.p else 1e-3)
        if tunes and not request.eps and request.scale is None:
            # A column in far larger units enters far sooner, and must not use up the grid alone.
            sizes = np.sqrt(_variances(problem, request, penalty.l1**2))
            depth *= min(_UNEVEN * np.median(sizes) / sizes.max(), 1.0)
    else:
        # Ridge halves a direction whose variance is alpha, and none exceeds the columns' total.
        sizes = _variances(problem, request, penalty.l2)
        top = 10 * sizes.sum()
        depth = (request.eps or 1e-3) * np.median(sizes) / top
    # Where no column has any gradient, every alpha gives the same model.
    return (top or 1.0) * problem.unit(request) * depth ** np.linspace(0, 1, request.alphas)


def held_out_fits(problem: Problem, data: Dataset, alpha: float) -> list[tuple[Dataset, Fit]]:
    """At one alpha: each split's held-out rows of the problem's `data`, and the fit of the rest."""
    request = replace(problem.request, alpha=alpha)
    held_out = [test.data for _, test in problem.splits]
    if data.has_offset:  # least squares has moved it into y, but a prediction includes it
        held_out = [test for _, test in Folds(data, request.folding, request.family).splits()]
    fits = map_splits(lambda train, _: train.fit(request), problem.splits)
    return list(zip(held_out, fits, strict=True))


def map_splits(function: Callable[[Problem, Problem], R], splits: Splits) -> list[R]:
    """`function(train, test)` of each split, on threads where that pays."""
    if splits[0][0].data.cells < _THREADED_CELLS:
        return list(starmap(function, splits))
    return list(parallel_map(lambda split: function(*split), splits))


def standard_error(losses: Floats) -> Floats:
    """Of the mean over the last axis; zero for a single split."""
    count = losses.shape[-1]
    return losses.std(axis=-1) / np.sqrt(max(count - 1, 1))


def _variances(problem: Problem, request: Request, strengths: Floats) -> Floats:
    """Of the penalised columns that vary, over their strengths."""
    spread = problem.columns.about(request.intercept)[1][: problem.data.p]
    kept = (strengths > 0) & (spread > 0)
    return spread[kept] ** 2 / strengths[kept] if kept.any() else np.ones(1)


def _path(
    problem: Problem, request: Request, l1_ratio: float, alphas: Floats, sketch: bool = False
) -> Path:
    solve = problem.sketch if sketch else problem.path
    return solve(problem.penalty(request, l1_ratio), alphas / problem.unit(request))


def _most_alphas(problem: Problem, asked: int) -> int:
    return _FEW_ALPHAS if problem.data.p > _MANY_COLUMNS else asked


def _measure(
    request: Request, splits: Splits, loss: HeldOutLoss | None, l1_ratio: float, alphas: Floats
) -> Curve:
    def score(train: Problem, test: Problem) -> Floats:
        if loss is not None:
            return loss(test, _path(train, request, l1_ratio, alphas))
        runs = np.array_split(alphas, -(-len(alphas) // _most_alphas(train, len(alphas))))
        paths = (_path(train, request, l1_ratio, run, sketch=True) for run in runs)
        return np.concatenate(list(map(test.loss, paths)))

    with Stage("Cross-validating folds", len(splits)) as stage:
        losses = np.column_stack(map_splits(stage.counting(score), splits))
    if not np.isfinite(losses).all():
        raise DataError("A fold's held-out rows have no finite score. Use fewer, larger folds.")
    return Curve(float(l1_ratio), alphas, losses, losses.mean(axis=1), standard_error(losses))


def _edge(curve: Curve) -> str | None:
    """The end at which the curve is best. Above a grid with an L1 part, no model is new."""
    first, best, last = curve.mean[0], curve.mean.min(), curve.mean[-1]
    if last == best < first:
        return "bottom"
    return "top" if first == best < last and not curve.l1_ratio else None


def _joined(above: Curve, below: Curve) -> Curve:
    fields = ("alphas", "losses", "mean", "error")
    joined = (np.concatenate([getattr(above, name), getattr(below, name)]) for name in fields)
    return Curve(above.l1_ratio, *joined)
