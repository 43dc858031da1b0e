"""Find the rows of a text table that sum up other rows, and say how sure that is."""

import re
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lineal.data import Floats, Indices, Mask
from lineal.reading.layout import Layout
from lineal.reading.non_data_rows import Records
from lineal.reading.spelling import read_bare, read_numbers

_SUM = (
    r"(?i)^\W*(?:(?:grand |sub-? ?)?totals?|totale|totaal|sum|summe|gesamt|insgesamt|somme|suma"
    r"|итого|합 ?계|총 ?계|소 ?계|계|合計|合计|总计)\W*$"
)
# "North total" or "Total sales" may be a name, and says nothing unless its numbers add up.
# Two patterns, because each is tied to one end of the text and so fails at once.
_MAYBE_SUM = (rf"{_SUM}|^\W*(?:(?:sub)?total\s|(?:all|overall|전체)\W*$)", r"(?i)total\W*$")
_STATISTICS: dict[str, Callable[..., Any]] = {
    "average|avg|mean|overall|평균|平均": np.nanmean,
    "median": np.nanmedian,
    "min|minimum": np.nanmin,
    "max|maximum": np.nanmax,
    r"sd|std|std?\W*dev": partial(np.nanstd, ddof=1),
    "count|n": lambda cells, axis: np.isfinite(cells).sum(axis),
}
# The columns of numbers that are checked, and the last rows that may close a table.
_COLUMNS, _TAIL = 12, 8
# Over fewer rows, a design such as 1, 2, 3, 4, 10 adds up or has its mean by chance.
_MANY = 10
# Rounded cells agree only roughly: with a sum by this share of it, with a mean of the range.
_ROUNDING, _EXACT = 0.01, 1e-6
# The end of a doubling series is about the sum of the rest, but only twice the largest.
_MARGIN = 2.25


class Verdict(Enum):
    """A certain total is skipped, a doubtful one stops a fit, and a possible one gets a note."""

    CERTAIN = auto()
    DOUBTFUL = auto()
    POSSIBLE = auto()


def find_totals(
    records: Records, rows: Indices, first: bool, last: bool, unlabelled: bool
) -> dict[int, Verdict]:
    """Among these `rows`. `first` and `last` place the piece in its file."""
    frame, layout = records.frame, records.layout
    if len(rows) < 2 or not layout.numeric:
        return {}
    frame = frame if len(rows) == len(frame) else frame[rows]
    texts = [c for c in map(frame.to_series, {0, *layout.worded[:3]}) if c.dtype == pl.String]
    labelled = _matching(texts, *_MAYBE_SUM)
    if not (first or last or len(labelled)):
        return {}
    values = np.array([_numbers(frame, layout, at) for at in layout.numeric[:_COLUMNS]]).T
    plain = labelled[_matching([column.gather(labelled) for column in texts], _SUM)]
    verdicts = dict.fromkeys(plain.tolist(), Verdict.POSSIBLE)

    def judge_end(at: int) -> Verdict | None:
        row, others = values[at], values[:at] if at else values[1:]
        outermost, whole = at in (0, len(rows) - 1), first and last
        closing = verdicts.get(at - 1) == Verdict.CERTAIN
        if at in labelled:
            if _adds_up(row, _runs(others), whole).all():
                return Verdict.CERTAIN
            stands_out = outermost or (row == np.fmax.reduce(values)).any()
            return Verdict.DOUBTFUL if stands_out and _own_label(texts, at, _SUM) else None
        if statistic := _statistic_named(texts, at):
            # Among data, "Max" is a name and "SD" a state.
            if not (outermost or at + 1 in plain or _statistic_named(texts, at + 1)):
                return None
            if _holds(row, others, statistic):
                return Verdict.CERTAIN if closing or len(others) >= _MANY else Verdict.DOUBTFUL
            return Verdict.POSSIBLE if closing or statistic is np.nanmean else None
        if closing and len(others) >= _MANY and _holds(row, others, np.nanmean):
            return Verdict.CERTAIN
        verdict = _by_sums(row, others, whole) if unlabelled else None
        if verdict and records.has_usual_levels(int(rows[at])):
            verdict = Verdict.POSSIBLE
        return verdict if outermost or verdict == Verdict.CERTAIN else None

    with np.errstate(all="ignore"):
        verdicts |= _subtotals(values, labelled, plain, first, last) if len(labelled) else {}
        values[[at for at in verdicts if verdicts[at] == Verdict.CERTAIN]] = np.nan
        for at in [0] * first + [*range(max(len(rows) - _TAIL, 1), len(rows))] * last:
            if verdicts.get(at) != Verdict.CERTAIN and (verdict := judge_end(at)):
                verdicts[at] = verdict
                values[at] = np.nan if verdict == Verdict.CERTAIN else values[at]
    return {int(rows[at]): verdicts[at] for at in sorted(verdicts)}


def _matching(texts: list[pl.Series], *patterns: str) -> Indices:
    found = (column.str.contains(pattern).arg_true() for column in texts for pattern in patterns)
    return np.unique(np.concatenate([np.zeros(0, np.intp), *found]))


def _own_label(texts: list[pl.Series], at: int, pattern: str) -> bool:
    """Whether a row has such a label, and no other row has the same."""
    return any(re.match(pattern, c[at] or "") and (c == c[at]).sum() == 1 for c in texts)


def _statistic_named(texts: list[pl.Series], at: int) -> Callable[..., Any] | None:
    named = (
        f for words, f in _STATISTICS.items() if _own_label(texts, at, rf"(?i)\W*({words})\W*$")
    )
    return next(named, None)


def _numbers(frame: pl.DataFrame, layout: Layout, at: int) -> Floats:
    """A column's numbers, by whichever decimal mark reads more of them."""
    column = frame.to_series(at)
    if column.dtype != pl.String:
        codes = pl.Series(layout.na, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
        return (column.replace(codes.unique(), None) if len(codes) else column).to_numpy()
    column = column.str.strip_chars().replace(list(layout.na), None)
    if column.name in layout.plain:
        bare = read_bare(column, layout.plain[column.name])
        if bare.null_count() == column.null_count():
            return bare.to_numpy()
    if (numbers := read_numbers(column)) is None:
        return np.full(len(column), np.nan)
    return min(numbers["."], numbers[","], key=pl.Series.null_count).to_numpy()


def _runs(values: Floats, starts: Sequence[int] = (0,)) -> Floats:
    """The sums, the counts and the largest sizes, each by run of rows and by column."""
    known = np.isfinite(values)
    cells = np.where(known, values, 0.0)
    sums, counts = np.add.reduceat(cells, starts), np.add.reduceat(known, starts, dtype=int)
    return np.array([sums, counts, np.maximum.reduceat(np.abs(cells), starts)])


def _adds_up(rows: Floats, runs: Floats, whole: bool | Mask, strict: bool = False) -> Mask:
    """Whether each row has its run's sum in some column; and in more columns than it fails in.

    Beside less than the `whole` run, a total is at least the sum. A mean is no failure, nor,
    unless `strict`, is a rate.
    """
    sums, counts, largest = runs
    share, size = rows / sums, np.abs(rows)
    agrees = np.abs(share - 1) <= (_EXACT if strict else _ROUNDING)
    agrees |= ~np.reshape(whole, (-1, 1)) & (share > 1) & (size > _MARGIN * largest)
    summed = agrees & (np.abs(sums) > (_MARGIN if strict else 1) * largest)
    is_mean = np.abs(share * counts - 1) <= _ROUNDING
    is_rate = (counts >= _MANY) & (size <= largest) & (not strict)
    failed = ~np.isnan(share) & (counts > 0) & ~(agrees | is_mean | is_rate)
    return np.array([summed.any(axis=1), summed.sum(axis=1) > failed.sum(axis=1)])


def _subtotals(
    values: Floats, labelled: Indices, plain: Indices, first: bool, last: bool
) -> dict[int, Verdict]:
    """The labelled rows, if most of them add up the run of rows before or after them."""
    data, rows, order = values.copy("F"), values[labelled], np.arange(len(labelled))
    data[labelled] = np.nan
    runs = _runs(data, [0, *labelled])
    before, after = runs[:, :-1], runs[:, 1:]
    # The first run may have begun in an earlier piece, and the last may go on in the next.
    begun, ended = first | (order > 0), last | (order < order[-1])
    likely, certain = _adds_up(rows, before, begun) | _adds_up(rows, after, ended)
    if 2 * likely.sum() < len(labelled):
        return {}
    for sums, counts, _ in (before, after):  # the total of one row repeats it
        certain |= (np.isnan(rows) | (rows == sums)).all(axis=1) & counts.any(axis=1)
    doubtful = likely | (np.isin(labelled, plain) & (likely.sum() > 1))
    verdicts = dict.fromkeys(labelled[doubtful].tolist(), Verdict.DOUBTFUL)
    return verdicts | dict.fromkeys(labelled[certain].tolist(), Verdict.CERTAIN)


def _holds(row: Floats, others: Floats, statistic: Callable[..., Floats]) -> bool:
    """Whether a row has this statistic of the others, in each column that varies."""
    spread = np.fmax.reduce(others) - np.fmin.reduce(others)
    telling = np.isfinite(row) & (spread > 0)
    if not telling.any():
        return False
    off = np.abs(row[telling] - statistic(others[:, telling], axis=0))
    return bool((off <= _ROUNDING * spread[telling]).all())


def _by_sums(row: Floats, others: Floats, whole: bool) -> Verdict | None:
    """With no label, only exact sums of many rows are certain."""
    sample = np.abs(others[:: len(others) // 500 + 1])
    if len(others) < 3 or not (np.abs(row) > _MARGIN * np.fmax.reduce(sample)).any():
        return None
    run = _runs(others)
    in_some, in_most = _adds_up(row, run, True, strict=True)[:, 0]
    if in_most and len(others) >= _MANY:
        return Verdict.CERTAIN
    # One wild cell is no total, however it compares with the sum of its column.
    sums, _, largest = np.abs(run[:, 0])
    outgrown = (np.abs(row) > largest)[sums > _MARGIN * largest]
    if in_most or (2 * outgrown.sum() > len(outgrown) and _adds_up(row, run, whole).all()):
        return Verdict.DOUBTFUL
    return Verdict.POSSIBLE if in_some else None
