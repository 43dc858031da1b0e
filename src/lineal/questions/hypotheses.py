"""Tests of hypotheses, each by itself and all together, as car's `linearHypothesis`."""

from collections.abc import Sequence

import numpy as np

from lineal.data import Floats
from lineal.errors import LinealError
from lineal.fitted import FittedModel
from lineal.inference.labels import baselines_of, whole_terms
from lineal.inference.tabulate import wald_test
from lineal.inference.wald import DEPENDENT, independent_rows, unit_free, wald_of_rows
from lineal.notes import Note, quote
from lineal.questions.answer import Answer
from lineal.questions.combinations import Combiner, Estimates
from lineal.questions.equations import EquationReader

# What rounding may leave of the share of a hypothesis that plays no part in another.
_ROUNDING = 1e-14


def hypothesis_tests(model: FittedModel, hypotheses: Sequence[str], level: float) -> Answer:
    """A row for each: its left side less its right."""
    if not hypotheses or not all(isinstance(one, str) for one in hypotheses):
        raise LinealError("Give one hypothesis or more, each as text such as 'a = b'.")
    combiner = Combiner(model)
    covariance, coef = combiner.for_tests(), combiner.coef.T.ravel()
    positions = _positions(model)
    for term in whole_terms(model.schema):
        if term.name in hypotheses and term.name not in positions:
            raise LinealError(f"{quote(term.name)} is a whole term, which `anova` tests.")
    reader = EquationReader(positions, coef)
    forms = np.array([reader.read(one) for one in hypotheses])
    values = forms[:, :-1] @ coef + forms[:, -1]
    combinations = forms[:, :-1].reshape(len(forms), covariance.outputs, -1)
    estimates = Estimates([{"term": one.strip()} for one in hypotheses], values, combinations)
    rows, notes = combiner.table(estimates, level)
    # Tangents at the estimates do not show that `a / b = 1` follows from `a = b`.
    entangled = (np.count_nonzero(forms[:, :-1], axis=0)[reader.curved] > 1).any()
    distinct, chi2 = range(len(forms)) if entangled else _distinct(forms), np.nan
    if entangled:
        message = (
            "There is no joint test: a coefficient in a product or ratio is in another hypothesis "
            "too, which may imply it. Multiply ratios out, as in 'a = 2*b'."
        )
        notes.append(Note("no-errors", message))
    elif all(row["se"] for row in rows) and len(distinct) < (model.results.clusters or np.inf):
        apart = _eliminated(forms[distinct], combiner)
        gaps = (apart[:, :-1] @ coef + apart[:, -1]) / covariance.scale
        chi2 = wald_of_rows(combiner.whitened(apart[:, :-1]), covariance.inner, gaps)
    if np.isnan(chi2) and not notes:
        message = "There is no joint test: the errors cannot tell these hypotheses apart."
        notes.append(Note("no-errors", message))
    if reader.curved.any():
        message = (
            "Products and ratios of coefficients have the delta method's errors, which are poor "
            "where a divisor is within a few errors of zero."
        )
        notes.append(Note("delta-method", message))
    joint = wald_test(None, "F", chi2, len(distinct), covariance.df)
    title = f"Hypotheses, left less right. {model.results.title}"
    return Answer(title, combiner.subtitle(level), rows, model.results.statistic, joint, notes)


def _positions(model: FittedModel) -> dict[str, int | None]:
    """A baseline's coefficient is zero. A multinomial model's names begin with the class."""
    schema = model.schema
    own: dict[str, int | None] = {
        f"{name}[{level}]": None for name, level in baselines_of(schema).items()
    }
    own |= {"Intercept": schema.p} if schema.intercept else {}
    own |= {name: at for at, name in enumerate(schema.term_names)}
    if not schema.family.coupled:
        return own
    return {
        f"{label}:{name}": None if at is None or not code else (code - 1) * (schema.p + 1) + at
        for code, label in enumerate(schema.classes)
        for name, at in own.items()
    }


def _distinct(forms: Floats) -> list[int]:
    """Those that the others do not imply, as `a = c` follows from `a = b` and `b = c`."""
    factors, constants = forms[:, :-1], forms[:, -1]
    first, others, shares = independent_rows(unit_free(factors[:, factors.any(axis=0)]))
    gaps = np.abs(constants[others] - shares @ constants[first])
    sizes = np.abs(shares) @ np.abs(constants[first])
    if (gaps > DEPENDENT * sizes + _ROUNDING * np.abs(constants).max()).any():
        raise LinealError("These hypotheses contradict each other: test them one at a time.")
    return first.tolist()


def _eliminated(forms: Floats, combiner: Combiner) -> Floats:
    """The same joint hypothesis, in which no later row has the term that dominates an earlier one.

    Otherwise a coefficient with a large error would round away those beside it with small ones.
    """
    used = np.flatnonzero(forms[:, :-1].any(axis=0))
    singles = used[:, None] == np.arange(forms.shape[1] - 1)
    errors = np.linalg.norm(combiner.whitened(singles.astype(float)), axis=1)
    forms = forms.copy()
    for at, form in enumerate(forms):
        pivot = used[np.argmax(np.abs(form[used]) * errors)]
        later = at + 1 + np.flatnonzero(forms[at + 1 :, pivot])
        rest = forms[later] - np.outer(forms[later, pivot] / form[pivot], form)
        forms[later] = rest * (np.abs(rest) > _ROUNDING * np.abs(forms[later]))
    return forms
