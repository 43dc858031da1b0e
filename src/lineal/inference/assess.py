"""Judge a fit on its own rows: all that its summary and its intervals need."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from lineal.data import ColumnMoments, Dataset, Indices, lazy, one_blas_thread
from lineal.inference.covariance import (
    MOST_KEPT,
    Covariance,
    fisher_covariance,
    least_squares_covariances,
)
from lineal.inference.evaluation import null_deviance, tally_rows
from lineal.inference.middle import Middle
from lineal.inference.residual_scale import PLAIN_RATIO, ResidualScale, spread_ratio
from lineal.inference.sandwich import middle_of, sandwich
from lineal.inference.scan import SAMPLE_ROWS, ResidualScan, RowSample, draw_sample, scan_rows
from lineal.inference.uncertainty import Uncertainty
from lineal.rules import check_se
from lineal.scoring.tallies import ClassTally, ErrorTally, Tally
from lineal.solvers.result import Fit

# The most coefficients for which the information of any but a linear model is formed and inverted.
_MOST_PARAMETERS = 6000


@dataclass(frozen=True)
class FitStatistics:
    """`se` is None where there are no standard errors. Only a `scan` holds any rows."""

    fit: Fit
    tally: Tally
    se: str | None
    # Each target's covariance, unless the fit itself implies it.
    measured: tuple[Covariance, ...]
    # Whether standard errors were wanted, and the fit was too large or too flat to give them.
    declined: bool
    likelihood_sum: float
    # For any but a linear fit, the deviance with no column: with an intercept, and as fitted.
    baseline_deviance: float
    null_deviance: float
    scan: ResidualScan | None
    # Of X and y, where a fit with standard errors has measured them.
    columns: ColumnMoments | None = None

    @lazy
    def covariances(self) -> tuple[Covariance, ...]:
        """One for each target, or none."""
        if self.measured or self.se is None:
            return self.measured
        return least_squares_covariances(self.fit, self.tally.n)

    @property
    def robust_se(self) -> str:
        """The kind of errors to advise against unequal variance. Absorbing gives no leverages."""
        return "HC3" if self.fit.effects is None else "HC1"

    def uncertainty(self, held_out: Sequence[tuple[Dataset, Fit]] = ()) -> Uncertainty:
        """Of a scanned fit. `held_out` pairs rows with a fit that never saw them.

        Those give a penalised linear model its intervals.
        """
        assert self.scan is not None
        plain, scale = _uncertainty(self.fit, self.covariances, self.tally.n), None
        plain = replace(plain, fingerprint=self.scan.fingerprint)
        if not self.fit.family.squared or self.fit.effects is not None:
            return plain
        if self.covariances and self.covariances[0].scale > 0:
            scale = _residual_scale(self.scan.sample, only_if_plain=True)
        if held_out and plain.whitening is None:
            size = -(-SAMPLE_ROWS // len(held_out))
            samples = (draw_sample(rows, fit, size=size) for rows, fit in held_out)
            scale = _residual_scale(reduce(operator.add, samples), only_if_plain=False)
        return replace(plain, spread=scale)


def assess(
    data: Dataset,
    fit: Fit,
    se: str | None,
    watched: Indices | None = None,
    lags: int | None = None,
    levels: range = range(0),
) -> FitStatistics:
    """An `se` of None asks for no standard errors. `lags` are those of HAC errors.

    `levels` are the columns of a large category, which the covariance need not hold the square of.

    Given columns to watch, it scans every row for the findings. Otherwise it spares what passes it
    can, and leaves out the scores that would need them.
    """
    family, asked, scan = fit.family, None if se is None else check_se(se, fit.alpha), None
    implied = family.squared and asked == "classical" and watched is None
    measured: tuple[Covariance, ...] = ()
    if asked and not implied:
        measured = _covariances(data, fit, middle_of(asked, lags), levels)
    se = asked if measured or (implied and fit.factorisation) else None
    if watched is None:
        tally = _quick_tally(data, fit, brief=se is None or data.on_device)
        needed = not family.categorical and (se or not family.has_dispersion)
        summed = data.add_up(family.likelihood_sum) if needed else 0.0
    else:
        scan = scan_rows(data, fit, _uncertainty(fit, measured, data.observations), watched)
        tally, summed = scan.tally, scan.likelihood_sum
        if family.squared and measured and fit.deviance is not None:  # the solver's has more digits
            tally = replace(tally, squared=np.maximum(fit.deviance, 0.0))
    baseline = null = math.nan
    if not isinstance(tally, ErrorTally):
        baseline = null_deviance(data, family, tally)
        null = baseline if fit.has_constant or not se else null_deviance(data, family, tally, False)
    if se is None:
        fit = replace(fit, moments=None, factorisation=None, path=None, curves=())
    has_columns = scan and (family.squared or fit.effects is not None)
    columns = fit.factorisation.columns if fit.factorisation and has_columns else None
    return FitStatistics(
        fit, tally, se, measured, se != asked, summed, baseline, null, scan, columns
    )


def _covariances(
    data: Dataset, fit: Fit, middle: Middle | None, levels: range
) -> tuple[Covariance, ...]:
    """One for each target, or none where the fit has no standard errors."""
    family, classical = fit.family, tuple[Covariance, ...]()
    size = (data.p + 1) * (family.outputs - family.coupled)
    with one_blas_thread():
        if family.squared and fit.factorisation:
            classical = least_squares_covariances(fit, data.observations, levels)
        elif not family.squared and (fit.factorisation or size <= _MOST_PARAMETERS):
            classical = tuple(filter(None, [fisher_covariance(data, fit, levels)]))
        if middle is None:
            return classical
        if len(classical) < 2:
            return tuple(sandwich(data, fit, covariance, middle) for covariance in classical)
        fits = (Fit(fit.coef[:, [at]], fit.intercept[[at]], family) for at in range(data.targets))
        targets = map(data.of_target, range(data.targets))
        return tuple(map(partial(sandwich, middle=middle), targets, fits, classical))


def _quick_tally(data: Dataset, fit: Fit, brief: bool) -> Tally:
    """From the solver's own sums where it can. Ranking rows for an AUC is not `brief`."""
    family = fit.family
    if family.squared and fit.deviance is not None:
        moments = fit.moments or data.less_offset().on_columns(np.empty(0, np.intp)).moments
        total = moments.centred_squares[moments.p :]
        return ErrorTally(moments.n, moments.weight, moments.mean[moments.p :], total, fit.deviance)
    if family.categorical and brief:
        deviance = data.reduce(fit.bare().deviance_of) if fit.deviance is None else fit.deviance[0]
        return ClassTally(data.observations, data.add_up(family.totals)[1], deviance)
    tally = data.reduce(partial(tally_rows, fit.bare()))
    return tally.closed() if isinstance(tally, ClassTally) else tally


def _uncertainty(fit: Fit, covariances: tuple[Covariance, ...], n: int) -> Uncertainty:
    if not covariances or np.isnan(covariances[0].scale):
        return Uncertainty(fit.family)
    (covariance,) = covariances
    return Uncertainty(
        fit.family,
        covariance.whitening,
        float(covariance.scale),
        n - covariance.parameters if fit.family.has_dispersion else None,
        robust=covariance.inner is not None or covariance.arrow is not None,
        inner=covariance.inner if covariance.coefficients <= MOST_KEPT else None,
        robust_df=covariance.df,
        aliases=covariance.aliases,
        unmeasured=tuple(np.flatnonzero(covariance.unmeasured).tolist()),
    )


def _residual_scale(sample: RowSample, only_if_plain: bool) -> ResidualScale | None:
    usable, sizes = sample.sizes()
    fitted = sample.fitted[usable]
    plain = spread_ratio(fitted, sizes) >= PLAIN_RATIO
    return ResidualScale.of(fitted, sizes, plain) if plain or not only_if_plain else None
