"""Find the rows of a text table that sum up other rows, and say how sure that is.

A row is certainly one if its label and its arithmetic agree, or if its sums are exact, over too
many rows for chance. Sums that agree to the cells' own rounding count as exact. Each piece gives a
ledger, and a file's are judged as one, whatever its size.
"""

import re
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.data import Floats, Indices, Mask

_SUMS = (
    r"(?:grand |sub-? ?)?totals?|totale|totaal|sum|(?:gesamt|zwischen)?summe|gesamt(?:ergebnis)?"
    r"|insgesamt|somme|suma|итого|합 ?계|총 ?계|소 ?계|계|合計|合计|总计|小計|小计"
)
_MEANS = "average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|среднее|평균|平均"
# As in "Total sales" and "North total". Each pattern is tied to one end, and so fails at once.
_STARTS = rf"(?i)^\W*(?:(?:{_SUMS}|{_MEANS})(?:\W|$)|(?:all|overall|전체)\W*$)"
_ENDS = rf"(?i)(?:total|\W(?:{_SUMS}|{_MEANS}|ergebnis))\W*$"
_STATISTIC = rf"{_MEANS}|median|count|m(?:in|ax)(?:imum)?|variance|std|st\w*\W*(?:dev|err)\w*"
# These may be a state, a quarter or a dose, so they name a statistic only alone or beside one.
_TERSE = r"n|s\.?d|sem?|var|cv|range|skew|q[1-3]|\d\d ?%"
# The rows at each end that may hold statistics; and the most above a subtotal with no label.
_END, _REACH = 12, 1000
# So many rows show that a label such as "Average" is a level.
_PROBE = 100
# Chance is ruled out by so many cells under a label, and by so many rows without one.
_SUMMED, _AVERAGED, _MANY = 6, 20, 10
_ROUNDING, _EXACT, _YEARS = 0.01, 1e-6, np.arange(1900, 2100)
_NONE, _OTHER, _MEAN, _SUM = range(4)
# A certain total is skipped, a doubtful one stops a fit, and a possible one gets a note.
POSSIBLE, DOUBTFUL, CERTAIN = 1, 2, 3


class Ledger(NamedTuple):
    """A piece in entries: each row that may be a total, and each run of rows between them."""

    starts: Indices
    sizes: Indices
    labels: Indices
    # By entry: the sums, the sums of squares and the counts of each column.
    moments: Floats
    shown: np.ndarray
    # In one row, the step to which each column is rounded.
    steps: Floats


def rows_named_total(column: pl.Series) -> pl.Series:
    """Those whose text names a sum or a mean."""
    return (column.str.contains(_STARTS) | column.str.contains(_ENDS)).arg_true()


def rows_as_text(frame: pl.DataFrame) -> np.ndarray:
    """Each row, for a message."""
    cells = pl.all().cast(pl.String).str.strip_chars().str.strip_suffix(".0")
    return frame.select(pl.concat_str(cells, separator=" ", ignore_nulls=True)).to_numpy()[:, 0]


@np.errstate(all="ignore")
def ledger_of(
    frame: pl.DataFrame, texts: list[pl.Series], amounts: pl.DataFrame, first: bool, last: bool
) -> Ledger:
    """By some `texts` and `amounts` of a piece. The flags place it in its file."""
    n, labels, values = len(frame), np.zeros(len(frame), np.int8), amounts.to_numpy(order="fortran")
    for column in texts:
        if len(named := rows_named_total(column)):
            labels[named] = np.where(column[named].str.contains(f"(?i){_SUMS}"), _SUM, _MEAN)
    for label in (_MEAN, _SUM):
        rows = np.flatnonzero(labels == label)
        # In a later piece, the first may sum up rows of the one before.
        if len(rows) > (2 if first else 3) and _is_level(values, labels, rows):
            labels[rows] = _NONE
            labels[rows[0]] = _OTHER * (label == _SUM)
    for end in [range(n)] * first + [range(n)[::-1]] * last:
        labels[_statistics(texts, labels, end[:_END])] = _OTHER
    years = np.isin(values[:3], _YEARS)
    if first and years[0].sum() == np.isfinite(values[0]).sum() > 1 and not years[1:].any():
        labels[0] = max(labels[0], _OTHER)  # perhaps a second line of the header
    steps = _steps(values[:_REACH])
    if np.count_nonzero(labels == _SUM) < 3:
        # With no allowance first: one that is not needed could end a group early, by chance.
        for allowed in (0 * steps, steps):
            heading = (n - 1 - at for at in _subtotals(values[::-1], allowed, last, first))
            if subtotals := _subtotals(values, allowed, first, last) or [*heading]:
                break
        # Small counts, and designs such as 1, 2, 3, may add up in short runs.
        label = _SUM if n > _MANY * len(subtotals) else _OTHER
        labels[subtotals] = np.maximum(labels[subtotals], label)
    extremes = [at or 0 for column in amounts for at in (column.arg_min(), column.arg_max())]
    marks = np.r_[np.flatnonzero(labels), extremes, 0, max(n - _END, 0) : n]
    starts = np.union1d(marks, marks + 1)[:-1]
    sizes, moments = np.diff(starts, append=n), _moments(values, starts)
    return Ledger(
        starts, sizes, labels[starts], moments, rows_as_text(frame[starts, :8]), steps[None]
    )


@np.errstate(all="ignore")
def find_totals(ledgers: dict[int, Ledger]) -> list[tuple[int, int, str, int]]:
    """From a file's ledgers by piece: the piece, row, text and verdict of each that may be one."""
    fields = map(np.concatenate, zip(*ledgers.values(), strict=True))
    rows, sizes, labels, moments, shown, steps = fields
    pieces = np.repeat([*ledgers], [len(ledger.starts) for ledger in ledgers.values()])
    verdicts = _by_labels(moments, labels)
    rest = verdicts != CERTAIN
    if rest.any():
        named = labels[rest] >= _MEAN
        unlabelled = _by_arithmetic(moments[rest], sizes[rest], named, steps.min(axis=0))
        verdicts[rest] = np.maximum(verdicts[rest], unlabelled)
    if len(closing := np.flatnonzero(verdicts == CERTAIN)[-1:]):
        below = np.arange(len(rows)) > closing
        if sizes[below].sum() < _END and _leaves_out(moments, closing, verdicts != CERTAIN, below):
            verdicts[below] = DOUBTFUL  # as an SD below a Mean is, whatever it is called
    found = (each[verdicts > 0].tolist() for each in (pieces, rows, shown, verdicts))
    return list(zip(*found, strict=True))


def _by_labels(moments: Floats, labels: Indices) -> Indices:
    labelled, named = labels > _NONE, labels >= _MEAN
    proof = np.where(named, _proof(moments, labelled), -1)
    holds = proof >= 0
    certain = holds & (proof[holds].sum() >= 1) & (2 * holds.sum() >= named.sum())
    # A total of rows that are not all listed exceeds them, and one of rates lies amid them.
    own, (sums, squares, counts) = _own(moments), moments[~labelled].sum(axis=0)
    apart = (own - sums / counts) ** 2 > squares / counts - (sums / counts) ** 2
    plausible = named & (holds | (own**2 > squares).any(axis=1) | ~apart.any(axis=1))
    doubtful = named & (certain.sum() > 1)
    for end in (slice(None), slice(None, None, -1)):
        block = np.logical_and.accumulate(labelled[end])[end]
        doubtful |= block & (plausible | (block.sum() > 1))  # a lone Max is more likely a name
    return np.select([certain, doubtful, labelled], [CERTAIN, DOUBTFUL, POSSIBLE])


def _by_arithmetic(moments: Floats, sizes: Indices, named: Mask, steps: Floats) -> Indices:
    """Whatever its label, a row may sum up all the others, those above, or all but the ends."""
    own = np.where((sizes == 1)[:, None], _own(moments), np.nan)
    at_end, verdicts = np.isin(np.arange(len(own)), [0, len(own) - 1]), np.zeros(len(own), int)
    above = np.cumsum(moments, axis=0) - moments
    for span in (moments.sum(axis=0) - moments, above, moments[1:-1].sum(axis=0, keepdims=True)):
        exact, n = _are_exact(own, span[:, 0], span[:, 2], steps), span[:, 2].max(axis=1)
        adds_up = 2 * exact.sum(axis=1) > (np.abs(own) > 0).sum(axis=1)
        # So many rows of one size would give such a sum. A doubling series comes to three.
        rows = own**2 / span[:, 1]
        rough = (_summed(own, span) > n * ~at_end) & (rows > 3.1).any(axis=1)
        rows[~exact] = np.nan
        telling = (n >= _MANY) & (np.nansum(np.fmax(rows - 3, 0), axis=1) > 4)
        # Where y is in proportion to x, a design that adds up by chance does so in both.
        twice = adds_up & (np.fmax.reduce(rows, axis=1) > 1.01 * np.fmin.reduce(rows, axis=1))
        doubtful = at_end & (twice | (rough & (n >= _MANY)))
        possible = rough | (adds_up & (np.sum(rows > 1.5, axis=1) > 1))
        signs = [adds_up & (telling | named), doubtful, possible]
        verdicts = np.maximum(verdicts, np.select(signs, [CERTAIN, DOUBTFUL, POSSIBLE]) * (n > 2))
    # A mean with no label, and what follows it. Many a row has one mean, or all in whole numbers.
    means = _averaged(np.where(own % 1, own, np.nan)[-3:], above[-3:]) > max(_MANY, sizes.sum())
    verdicts[-3:] = np.maximum(verdicts[-3:], POSSIBLE * np.logical_or.accumulate(means))
    return verdicts


def _steps(amounts: Floats) -> Floats:
    """For each column, the last decimal place that its cells use; 0 if they are not rounded."""
    places, known = np.arange(-3, 7), np.nan_to_num(amounts)
    is_rounded = [np.all(np.round(known, digits) == known, axis=0) for digits in places]
    return np.max(is_rounded * 10.0 ** -places[:, None], axis=0)


def _are_exact(cells: Floats, sums: Floats, counts: np.ndarray, steps: Floats) -> Mask:
    """To 3.5 standard deviations of the rounding of `counts` cells and their total."""
    allowed = np.clip(steps * np.sqrt(counts + 1) / np.abs(sums), _EXACT, _ROUNDING)
    return np.abs(cells / sums - 1) <= allowed


def _leaves_out(moments: Floats, total: Indices, data: Mask, below: Mask) -> bool:
    """Whether a total is much nearer the sums or means of the data without the rows below it."""
    own, gaps = _own(moments[total]), []
    for rows in (data & ~below, data):
        sums, _, counts = moments[rows].sum(axis=0)
        gaps.append(np.nansum(np.fmin(np.abs(sums / own - 1), np.abs(sums / counts / own - 1))))
    return 2 * gaps[0] < gaps[1]


def _moments(amounts: Floats, starts: Indices) -> Floats:
    layers, sizes = [], np.diff(starts, append=len(amounts))
    for values in amounts.T:
        gaps = np.flatnonzero(~np.isfinite(values))
        values = np.nan_to_num(values, posinf=0, neginf=0) if len(gaps) else values
        counts = sizes - np.diff(np.searchsorted(gaps, starts), append=len(gaps))
        layers.append([np.add.reduceat(values, starts), np.add.reduceat(values**2, starts), counts])
    return np.array(layers).T


def _own(moments: Floats) -> Floats:
    """The cells of the entries that are single rows."""
    return np.where(moments[:, 2] == 1, moments[:, 0], np.nan)


def _proof(moments: Floats, aside: Mask) -> Floats:
    """For each row that is set aside: the share that its arithmetic gives of the proof it needs.

    That is of the run of rows above it, of the run below it, or of all. Below 0, none agrees.
    """
    own = _own(moments)
    run = np.cumsum(aside & ~np.append(False, aside[:-1]))
    runs = np.zeros((run[-1] + 1, *moments.shape[1:]))
    np.add.at(runs, run[~aside], moments[~aside])
    spans = runs[run - 1], runs[run], runs.sum(axis=0, keepdims=True)
    shares = [(_summed(own, span) / _SUMMED, _averaged(own, span) / _AVERAGED) for span in spans]
    return np.max(shares, axis=(0, 1))


def _summed(rows: Floats, span: Floats) -> Floats:
    """How many cells each row has the sums of, in most columns; or -1.

    A cell that is no larger than the others may be a year, a mean or a rate, and tells nothing.
    """
    sums, squares, counts = span.swapaxes(0, 1)
    agrees, telling = np.abs(rows - sums) <= _ROUNDING * np.abs(sums), rows**2 > squares * 1.001
    summed = agrees & telling
    holds = (2 * summed.sum(axis=1) > telling.sum(axis=1)) | (agrees | np.isnan(rows)).all(axis=1)
    return np.where(holds, (summed * counts).sum(axis=1), -1)


def _averaged(rows: Floats, span: Floats) -> Floats:
    """How many cells each row has the means of, in every column that varies; or -1."""
    sums, squares, counts = span.swapaxes(0, 1)
    means = sums / counts
    off, spreads = np.abs(rows - means), np.sqrt(squares / counts - means**2)
    telling = np.isfinite(rows) & (spreads > _EXACT * np.abs(means))
    rounded = np.any([np.round(means, digits) == rows for digits in range(5)], axis=0)
    agrees = (rounded | (off <= _ROUNDING * np.abs(means))) & (off <= 4 * _ROUNDING * spreads)
    holds = (agrees | ~telling).all(axis=1) & telling.any(axis=1)
    return np.where(holds, (telling * counts).sum(axis=1), -1)


def _is_level(amounts: Floats, labels: np.ndarray, rows: Indices) -> bool:
    """Whether the arithmetic fails in most of a label's first rows."""
    stop = int(rows[_PROBE]) if len(rows) > _PROBE else len(labels)
    marks = np.flatnonzero(labels[:stop])
    starts = np.setdiff1d(np.r_[0, marks, marks + 1], stop)
    proof = _proof(_moments(amounts[:stop], starts), labels[starts] > _NONE)
    return bool(np.mean(proof[np.isin(starts, rows)] >= 0) < 0.5)


def _statistics(texts: list[pl.Series], labels: np.ndarray, end: range) -> list[int]:
    """The rows such as "SD" and "Max" in a block that ends the table."""

    def is_named(at: int, words: str = f"{_STATISTIC}|{_TERSE}") -> bool:
        named = (c for c in texts if re.fullmatch(rf"(?i)\W*(?:{words})\W*", c[at] or ""))
        return any((column == column[at]).sum() == 1 for column in named)

    block = list(takewhile(lambda at: labels[at] or is_named(at), end))
    is_plain = len(block) == 1 or any(is_named(at, _STATISTIC) for at in block)
    return [at for at in block if is_plain and not labels[at]]


def _subtotals(rows: Floats, steps: Floats, first: bool, last: bool) -> list[int]:
    """In any language: rows that each have the exact sums since the last, to the piece's end."""
    chain = partial(_chain, rows, steps, last)
    if first:
        return chain(0) or chain(1)  # after a grand total
    # The piece may start inside a group. If there are subtotals, its largest early row is one.
    sizes = np.abs(rows[: min(_REACH, len(rows) // 3) + 1])
    known = int(np.nansum(sizes / np.nansum(sizes, axis=0), axis=1).argmax())
    if not chain(known + 1):
        return []
    start = next(at for at in range(known + 2) if chain(at))
    return [*range(start)[-1:], *chain(start)]


def _chain(rows: Floats, steps: Floats, last: bool, start: int) -> list[int]:
    """The subtotals, if a group starts at this row."""
    found = []
    while len(run := rows[start : start + _REACH]) > 2:
        sums = np.nancumsum(run, axis=0)[:-1]
        largest = np.fmax.accumulate(np.abs(run))[:-1]
        counts = np.arange(1, len(run))[:, None]
        exact = _are_exact(run[1:], sums, counts, steps) & (np.abs(sums) > largest)
        ends = np.flatnonzero(2 * exact.sum(axis=1) > np.isfinite(run[1:]).sum(axis=1))
        if not len(ends):
            break
        found.append(start + int(ends[0]) + 1)
        start = found[-1] + 1
    closed = len(rows) - start <= (1 if last else min(_REACH, len(rows) // 4))
    return found if found[1:] and closed else []
