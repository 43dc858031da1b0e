"""Judge a fit in full: its summary with the findings, and what its intervals need."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from lineal.data.arrays import EPS, Indices
from lineal.data.dataset import Dataset
from lineal.data.threads import one_blas_thread
from lineal.inference.covariance import Covariance
from lineal.inference.residual_findings import residual_notes, residual_sizes
from lineal.inference.residual_scale import PLAIN_RATIO, ResidualScale, spread_ratio
from lineal.inference.sample import SAMPLE_ROWS, RowSample, draw_sample
from lineal.inference.scan import scan_rows
from lineal.inference.statistics import FitStatistics, measure_covariances
from lineal.inference.summary import Labels, Summary, check_se
from lineal.inference.tabulate import summarise
from lineal.inference.uncertainty import Uncertainty
from lineal.scoring.tallies import ClassTally, ErrorTally
from lineal.solvers.result import Fit

# The most columns that are checked one by one for curvature and unequal variance.
_MOST_CHECKED = 40
# The most coefficients whose robust covariance a model keeps.
_MOST_KEPT = 300


@dataclass(frozen=True)
class Assessment:
    """Neither part holds a training row."""

    summary: Summary
    uncertainty: Uncertainty


def assess(
    data: Dataset,
    fit: Fit,
    labels: Labels,
    se: str | None = "classical",
    held_out: Sequence[tuple[Dataset, Fit]] | None = None,
) -> Assessment:
    """Assess a fit of one target on its own rows. An `se` of None asks for no standard errors.

    `held_out` pairs rows with a fit that never saw them, and gives a penalised model its intervals.
    """
    asked = None if se is None else check_se(se, fit.alpha)
    with one_blas_thread():
        covariances = measure_covariances(data, fit, asked)
        covariance, se = (covariances[0], asked) if covariances else (None, None)
        uncertainty = _uncertainty(fit, covariance, data.n)
        columns = _columns_to_check(fit, labels)
        found = scan_rows(data, fit, uncertainty, columns)
        tally, spread = found.tally, None
        if isinstance(tally, ErrorTally) and covariance and fit.rss is not None:
            tally = replace(tally, squared=np.maximum(fit.rss, 0.0))  # the solver's has more digits
        statistics = FitStatistics(
            fit, tally, se, covariances, found.log_weights, declined=se != asked
        )
        summary = summarise(statistics, labels)
        if _has_residuals(tally, covariance):
            notes = residual_notes(found, fit, uncertainty, se, columns, labels)
            summary = replace(summary, notes=(*summary.notes, *notes))
            if covariance and not fit.classes:
                spread = _spread(found.sample, only_if_plain=True)
        if held_out and not fit.classes and uncertainty.whitening is None:
            spread = _spread(_held_out_sample(held_out), only_if_plain=False)
    weight = math.exp(found.log_weights / data.n)
    return Assessment(summary, replace(uncertainty, spread=spread, weight=weight))


def _has_residuals(tally: ErrorTally | ClassTally, covariance: Covariance | None) -> bool:
    """Whether they are more than rounding, in which patterns would mean nothing."""
    if covariance is not None:
        return covariance.scale > 0
    return isinstance(tally, ClassTally) or 0 < EPS * tally.variation()[0] < tally.squared[0]


def _uncertainty(fit: Fit, covariance: Covariance | None, n: int) -> Uncertainty:
    if covariance is None or fit.classes > 2 or np.isnan(covariance.scale):
        return Uncertainty(fit.classes)
    keep = covariance.parameters <= _MOST_KEPT and not covariance.unmeasured.any()
    return Uncertainty(
        fit.classes,
        covariance.whitening,
        float(covariance.scale),
        None if fit.classes else n - covariance.parameters,
        robust=covariance.inner is not None,
        inner=covariance.inner if keep else None,
        robust_df=covariance.df,
    )


def _columns_to_check(fit: Fit, labels: Labels) -> Indices:
    """The first plain numbers among the terms in use."""
    plain = np.count_nonzero(fit.coef, axis=1) * (fit.classes <= 2)
    for positions in labels.groups.values():
        plain[list(positions)] = 0
    return np.flatnonzero(plain)[:_MOST_CHECKED]


def _held_out_sample(held_out: Sequence[tuple[Dataset, Fit]]) -> RowSample:
    size = -(-SAMPLE_ROWS // len(held_out))
    return reduce(operator.add, (draw_sample(rows, fit, size=size) for rows, fit in held_out))


def _spread(sample: RowSample, only_if_plain: bool) -> ResidualScale | None:
    usable, sizes = residual_sizes(sample)
    fitted = sample.fitted[usable]
    plain = spread_ratio(fitted, sizes) >= PLAIN_RATIO
    return ResidualScale.of(fitted, sizes, plain) if plain or not only_if_plain else None
