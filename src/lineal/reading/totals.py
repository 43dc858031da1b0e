"""Find the rows of a text table that sum up other rows, and must never be fitted as data."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from lineal.data import Floats, Indices
from lineal.reading.layout import Layout
from lineal.reading.non_data_rows import has_usual_levels
from lineal.reading.spelling import read_bare, read_numbers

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
# The columns of numbers that are added up; the labelled rows that are checked; and the most
# summaries in a row that are found by their numbers alone.
_COLUMNS, _MANY, _TAIL = 12, 20, 3
# Rounded cells agree only roughly: with a sum by this share of it, with a mean of the range.
_ROUNDING = 2e-3


def find_totals(
    frame: pl.DataFrame,
    layout: Layout,
    skipped: Collection[int],
    first: bool,
    last: bool,
    by_numbers: bool,
) -> set[int]:
    """The positions of such rows. `first` and `last` place the piece in its file.

    `by_numbers` lets a row at either end be one without a known label.
    """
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
    values = np.array([_numbers(frame, layout, at) for at in layout.numeric[:_COLUMNS]]).T
    values = values[rows] if skipped else values
    closing = _closing(texts, values) if last else []
    data = values.copy("F")
    data[[*labelled, *closing]] = np.nan
    totals = {*closing, *_subtotals(values, data, labelled, first)}

    def summarises(at: int, others: Floats) -> bool:
        if at in labelled:
            return at in totals or _adds_up(values[at], others, whole=first and last)
        # A sample clears nearly every row: it is neither far beyond the others nor amid them.
        row, some = values[at], others[:: len(others) // 500 + 1]
        beyond = (np.abs(row) > 2 * np.fmax.reduce(np.abs(some))).any()
        suspect = beyond or not (_off_centre(row, some) > 0.05).any()
        possible = by_numbers and suspect and len(others) > 3
        adds_up = possible and _adds_up(row, others, False, first and last)
        return adds_up and not has_usual_levels(frame, layout, rows[at])

    if first and summarises(0, data[1:]):
        totals.add(0)
    end = len(rows) - len(closing)
    for start in range(max(end - _TAIL, 1), end * last):
        replicates = len({*values[start:end, 0]}) < end - start
        if not replicates and all(summarises(at, data[:start]) for at in range(start, end)):
            totals.update(range(start, end))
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
    # A weighted mean or a median is still central, where a row rated "Average" need not be.
    off = _off_centre(values[start], values[:start]) > (0.15 if start >= _MANY else 0.02)
    return closing if gapped or labels[1:] or not off.any() else []


def _off_centre(row: Floats, others: Floats) -> Floats:
    """Each cell's distance from its column's mean, as a share of the range. NaN cannot tell."""
    with np.errstate(all="ignore"):
        means = np.nansum(others, axis=0) / np.count_nonzero(others == others, axis=0)
        ranges = np.fmax.reduce(others) - np.fmin.reduce(others)
        return np.where(ranges > 0, np.abs(row - means) / ranges, np.nan)


def _adds_up(row: Floats, others: Floats, labelled: bool = True, whole: bool = True) -> bool:
    """Whether a row has the sums of others in half of the columns that can tell, or their means.

    Beside less than the `whole`, a total is at least the sum.
    """
    # With no label it takes two columns, and more than the last row of a doubling series does.
    least, margin = (1, 1.0) if labelled else (1 + (np.isfinite(row).sum() > 1), 2.25)
    with np.errstate(all="ignore"):
        sums, largest = np.nansum(others, axis=0), np.fmax.reduce(np.abs(others), initial=0)
        telling = np.isfinite(row) & (np.abs(sums) > margin * largest)
        summed = telling & (np.abs(row / sums - 1) <= _ROUNDING if whole else row / sums >= 1)
    if summed.sum() >= least and 2 * summed.sum() >= telling.sum():
        return True
    if not whole or len(others) < 2:
        return False
    # The centre of a designed experiment is no mean: other rows hold its values too.
    off = np.where(summed, 0.0, _off_centre(row, others))
    return not (off > _ROUNDING).any() and ((off >= 0) & (others != row).all(axis=0)).sum() > 1
