"""Newton's method beside absorbed effects, and the rows that it finds to have no best fit."""

from dataclasses import replace
from functools import partial

import numpy as np

from lineal.absorbing.within import Absorber, WithinFit, without_target
from lineal.data import Dataset, Floats, Mask, Rows
from lineal.errors import ConvergenceError
from lineal.families.family import Family
from lineal.solvers.result import Fit

# Newton's method has ended when no row's linear predictor moves by more.
_STILL, _MOST_STEPS, _MOST_HALVINGS = 1e-7, 200, 60
# Rows that move so far towards their outcome do so for ever, if no row moves against its own.
# Some of them take a stride in each step.
_DRIFT, _STRIDE = 0.01, 0.5
# The most that counts as no move: and where columns drive the rows, as an extreme value also would.
_UNOPPOSED, _UNOPPOSED_BY_COLUMNS = 1e-6, 1e-9
# A gradient below this share of a typical outcome is as good as none.
_IDLE = 1e-11
# No row moves further against its outcome in a step: a light one could, and never come back.
_REACH = 4.0
# A deviance may rise by this share through rounding.
_LEVEL = 1e-12


def newton(absorber: Absorber, family: Family) -> tuple[WithinFit, Fit, Mask]:
    """The last step and the fit; or, sooner, the rows that have no finite best predictor."""
    data = absorber.data
    totals = data.reduce(family.totals)
    start = np.zeros(len(absorber.linkage.rows))
    start[absorber.linkage.spans[0]] = family.start(totals)
    typical = family.typical_gradient(totals)
    within = absorber.fit(partial(_first_problem, family, totals))
    # At an extreme value that fit may be far worse than a constant, so it too is only a step.
    fit = Fit(np.zeros((data.p, 1)), np.zeros(1), family, effects=start)
    step = replace(fit, coef=within.fit.coef, effects=within.effects - start)
    fit, deviance = _stepped(data, fit, step, data.reduce(fit.deviance_of), 1.0)
    for steps in range(2, _MOST_STEPS + 1):
        try:
            within = absorber.fit(partial(_next_problem, fit))
        except ConvergenceError:
            break
        step = Fit(within.fit.coef, np.zeros(1), family, effects=within.effects)
        moves = list(data.source.results(partial(_moves, typical, fit, step)))
        against, along = np.max([each[:2] for each in moves], axis=0)
        fit, deviance = _stepped(data, fit, step, deviance, _REACH / max(against, _REACH))
        alone = replace(step, effects=-within.table[:, :-1] @ step.coef[:, 0])
        by_columns = data.reduce(partial(_furthest, alone), max) > _DRIFT
        unopposed = against <= (_UNOPPOSED_BY_COLUMNS if by_columns else _UNOPPOSED)
        if max(against, along) <= _STILL or (unopposed and along > _STRIDE):
            if family.has_dispersion:
                within = absorber.fit(partial(_expected, fit))
            fit = replace(fit, iterations=steps, optimality=float(against))
            fit.factorisation, fit.moments = within.factor, within.fit.moments
            drift = np.concatenate([each[2] for each in moves])
            return within, fit, drift > (_DRIFT if unopposed else _STRIDE)
    # Rows that have drifted far weigh so little that rounding decides the steps. They add nothing.
    idle = data.source.results(
        lambda rows: _is_idle(typical, family, fit.linear_predictor(rows), rows)
    )
    if (apart := np.concatenate(list(idle))).any():
        return within, fit, apart
    raise ConvergenceError(
        "The fit did not settle. Check for extreme values, or absorb fewer columns."
    )


def _first_problem(family: Family, totals: Floats, rows: Rows) -> Rows:
    z = family.near(rows.y, totals)
    problem = _least_squares(family, z, rows)
    return replace(problem, y=problem.y + replace(rows, y=z).less_offset().y)


def _next_problem(fit: Fit, rows: Rows) -> Rows:
    return _least_squares(fit.family, fit.linear_predictor(rows), rows)


def _least_squares(family: Family, z: Floats, rows: Rows) -> Rows:
    """The problem whose solution is Newton's step from z."""
    curvature = family.steering(z, rows.y)
    target = -family.evaluate(z, rows.y)[1] / curvature
    return replace(rows, y=target, weights=rows.weighted(curvature[:, 0]), offset=None)


def _expected(fit: Fit, rows: Rows) -> Rows:
    """With the weights of the standard errors. Only a canonical link steps by those."""
    return without_target(fit.curved(rows))


@np.errstate(over="ignore", invalid="ignore")
def _moves(typical: float, fit: Fit, step: Fit, rows: Rows) -> tuple[float, float, Floats]:
    """The furthest that a row moves against its side, and along it; and each row's own."""
    move, sides = step.linear_predictor(replace(rows, offset=None)), fit.family.sides(rows.y)
    along = sides * move[:, 0]
    idle = _is_idle(typical, fit.family, fit.linear_predictor(rows) + move, rows)
    against = np.abs(move[:, 0]).max(where=(along <= 0) & ~idle, initial=0.0)
    return against, along.max(where=~idle, initial=0.0), along


def _is_idle(typical: float, family: Family, z: Floats, rows: Rows) -> Mask:
    gradient = family.evaluate(z, rows.y)[1][:, 0]
    return (family.sides(rows.y) != 0) & (np.abs(gradient) < _IDLE * typical)


def _furthest(step: Fit, rows: Rows) -> float:
    return float(np.abs(step.linear_predictor(replace(rows, offset=None))).max())


def _stepped(
    data: Dataset, fit: Fit, step: Fit, deviance: float, longest: float
) -> tuple[Fit, float]:
    """The step is halved until it gains."""
    assert fit.effects is not None and step.effects is not None
    for length in longest * 0.5 ** np.arange(_MOST_HALVINGS):
        coef, effects = fit.coef + length * step.coef, fit.effects + length * step.effects
        trial = replace(fit, coef=coef, effects=effects)
        if (reached := data.reduce(trial.deviance_of)) <= deviance * (1 + _LEVEL) + _LEVEL:
            return trial, reached
    return fit, deviance
