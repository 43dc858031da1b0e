"""From a fit's statistics to the summary: the coefficient table, joint tests and scores."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from lineal.data import Floats
from lineal.families import family_named
from lineal.inference.assess import FitStatistics
from lineal.inference.covariance import Covariance
from lineal.inference.distributions import critical_value, two_sided_p, upper_p
from lineal.inference.findings import findings
from lineal.inference.summary import (
    RATIOS,
    Coefficient,
    JointTest,
    Labels,
    Summary,
    TestKind,
    penalty_name,
)
from lineal.inference.wald import type_two, wald
from lineal.rules import check_setting
from lineal.scoring.scores import FitScores, Label
from lineal.scoring.tallies import ErrorTally, finite
from lineal.solvers.result import Fit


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
        notes=tuple(findings(statistics, target, coef, labels)),
        lags=covariance.lags if covariance else None,
        two_way=covariance.ways if covariance and len(covariance.ways) > 1 else (),
        baselines=dict(labels.baselines),
    )


def at_level(summary: Summary, level: float) -> Summary:
    """With intervals of another level."""
    check_setting("level", level)
    if level == summary.level or not summary.se:
        return summary
    t, ratio = critical_value(level, summary.df), family_named(summary.family).ratio

    @np.errstate(over="ignore")
    def widened(row: Coefficient) -> Coefficient:
        if row.coef is None or row.se is None:
            return row
        ends: dict[str, Any] = {"low": row.coef - t * row.se, "high": row.coef + t * row.se}
        if ratio:
            ends |= {f"{ratio}_{end}": finite(np.exp(value)) for end, value in ends.items()}
        return replace(row, **ends)

    rows = tuple(map(widened, summary.coefficients))
    return replace(summary, coefficients=rows, level=float(level))


def _title(fit: Fit, labels: Labels, positive: Label | None) -> str:
    title = f"{fit.family.title} regression of {labels.target}"
    if positive is not None:
        title += f" = {positive}"
    if labels.trials:
        title += f" out of {labels.trials}"
    if labels.offsets:
        title += f", offset by {' + '.join(labels.offsets)}"
    if fit.alpha:
        penalty = penalty_name(fit.l1_ratio)
        return f"{title}, with {'an' if penalty == 'elastic-net' else 'a'} {penalty} penalty"
    if fit.family.coupled:
        title += f", each class against {labels.classes[0]}"
    if labels.clusters:
        title += f", clustered by {' and '.join(labels.clusters)}"
    return f"{title}, by Firth's method" if fit.firth else title


def _coefficients(
    fit: Fit, coef: Floats, covariance: Covariance | None, labels: Labels
) -> Iterator[Coefficient]:
    se = statistic = p = reach = vif = np.full_like(coef, np.nan)
    with np.errstate(all="ignore"):
        if covariance is not None:
            se = covariance.errors
            statistic = np.where(se > 0, coef / se, np.nan)
            p = two_sided_p(statistic, covariance.df)
            reach = se * critical_value(Summary.level, covariance.df)
        if covariance is not None and fit.has_constant:
            inflation = np.append(covariance.inflation, np.nan)
            inflation[covariance.unidentified] = np.nan
            vif = np.broadcast_to(inflation[:, None], coef.shape)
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
    classes = labels.classes[-coef.shape[1] :] if fit.family.coupled else [None]
    known = repeat(True) if covariance is None else (~covariance.unidentified[order]).tolist()
    for output, label in enumerate(classes):
        yield from map(Coefficient, terms, *cells[:, :, output].tolist(), repeat(label), known)


def _deviances(statistics: FitStatistics, target: int) -> tuple[float, float]:
    """The fit's, and that of the same model with no column."""
    tally = statistics.tally
    if isinstance(tally, ErrorTally):
        return tally.squared[target], tally.variation(statistics.fit.has_constant)[target]
    return tally.deviance, statistics.null_deviance


def _fit_scores(
    statistics: FitStatistics, labels: Labels, target: int, covariance: Covariance | None
) -> FitScores:
    tally, family, centred = statistics.tally, statistics.fit.family, statistics.fit.has_constant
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
    terms = covariance.coefficients - fit.has_intercept * covariance.outputs
    if not terms or not covariance.scale > 0:
        return
    kind: TestKind = "F" if statistics.se == "classical" else "Wald F"
    if statistics.se != "classical" or fit.effects is not None:
        yield wald_test(None, kind, *wald(covariance, coef, np.arange(len(fit.coef))), df)
    else:
        deviance, null = _deviances(statistics, target)
        gain = max(null - deviance, 0.0) / covariance.scale**2
        yield (
            joint_test(None, "LR chi2", gain, terms, None)
            if df is None
            else joint_test(None, "F", gain / terms, terms, df)
        )
    for term in labels.whole_terms:
        if term.grouped or term.containing:
            yield wald_test(term.name, kind, *type_two(covariance, coef, term), df)


def wald_test(
    name: str | None, kind: TestKind, chi2: float, terms: int, df: int | None
) -> JointTest:
    """An F of this `kind`, where there are degrees of freedom for one."""
    if df is None:
        return joint_test(name, "Wald chi2", chi2 if terms else None, terms, None)
    return joint_test(name, kind, chi2 / terms if terms else None, terms, df)


def joint_test(
    name: str | None, kind: TestKind, value: float | None, terms: int, df: int | None
) -> JointTest:
    """With its p-value."""
    value = finite(value)
    p = None if value is None else finite(upper_p(value, terms, df))
    return JointTest(name, kind, value, int(terms), df, p)
