"""What to know about a fit: one sentence each, with its remedy, and only if it matters."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from lineal.data.arrays import Floats, Indices
from lineal.inference.sample import Sample
from lineal.inference.scores import ErrorTally
from lineal.inference.spread import spread_ratio
from lineal.inference.summary import Labels
from lineal.inference.text import listing
from lineal.tables.notes import Note, count, quote

if TYPE_CHECKING:
    from lineal.inference.covariance import Covariance
    from lineal.inference.evidence import Evidence
    from lineal.inference.survey import Survey

KINDS = frozenset(
    {
        "separation",
        "dependent-columns",
        "no-errors",
        "constant-target",
        "perfect-fit",
        "leverage-one",
        "few-clusters",
        "collinearity",
        "influential-row",
        "unequal-variance",
        "curvature",
        "serial-correlation",
    }
)

# How large each thing must be to matter.
_INFLATION, _COOKS_DISTANCE, _SPREAD_RATIO, _CORRELATION, _CLUSTERS = 10.0, 1.0, 1.5, 0.3, 20
# The share of the squared residuals that a bend would remove: for numbers, and for classes.
_BEND, _CLASS_BEND = 0.05, 0.02
# How many standard errors from zero a pattern must be, and how unlikely: several are looked for.
_SURE, _CHANCE = 4.0, 1e-4
_FEWEST_ROWS = 20


def model_notes(evidence: "Evidence", target: int, coef: Floats, labels: Labels) -> Iterator[Note]:
    """What the coefficients and their covariance show."""
    fit, tally = evidence.fit, evidence.tally
    if fit.firth and fit.separating:
        yield Note(
            "separation",
            f"The classes are separated by {_names(labels, fit.separating)}, so no ordinary "
            "estimate exists and Firth's method was used: check that nothing there restates the "
            "target.",
        )
    constant = isinstance(tally, ErrorTally) and not tally.variation()[target]
    if constant:
        yield Note(
            "constant-target",
            f"{quote(labels.target)} never varies, so there is nothing to explain and R² is "
            "given as 0: check the target.",
        )
    if evidence.se:
        covariance = evidence.covariances[target]
        if covariance.scale == 0 and coef[:-1].any() and not constant:
            yield Note(
                "perfect-fit",
                f"{quote(labels.target)} follows exactly from "
                f"{_names(labels, np.flatnonzero(coef[:-1]))}, so there is no error to test "
                "against: leave out any column that restates the target.",
            )
        yield from _covariance_notes(covariance, labels)
        if fit.has_intercept and covariance.scale > 0:
            yield from _collinearity(covariance, labels)
    elif not fit.alpha and len(fit.coef) >= tally.n:
        yield Note(
            "dependent-columns",
            f"With {count(len(fit.coef), 'column')} and only {count(tally.n, 'row')}, the columns "
            f"{_names(labels, range(len(fit.coef)))} are dependent, so these are the smallest of "
            "many equally good coefficients: add a penalty.",
        )


def residual_notes(
    found: "Survey", columns: Indices, se: str | None, classes: int, labels: Labels
) -> Iterator[Note]:
    """What the residuals show. `columns` are those of X that the sample holds."""
    sample, tally = found.sample, found.tally
    if tally.n < _FEWEST_ROWS or classes > 2:
        return
    names = ["the prediction", *(quote(labels.terms[at]) for at in columns)]
    yield from _influence(sample + found.worst, labels)
    yield from _curvature(sample, classes, names)
    if isinstance(tally, ErrorTally) and se:
        if se == "classical":
            yield from _unequal_variance(sample, names)
        correlation = found.lagged / tally.squared[0]
        if se != "cluster" and abs(correlation) > max(_CORRELATION, _SURE / tally.n**0.5):
            yield Note(
                "serial-correlation",
                f"Each row's residual correlates {correlation:.2f} with the next one's, so if the "
                "rows are in order of time or place the errors are misleading: use --cluster with "
                "a column of periods or places.",
            )


def residual_sizes(sample: Sample) -> tuple[Floats, Floats]:
    """The rows that have a residual of their own, and its size, as if each had unit weight."""
    free = np.where(np.isnan(sample.leverage), 1.0, 1.0 - sample.leverage)
    usable = free > 1e-6
    return usable, np.abs(sample.residual[usable]) * np.sqrt(sample.weights[usable] / free[usable])


def _names(labels: Labels, positions: "Indices | range | tuple[int, ...]") -> str:
    return listing([quote(labels.terms[at]) for at in positions])


def _covariance_notes(covariance: "Covariance", labels: Labels) -> Iterator[Note]:
    dependent = np.flatnonzero(covariance.unidentified[:-1])
    if len(dependent):
        cause = "is constant, so the data cannot identify its coefficient: leave it out."
        if len(dependent) > 1:
            cause = (
                "are constant or linearly dependent, so the data cannot identify their "
                "coefficients, and the smallest that fit are shown: leave out what is redundant."
            )
        yield Note("dependent-columns", f"{_names(labels, dependent)} {cause}")
    if np.isnan(covariance.scale):
        yield Note(
            "no-errors",
            "There are as many coefficients as rows, which leaves nothing to measure errors "
            "with: use more rows, fewer columns or a penalty.",
        )
    if covariance.unmeasured.any():
        names = [*map(quote, labels.terms), "the intercept"]
        yield Note(
            "leverage-one",
            "A row with leverage 1 decides "
            f"{listing([names[at] for at in np.flatnonzero(covariance.unmeasured)])} by itself, so "
            "HC2 and HC3 give no error there: merge rare levels, or drop the row.",
        )
    if covariance.clusters and covariance.clusters < _CLUSTERS:
        yield Note(
            "few-clusters",
            f"With only {covariance.clusters} clusters the errors tend to be too small: treat "
            "borderline p-values with caution.",
        )


def _collinearity(covariance: "Covariance", labels: Labels) -> Iterator[Note]:
    inflation = covariance.inflation * ~covariance.unidentified[:-1]
    # The levels of a column and the powers of a number overlap by design.
    for positions in labels.groups.values():
        inflation[list(positions)] = 0.0
    inflated = np.argsort(-inflation, kind="stable")[: np.count_nonzero(inflation > _INFLATION)]
    if len(inflated):
        yield Note(
            "collinearity",
            f"Other columns nearly determine {_names(labels, inflated)} (VIF up to "
            f"{inflation.max():.3g}), which blurs single coefficients but not predictions: to "
            "interpret them, drop or combine the columns that overlap.",
        )


def _influence(sample: Sample, labels: Labels) -> Iterator[Note]:
    distances = np.nan_to_num(sample.cooks_distance, posinf=0.0)
    at = distances.argmax()
    if distances[at] > _COOKS_DISTANCE:
        number = labels.row_number and labels.row_number(int(sample.positions[at]))
        yield Note(
            "influential-row",
            f"{'One row' if number is None else f'Row {number:,}'} moves the fit a long way by "
            f"itself (Cook's distance {distances[at]:.3g}): check it for a mistake, with "
            "Model.diagnose.",
        )


def _unequal_variance(sample: Sample, names: list[str]) -> Iterator[Note]:
    usable, sizes = residual_sizes(sample)
    along = np.column_stack([sample.fitted, sample.columns])[usable]
    best, ratio = 0, spread_ratio(along[:, 0], sizes, _CHANCE)
    if ratio < _SPREAD_RATIO and len(names) > 1:
        units = _standardise(along)
        shapes = np.hstack([units, _standardise(np.abs(units))])
        best = np.abs(np.sqrt(sizes) @ shapes).argmax() % len(names)
        ratio = spread_ratio(along[:, best], sizes, _CHANCE / len(names))
    if ratio >= _SPREAD_RATIO:
        yield Note(
            "unequal-variance",
            f"The residuals' spread changes {ratio:.1f}-fold with {names[best]} (unequal "
            "variance), so classical errors and p-values are unreliable: use HC3 errors "
            "(--se HC3).",
        )


def _curvature(sample: Sample, classes: int, names: list[str]) -> Iterator[Note]:
    """Whether the square of the prediction, or of a column, would explain the residuals."""
    predictor, variance = sample.fitted, np.ones(1)
    if classes:
        chance = np.clip(sample.fitted, 1e-6, 1 - 1e-6)
        predictor, variance = np.log(chance / (1 - chance)), chance * (1 - chance)
    root = np.sqrt(sample.weights * variance)[:, None]
    units = _standardise(np.column_stack([predictor, sample.columns]))
    lines, bends = np.hstack([root, units * root]), units**2 * root
    errors = sample.residual * np.sqrt(sample.weights / variance)
    errors /= np.abs(errors).max() or 1.0
    whole = np.einsum("ij,ij->j", bends, bends)
    bends -= lines @ np.linalg.lstsq(lines.T @ lines, lines.T @ bends, rcond=1e-10)[0]
    pull, squares = errors @ bends, bends**2
    size = squares.sum(axis=0)
    total = errors @ errors
    sure = (size > 1e-8 * whole) & (pull**2 > _SURE**2 * (errors**2 @ squares))
    shares = np.divide(pull**2, size * total, out=np.zeros_like(size), where=sure)
    # A column is the better advice, where it does nearly as well as the prediction.
    best = (shares * np.append(0.7, np.ones(len(shares) - 1))).argmax()
    if shares[best] > (_CLASS_BEND if classes else _BEND):
        remedy = "add a curved term for it, such as poly() or log(), with --formula"
        if not best:
            remedy = "add curved terms or interactions with --formula"
            remedy += "" if classes else ", or model the target's logarithm"
        yield Note(
            "curvature",
            f"The residuals curve with {names[best]} (a bend would explain {shares[best]:.0%} of "
            f"them), so a straight line is biased: {remedy}.",
        )


def _standardise(columns: Floats) -> Floats:
    """Unit columns about their mean; zero for those that vary only by rounding."""
    centred = columns - columns.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(columns))
    centred /= np.where(spread > 1e-12 * np.abs(columns[0]), spread, np.inf)
    return centred
