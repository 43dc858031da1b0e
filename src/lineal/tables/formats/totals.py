"""Find the rows of a text table that sum up other rows, and must never be fitted as data."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from lineal.data.arrays import Floats, Indices
from lineal.tables.formats.layout import Layout
from lineal.tables.spelling import read_bare, read_numbers

_SUMS = (
    "(?:grand |sub-? ?)?totals?|totale|totaal|sum|summe|gesamt|insgesamt|somme|suma|итого"
    "|합 ?계|총 ?계|소 ?계|계|合計|合计|总计"
)
_SUM = rf"(?i)^\W*(?:{_SUMS})\W*$"
# "North total" or "Total sales" may be a name, so only its numbers can make it a total.
# Two patterns, because each is tied to one end of the text and so fails at once.
_MAYBE_SUM = (rf"{_SUM}|^\W*(?:(?:sub)?total\s|(?:all|overall|전체)\W*$)", r"(?i)total\W*$")
_MEAN = r"(?i)^\W*(?:average|avg|mean|median|overall|평균|平均)\W*$"
# Alone, one of these is more likely a name.
_STATISTIC = r"(?i)^\W*(?:min|max|minimum|maximum|count|n|sd|std|std?\W*dev|variance|\d\d%)\W*$"
_SUMMARY = "(?i)" + "|".join(label.removeprefix("(?i)") for label in (_SUM, _MEAN, _STATISTIC))
# The columns of numbers that are added up, and the rows that make a lone label stand out.
_COLUMNS, _MANY = 12, 20


def find_totals(
    frame: pl.DataFrame, layout: Layout, skipped: Collection[int], first: bool, last: bool
) -> set[int]:
    """The positions of such rows. `first` and `last` place the piece in its file."""
    rows = np.delete(np.arange(len(frame)), list(skipped))
    if len(rows) < 3 or not layout.numeric:
        return set()
    worded = sorted({0, *layout.worded[:3]})
    texts = [column for column in map(frame.to_series, worded) if column.dtype == pl.String]
    texts = [column.gather(rows) for column in texts] if skipped else texts
    masks = [
        c.str.contains(label).fill_null(False).to_numpy() for c in texts for label in _MAYBE_SUM
    ]
    labelled = np.flatnonzero(np.logical_or.reduce([np.zeros(len(rows), bool), *masks]))
    if not (first or last or len(labelled)):
        return set()
    values = np.column_stack([_numbers(frame, layout, at) for at in layout.numeric[:_COLUMNS]])
    values = values[rows]
    closing = _closing(texts, values) if last else []
    data = values.copy()
    data[[*labelled, *closing]] = np.nan
    totals = {*closing, *_subtotals(values, data, labelled, first)}
    for at in [0] * first + [len(rows) - 1] * last:
        others = np.delete(data, at, axis=0)
        enough = at in labelled or len(rows) > 4
        if enough and _adds_up(values[at], others, at in labelled, whole=first and last):
            totals.add(at)
    return set(rows[list(totals)].tolist())


def _numbers(frame: pl.DataFrame, layout: Layout, at: int) -> Floats:
    """A column's numbers, by whichever decimal mark reads more of them."""
    column = frame.to_series(at)
    if column.dtype != pl.String:
        return column.to_numpy()
    if column.name in layout.plain:
        bare = read_bare(column, layout.plain[column.name])
        if bare.null_count() == column.null_count():
            return bare.to_numpy()
    numbers = read_numbers(column.str.strip_chars())
    if numbers is None:
        return np.full(len(column), np.nan)
    return min(numbers["."], numbers[","], key=pl.Series.null_count).to_numpy()


def _subtotals(values: Floats, data: Floats, labelled: Indices, first: bool) -> list[int]:
    """The labelled rows, if most of them add up the run of rows before or after them."""
    bounds = [-1, *labelled.tolist(), len(values)]
    sums = [
        at
        for before, at, after in zip(bounds, bounds[1:], bounds[2 : 2 + _MANY], strict=False)
        # The first run may have begun in an earlier piece.
        if _adds_up(values[at], data[before + 1 : at], whole=first or before >= 0)
        or _adds_up(values[at], data[at + 1 : after])
    ]
    if 2 * len(sums) < min(len(labelled), _MANY):
        return []
    return labelled.tolist() if len(sums) > 1 else sums


def _closing(texts: list[pl.Series], values: Floats) -> list[int]:
    """The last rows, while each has the label of a summary, which no other row has."""
    labels = []
    for at in reversed(range(1, len(values))):
        own = (
            c[at] for c in texts if c[at] and re.match(_SUMMARY, c[at]) and (c == c[at]).sum() == 1
        )
        if (label := next(own, None)) is None:
            break
        labels.append(label)
    start = len(values) - len(labels)
    closing = list(range(start, len(values)))
    if any(re.match(_SUM, label) for label in labels):
        return closing
    if not any(re.match(_MEAN, label) for label in labels):
        return []
    gapped = any(not column[start] for column in texts)
    averages = _adds_up(values[start] * start, values[:start], slack=0.02) and start > 3
    return closing if start >= _MANY or gapped or averages else []


def _adds_up(
    row: Floats, others: Floats, labelled: bool = True, whole: bool = True, slack: float = 2e-3
) -> bool:
    """Whether a row is the sum of others, in half of the columns that can tell.

    Rounded cells add up only roughly. Beside less than the `whole`, a total is at least the sum.
    """
    # With no label it takes two columns, and more than the last row of a doubling series does.
    least, margin = (1, 1.0) if labelled else (2, 2.25)
    with np.errstate(all="ignore"):
        sums, largest = np.nansum(others, axis=0), np.fmax.reduce(np.abs(others), initial=0)
        telling = np.isfinite(row) & (np.abs(sums) > margin * largest)
        close = np.abs(row / sums - 1) <= slack if whole else row / sums >= 1
    fits = np.count_nonzero(telling & close)
    return bool(fits >= least and 2 * fits >= np.count_nonzero(telling))
