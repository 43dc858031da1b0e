"""Findings from the coefficients and their covariance: what the data cannot tell."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.linalg import null_space

from lineal.data import Floats
from lineal.inference.assess import FitStatistics
from lineal.inference.covariance import Covariance
from lineal.inference.summary import Labels, WholeTerm
from lineal.inference.wald import DEPENDENT, unit_free
from lineal.notes import Note, count, listing, quote
from lineal.scoring.tallies import ErrorTally

# The variance inflation that matters, and the clusters that are enough.
_INFLATION, _CLUSTERS = 10.0, 20
_MOST_TO_REMOVE = 40
CAUTIOUS = (
    "Wald's p of a separating term is too large: test it against the model without it, by "
    "`lineal anova LARGE SMALL`."
)
# In the names of the terms that --missing fill adds.
_GAP_MARK = re.compile(r"^missing\(|\[\(missing\)\]")


def coefficient_notes(
    statistics: FitStatistics, target: int, coef: Floats, labels: Labels
) -> Iterator[Note]:
    """They need no scan of the rows."""
    fit, tally = statistics.fit, statistics.tally
    if fit.firth and fit.separating:
        yield Note(
            "separation",
            f"The classes are separated by {_names(labels, fit.separating)}, so no ordinary "
            "estimate exists and Firth's method was used: check that nothing there restates the "
            f"target. {CAUTIOUS}",
        )
    constant = isinstance(tally, ErrorTally) and not tally.variation()[target]
    if constant:
        yield Note(
            "constant-target",
            f"{quote(labels.target)} never varies, so there is nothing to explain and R² is "
            "given as 0: check the target.",
        )
    if statistics.se:
        covariance = statistics.covariances[target]
        if covariance.scale == 0 and coef[:-1].any() and not constant:
            yield Note(
                "perfect-fit",
                f"{quote(labels.target)} follows exactly from "
                f"{_names(labels, np.flatnonzero(coef[:-1]))}, so there is no error to test "
                "against: leave out any column that restates the target.",
            )
        yield from _covariance_notes(covariance, labels)
        if fit.has_constant and covariance.scale > 0:
            yield from _collinearity(covariance, labels)
    elif not fit.alpha and len(fit.coef) >= tally.n:
        yield Note(
            "dependent-columns",
            f"With {count(len(fit.coef), 'column')} and only {count(tally.n, 'row')}, the columns "
            f"{_names(labels, range(len(fit.coef)))} are dependent, so these are the smallest of "
            "many equally good coefficients: add a penalty.",
        )
    elif statistics.declined:
        yield Note(
            "no-errors",
            f"With {count(fit.coef.size, 'coefficient')}, standard errors were too costly or too "
            "ill-determined to compute: use fewer columns if you need them.",
        )


def _names(labels: Labels, positions: Iterable[int]) -> str:
    """A position past the last term is the intercept's."""
    terms = labels.terms
    return listing([quote(terms[at]) if at < len(terms) else "the intercept" for at in positions])


def _covariance_notes(covariance: Covariance, labels: Labels) -> Iterator[Note]:
    marks = np.array([bool(_GAP_MARK.search(term)) for term in labels.terms], bool)
    of_gaps = ~covariance.null[~marks].any(axis=0)
    if not of_gaps.all():
        yield _dependence(covariance.null[:, ~of_gaps], labels, any(covariance.absorbed_ranks))
    if of_gaps.any():
        yield Note(
            "dependent-columns",
            "Gaps are too few, or fall in the same rows, so the data cannot identify "
            f"{_names(labels, np.flatnonzero(covariance.null[:, of_gaps].any(axis=1)))}, which "
            "only mark them: ignore those terms, or use --missing drop.",
        )
    if np.isnan(covariance.scale):
        yield Note(
            "no-errors",
            "There are as many coefficients as rows, which leaves nothing to measure errors "
            "with: use more rows, fewer columns or a penalty.",
        )
    # Which of some dependent terms it decides would rest on the choice of their coefficients.
    if len(pinned := np.flatnonzero(covariance.unmeasured & ~covariance.unidentified)):
        yield Note(
            "leverage-one",
            "A row with leverage 1 decides "
            f"{_names(labels, pinned)} by itself, so "
            "HC2 and HC3 give no error there: merge rare levels, or drop the row.",
        )
    lost = np.isnan(covariance.errors[:-1]).any(axis=1) & ~covariance.unidentified[:-1]
    if covariance.clusters and lost.any():
        yield Note(
            "no-errors",
            f"Residuals cancel within each cluster for {_names(labels, np.flatnonzero(lost))}, "
            "which only tell clusters apart and so have no clustered error: cluster by another "
            "column to test them.",
        )
    if covariance.clusters and covariance.clusters < _CLUSTERS:
        yield Note(
            "few-clusters",
            f"With only {covariance.clusters} clusters the errors tend to be too small: treat "
            "borderline p-values with caution.",
        )
    if covariance.repaired:
        yield Note(
            "negative-variance",
            "Clustering two ways gave some combinations a negative variance, which was set to "
            "zero, so the errors are doubtful: cluster by one column, or leave out the terms "
            "that only tell clusters apart.",
        )


def _dependence(null: Floats, labels: Labels, absorbs: bool) -> Note:
    involved = null.any(axis=1)
    terms = labels.whole_terms or [WholeTerm(name, [at]) for at, name in enumerate(labels.terms)]
    terms = [term for term in terms if null[list(term.positions)].any()]
    # The last and narrowest go first, and interactions before the terms that they contain.
    ranked = sorted(terms, key=lambda t: (bool(t.containing), len(t.positions), -t.positions[0]))
    ranked.sort(key=lambda term: bool(_GAP_MARK.search(term.name)))  # no formula can remove these
    needed = _to_remove(null, _to_remove(null, ranked)[::-1])
    names = listing([quote(term.name) for term in terms])
    remove = listing([quote(term.name) for term in needed], _MOST_TO_REMOVE)
    if absorbs:
        cause = f"The absorbed effects explain {names}"
        cause += ", alone or in combination" * bool(involved.sum() > 1)
    elif len(terms) > 1:
        cause = f"{names} are constant or linearly dependent"
    elif len(terms[0].positions) > 1:
        cause = f"{names} has empty or dependent columns"
    else:
        cause = f"{names} is constant"
    remedy = f"leave out {remove}"
    if sum(len(term.positions) for term in needed) > null.shape[1]:
        remedy = f"the other estimates stand, and leaving out {remove} would give another model"
    lost = count(int(involved.sum()), "coefficient")
    return Note("dependent-columns", f"{cause}, so the data cannot identify {lost}: {remedy}.")


def _to_remove(null: Floats, terms: Iterable[WholeTerm]) -> list[WholeTerm]:
    """Each term in turn that takes part in a dependency which the earlier ones leave."""
    alone = np.count_nonzero(null, axis=0) == 1
    constant, ties = null[:, alone], unit_free(null[:, ~alone])
    sizes = np.linalg.norm(ties, axis=1, keepdims=True)
    ties, chosen = ties / np.where(sizes > 0, sizes, 1.0), []
    for term in terms:
        own = ties[list(term.positions)]
        tied = np.abs(own).max(initial=0.0) > DEPENDENT
        if tied:
            ties = ties @ null_space(np.linalg.qr(own, mode="r"), DEPENDENT)
        if tied or constant[list(term.positions)].any():
            chosen.append(term)
    return chosen


def _collinearity(covariance: Covariance, labels: Labels) -> Iterator[Note]:
    inflation = covariance.inflation * ~covariance.unidentified[:-1]
    # The levels of a column and the powers of a number overlap by design.
    inflation[[*labels.grouped, *labels.related]] = 0.0
    inflated = np.argsort(-inflation, kind="stable")[: np.count_nonzero(inflation > _INFLATION)]
    if len(inflated):
        yield Note(
            "collinearity",
            f"Other columns nearly determine {_names(labels, inflated)} (VIF up to "
            f"{inflation.max():.3g}), which blurs single coefficients but not predictions: to "
            "interpret them, drop or combine the columns that overlap.",
        )
