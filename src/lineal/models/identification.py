"""Which new rows an unpenalised fit with dependent columns can score."""

from dataclasses import replace
from functools import partial

import numpy as np

from lineal.data import Dataset, Floats, Rows
from lineal.fitting.estimate import estimate
from lineal.fitting.request import Request
from lineal.inference.assess import FitStatistics
from lineal.notes import unscored
from lineal.solvers.costs import MOST_COEFFICIENTS
from lineal.solvers.factorisation import factorise
from lineal.terms.apply_schema import UNIDENTIFIED
from lineal.terms.learn import Learned, dataset_of
from lineal.terms.schema import Dependence

# Of the size of a dependency's terms: what storing them in 32 bits can move it by.
_ROUNDING = 2e-7
# Of the spread of the term that varies least: what saving them with few decimals may.
_FEW_DECIMALS = 0.01
# Of a coefficient: more than an iterative solver leaves.
_SOLVED = 1e-6
# So few are quickly factorised, however few the rows are.
_FEW_TERMS = 1000


def identified(learned: Learned, statistics: FitStatistics) -> Learned:
    """With the dependence in its schema, and without the held-out rows that break it."""
    schema, data = learned.schema, learned.train
    if statistics.fit.alpha or schema.absorbed:
        return learned
    if statistics.covariances:
        null = statistics.covariances[0].null
    elif data.p > min(max(data.n, _FEW_TERMS), MOST_COEFFICIENTS):
        null = _one_dependency(data, schema.intercept)
    else:
        null = factorise(data, schema.intercept).null
    if not null.shape[1]:
        return learned
    dependence = dependence_of(null, data, schema.intercept)
    if data.p < data.n:
        dependence = _allowing_rounding(dependence, data, null.shape[1])
    learned = replace(learned, schema=replace(schema, dependence=dependence))
    if learned.test is None:
        return learned
    parts = learned.test.source.map(dependence.obeying)
    sizes = list(parts.results(len))
    test = dataset_of(parts, schema, sizes) if any(sizes) else None
    if not (lost := learned.test.observations - (test.observations if test else 0)):
        return learned
    return replace(learned, test=test, notes=[*learned.notes, *unscored(lost, UNIDENTIFIED)])


def _one_dependency(data: Dataset, intercept: bool) -> Floats:
    """Random coefficients, less the fit to their own values. What comes back is no dependency."""
    coef = np.random.default_rng(0).uniform(1, 2, (data.p, 1)) / _sizes(data)[:, None]
    given = replace(data.map(partial(_fitted_by, coef)), targets=1, has_offset=False)
    lost = coef - estimate(given, Request(intercept=intercept)).coef
    lost[np.abs(lost) < _SOLVED * coef] = 0
    return lost if lost.any() else lost[:, :0]


def _fitted_by(coef: Floats, rows: Rows) -> Rows:
    return replace(rows, y=rows.X.dot(coef), offset=None)


def _sizes(data: Dataset) -> Floats:
    """Each column's root mean square, or 1 where that is zero."""
    sizes = data.column_moments.about(False)[1][: data.p]
    return np.where(sizes > 0, sizes, 1.0)


def dependence_of(
    null: Floats, data: Dataset, intercept: bool, levels: tuple[Floats, Floats] | None = None
) -> Dependence:
    """One random mixture of the dependencies: a row that breaks any of them breaks it too.

    So a model keeps a number for each term, however many dependencies there are. `levels` has the
    absorbed levels' effects on each term, and a dependency among those levels alone.
    """
    mean, units = data.column_moments.mean[: data.p], _sizes(data) @ np.abs(null)
    weights = null @ (np.random.default_rng(0).uniform(1, 2, len(units)) / units)
    at = np.flatnonzero(weights)
    total = float(mean @ weights) * intercept
    exact = Dependence(tuple(at.tolist()), tuple(weights[at].tolist()), total, 0.0)
    if levels:
        exact = replace(exact, levels=tuple((levels[1] - levels[0] @ weights).tolist()))
    return replace(exact, tolerance=_ROUNDING + 2 * data.reduce(partial(_widest, exact), max))


def _allowing_rounding(dependence: Dependence, data: Dataset, number: int) -> Dependence:
    """A `number` of dependencies share the allowance, since their breaks may cancel."""
    spreads = (
        np.abs(dependence.coefficients(data.p)) * data.column_moments.variance[: data.p] ** 0.5
    )
    least = min(spreads[spreads > 0].tolist(), default=0.0)
    return replace(dependence, tolerance=dependence.tolerance + _FEW_DECIMALS * least / number)


def _widest(dependence: Dependence, rows: Rows) -> float:
    return float(dependence.gaps(rows).max(initial=0.0))
