"""Findings from the residuals: influence, curvature, unequal variance and serial correlation."""

from collections.abc import Iterator

import numpy as np

from lineal.data import EPS, Floats, Indices
from lineal.families.family import Family
from lineal.inference.assess import FitStatistics
from lineal.inference.covariance import Covariance
from lineal.inference.newey_west import pilot_lags
from lineal.inference.residual_scale import spread_ratio
from lineal.inference.scan import Neighbours, ResidualScan, RowSample
from lineal.inference.summary import Labels
from lineal.notes import Note, listing, quote
from lineal.scoring.tallies import ErrorTally
from lineal.solvers.result import Fit

# How large each thing must be to matter.
_COOKS_DISTANCE, _SPREAD_RATIO, _CORRELATION = 1.0, 1.5, 0.3
# A column's variance over that of its usual values.
_EXTREME = 1000.0
# The share of the squared residuals that a bend would remove: for numbers, and for classes.
_BEND, _CLASS_BEND = 0.05, 0.02
# How many standard errors from zero a pattern must be, and how unlikely: several are looked for.
_SURE, _CHANCE = 4.0, 1e-4
_FEWEST_ROWS = 20
_MOST_STEPS = 50
# The most columns that are checked one by one for curvature and unequal variance.
_MOST_WATCHED = 40


def watched_columns(fit: Fit, labels: Labels) -> Indices:
    """The first plain numbers among the terms in use, which the scan's sample should hold."""
    plain = np.count_nonzero(fit.coef, axis=1) * (not fit.family.coupled)
    plain[labels.grouped] = 0
    return np.flatnonzero(plain)[:_MOST_WATCHED]


def residual_notes(statistics: FitStatistics, labels: Labels) -> Iterator[Note]:
    """What a scan of the `watched_columns` shows, if there was one."""
    scan, fit, tally, se = statistics.scan, statistics.fit, statistics.tally, statistics.se
    if scan is None or tally.n < _FEWEST_ROWS or fit.family.coupled or _is_exact(statistics):
        return
    sample, neighbours, columns = scan.sample, scan.neighbours, watched_columns(fit, labels)
    yield from _influence(scan, fit.family, labels)
    names = ["the prediction", *(quote(labels.terms[at]) for at in columns)]
    if se and statistics.columns:
        variances = statistics.columns.variance[columns]
        yield from _extreme_values(sample, variances, names[1:])
    yield from _curvature(sample, fit.family, names)
    if not neighbours or not se:
        return
    serial = list(_serial_correlation(neighbours, statistics.covariances[0], labels))
    if se == "classical":
        robust = f"use {statistics.robust_se} errors (--se {statistics.robust_se})"
        remedy = "the next finding's remedy mends this too" if serial else robust
        yield from _unequal_variance(sample, names, remedy)
    yield from serial


def _is_exact(statistics: FitStatistics) -> bool:
    """Whether the residuals are only rounding, in which patterns would mean nothing."""
    if statistics.covariances:
        return not statistics.covariances[0].scale > 0
    tally = statistics.tally
    return isinstance(tally, ErrorTally) and not 0 < EPS * tally.variation()[0] < tally.squared[0]


def _influence(scan: ResidualScan, family: Family, labels: Labels) -> Iterator[Note]:
    rows = scan.sample + scan.neighbours.worst if scan.neighbours else scan.sample
    distances, positions = np.nan_to_num(rows.cooks_distance, posinf=0.0), rows.positions
    at = distances.argmax()
    dispersion = 1.0
    if not (family.has_dispersion or family.categorical):
        # The distance takes the dispersion to be 1, so overdispersion makes every row look far.
        dispersion = max(1.0, np.delete(rows.pearson(family) ** 2, at).mean())
    if distances[at] > _COOKS_DISTANCE * dispersion:
        number = labels.row_number and labels.row_number(int(positions[at]))
        yield Note(
            "influential-row",
            f"{'One row' if number is None else f'Row {number}'} is influential, and moves the fit "
            f"a long way by itself (Cook's distance {distances[at]:.3g}): check it for a mistake.",
        )


def _extreme_values(sample: RowSample, variances: Floats, names: list[str]) -> Iterator[Note]:
    """Cook's distance misses a row so far out that the fit passes through it."""
    gaps = (sample.columns - np.median(sample.columns[:: len(sample.columns) // 99 + 1], 0)) ** 2
    gaps *= sample.weights[:, None] / sample.weights.sum()
    gaps[gaps.argmax(axis=0), range(len(names))] = 0.0
    usual = gaps.sum(axis=0)
    extreme = np.flatnonzero((usual > 0) & (variances > _EXTREME * usual))
    if len(extreme):
        yield Note(
            "extreme-values",
            f"Nearly all the variation in {listing([names[at] for at in extreme])} comes from a "
            "few extreme rows, whose leverage decides the coefficient: check for a code such as "
            "999999.",
        )


def _serial_correlation(
    neighbours: Neighbours, covariance: Covariance, labels: Labels
) -> Iterator[Note]:
    """Among the neighbours that the errors take to be independent."""
    (products, squares, pairs), lags = neighbours.sums, covariance.lags
    if not squares or (lags is not None and lags >= pilot_lags(pairs + 1)):
        return
    correlation, absorbs = products / squares, any(covariance.absorbed_ranks)
    # Residuals that sum to zero in each level go against each other.
    if absorbs and correlation < 0:
        return
    if abs(correlation) ** ((lags or 0) + 1) <= max(_CORRELATION, _SURE / pairs**0.5):
        return
    if (order := labels.time_order and labels.time_order()) not in ("series", "panel"):
        return
    remedy = "use Newey-West errors (--se HAC)" + " in place of --cluster" * bool(covariance.ways)
    if lags is not None:
        remedy = "give more --lags"
    elif absorbs:
        remedy = "give --cluster the column of units, not of periods"
    elif order == "panel":
        remedy = "give --cluster the column of units, not of periods; for one series, use --se HAC"
    yield Note(
        "serial-correlation",
        "The rows are in time order and neighbours' residuals go together (serial correlation "
        f"{correlation:.2f}), which these errors do not allow for: {remedy}.",
    )


def _unequal_variance(sample: RowSample, names: list[str], remedy: str) -> Iterator[Note]:
    usable, sizes = sample.sizes()
    along = np.column_stack([sample.fitted, sample.columns])[usable]
    best, ratio = 0, spread_ratio(along[:, 0], sizes, _CHANCE)
    if ratio < _SPREAD_RATIO and len(names) > 1:
        units = _standardise(along)
        shapes = np.hstack([units, _standardise(np.abs(units))])
        best = int(np.abs(np.sqrt(sizes) @ shapes).argmax()) % len(names)
        ratio = spread_ratio(along[:, best], sizes, _CHANCE / len(names))
    if ratio >= _SPREAD_RATIO:
        yield Note(
            "unequal-variance",
            f"The residuals' spread changes {ratio:.1f}-fold with {names[best]} (unequal "
            f"variance), so classical errors and p-values are unreliable: {remedy}.",
        )


def _curvature(sample: RowSample, family: Family, names: list[str]) -> Iterator[Note]:
    """Whether the square of the prediction, or of a column, would explain the residuals."""
    least = _CLASS_BEND if family.categorical else _BEND
    along, y = np.column_stack([sample.predictor, sample.columns]), sample.observed[:, None]
    shares = _bends(family, along, y, sample.weights)
    if not (shares > least).any():
        return
    # One mistyped row drags the fit from the others, which a bend would seem to mend.
    suspects = np.abs(_standardise(along)).max(axis=1), np.abs(sample.residual), sample.leverage
    usual = np.delete(np.arange(len(y)), [values.argmax() for values in suspects])
    along, y, weights = along[usual], y[usual], sample.weights[usual]
    along[:, :1] = _refitted(family, along, y, weights)
    shares *= _bends(family, along, y, weights) > least
    # A column is the better advice, where it does nearly as well as the prediction.
    best = (shares * np.append(0.7, np.ones(len(shares) - 1))).argmax()
    if shares[best] > least:
        remedy = "add a curved term for it, such as ns(), poly() or log(), with --formula"
        if not best:
            remedy = "add curved terms or interactions with --formula"
            remedy += ", or model the target's logarithm" * family.squared
        yield Note(
            "curvature",
            f"The residuals curve with {names[best]} (a bend would explain {shares[best]:.0%} of "
            f"them), so a straight line is biased: {remedy}.",
        )


def _bends(family: Family, along: Floats, y: Floats, weights: Floats) -> Floats:
    """The share of the squared residuals that each column's square explains, if it surely does.

    The first column is the predictor.
    """
    z, units = family.bounded(along[:, :1]), _standardise(along)
    root = np.sqrt(weights * family.curvature(z)[:, 0])[:, None]
    lines, bends = np.hstack([root, units * root]), units**2 * root
    errors = family.pearson(z, y) * np.sqrt(weights)
    errors /= np.abs(errors).max() or 1.0
    whole = np.einsum("ij,ij->j", bends, bends)
    bends -= lines @ np.linalg.lstsq(lines.T @ lines, lines.T @ bends, rcond=1e-10)[0]
    overlap, squares = errors @ bends, bends**2
    size = squares.sum(axis=0)
    sure = (size > 1e-8 * whole) & (overlap**2 > _SURE**2 * (errors**2 @ squares))
    return np.divide(overlap**2, size * (errors @ errors), out=np.zeros_like(size), where=sure)


@np.errstate(all="ignore")
def _refitted(family: Family, along: Floats, y: Floats, weights: Floats) -> Floats:
    """The best predictor that is linear in these columns, from the first of them, by scoring."""
    lines, z = np.column_stack([np.ones(len(y)), _standardise(along)]), along[:, :1]
    length = 1.0
    for _ in range(_MOST_STEPS):
        losses, gradient = family.evaluate(z, y)
        weighted = lines.T * (weights * family.curvature(family.bounded(z))[:, 0])
        slope = lines.T @ (weights[:, None] * gradient)
        trial = z - length * lines @ np.linalg.lstsq(weighted @ lines, slope, rcond=1e-10)[0]
        gain = weights @ (losses - family.evaluate(trial, y)[0])
        if abs(gain) <= 1e-8 * (weights @ losses):
            break
        z, length = (trial, 1.0) if gain > 0 else (z, length / 4)
    return z


def _standardise(columns: Floats) -> Floats:
    """Unit columns about their mean; zero for those that vary only by rounding."""
    centred = columns - columns.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(columns))
    centred /= np.where(spread > 1e-12 * np.abs(columns[0]), spread, np.inf)
    return centred
