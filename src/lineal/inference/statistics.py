"""All that a summary needs from the rows, gathered in as few passes as the fit allows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lineal.data.arrays import EPS, Floats, namespace
from lineal.data.dataset import Dataset
from lineal.data.lazy import lazy
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.families.losses import log_loss_for
from lineal.inference.covariance import Covariance, logistic_covariance
from lineal.inference.sandwich import sandwich
from lineal.scoring.tallies import (
    ClassTally,
    ErrorTally,
    bare,
    linear_predictor,
    tally_rows,
)
from lineal.solvers.result import Fit

# The most coefficients for which a logistic model's Hessian is formed and inverted.
MOST_PARAMETERS = 6000
# Residuals within this many roundings of the values that they came from are no residuals.
_ROUNDINGS = 4.0


@dataclass(frozen=True)
class FitStatistics:
    """Holds no rows. `se` is None where there are no standard errors.

    `measured` has each target's covariance, unless the fit itself implies it.
    """

    fit: Fit
    tally: ErrorTally | ClassTally
    se: str | None = None
    measured: tuple[Covariance, ...] = ()
    log_weights: float = 0.0
    # Whether standard errors were wanted, and the fit was too large or too flat to give them.
    declined: bool = False

    @lazy
    def covariances(self) -> tuple[Covariance, ...]:
        """One for each target, or none."""
        if self.measured or self.se is None:
            return self.measured
        return classical_covariances(self.fit, self.tally.n)


def gather(data: Dataset, fit: Fit, se: str | None, totals: Floats | None = None) -> FitStatistics:
    """Given each class's weight in `totals`, keep to the scores that follow from the deviance."""
    covariances = measure_covariances(data, fit, se) if fit.classes or se != "classical" else ()
    errors = bool(covariances) or (se == "classical" and fit.basis is not None)
    if totals is not None:
        loss = summed_loss(data, fit) if fit.rss is None else float(fit.rss[0]) / 2
        tally: ErrorTally | ClassTally = ClassTally(data.n, totals, loss)
    elif not fit.classes and fit.rss is not None:
        moments = fit.moments or data.reduce(_target_moments)
        total = moments.centred.diagonal()[moments.p :]
        tally = ErrorTally(moments.n, moments.weight, moments.mean[moments.p :], total, fit.rss)
    else:
        tally = data.reduce(partial(tally_rows, bare(fit)))
        tally = tally.closed() if isinstance(tally, ClassTally) else tally
    weighted = errors and not fit.classes and (data.whole is None or data.whole.weights is not None)
    logs = data.reduce(log_weights) if weighted else 0.0
    if not errors:
        slim = replace(fit, moments=None, basis=None, path=None, curves=())
        return FitStatistics(slim, tally, declined=se is not None)
    return FitStatistics(fit, tally, se, covariances, logs)


def measure_covariances(data: Dataset, fit: Fit, se: str | None) -> tuple[Covariance, ...]:
    """One for each target, or none where the fit has no standard errors."""
    if se is None:
        return ()
    if not fit.classes:
        classical = classical_covariances(fit, data.n) if fit.basis else ()
    elif (data.p + 1) * (fit.classes - 1) <= MOST_PARAMETERS:
        classical = tuple(filter(None, [logistic_covariance(data, fit)]))
    else:
        return ()
    if se == "classical":
        return classical
    if len(classical) < 2:
        return tuple(sandwich(data, bare(fit), covariance, se) for covariance in classical)
    return tuple(
        sandwich(
            data.map(partial(_one_target, at)),
            Fit(fit.coef[:, [at]], fit.intercept[[at]], fit.method),
            covariance,
            se,
        )
        for at, covariance in enumerate(classical)
    )


def classical_covariances(fit: Fit, n: int) -> tuple[Covariance, ...]:
    """Of a direct least-squares solve, for each target. An exact fit has a scale of zero."""
    assert fit.moments is not None and fit.basis is not None and fit.rss is not None
    p, moments = fit.moments.p, fit.moments
    inverse = Covariance.of(moments, fit.basis, fit.has_intercept)
    df = max(n - inverse.parameters, 0)
    spread = np.sqrt(np.abs(moments.centred.diagonal()))
    level = np.abs(moments.mean[p:]) * moments.weight**0.5
    roundings = _ROUNDINGS * EPS * (spread[:p] @ np.abs(fit.coef) + spread[p:] + level)
    norms = np.sqrt(np.abs(fit.rss))
    scales = norms * (norms > roundings) / (df**0.5 or np.nan)
    return tuple(
        replace(inverse, scale=float(scale), rounding=rounding, df=df)
        for scale, rounding in zip(scales, roundings, strict=True)
    )


def summed_loss(data: Dataset, fit: Fit) -> float:
    """The weighted sum of a logistic model's log losses."""
    return data.reduce(partial(_part_loss, bare(fit)))


def log_weights(rows: Rows) -> float:
    """The sum of the logarithms of the weights, which the likelihood of a linear model holds."""
    if rows.weights is None:
        return 0.0
    xp = namespace(rows.weights)
    return float(xp.sum(xp.log(xp.where(rows.weights > 0, rows.weights, 1.0))))


def _one_target(target: int, rows: Rows) -> Rows:
    return replace(rows, y=rows.y[:, target : target + 1])


def _part_loss(fit: Fit, rows: Rows) -> float:
    losses = log_loss_for(fit.classes).value(linear_predictor(rows.X, fit), rows.y)
    return float(namespace(losses).sum(rows.weighted(losses)))


def _target_moments(rows: Rows) -> Moments:
    return Moments.of(Rows(rows.X.columns(np.empty(0, np.intp)), rows.y, rows.weights))
