"""From statistics to the summary: the coefficient table, the joint tests and the fit's scores."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from lineal.data.arrays import Floats
from lineal.inference.covariance import Covariance
from lineal.inference.distributions import critical_value, two_sided_p, upper_p
from lineal.inference.findings import model_notes
from lineal.inference.statistics import FitStatistics
from lineal.inference.summary import Coefficient, FitScores, JointTest, Labels, Summary
from lineal.scoring.tallies import ClassTally, ErrorTally, finite
from lineal.solvers.result import Fit

_LEVEL = 0.95


def summarise(statistics: FitStatistics, labels: Labels, target: int = 0) -> Summary:
    """The summary of one target. It makes no pass."""
    fit, tally = statistics.fit, statistics.tally
    covariance = statistics.covariances[target] if statistics.se else None
    coef = np.vstack([fit.coef, fit.intercept])
    if not fit.classes:
        coef = covariance.cleaned(coef[:, [target]]) if covariance else coef[:, [target]]
    elif fit.classes > 2 and not fit.alpha:
        coef = coef[:, 1:] - coef[:, :1]
    if isinstance(tally, ClassTally):
        scores = _logistic_scores(tally, labels, covariance)
    else:
        scores = _linear_scores(statistics, tally, target, covariance)
    return Summary(
        family="logistic" if fit.classes else "linear",
        target=labels.target,
        n=tally.n,
        title=_title(fit, labels),
        coefficients=tuple(_coefficients(fit, coef, covariance, labels)),
        fit=scores,
        positive=labels.classes[1] if fit.classes == 2 else None,
        se=statistics.se,
        clusters=covariance.clusters if covariance else None,
        alpha=float(fit.alpha) or None,
        l1_ratio=float(fit.l1_ratio) if fit.alpha else None,
        firth=fit.firth,
        tests=tuple(_tests(statistics, scores, coef, covariance, labels)) if covariance else (),
        notes=tuple(model_notes(statistics, target, coef, labels)),
    )


def _title(fit: Fit, labels: Labels) -> str:
    family = "multinomial logistic" if fit.classes > 2 else "logistic" if fit.classes else "linear"
    title = f"{family.capitalize()} regression of {labels.target}"
    if fit.classes == 2:
        title += f" = {labels.classes[1]}"
    if fit.alpha:
        penalty = {0: "a ridge", 1: "a lasso"}.get(fit.l1_ratio, "an elastic-net")  # type: ignore[call-overload]
        return f"{title}, with {penalty} penalty"
    if fit.classes > 2:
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
        odds = [np.exp(end) for end in ends] if fit.classes else [coef * np.nan] * 3
    order = [-1] * fit.has_intercept + list(range(len(fit.coef)))
    table = np.stack([coef, se, statistic, p, *ends[1:], vif, *odds])[:, order]
    cells = np.where(np.isfinite(table), table, None)  # type: ignore[call-overload]
    terms = ["Intercept"] * fit.has_intercept + list(labels.terms)
    classes: Any = labels.classes[-coef.shape[1] :] if fit.classes > 2 else [None]
    for output, label in enumerate(classes):
        yield from map(Coefficient, terms, *cells[:, :, output].tolist(), repeat(label))


def _linear_scores(
    statistics: FitStatistics, tally: ErrorTally, target: int, covariance: Covariance | None
) -> FitScores:
    n, centred = tally.n, statistics.fit.has_intercept
    rss, total, r2 = (
        tally.squared[target],
        tally.variation(centred)[target],
        tally.r2(centred)[target],
    )
    scores = FitScores(
        **vars(tally.scores(target, centred)),
        r2_kind="centred" if centred else "uncentred",
        deviance=finite(rss),
    )
    if covariance is None:
        return scores
    spare, terms = n - covariance.parameters, covariance.parameters - centred
    scores = replace(scores, df_residual=spare, sigma=finite(covariance.scale))
    if spare > 0 and total:
        scores = replace(scores, adj_r2=finite(1 - (1 - r2) * (n - centred) / spare))
    if not covariance.scale > 0:
        return scores
    f = max(total - rss, 0.0) / terms / covariance.scale**2 if terms else None
    loglik = (statistics.log_weights - n * (math.log(2 * math.pi * rss / n) + 1)) / 2
    return replace(scores, f=finite(f), **_criteria(loglik, covariance.parameters + 1, n))


def _logistic_scores(tally: ClassTally, labels: Labels, covariance: Covariance | None) -> FitScores:
    scores = FitScores(
        **vars(tally.scores(labels.classes)),
        loglik=finite(-tally.loss),
        deviance=finite(2 * tally.loss),
    )
    if covariance is None:
        return scores
    criteria = _criteria(-tally.loss, covariance.parameters, tally.n)
    return replace(scores, df_residual=tally.n - covariance.parameters, **criteria)


def _criteria(loglik: float, parameters: int, n: int) -> dict[str, Any]:
    return {
        "loglik": finite(loglik),
        "aic": finite(2 * parameters - 2 * loglik),
        "bic": finite(math.log(n) * parameters - 2 * loglik),
    }


def _tests(
    statistics: FitStatistics,
    scores: FitScores,
    coef: Floats,
    covariance: Covariance,
    labels: Labels,
) -> Iterator[JointTest]:
    fit, tally, df = statistics.fit, statistics.tally, covariance.df
    terms = covariance.parameters - fit.has_intercept * covariance.outputs
    if not terms or not covariance.scale > 0:
        return
    if statistics.se != "classical":
        yield _wald_test(None, None, coef, covariance, "Wald F")
    elif isinstance(tally, ClassTally):
        null = tally.null_loss if fit.has_intercept else tally.totals.sum() * math.log(fit.classes)
        yield _test(None, "LR chi2", max(2 * (null - tally.loss), 0.0), terms, None)
    else:
        yield _test(None, "F", scores.f, terms, df)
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
