"""From a fit's statistics to the summary: the coefficient table, joint tests and scores."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from lineal.data import Floats
from lineal.inference.assess import FitStatistics
from lineal.inference.covariance import Covariance
from lineal.inference.distributions import critical_value, two_sided_p, upper_p
from lineal.inference.findings import model_notes
from lineal.inference.residual_findings import residual_notes
from lineal.inference.summary import RATIOS, Coefficient, JointTest, Labels, Summary
from lineal.scoring.scores import FitScores, Label
from lineal.scoring.tallies import ErrorTally, finite
from lineal.solvers.result import Fit

_LEVEL = 0.95


def summarise(statistics: FitStatistics, labels: Labels, target: int = 0) -> Summary:
    """The summary of one target. It makes no pass."""
    fit, family = statistics.fit, statistics.fit.family
    if fit.target_alphas is not None:
        fit = replace(fit, alpha=fit.target_alphas[target])
    covariance = statistics.covariances[target] if statistics.se else None
    coef = np.vstack([fit.coef, fit.intercept])
    if not family.coupled:
        coef = covariance.cleaned(coef[:, [target]]) if covariance else coef[:, [target]]
    elif not fit.alpha:
        coef = coef[:, 1:] - coef[:, :1]
    positive = labels.classes[-1] if family.categorical and not family.coupled else None
    notes = *model_notes(statistics, target, coef, labels), *residual_notes(statistics, labels)
    return Summary(
        family=family.name,
        target=labels.target,
        n=statistics.tally.n,
        title=_title(fit, labels, positive),
        coefficients=tuple(_coefficients(fit, coef, covariance, labels)),
        fit=_fit_scores(statistics, labels, target, covariance),
        positive=positive,
        se=statistics.se,
        clusters=covariance.clusters if covariance else None,
        alpha=float(fit.alpha) or None,
        l1_ratio=float(fit.l1_ratio) if fit.alpha else None,
        firth=fit.firth,
        tests=tuple(_tests(statistics, target, coef, covariance, labels)) if covariance else (),
        notes=notes,
    )


def _title(fit: Fit, labels: Labels, positive: Label | None) -> str:
    title = f"{fit.family.title} regression of {labels.target}"
    if positive is not None:
        title += f" = {positive}"
    if labels.offsets:
        title += f", offset by {' + '.join(labels.offsets)}"
    if fit.alpha:
        penalty = {0.0: "a ridge", 1.0: "a lasso"}.get(fit.l1_ratio, "an elastic-net")
        return f"{title}, with {penalty} penalty"
    if fit.family.coupled:
        title += f", each class against {labels.classes[0]}"
    return f"{title}, by Firth's method" if fit.firth else title


def _coefficients(
    fit: Fit, coef: Floats, covariance: Covariance | None, labels: Labels
) -> Iterator[Coefficient]:
    se = p = reach = vif = np.full_like(coef, np.nan)
    with np.errstate(all="ignore"):
        if covariance is not None:
            se = covariance.errors
            reach = se * critical_value(_LEVEL, covariance.df)
            if fit.has_intercept:
                inflation = np.append(covariance.inflation, np.nan)
                vif = vif.copy()
                vif[:] = np.where(covariance.unidentified, np.nan, inflation)[:, None]
        statistic = np.where(se > 0, coef / se, np.nan)
        if covariance is not None:
            p = two_sided_p(statistic, covariance.df)
        ends = [coef, coef - reach, coef + reach]
        ratios = [
            np.exp(end) if fit.family.ratio == kind else np.nan * end
            for kind in RATIOS
            for end in ends
        ]
    order = [-1] * fit.has_intercept + list(range(len(fit.coef)))
    table = np.stack([coef, se, statistic, p, *ends[1:], vif, *ratios])[:, order]
    cells = np.where(np.isfinite(table), table, None)  # type: ignore[call-overload]
    terms = ["Intercept"] * fit.has_intercept + list(labels.terms)
    classes: Any = labels.classes[-coef.shape[1] :] if fit.family.coupled else [None]
    for output, label in enumerate(classes):
        yield from map(Coefficient, terms, *cells[:, :, output].tolist(), repeat(label))


def _deviances(statistics: FitStatistics, target: int) -> tuple[float, float]:
    """The fit's, and that of the same model with no column."""
    tally = statistics.tally
    if isinstance(tally, ErrorTally):
        return tally.squared[target], tally.variation(statistics.fit.has_intercept)[target]
    return tally.deviance, statistics.null_deviance


def _fit_scores(
    statistics: FitStatistics, labels: Labels, target: int, covariance: Covariance | None
) -> FitScores:
    tally, family, centred = statistics.tally, statistics.fit.family, statistics.fit.has_intercept
    n, (deviance, null) = tally.n, _deviances(statistics, target)
    if isinstance(tally, ErrorTally):
        values = vars(tally.scores(target, centred))
        values["r2_kind"] = "centred" if centred else "uncentred"
    else:
        values = vars(tally.scores(labels.classes, statistics.baseline_deviance))
    values["deviance"], loglik = finite(deviance), math.nan
    if not family.has_dispersion or (covariance and covariance.scale > 0):
        loglik = family.log_likelihood(deviance, n, statistics.likelihood_sum)
    values["loglik"] = finite(loglik)
    if covariance is None:
        return FitScores(**values)
    spare, estimated = n - covariance.parameters, covariance.parameters + family.has_dispersion
    values["df_residual"] = spare
    values["aic"] = finite(2 * estimated - 2 * loglik)
    values["bic"] = finite(math.log(n) * estimated - 2 * loglik)
    if family.has_dispersion:
        values["sigma"] = finite(covariance.scale)
    if family.squared and spare > 0 and null:
        values["adj_r2"] = finite(1 - deviance / null * (n - centred) / spare)
    if family.squared and (terms := covariance.parameters - centred) and covariance.scale > 0:
        values["f"] = finite(max(null - deviance, 0.0) / terms / covariance.scale**2)
    return FitScores(**values)


def _tests(
    statistics: FitStatistics,
    target: int,
    coef: Floats,
    covariance: Covariance,
    labels: Labels,
) -> Iterator[JointTest]:
    fit, df = statistics.fit, covariance.df
    terms = covariance.parameters - fit.has_intercept * covariance.outputs
    if not terms or not covariance.scale > 0:
        return
    if statistics.se != "classical":
        yield _wald_test(None, None, coef, covariance, "Wald F")
    else:
        deviance, null = _deviances(statistics, target)
        gain = max(null - deviance, 0.0) / covariance.scale**2
        yield (
            _test(None, "LR chi2", gain, terms, None)
            if df is None
            else _test(None, "F", gain / terms, terms, df)
        )
    for name, positions in labels.groups.items():
        if len(positions):
            kind = "F" if statistics.se == "classical" else "Wald F"
            yield _wald_test(name, np.asarray(positions), coef, covariance, kind)


def _wald_test(
    name: str | None, positions: Any, coef: Floats, covariance: Covariance, kind: str
) -> JointTest:
    statistic, terms = covariance.wald(coef, positions)
    if covariance.df is None:
        return _test(name, "Wald chi2", statistic, terms, None)
    return _test(name, kind, statistic / terms, terms, covariance.df)


def _test(
    name: str | None, kind: Any, value: float | None, terms: int, df: int | None
) -> JointTest:
    value = finite(value)
    p = None if value is None else finite(upper_p(value, terms, df))
    return JointTest(name, kind, value, int(terms), df, p)
