"""Find the rows of a text table that sum up other rows, and say how sure that is."""

import re
from collections.abc import Collection, Sequence
from enum import Enum, auto

import numpy as np
import polars as pl

from lineal.data import Floats, Indices, Mask
from lineal.reading.layout import Layout
from lineal.reading.non_data_rows import Records
from lineal.reading.spelling import read_bare, read_numbers
from lineal.reading.summaries import MEAN_WORDS, NAMELIKE, Statistic, holds, statistic_named

_SUM_WORDS = (
    r"(?:grand |sub-? ?)?totals?|totale|totaal|sum|(?:gesamt|zwischen)?summe|gesamt(?:ergebnis)?"
    r"|insgesamt|somme|suma|итого|합 ?계|총 ?계|소 ?계|계|合計|合计|总计|小計|小计"
)
_SUM = rf"(?i)^\W*(?:{_SUM_WORDS})\W*$"
# "North total" or "Total sales" may be a name, and says nothing unless its numbers add up.
# Two patterns, because each is tied to one end of the text and so fails at once.
_MAYBE_SUM = (
    rf"(?i)^\W*(?:(?:{_SUM_WORDS})(?:\W|$)|(?:all|overall|전체)\W*$)",
    rf"(?i)(?:total|\W(?:{_SUM_WORDS}|ergebnis))\W*$",
)
_MAYBE_MEAN = (rf"(?i)^\W*(?:{MEAN_WORDS})(?:\W|$)", rf"(?i)\W(?:{MEAN_WORDS})\W*$")
# The columns of numbers that are checked, and the last rows that may close a table.
_COLUMNS, _TAIL = 12, 16
# Over fewer rows, a design such as 1, 2, 3, 4, 10 adds up or has its mean by chance.
_MANY = 10
# The cells that must add up to rule out chance, beside "Total" and beside what may be a name.
_FEW_CELLS, _SOME_CELLS = 3, 6
# A subtotal with no known label is looked for this many rows ahead.
_REACH = 1000
# Rounded cells agree only roughly: with a sum by this share of it.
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
    labelled, means = _matching(texts, *_MAYBE_SUM), _matching(texts, *_MAYBE_MEAN)
    if not (first or last or len(labelled) or len(means)):
        return {}
    values = np.array([_numbers(frame, layout, at) for at in layout.numeric[:_COLUMNS]]).T
    plain = labelled[_matching([column.gather(labelled) for column in texts], _SUM)]
    verdicts = dict.fromkeys(plain.tolist(), Verdict.POSSIBLE)
    whole, tail = first and last, range(max(len(rows) - _TAIL, 1), len(rows) * last)
    head = _named(texts, range(min(_TAIL, len(rows) - 1) * first), leading=True)
    foot = _named(texts, [at for at in tail if at not in head], leading=False)

    def settle(found: dict[int, Verdict]) -> None:
        for at, verdict in found.items():
            if verdicts.get(at) != Verdict.CERTAIN:
                verdicts[at] = verdict
        values[[at for at in found if found[at] == Verdict.CERTAIN]] = np.nan

    def judge_end(at: int) -> Verdict | None:
        row, others = values[at], values[:at] if at else values[1:]
        outermost = at in (0, len(rows) - 1)
        if at in labelled:
            _, in_most, cells = _adds_up(row, _runs(others), whole)[:, 0]
            if in_most and cells >= (_FEW_CELLS if at in plain else _SOME_CELLS):
                return Verdict.CERTAIN
            stands_out = outermost or (row == np.fmax.reduce(values)).any()
            if stands_out and _own_label(texts, at, _SUM):
                return Verdict.DOUBTFUL
            return Verdict.POSSIBLE if in_most and at not in verdicts else None
        if at in head or at in foot:
            return None
        closing = verdicts.get(at - 1) == Verdict.CERTAIN
        if closing and len(others) >= _MANY and holds(row, others, np.nanmean):
            return Verdict.CERTAIN
        verdict = _by_sums(row, others, whole) if unlabelled else None
        if verdict and records.has_usual_levels(int(rows[at])):
            verdict = Verdict.POSSIBLE
        return verdict if outermost or verdict == Verdict.CERTAIN else None

    with np.errstate(all="ignore"):
        if len(means := np.setdiff1d(means, [*head, *foot]).astype(np.intp)):
            found = _group_means(values, means, labelled)
            for at in [at for at in found if found[at] == Verdict.POSSIBLE]:
                if not _own_label(texts, at, rf"(?i).*(?:{MEAN_WORDS})"):
                    del found[at]
            settle(found)
        if unlabelled and whole and len(labelled) < 2:
            labelled = np.union1d(labelled, _exact_subtotals(values))
        if len(labelled):
            settle(_subtotals(values, labelled, plain, first, last))
        for at in [0] * first + [*tail]:
            if verdicts.get(at) != Verdict.CERTAIN and (verdict := judge_end(at)):
                settle({at: verdict})
        for named in (head, foot):
            totals = [at for at in verdicts if verdicts[at] == Verdict.CERTAIN]
            settle(_statistics(values, named, totals, leading=named is head))
    # Data does not go on below the statistics of the whole table, but other statistics do.
    closed = min((at for at in foot if verdicts.get(at) == Verdict.CERTAIN), default=len(rows))
    for at in range(closed, len(rows)):
        if not records.has_usual_levels(int(rows[at])):
            verdicts.setdefault(at, Verdict.DOUBTFUL)
    return {int(rows[at]): verdicts[at] for at in sorted(verdicts)}


def _matching(texts: list[pl.Series], *patterns: str) -> Indices:
    found = (column.str.contains(pattern).arg_true() for column in texts for pattern in patterns)
    return np.unique(np.concatenate([np.zeros(0, np.intp), *found]))


def _own_label(texts: list[pl.Series], at: int, pattern: str) -> bool:
    """Whether a row has such a label, and no other row has the same."""
    return any(re.match(pattern, c[at] or "") and (c == c[at]).sum() == 1 for c in texts)


def _named(texts: list[pl.Series], rows: Sequence[int], leading: bool) -> dict[int, Statistic]:
    """The rows whose own label names a statistic; if `leading`, only up to the first other."""
    named = {}
    for at in rows:
        for column in texts:
            statistic = statistic_named(column[at] or "")
            if statistic and (column == column[at]).sum() == 1:
                named[at] = statistic
        if leading and at not in named:
            break
    return named


def _statistics(
    values: Floats, named: dict[int, Statistic], totals: Collection[int], leading: bool
) -> dict[int, Verdict]:
    """Of the rows at one end that are `named` for a statistic, those that may be one."""
    named = {at: statistic for at, statistic in named.items() if at not in totals}
    if not named:
        return {}
    names = [at for at in named if named[at] in NAMELIKE]
    without, beside = values.copy(), values.copy()
    without[[*named]] = np.nan
    beside[[at for at in named if at not in names]] = np.nan  # if Max is a person after all

    def others(data: Floats, at: int) -> Floats:
        return data[at + 1 :] if leading else data[:at]

    held = [
        at
        for at in named
        if any(holds(values[at], others(data, at), named[at]) for data in (without, beside))
    ]
    # On a scale of 1 to 5, many a row has the largest value in each column.
    telling = {*held} - {*names}
    verdicts = {}
    for at, statistic in named.items():
        closing, grouped = at - 1 in totals, bool({at - 1, at + 1} & named.keys())
        if not (closing or grouped or at in (0, len(values) - 1) or at + 1 in totals):
            # Among data, "SD" is a state.
            if at in held and statistic is np.nanmean:
                verdicts[at] = Verdict.DOUBTFUL
        elif at in held and (closing or at in telling or (grouped and telling)):
            many = len(others(values, at)) >= _MANY
            verdicts[at] = Verdict.CERTAIN if closing or many else Verdict.DOUBTFUL
        elif grouped and (len(held) > 1 or (telling and at not in names)):
            verdicts[at] = Verdict.DOUBTFUL
        elif at in held or closing or statistic is np.nanmean or (grouped and at not in names):
            verdicts[at] = Verdict.POSSIBLE
    return verdicts


def _group_means(values: Floats, means: Indices, sums: Indices) -> dict[int, Verdict]:
    """The rows labelled as `means`, if most of them have those of the run of rows above."""
    breaks = np.union1d(means, sums)
    starts = np.append(0, breaks[:-1] + 1)
    # A run's total may stand between it and its mean.
    run = np.maximum.accumulate(np.where(breaks > starts, np.arange(len(breaks)), 0))
    run = run[np.searchsorted(breaks, means)]
    sizes = (breaks - starts)[run]
    verdicts, misses = {}, 0
    for at, start, size in zip(means.tolist(), starts[run], sizes, strict=True):
        if size > 1 and holds(values[at], values[start : start + size], np.nanmean):
            verdicts[at] = Verdict.CERTAIN
        elif (misses := misses + 1) > len(verdicts) + _MANY:
            return {}  # a level, such as "Above average"
    if len(verdicts) <= misses:
        return dict.fromkeys(means[sizes >= _MANY].tolist(), Verdict.POSSIBLE)
    cells = sizes[np.isin(means, [*verdicts])].sum() * values.shape[1]
    if cells < 2 * _MANY:
        return dict.fromkeys(verdicts, Verdict.POSSIBLE)
    return dict.fromkeys(means.tolist(), Verdict.DOUBTFUL) | verdicts


def _exact_subtotals(values: Floats) -> Indices:
    """In any language: rows that each have the exact sums since the last, run after run."""
    found: list[int] = []
    start = 0
    while len(run := values[start : start + _REACH]) > 2:
        sums = np.nancumsum(run, axis=0)[:-1]
        largest = np.fmax.accumulate(np.abs(run))[:-1]
        exact = (np.abs(run[1:] / sums - 1) <= _EXACT) & (np.abs(sums) > largest)
        ends = np.flatnonzero(2 * exact.sum(axis=1) > np.isfinite(run[1:]).sum(axis=1))
        if not len(ends):
            break
        found.append(start + int(ends[0]) + 1)
        start = found[-1] + 1
    # Small counts add up by chance for a run or two, but not in long runs to the table's end.
    sure = len(found) > 1 and start > _MANY * len(found) and len(values) - start <= 1
    return np.array(found if sure else [], np.intp)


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


def _adds_up(rows: Floats, runs: Floats, whole: bool | Mask, strict: bool = False) -> Indices:
    """Whether each row has its run's sum in some column, and in most; and the cells so summed.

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
    cells = summed * np.where(np.reshape(whole, (-1, 1)), counts, np.maximum(counts, _MANY))
    in_most = summed.sum(axis=1) > failed.sum(axis=1)
    return np.array([summed.any(axis=1), in_most, cells.sum(axis=1)], np.intp)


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
    found = np.maximum(_adds_up(rows, before, begun), _adds_up(rows, after, ended))
    likely, certain = found[:2] > 0
    if 2 * likely.sum() < len(labelled):
        return {}
    if found[2].sum() < (_FEW_CELLS if len(plain) == len(labelled) else _SOME_CELLS):
        return dict.fromkeys(labelled[likely].tolist(), Verdict.POSSIBLE)
    for sums, counts, _ in (before, after):  # the total of one row repeats it
        certain |= (np.isnan(rows) | (rows == sums)).all(axis=1) & counts.any(axis=1)
    doubtful = likely | (np.isin(labelled, plain) & (likely.sum() > 1))
    verdicts = dict.fromkeys(labelled[doubtful].tolist(), Verdict.DOUBTFUL)
    return verdicts | dict.fromkeys(labelled[certain].tolist(), Verdict.CERTAIN)


def _by_sums(row: Floats, others: Floats, whole: bool) -> Verdict | None:
    """With no label, only exact sums of many rows are certain, and those of a few are chance."""
    sample = np.abs(others[:: len(others) // 500 + 1])
    if len(others) < 3 or not (np.abs(row) > _MARGIN * np.fmax.reduce(sample)).any():
        return None
    run = _runs(others)
    in_some, in_most, _ = _adds_up(row, run, True, strict=True)[:, 0]
    if in_most and len(others) >= _MANY:
        return Verdict.CERTAIN
    # One wild cell is no total, however it compares with the sum of its column.
    sums, _, largest = np.abs(run[:, 0])
    outgrown = (np.abs(row) > largest)[sums > _MARGIN * largest]
    if in_most or (2 * outgrown.sum() > len(outgrown) and _adds_up(row, run, whole).all()):
        return Verdict.POSSIBLE if whole and len(others) < _MANY else Verdict.DOUBTFUL
    return Verdict.POSSIBLE if in_some else None
